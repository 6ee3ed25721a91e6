"""`golden --from`: a small set of the cases that predictors get wrong or split on."""

import shlex
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.diagnosis.outcomes import Predictors, Runs, flagged
from aml_compact_pipeline.evaluation import eval_command, reference
from aml_compact_pipeline.golden import choose_cases, mined_name, release_mined
from aml_compact_pipeline.release import Mined, Release
from aml_compact_pipeline.scoring import failures_of, read_named, saved_evaluations


def mine(
    home: Home, release: Release, predictions: Sequence[str], split: str, size: int, name: str | None
) -> Release:
    """With no `predictions`, it takes the evaluations that are saved for the split."""
    if release.manifest.kind != "coreset":
        raise UserError(
            f"{release.dataset} is a golden set already. Give --from a release of weighted cases."
        )
    if split.strip().lower() == "validation" and "validation" not in release.splits:
        raise UserError(f"{release.title} has no validation split. To mine its test cases, add --split test.")
    source, name = release.split(split), mined_name(home, release, name)
    predictors, cases = _answers(home, source, predictions), source.cases
    wrong = pd.DataFrame({each: _wrong(cases, runs) for each, runs in predictors.items()})
    mined = Mined(
        dataset=source.dataset,
        version=source.version,
        split=source.split_name,
        predictors=list(predictors),
        candidates=int((wrong > 0).any(axis=1).sum()),
    )
    return release_mined(home, source, choose_cases(cases, wrong, size), mined, name)


def _wrong(cases: pd.DataFrame, runs: Runs) -> pd.Series:
    """The share of each case's answers that are wrong. A failed request is neither right nor wrong."""
    said = [pd.Series(flagged(run), run["case_id"], float)[~failures_of([run])[0]] for run in runs]
    return (cases["case_id"].map(pd.concat(said).groupby(level=0).mean()) - cases["label"]).abs()


def _answers(home: Home, source: Release, predictions: Sequence[str]) -> Predictors:
    saved, split, where = saved_evaluations(home, source), source.split_name, reference(source)
    evaluations = home.evaluations / source.dataset / source.version
    named = [each.rpartition("=")[2] for each in predictions] or [
        each.name for each in sorted(evaluations.glob("*/")) if not saved
    ]
    lacking = [each for each in named if each not in saved and not Path(each).is_file()]
    commands = [str(eval_command(source, each)) for each in lacking if (evaluations / each).is_dir()]
    if commands or not (predictions or saved):
        commands = commands or [f"aml-compact eval {where} --model PROVIDER/MODEL --split {split}"]
        raise UserError("\n  ".join([f"{_why(source)} Get the missing answers with:", *commands]))
    try:
        return read_named(source, predictions or saved)
    except UserError as error:
        if split == "test" or not _answer_the_test(source, predictions):
            raise
        export = f"aml-compact prompts {where} --split {split} --out {split}.jsonl"
        again = f"aml-compact golden --from {where} {shlex.join([*predictions, '--split', 'test'])}"
        raise UserError(
            f"{_why(source)} These predictions answer the test cases. Run 'aml-compact eval' with --split "
            f"{split}, or answer the prompts of:\n  {export}\nTo mine the test cases all the same:\n  {again}"
        ) from error


def _why(source: Release) -> str:
    clean = ", so that the test cases stay clean" * (source.split_name != "test")
    return f"The set is mined from the {source.split_name} split{clean}."


def _answer_the_test(source: Release, predictions: Sequence[str]) -> bool:
    try:
        return bool(read_named(source.split("test"), predictions))
    except UserError:
        return False
