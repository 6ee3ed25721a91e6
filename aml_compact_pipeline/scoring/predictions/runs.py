"""Reading and checking runs of predictions."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol, TypeAlias, runtime_checkable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from aml_compact_pipeline.answers import harness_runs
from aml_compact_pipeline.core.errors import UserError, some
from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.core.sheets.cells import BLANKS
from aml_compact_pipeline.core.tables import as_table, flags, numbers, read_table, some_ids
from aml_compact_pipeline.estimation import first_cases, positions_of
from aml_compact_pipeline.release import Release, census, with_case_ids
from aml_compact_pipeline.sampling import design_of
from aml_compact_pipeline.scoring.predictions.reach import held_by, sampled, stops_at_a_gate
from aml_compact_pipeline.scoring.predictions.saved import (
    entry_in,
    evaluation_of,
    release_answered,
    releases_in,
    score_command,
    stale_hashes,
)

FAILED = "error"
ENTRY, SAVED_AS = "entry", "saved_as"
"""The keys in a run's `attrs` of its model and variant, and of its evaluation's name if it is in the home."""
STATUSES = (FAILED, "empty", "overrun", "abstained", "unparsed")
SPENT = ("input_tokens", "output_tokens", "reasoning_tokens", "cost")
# What other tools write in a status column beside a real answer.
_ANSWERED = ("ok", "answered", "success")
_BLANKS = pa.array(sorted(BLANKS))
_SCORED = (
    *("case_id", "prediction", "status", "typology", "probability", "prompt_hash", "predictor", "partial"),
    *("parser_version", "guessed", "transcript", *SPENT),
)


@runtime_checkable
class Evaluated(Protocol):
    """What `evaluate` returns."""

    @property
    def paths(self) -> list[Path]: ...

    @property
    def name(self) -> str: ...


Source: TypeAlias = str | os.PathLike[str] | pd.DataFrame | Evaluated


class Loaded(NamedTuple):
    """A run that is sound in itself, and has not yet been set against any cases."""

    table: pd.DataFrame
    path: Path | None
    saved_as: str | None = None
    version: str | None = None
    """For a saved evaluation that was given by name: that name, and the version that it answered."""

    @property
    def source(self) -> str:
        return str(self.path or "the DataFrame")


def read_runs(
    cases: pd.DataFrame, sources: Iterable[Source], *, trial: bool = False, texts: bool = True
) -> list[pd.DataFrame]:
    """The runs of one predictor, each checked and in the order of `cases`.

    A run has `case_id`, `prediction` (null for a non-answer), `status`, `typology` and `probability`, and
    with `texts` all else in its file. It may stop early under an ordered design, or hold only the cases
    behind a gate. Only a `trial` may leave other cases out. A run has no line for a case that it leaves out.
    """
    return align_runs(cases, load_runs(sources, texts=texts), trial=trial)


def read_predictors(cases: pd.DataFrame, arguments: Sequence[str]) -> dict[str, list[pd.DataFrame]]:
    """Read NAME=FILE[,FILE]... arguments. A bare FILE is named by its `predictor` column or its stem."""
    named = [split_name(argument) for argument in arguments]
    loaded = name_predictors([(name, load_runs(split_files(text))) for name, text in named])
    return {name: align_runs(cases, runs) for name, runs in loaded.items()}


def load_runs(
    sources: Iterable[Source], *, texts: bool = True, release: Release | None = None
) -> list[Loaded]:
    """With a `release`, predictions may be keyed by the bank's own ids."""
    runs = []
    for source in sources:
        if isinstance(source, pd.DataFrame):
            runs.append(_checked(Loaded(as_table(source), None), release))
        elif isinstance(source, str | os.PathLike):
            runs += _load_file(Path(source).expanduser(), texts, release)
        elif isinstance(source, Evaluated) and source.paths:
            runs += load_runs(source.paths, texts=texts)
        elif isinstance(source, Evaluated):
            raise UserError(f"The evaluation {source.name!r} has no run that can be scored. Finish it first.")
        else:
            raise UserError(
                f"Predictions cannot be a {type(source).__name__}. Give a path, a DataFrame with case_id and "
                "prediction, or the result of evaluate. For an array of flags, use estimate."
            )
    return runs


def align_runs(
    cases: pd.DataFrame, runs: Sequence[Loaded], release: Release | None = None, *, trial: bool = False
) -> list[pd.DataFrame]:
    # The epochs of one log differ in `attrs["epoch"]`.
    files = [(run.path.resolve(), run.table.attrs.get("epoch")) for run in runs if run.path]
    if len(set(files)) < len(files):
        raise UserError(
            f"A file is given twice in {some(run.source for run in runs)}. "
            "Each file counts as a run; give it once."
        )
    if len(predictors := recorded_predictors([run.table for run in runs])) > 1:
        raise UserError(
            f"These predictions record different predictors: {some(predictors)}. Several files count as "
            "repeated runs of one. To set predictors side by side, run: "
            "aml-compact compare RELEASE NAME=FILE NAME=FILE"
        )
    return [_aligned(cases, run, release, trial) for run in runs]


