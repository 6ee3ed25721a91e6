"""A few real steps of TRL's trainer on the environment, with a model that one core can train.

pip install trl
python -m benchmarks.trl_steps demo
"""

import argparse
import tempfile
import time

import torch
from datasets import Dataset
from transformers import AutoModelForCausalLM, AutoTokenizer
from trl import GRPOConfig, GRPOTrainer
from trl.chat_template_utils import qwen3_template

from aml_compact_pipeline import environment

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
# The model's own template has no place for tools, and it calls none until it has seen a call. This one shows
# both verdicts, and lists only the tools' names, since their schemas would triple the time.
TEMPLATE = """<|im_start|>system
Call one of these tools: {% for tool in tools or [] %}{{ tool.function.name }} {% endfor %}<|im_end|>
{% for verdict in ("Suspicious", "Not Suspicious") %}<|im_start|>user
Submit your conclusion.<|im_end|>
<|im_start|>assistant
<tool_call>
{"name": "submit", "arguments": {"conclusion": "{{ verdict }}"}}
</tool_call><|im_end|>
{% endfor %}{% for message in messages %}<|im_start|>{{ "user" if message.role == "tool" else message.role }}
{{ message.content }}{% if message.role == "user" %}

Submit your conclusion.{% endif %}{% for call in message.tool_calls or [] %}<tool_call>
{{ call.function | tojson }}
</tool_call>{% endfor %}<|im_end|>
{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant
{% endif %}"""


def outcomes(environments, completions, **row):
    """It prints each rollout, and adds nothing to its reward."""
    for case, completion in zip(environments, completions, strict=True):
        calls = [call.written if call.ok else f"bad {call.tool}" for call in case.calls]
        print(f"  {case.get_reward():+.0f}", calls or repr(completion[0].get("content")), flush=True)
    return [0.0] * len(completions)


def train(release, steps):
    torch.set_num_threads(1)
    make = environment(release)
    tokenizer, model = (
        AutoTokenizer.from_pretrained(MODEL),
        AutoModelForCausalLM.from_pretrained(MODEL).float(),
    )
    tokenizer.chat_template, tokenizer.response_template = TEMPLATE, qwen3_template
    model.requires_grad_(False)
    trained = model.model.layers[-2:].requires_grad_(True)
    before = torch.nn.utils.parameters_to_vector(trained.parameters()).detach()
    with tempfile.TemporaryDirectory() as folder:
        config = GRPOConfig(
            folder, use_cpu=True, bf16=False, gradient_checkpointing=False, max_steps=steps,
            num_generations=4, per_device_train_batch_size=4, max_completion_length=48, temperature=0.7,
            learning_rate=1e-4, logging_steps=1, save_strategy="no", report_to="none", disable_tqdm=True,
            seed=0,
        )  # fmt: skip
        dataset = Dataset.from_list(make.draw(steps))
        trainer = GRPOTrainer(
            model, outcomes, config, dataset, processing_class=tokenizer, environment_factory=make
        )
        trainer.train()
    moved = (torch.nn.utils.parameters_to_vector(trained.parameters()) - before).norm()
    print(f"The weights moved by {moved:.3f}, in {time.process_time():.0f} s of CPU.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("release")
    parser.add_argument("--steps", type=int, default=4)
    options = parser.parse_args()
    train(options.release, options.steps)
