"""A release as a task for lm-evaluation-harness: writing the folder, and the functions that it calls."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from aml_compact_pipeline.answers import CONCLUSIONS, lm_eval_row, predictions_table, variant_label
from aml_compact_pipeline.contexts import estimate_tokens
from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.files import atomic
from aml_compact_pipeline.evaluation.figures import FIGURES, weighted_figures
from aml_compact_pipeline.evaluation.privacy import SETTING
from aml_compact_pipeline.release import Release, handed_out, render_variant
from aml_compact_pipeline.scoring import Benchmark

_HEADER = "# Written by `aml-compact export`."
_WEIGHTS = ["stratum", "stratum_population", "ht_weight", "unknown_rows", "blank_reviews"]
_COLUMNS = ["case_id", "label", "typology", "score", *_WEIGHTS, "prompt_hash"]

_CONFIG = """\
{header}
task: {name}
custom_dataset: !function hooks.dataset
test_split: test
output_type: generate_until
doc_to_text: prompt
doc_to_target: conclusion
generation_kwargs:
  until: []
  do_sample: false
  temperature: 0.0
  max_gen_toks: {max_tokens}
process_results: !function hooks.process_results
metadata:
  version: "{version}"
metric_list:
"""
_METRIC = """\
  - metric: {name}
    aggregation: !function hooks.{name}
    higher_is_better: {higher}
"""
_HOOKS = f"""\
{_HEADER}
from pathlib import Path

from aml_compact_pipeline.evaluation.harness_task import hooks

globals().update(hooks(Path(__file__).parent))
"""


@dataclass(frozen=True)
class ExportedTask:
    task: str
    folder: str
    cases: int
    max_length: int
    """What `--model_args` must allow. With less, the harness drops the start of a prompt in silence."""


def export_task(
    release: Release, variant: str, max_tokens: int, folder: Path, *, allow_remote: bool
) -> ExportedTask:
    """Write the task into `folder`, which may then be moved."""
    if release.private and not allow_remote:
        raise UserError(
            "These cases come from a private ledger, and lm_eval will send them to any model that it is "
            f"given. Use `aml-compact eval`, which checks, or allow it with --set {SETTING}."
        )
    config = folder / "task.yaml"
    is_ours = config.is_file() and config.read_bytes().startswith(_HEADER.encode())
    if folder.exists() and not is_ours and (folder.is_file() or any(folder.iterdir())):
        raise UserError(f"{folder} holds other files. Give --out a new or empty folder.")
    cases = handed_out(
        release, Benchmark.of(release).cases.filter([*_COLUMNS, *release.design.columns])
    ).merge(render_variant(release, variant), on="case_id", validate="1:1")
    cases = cases.assign(conclusion=cases["label"].map(CONCLUSIONS), variant=variant_label(variant))
    cases = cases.assign(
        interval=Benchmark.of(release).interval(None), typologies=[release.typologies] * len(cases)
    )
    name = "aml_compact_" + release.dataset.lower().replace("-", "_").replace(".", "_")
    metrics = [_METRIC.format(name=figure, higher="true") for figure in FIGURES]
    metrics.append(_METRIC.format(name="non_answers", higher="false"))
    task = _CONFIG.format(header=_HEADER, name=name, max_tokens=max_tokens, version=release.version)
    for path, text in ((config, task + "".join(metrics)), (folder / "hooks.py", _HOOKS)):
        with atomic(path) as scratch:
            scratch.write_bytes(text.encode())
    with atomic(folder / "cases.parquet") as scratch:
        cases.to_parquet(scratch, index=False)
    return ExportedTask(name, str(folder.resolve()), len(cases), _max_length(cases["prompt"], max_tokens))


def _max_length(prompts: Iterable[str], max_tokens: int) -> int:
    # The model's tokenizer is not known, so the estimate gets a quarter more, and room for a chat template.
    needed = 1.25 * max(map(estimate_tokens, prompts)) + 128 + max_tokens
    return 256 * math.ceil(needed / 256)


def hooks(folder: Path) -> dict[str, Callable[..., Any]]:
    """The functions that an exported `task.yaml` names. Exported folders import this one by name."""
    cases = pd.read_parquet(folder / "cases.parquet")
    interval = cases["interval"].iloc[0]

    def dataset(**metadata: Any) -> dict[str, Any]:
        from datasets import Dataset

        return {"test": Dataset.from_pandas(cases)}

    def process_results(case: dict[str, Any], answers: list[str | None]) -> dict[str, Any]:
        row = lm_eval_row(case, answers[0])
        brief = {key: row[key] for key in ("case_id", "prediction", "status", "typology")}
        return dict.fromkeys(FIGURES, brief) | {"non_answers": int(row["prediction"] is None)}

    def aggregation(name: str) -> Callable[[list[dict[str, Any]]], float]:
        return lambda rows: weighted_figures(cases, [predictions_table(rows)], interval)[name]

    others: dict[str, Any] = {"dataset": dataset, "process_results": process_results, "non_answers": sum}
    return {**{name: aggregation(name) for name in FIGURES}, **others}
