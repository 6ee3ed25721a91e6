"""Reading and checking files of predictions."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from aml_compact_pipeline.core.errors import UserError, some
from aml_compact_pipeline.core.sheets.cells import BLANKS
from aml_compact_pipeline.core.tables import flags, numbers, read_table
from aml_compact_pipeline.estimation.ids import positions_of
from aml_compact_pipeline.scoring.answers.harness_logs import harness_runs

STATUSES = ("error", "empty", "overrun", "abstained", "unparsed")
# What other tools write in a status column beside a real answer.
_ANSWERED = ("ok", "answered", "success")


def read_runs(cases: pd.DataFrame, paths: Iterable[Path | str], *, trial: bool = False) -> list[pd.DataFrame]:
    """The runs of one predictor, each checked and in the order of `cases`.

    A run has `case_id`, `prediction` (null for a non-answer), `status`, `typology`, `probability` and
    all else in its file. Only a `trial` may leave cases out, and it then has no line for them.
    """
    files = [Path(path) for path in paths]
    if len({file.resolve() for file in files}) < len(files):
        raise UserError(f"A file is given twice in {some(files)}. Each file counts as a run; give it once.")
    runs = [run for file in files for run in _read_file(cases, file, trial)]
    if len(predictors := recorded_predictors(runs)) > 1:
        raise UserError(
            f"These predictions record different predictors: {some(predictors)}. Several files count as "
            "repeated runs of one. To set predictors side by side, run: "
            "aml-compact compare RELEASE NAME=FILE NAME=FILE"
        )
    return runs


def read_predictors(cases: pd.DataFrame, arguments: Sequence[str]) -> dict[str, list[pd.DataFrame]]:
    """Read NAME=FILE[,FILE]... arguments. A bare FILE is named by its `predictor` column or its stem."""
    named: list[tuple[str, list[Path]]] = []
    recorded: dict[str, list[Path]] = {}
    for argument in arguments:
        if "=" in argument and not Path(argument).is_file():
            named.append(_named_files(argument))
            continue
        files = _files(argument)
        if predictors := recorded_predictors(read_runs(cases, files)):
            recorded.setdefault(predictors[0], []).extend(files)
        else:
            named.append((files[0].stem, files))
    named += recorded.items()
    names = pd.Index([name for name, _ in named])
    if names.has_duplicates:
        raise UserError(
            f"More than one predictor is named {some(names[names.duplicated()].unique())}. Give each its own "
            "NAME=FILE, or join the runs of one as NAME=FILE,FILE."
        )
    return {name: read_runs(cases, files) for name, files in named}


def recorded_predictors(runs: list[pd.DataFrame]) -> list[str]:
    return sorted({name for run in runs for name in _text(run, "predictor").dropna().unique()})


def flags_of(cases: pd.DataFrame, runs: list[pd.DataFrame]) -> np.ndarray:
    """Runs × cases: whether each was flagged. A non-answer is not."""
    ids = cases["case_id"].astype(str).to_numpy()
    for run in runs:
        if not np.array_equal(run["case_id"].astype(str).to_numpy(), ids):
            raise UserError(
                "A run does not hold every case in the order of the cases. Read it with read_runs."
            )
    return np.array([run["prediction"].to_numpy(float, na_value=0) == 1 for run in runs])


def _named_files(argument: str) -> tuple[str, list[Path]]:
    name, _, files = argument.partition("=")
    if not name.strip() or not files.strip(", "):
        raise UserError(f"{argument!r} lacks a name or a file. Write NAME=FILE or NAME=FILE,FILE.")
    return name.strip(), _files(files)


def _files(text: str) -> list[Path]:
    parts = [text] if Path(text).is_file() else [part.strip() for part in text.split(",") if part.strip()]
    if not parts:
        raise UserError(f"{text!r} names no file. Write NAME=FILE or NAME=FILE,FILE.")
    return [Path(part).expanduser() for part in parts]


def _read_file(cases: pd.DataFrame, file: Path, trial: bool) -> list[pd.DataFrame]:
    if file.is_dir():
        raise UserError(f"{file} is a folder. Give its files of predictions, such as {file / 'run-*.jsonl'}.")
    return [
        _aligned(cases, _checked(run, file), file, trial) for run in harness_runs(file) or [read_table(file)]
    ]


def _checked(run: pd.DataFrame, file: Path) -> pd.DataFrame:
    if absent := [column for column in ("case_id", "prediction") if column not in run]:
        raise UserError(
            f"{file} has no column {some(absent)}; it has {some(run.columns, 12)}. "
            "Predictions need case_id and prediction (1, 0, or empty beside a status)."
        )
    ids, status = _text(run, "case_id"), _text(run, "status").str.lower()
    status = status.mask(status.isin(_ANSWERED))
    prediction = flags(run, "prediction").astype("Int8")
    if ids.isna().any():
        raise UserError(f"{file} has {ids.isna().sum():,} predictions with no case_id. Give each its id.")
    known = ", ".join(STATUSES)
    for wrong, fault in (
        (
            status.notna() & ~status.isin(STATUSES),
            f"a status that is none of {known}. Leave it empty if answered",
        ),
        (prediction.isna() & status.isna(), f"no prediction and no status. Give 1, 0, or a status ({known})"),
        (prediction.fillna(0).eq(1) & status.notna(), "prediction 1 and a non-answer's status. Clear one"),
    ):
        if wrong.any():
            raise UserError(f"In {file}, {some(ids[wrong])} has {fault}.")
    return run.assign(
        case_id=ids,
        prediction=prediction.mask(status.notna()),
        status=status,
        # Kept as given: here `none` is an answer, and only an empty column means that none was asked for.
        typology=run["typology"].astype("str") if "typology" in run else _text(run, "typology"),
        probability=numbers(run, "probability") if "probability" in run else np.nan,
    )


def _aligned(cases: pd.DataFrame, run: pd.DataFrame, file: Path, trial: bool) -> pd.DataFrame:
    if trial:
        cases = cases[cases["case_id"].astype(str).isin(run["case_id"])]
    run = run.iloc[positions_of(cases["case_id"], run["case_id"], str(file))].reset_index(drop=True)
    given, own = _text(run, "prompt_hash"), _text(cases, "prompt_hash").reset_index(drop=True)
    if (stale := given.notna() & own.notna() & (given.str.lower() != own.str.lower())).any():
        raise UserError(
            f"In {file}, the prompt_hash of {some(run['case_id'][stale])} differs from the case's: "
            "another prompt was answered. Use the release that the answers were made from, or ask again."
        )
    if not trial and _text(run, "partial").str.lower().eq("true").any():
        raise UserError(
            f"{file} is marked as a partial run: {run['status'].eq('error').sum():,} of its {len(run):,} "
            "requests failed, so a score would measure the server. Run the evaluation again."
        )
    return run


def _text(frame: pd.DataFrame, column: str) -> pd.Series:
    """A column as trimmed text, null where it is absent, blank, or a tool's word for a missing value."""
    if column not in frame:
        return pd.Series(None, frame.index, "str")
    text = frame[column].astype("str").str.strip()
    return text.mask(text.str.lower().isin(BLANKS))
