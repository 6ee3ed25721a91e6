"""Reading the logs of Inspect and lm-evaluation-harness as predictions."""

import json
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import pandas as pd

from aml_compact_pipeline.core.errors import UserError, require_extra
from aml_compact_pipeline.core.files import read_json
from aml_compact_pipeline.scoring.answers.predictor import Predictor
from aml_compact_pipeline.scoring.answers.replies import Reply, mostly_failed, predictions_table

SCORER = "verdict"
_DECODING = {"temperature", "top_p", "max_tokens", "seed", "reasoning_effort"}


def harness_runs(path: Path) -> list[pd.DataFrame]:
    """The runs in an Inspect log or an lm-eval samples file; none if `path` is some other file."""
    if path.suffix == ".eval" and path.is_file():
        return _inspect_runs(path)
    if path.suffix == ".jsonl" and path.is_file():
        with path.open("rb") as file:
            if file.read(10) == b'{"doc_id":':
                return [_lm_eval_run(path)]
    return []


def _inspect_runs(path: Path) -> list[pd.DataFrame]:
    try:
        log = require_extra("inspect_ai.log", "eval").read_eval_log(path, exclude_fields={"events"})
    except (BadZipFile, KeyError, ValueError) as error:
        raise UserError(f"Cannot read {path} as an Inspect log: {error}") from error
    scored = [sample for sample in log.samples or [] if SCORER in (sample.scores or {})]
    if not scored:
        raise UserError(
            f"{path} holds no scored case of the task aml_compact_pipeline/cases. Give a log of that task."
        )
    predictor = Predictor(
        model=log.eval.model,
        variant=log.eval.metadata["variant"],
        decoding=log.plan.config.model_dump(include=_DECODING, exclude_none=True),
    )
    runs = [
        predictions_table(
            sample.scores[SCORER].metadata
            | {"prompt_hash": sample.metadata["prompt_hash"], "predictor": str(predictor)}
            for sample in scored
            if sample.epoch == epoch
        )
        for epoch in sorted({sample.epoch for sample in scored})
    ]
    return [run.assign(partial=mostly_failed(run["status"].eq("error"))) for run in runs]


def lm_eval_row(case: dict[str, Any], answer: str | None) -> dict[str, Any]:
    """lm-eval keeps no stop reason, so an answer that was cut short is read like any other."""
    columns = Reply(text=answer or "").columns(case["typologies"])
    return {"case_id": case["case_id"], "prompt_hash": case["prompt_hash"]} | columns


def _lm_eval_run(path: Path) -> pd.DataFrame:
    try:
        samples = [json.loads(line) for line in path.read_bytes().splitlines() if line]
        rows = [lm_eval_row(sample["doc"], sample["filtered_resps"][0]) for sample in samples]
    except (KeyError, ValueError) as error:
        raise UserError(
            f"{path} is not a whole samples file of a task that `aml-compact export` wrote. "
            "Run lm_eval on that task with --log_samples."
        ) from error
    run = predictions_table(rows)
    # Only the results file of the same moment names the model.
    results = path.with_name(f"results_{path.stem.rpartition('_')[2]}.json")
    if results.is_file():
        run["predictor"] = str(
            Predictor(
                model=read_json(results)["model_name"],
                variant=samples[0]["doc"]["variant"],
                decoding=samples[0]["arguments"]["gen_args_0"]["arg_1"],
            )
        )
    return run