def name_predictors(given: Iterable[tuple[str | None, list[Loaded]]]) -> dict[str, list[Loaded]]:
    """Those with no name take their `predictor` column, which also joins their runs, or their file's stem."""
    named: list[tuple[str, list[Loaded]]] = []
    recorded: dict[str, list[Loaded]] = {}
    for name, runs in given:
        if name is None and (predictors := recorded_predictors([run.table for run in runs])):
            recorded.setdefault(predictors[0], []).extend(runs)
        else:
            named.append((name or (runs[0].path.stem if runs[0].path else "predictions"), runs))
    named += recorded.items()
    refuse_repeated_names([name for name, _ in named])
    return dict(named)


def refuse_repeated_names(names: Sequence[str]) -> None:
    if repeated := sorted({name for name in names if names.count(name) > 1}):
        raise UserError(
            f"More than one predictor is named {some(repeated)}. Give each its own NAME=FILE, or join the "
            "runs of one as NAME=FILE,FILE."
        )


def split_name(argument: str) -> tuple[str | None, str]:
    """NAME=FILES as its two parts, and a bare FILES with no name."""
    if "=" not in argument or Path(argument).is_file():
        return None, argument
    name, _, files = argument.partition("=")
    if not name.strip() or not files.strip(", "):
        raise UserError(f"{argument!r} lacks a name or a file. Write NAME=FILE or NAME=FILE,FILE.")
    return name.strip(), files


def split_files(text: str) -> list[str]:
    parts = [text] if Path(text).is_file() else [part.strip() for part in text.split(",") if part.strip()]
    if not parts:
        raise UserError(f"{text!r} names no file. Write NAME=FILE or NAME=FILE,FILE.")
    return parts


def recorded_predictors(runs: Sequence[pd.DataFrame]) -> list[str]:
    columns = (text_of(run, "predictor") for run in runs if "predictor" in run)
    return sorted({name for column in columns for name in column.dropna().unique()})


def common_cases(
    cases: pd.DataFrame, runs: Sequence[pd.DataFrame]
) -> tuple[pd.DataFrame, list[pd.DataFrame]]:
    """The cases that every run reached, with the weights of that prefix, and the runs cut to them.

    Cases behind a gate make no such prefix. They keep the weights of the whole table.
    """
    if all(len(run) == len(cases) for run in runs):
        return cases, list(runs)
    held = np.all([held_by(cases, run) for run in runs], axis=0)
    length = int(sampled(cases, held).sum())
    reached = (first_cases(cases, length) if length else cases[held]).reset_index(drop=True)
    return reached, [run[held_by(run, reached)].reset_index(drop=True) for run in runs]


def is_gated(cases: pd.DataFrame, runs: Sequence[pd.DataFrame]) -> bool:
    """Whether some run has answered only behind a gate, and so says nothing of the predictor alone."""
    return any(len(run) < len(cases) and not sampled(cases, held_by(cases, run)).any() for run in runs)


def flags_of(cases: pd.DataFrame, runs: Sequence[pd.DataFrame]) -> np.ndarray:
    """Runs × cases: whether each was flagged. A non-answer is not."""
    ids = cases["case_id"].astype(str).array
    if not all(ids.equals(run["case_id"].astype(str).array) for run in runs):
        raise UserError("A run does not hold every case in the order of the cases. Read it with read_runs.")
    return np.array([run["prediction"].to_numpy(float, na_value=0) == 1 for run in runs])


def failures_of(runs: Sequence[pd.DataFrame]) -> np.ndarray:
    """Runs × cases: whether the request failed, so that the model's answer is unknown."""
    return np.array([text_of(run, "status").eq(FAILED).to_numpy(bool) for run in runs])


def is_partial(run: pd.DataFrame) -> bool:
    """Whether `eval` marked the run as no sample: it is a trial, or it did not finish."""
    return "partial" in run and bool(text_of(run, "partial").str.lower().eq("true").any())


def text_of(frame: pd.DataFrame, column: str) -> pd.Series:
    """A column as trimmed text, null where it is absent, blank, or a tool's word for a missing value."""
    if column not in frame:
        return pd.Series(pa.nulls(len(frame), pa.large_string()), frame.index, "str")
    text = frame[column].astype("str").str.strip()
    blank = pc.is_in(pc.utf8_lower(pa.array(text)), _BLANKS)
    return text.mask(np.asarray(blank)) if pc.any(blank).as_py() else text


