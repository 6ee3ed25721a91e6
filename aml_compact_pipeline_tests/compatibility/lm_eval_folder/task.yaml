# Written by `aml-compact export`.
task: aml_compact_small
custom_dataset: !function hooks.dataset
test_split: test
output_type: generate_until
doc_to_text: prompt
doc_to_target: conclusion
generation_kwargs:
  until: []
  do_sample: false
  temperature: 0.0
  max_gen_toks: 512
process_results: !function hooks.process_results
metadata:
  version: "v17bd090cd88f"
metric_list:
  - metric: f1
    aggregation: !function hooks.f1
    higher_is_better: true
  - metric: f1_low
    aggregation: !function hooks.f1_low
    higher_is_better: true
  - metric: f1_high
    aggregation: !function hooks.f1_high
    higher_is_better: true
  - metric: precision
    aggregation: !function hooks.precision
    higher_is_better: true
  - metric: precision_low
    aggregation: !function hooks.precision_low
    higher_is_better: true
  - metric: precision_high
    aggregation: !function hooks.precision_high
    higher_is_better: true
  - metric: recall
    aggregation: !function hooks.recall
    higher_is_better: true
  - metric: recall_low
    aggregation: !function hooks.recall_low
    higher_is_better: true
  - metric: recall_high
    aggregation: !function hooks.recall_high
    higher_is_better: true
  - metric: non_answers
    aggregation: !function hooks.non_answers
    higher_is_better: false
