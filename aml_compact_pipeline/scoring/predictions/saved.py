"""Finding what the home holds: the evaluations that `eval` saved, and the release that a run answered."""

import re
import shlex
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from aml_compact_pipeline.core.errors import UserError, some
from aml_compact_pipeline.core.files import read_json
from aml_compact_pipeline.core.home import Home, is_dataset_name
from aml_compact_pipeline.core.tables import read_table
from aml_compact_pipeline.release import MANIFEST, CaseSet, Release, open_release
from aml_compact_pipeline.scoring.predictions.reach import held_by, sampled, stops_at_a_gate

_TEXT = ("graph_text", "prompt", "context_rows")
_KEYS = ("case_id", "prompt_hash")
PREDICTOR = "predictor.json"


class Entry(NamedTuple):
    """A predictor's row and column in a table of model by variant."""

    model: str
    variant: str


def entry_in(evaluation: Path) -> Entry | None:
    with suppress(OSError, ValueError, LookupError, TypeError):
        stored = read_json(evaluation / PREDICTOR)
        return Entry(str(stored["model"]), str(stored["variant"]))
    return None


def evaluation_of(run: Path) -> Path | None:
    """The folder of the evaluation that a file is a run of."""
    folders = run.absolute().parents[:2] if run.match("run-*.jsonl") else ()
    return next((folder for folder in folders if (folder / PREDICTOR).is_file()), None)


def saved_evaluations(home: Home, release: CaseSet) -> dict[str, list[Path]]:
    """The scorable runs on a release, by the evaluation's name."""
    folders = sorted((home.evaluations / release.dataset / release.version).glob("*/"))
    return {folder.name: runs for folder in folders if (runs := runs_in(folder, release.split_name))}


def saved_trials(home: Home, release: CaseSet) -> dict[str, Path]:
    """The first run of each evaluation that can be read and not scored, as after `eval --limit`."""
    paths = sorted((home.evaluations / release.dataset / release.version).glob("*/partial-run-1.jsonl"))
    return {path.parent.name: path for path in paths if not runs_in(path.parent, "test")}


def find_saved(home: Home, release: CaseSet, text: str) -> tuple[str, list[Path]] | None:
    """The version and runs of the evaluation NAME or NAME@VERSION. A bare name prefers this release's."""
    name, _, version = text.partition("@")
    if not is_dataset_name(name):
        return None
    folders = sorted((home.evaluations / release.dataset).glob(f"*/{name}/"))
    found = {folder.parent.name: runs for folder in folders if (runs := runs_in(folder, release.split_name))}
    if (own := version or release.version) in found:
        return own, found[own]
    if found and not version and (longest := longest_on(release, found) or _only(found)):
        return longest, found[longest]
    if found:
        choices = some(f"{name}@{each}" for each in found)
        raise UserError(f"{name!r} has no answers on version {own}. Give one of {choices}.")
    if any(folder.parent.name == own for folder in folders):
        raise UserError(
            f"{name!r} has no run that can be scored on the {release.split_name} split: it is a trial, "
            "it did not finish, or it answered another split. Run its eval command on this split, without "
            "--limit and --probe."
        )
    return None


def longest_on(release: CaseSet, versions: Mapping[str, list[Path]]) -> str | None:
    """The version whose runs answer the most of this release's cases, as after a release has grown."""
    if not isinstance(release, Release):
        return None
    cases, lengths = cases_without_text(release), {}
    for version, paths in versions.items():
        runs = [read_table(path, _KEYS).reindex(columns=_KEYS).astype("str") for path in paths]
        if all(answers_it(run, cases, release) for run in runs):
            lengths[version] = min(map(len, runs))
    return max(lengths, key=lengths.__getitem__, default=None)


def _only(versions: Mapping[str, list[Path]]) -> str | None:
    return next(iter(versions)) if len(versions) == 1 else None


def cases_without_text(release: Release) -> pd.DataFrame:
    """`release.cases` less the prompts and graphs, which are nearly all of its size."""
    paths = table_files(release, release.split_name)
    columns = [name for name in pq.read_schema(paths[0]).names if name not in _TEXT]
    return pq.read_table(paths, columns=columns).to_pandas()


def table_files(release: Release, name: str) -> list[Path]:
    """The files of `release.table(name)`, for reading only some of its columns."""
    files = (path for path in release.manifest.files if re.match(rf"data/{name}[.-]", path))
    return sorted(release.folder / path for path in files)


def releases_in(folders: Iterable[Path]) -> list[Release]:
    """The releases in folders that each hold a dataset's versions, less any that does not open."""
    found = []
    for manifest in sorted({path.resolve() for folder in folders for path in folder.glob(f"*/{MANIFEST}")}):
        with suppress(UserError):
            found.append(open_release(manifest.parent))
    return found


def answers_it(run: pd.DataFrame, cases: pd.DataFrame, release: Release | None = None) -> bool:
    """Whether the run holds these cases, or a part that can be scored, under their own `prompt_hash`."""
    at, held = pd.Index(cases["case_id"]).get_indexer(run["case_id"]), held_by(cases, run)
    if not 0 < len(run) == held.sum() or stale_hashes(run, cases.iloc[at]).any():
        return False
    return bool(sampled(cases, held).sum() == len(run)) or stops_at_a_gate(cases, held, release)


def stale_hashes(run: pd.DataFrame, cases: pd.DataFrame) -> pd.Series:
    """For a run in the order of `cases`, where it answered another prompt than the case's."""
    if "prompt_hash" not in cases or not run["prompt_hash"].notna().any():
        return pd.Series(False, run.index)
    own = cases["prompt_hash"].astype("str").str.strip().set_axis(run.index)
    return run["prompt_hash"].notna() & own.notna() & (run["prompt_hash"].str.lower() != own.str.lower())


def release_answered(run: pd.DataFrame, candidates: Iterable[Release]) -> Release | None:
    for release in candidates:
        with suppress(OSError, pa.ArrowException):
            if answers_it(run, cases_without_text(release), release):
                return release
    return None


def score_command(dataset: str, version: str, split: str, argument: object) -> str:
    options = [] if split == "test" else ["--split", split]
    return shlex.join(["aml-compact", "score", f"{dataset}@{version}", str(argument), *options])


def runs_in(evaluation: Path, split: str) -> list[Path]:
    """The run files in an evaluation's folder. Each split but `test` has a folder of its own inside it."""
    folder = evaluation if split == "test" else evaluation / split
    return sorted(folder.glob("run-*.jsonl"), key=lambda path: (len(path.name), path.name))