def _load_file(file: Path, texts: bool, release: Release | None) -> list[Loaded]:
    if file.is_dir():
        raise UserError(f"{file} is a folder. Give its files of predictions, such as {file / 'run-*.jsonl'}.")
    tables = harness_runs(file, texts=texts) or [read_table(file, None if texts else _SCORED)]
    if release and release.manifest.unit.by_period and "case_id" not in tables[0]:
        tables = [read_table(file)]
    folder = evaluation_of(file)
    entry = folder and entry_in(folder)
    saved = folder and entry and folder.is_relative_to(Home.default().evaluations)
    for epoch, table in enumerate(tables):
        table.attrs |= {"epoch": epoch, ENTRY: entry, SAVED_AS: folder.name if folder and saved else None}
    return [_checked(Loaded(table, file), release) for table in tables]


def _checked(loaded: Loaded, release: Release | None) -> Loaded:
    run, source = with_case_ids(release, loaded.table) if release else loaded.table, loaded.source
    if absent := [column for column in ("case_id", "prediction") if column not in run]:
        raise UserError(
            f"There is no column {some(absent)} in {source}; it has {some(run.attrs['columns'], 12)}. "
            "Predictions need case_id and prediction (1, 0, or empty beside a status)."
        )
    ids, status = text_of(run, "case_id"), text_of(run, "status").str.lower()
    status = status.mask(status.isin(_ANSWERED))
    prediction = flags(run, "prediction").astype("Int8")
    if ids.isna().any():
        raise UserError(f"In {source}, {ids.isna().sum():,} predictions have no case_id. Give each its id.")
    known = ", ".join(STATUSES)
    for wrong, fault in (
        (
            status.notna() & ~status.isin(STATUSES),
            f"a status that is none of {known}. Leave it empty if answered",
        ),
        (
            prediction.isna() & status.isna(),
            f"no prediction and no status. Ask again, or give the status {FAILED} to allow either answer",
        ),
        (prediction.fillna(0).eq(1) & status.notna(), "prediction 1 and a non-answer's status. Clear one"),
    ):
        if wrong.any():
            raise UserError(f"In {source}, {some_ids(ids[wrong])} has {fault}.")
    extras = [column for column in ("guessed", *SPENT) if column in run]
    table = run.assign(
        **{column: _if_readable(run, column) for column in extras},
        case_id=ids,
        prediction=prediction.mask(status.notna()),
        status=status,
        # Kept as given: here `none` is an answer, and only an empty column means that none was asked for.
        typology=run["typology"].astype("str") if "typology" in run else text_of(run, "typology"),
        probability=numbers(run, "probability") if "probability" in run else np.nan,
        prompt_hash=text_of(run, "prompt_hash"),
    )
    table.attrs = {key: run.attrs.get(key) for key in ("epoch", ENTRY, SAVED_AS, census.BY_ROW)}
    return loaded._replace(table=table)


def _if_readable(run: pd.DataFrame, column: str) -> pd.Series | float:
    """No score rests on these columns, and a user's file may have its own meaning for such a name."""
    try:
        return flags(run, column).astype("boolean") if column == "guessed" else numbers(run, column)
    except UserError:
        return np.nan


def _aligned(cases: pd.DataFrame, loaded: Loaded, release: Release | None, trial: bool) -> pd.DataFrame:
    run, source = loaded.table, loaded.source
    held = held_by(cases, run)
    whole = trial or held.all() or stops_at_a_gate(cases, held, release)
    cases = cases[held] if whole else design_of(cases).reach(cases, held)
    try:
        run = run.iloc[positions_of(cases["case_id"], run["case_id"], source)].reset_index(drop=True)
        if (stale := stale_hashes(run, cases)).any():
            raise UserError(
                f"In {source}, the prompt_hash of {some_ids(run['case_id'][stale])} differs from the case's: "
                "another prompt was answered. Use the release that the answers were made from, or ask again."
            )
    except UserError as refusal:
        raise _with_own_release(loaded) or refusal from None
    if not trial and is_partial(run):
        raise UserError(
            f"{source} is marked as a partial run: {run['status'].eq(FAILED).sum():,} of its {len(run):,} "
            "requests failed, so a score would measure the server. Run the evaluation again."
        )
    return run


def _with_own_release(loaded: Loaded) -> UserError | None:
    """The refusal of answers that belong to another split, or to another release, as after a new build."""
    releases = releases_in(Home.default().releases.glob("[!.]*"))
    own = release_answered(loaded.table, (each.split(name) for each in releases for name in each.splits))
    if own is None:
        return None
    return UserError(
        f"The cases or prompt_hash values in {loaded.source} are not the ones asked for, but those of "
        f"{own.title}. To score these answers, run: "
        f"{score_command(own.dataset, own.version, own.split_name, loaded.path or 'FILE')}"
    )
