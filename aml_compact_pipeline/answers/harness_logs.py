"""Reading the logs of Inspect and lm-evaluation-harness as predictions."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Any
from zipfile import BadZipFile, ZipFile

import pandas as pd

from aml_compact_pipeline.answers.predictor import Predictor
from aml_compact_pipeline.answers.replies import Reply, mostly_failed, predictions_table
from aml_compact_pipeline.core.errors import UserError, require_extra
from aml_compact_pipeline.core.files import digest, read_json
from aml_compact_pipeline.core.sheets.limits import check_bytes, check_packing
from aml_compact_pipeline.core.tables import json_records

if TYPE_CHECKING:
    from inspect_ai.log import EvalLog, EvalSample

SCORER = "verdict"
_TEXTS = ("answer", "reasoning", "error", "transcript")
_DECODING = {"temperature", "top_p", "max_tokens", "seed", "reasoning_effort"}
# Any setting of Inspect's but these is taken to shape the answers, so that a new one parts predictors too.
_INERT = {
    "max_retries", "timeout", "attempt_timeout", "stream_idle_timeout", "max_connections", "cache", "batch",
    "adaptive_connections", "cache_prompt", "extra_headers", "logprobs", "top_logprobs", "prompt_logprobs",
}  # fmt: skip
_INERT_ARGUMENTS = {
    "api_key",
    "responses_api",
    "stream",
    "client_timeout",
    "default_headers",
    "device",
    "batch_size",
}
_LIMITS = {"token_limit", "message_limit", "cost_limit"}
_OWN_SOLVER = re.compile(r"(?:aml_compact_pipeline/)?(?:ask_once|investigat\w*)")
_SAMPLES_AT_ONCE = 200
_MAX_PART_BYTES = 128 << 20


def harness_runs(path: Path, *, texts: bool = True) -> list[pd.DataFrame]:
    """The runs in an Inspect log or an lm-eval samples file; none if `path` is some other file.

    Without `texts`, what the model wrote is dropped as it is read.
    """
    dropped = () if texts else _TEXTS
    if path.suffix == ".eval" and path.is_file():
        return _inspect_runs(path, dropped)
    if path.suffix == ".jsonl" and path.is_file():
        with path.open("rb") as file:
            if file.read(10) == b'{"doc_id":':
                return [_lm_eval_run(path, dropped)]
    return []


def _inspect_runs(path: Path, dropped: tuple[str, ...]) -> list[pd.DataFrame]:
    inspect = require_extra("inspect_ai.log", "eval")
    rows: dict[int, list[dict[str, Any]]] = {}
    try:
        with ZipFile(path) as archive:
            sizes = [part.file_size for part in archive.infolist()]
        check_bytes("A part of it", max(sizes, default=0), _MAX_PART_BYTES, "Run the task again.")
        check_packing(path, sum(sizes), path.stat().st_size)
        log = inspect.read_eval_log(path, header_only=True)
        summaries = inspect.read_eval_log_sample_summaries(path)
        scored = sorted((each.id, each.epoch) for each in summaries if SCORER in (each.scores or {}))
        for start in range(0, len(scored), _SAMPLES_AT_ONCE):
            some = scored[start : start + _SAMPLES_AT_ONCE]
            samples = inspect.read_eval_log_samples_by_id(path, some, exclude_fields={"events"})
            if not start:
                predictor = str(_inspect_predictor(log, samples[0]))
            for sample in samples:
                about = {"prompt_hash": sample.metadata["prompt_hash"], "predictor": predictor}
                row = _without(sample.scores[SCORER].metadata, dropped) | about
                rows.setdefault(sample.epoch, []).append(row)
    except (BadZipFile, KeyError, ValueError, RecursionError) as error:
        raise UserError(f"Cannot read {path} as an Inspect log: {error}") from error
    if not rows:
        raise UserError(
            f"{path} holds no scored case of the task aml_compact_pipeline/cases. Give a log of that task."
        )
    runs = [predictions_table(rows[epoch]) for epoch in sorted(rows)]
    return [run.assign(partial=mostly_failed(run["status"].eq("error"))) for run in runs]


def _inspect_predictor(log: "EvalLog", sample: "EvalSample") -> Predictor:
    metadata = log.eval.metadata or {}
    config = log.eval.model_generate_config.merge(log.plan.config).model_dump(mode="json", exclude_none=True)
    ours = {"response_schema"} if metadata["variant"] == "json" else set()
    setup = _without(config, _DECODING | _INERT | ours)
    setup |= log.eval.config.model_dump(include=_LIMITS, exclude_none=True)
    # These can name other weights, as `-M model_path=` and `-M revision=` do.
    if arguments := _without(log.eval.model_args, _INERT_ARGUMENTS):
        setup["model_args"] = arguments
    steps = log.plan.steps
    if len(steps) != 1 or not _OWN_SOLVER.fullmatch(steps[0].solver):
        # A solver's arguments hold its tools. A system message may be a file's, so the one sent counts.
        system = [message.text for message in sample.messages if message.role == "system"]
        described = [[[step.solver, step.params] for step in steps], system]
        setup["solver"] = f"{'+'.join(step.solver for step in steps)}-{digest(described)[:6]}"
    return Predictor(
        model=log.eval.model,
        variant=metadata["variant"],
        decoding={name: value for name, value in config.items() if name in _DECODING},
        setup=metadata.get("setup", {}) | {name: _brief(value) for name, value in setup.items()},
    )


def _brief(value: object) -> object:
    """A predictor's name shows a number or a word, and the hash of anything longer."""
    return value if re.fullmatch(r"[\w./+-]{1,80}", str(value)) else digest(value)[:8]


def _without(row: dict[str, Any], names: Collection[str]) -> dict[str, Any]:
    return {name: value for name, value in row.items() if name not in names}


def lm_eval_row(case: dict[str, Any], answer: str | None) -> dict[str, Any]:
    """lm-eval keeps no stop reason, so an answer that was cut short is read like any other."""
    columns = Reply(text=answer or "").columns(case["typologies"])
    return {"case_id": case["case_id"], "prompt_hash": case["prompt_hash"]} | columns


def _lm_eval_run(path: Path, dropped: tuple[str, ...]) -> pd.DataFrame:
    rows = []
    for line, sample in json_records(path):
        try:
            rows.append(_without(lm_eval_row(sample["doc"], sample["filtered_resps"][0]), dropped))
        except (LookupError, TypeError, ValueError) as error:
            raise UserError(
                f"{path}, line {line}: this is no sample of a task that `aml-compact export` wrote. "
                "Run lm_eval on that task with --log_samples."
            ) from error
    run = predictions_table(rows)
    # Only the results file of the same moment names the model.
    beside = path.with_name(f"results_{path.stem.rpartition('_')[2]}.json")
    if beside.is_file():
        check_bytes(beside.name, beside.stat().st_size, _MAX_PART_BYTES, "Run the task again.")
        results = read_json(beside)
        shots = max(results.get("n-shot", {}).values(), default=0)
        setup = {"system_message": results.get("system_instruction"), "shots": shots}
        run["predictor"] = str(
            Predictor(
                model=results["model_name"],
                variant=sample["doc"]["variant"],
                decoding=sample["arguments"]["gen_args_0"]["arg_1"],
                setup={name: _brief(value) for name, value in setup.items() if value},
            )
        )
    return run
