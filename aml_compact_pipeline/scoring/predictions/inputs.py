"""Predictors as users name them: files, DataFrames, `evaluate`'s results and saved evaluations."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import pandas as pd

from aml_compact_pipeline.core.errors import UserError, some
from aml_compact_pipeline.core.home import Home, is_dataset_name
from aml_compact_pipeline.release import Release, changes
from aml_compact_pipeline.scoring.predictions.runs import (
    Evaluated,
    Loaded,
    Source,
    align_runs,
    is_partial,
    load_runs,
    name_predictors,
    split_files,
    split_name,
)
from aml_compact_pipeline.scoring.predictions.saved import (
    answers_it,
    cases_without_text,
    find_saved,
    release_answered,
    releases_in,
    saved_evaluations,
    saved_trials,
    score_command,
)

Sources: TypeAlias = Source | Sequence[Source]
"""The runs of one predictor."""
Named: TypeAlias = Mapping[str, Sources] | Sources
"""Predictors by name, or a list in which each item is one: NAME=FILE[,FILE], a saved name, or any source."""

# What fixes a case and its weight. Releases that agree on these differ only in how the cases are shown.
_DRAW = ("label", "stratum", "stratum_population", "ht_weight", "order")


@dataclass(frozen=True)
class Ablation:
    """The release that a predictor answered, where it is not the one named, and how its settings differ."""

    version: str
    settings: dict[str, Any]


class Given(NamedTuple):
    """A predictor's runs without their text, the release that they answered, and their files."""

    runs: list[pd.DataFrame]
    release: Release | None
    paths: list[Path]
    ablation: Ablation | None = None


def read_one(
    cases: pd.DataFrame, release: Release | None, sources: Sources, *, texts: bool = True, trial: bool = False
) -> list[pd.DataFrame]:
    """One predictor's runs on `cases`, which are the release's if there is one."""
    return _read(cases, release, _load(release, sources, texts), trial)


def read_named(release: Release, predictors: Named) -> dict[str, list[pd.DataFrame]]:
    """Each predictor's runs, all of which must have answered this release."""
    cases = cases_without_text(release)
    return {name: _read(cases, release, runs) for name, runs in _named(release, predictors, True).items()}


def read_with_trials(
    release: Release, predictors: Named
) -> tuple[dict[str, list[pd.DataFrame]], dict[str, pd.DataFrame]]:
    """What `read_named` gives, and apart from that the first run of each trial, which is no sample."""
    cases, saved = cases_without_text(release), saved_trials(Home.default(), release)
    unscored = {f"{name}{at}": path for name, path in saved.items() for at in ("", f"@{release.version}")}
    named = _named(release, predictors, True, unscored)
    trials = {name: runs for name, runs in named.items() if all(is_partial(run.table) for run in runs)}
    return (
        {name: _read(cases, release, runs) for name, runs in named.items() if name not in trials},
        {name: _read(cases, release, runs[:1], trial=True)[0] for name, runs in trials.items()},
    )


def read_given(cases: pd.DataFrame, release: Release | None, sources: Sources) -> Given:
    runs = _load(release, sources, texts=False)
    return Given(_read(cases, release, runs), release, [run.path for run in runs if run.path])


def read_with_ablations(
    cases: pd.DataFrame, release: Release | None, predictors: Named, others: Sequence[Release] = ()
) -> dict[str, Given]:
    """Each predictor's runs, checked against its own release, which must hold the same cases as this one.

    That release is this one, one of `others`, or another version of the dataset.
    """
    read = {}
    for name, runs in _named(release, predictors, texts=False).items():
        paths = [run.path for run in runs if run.path]
        own = _own_release(cases, release, runs[0], others) if release else None
        if release is None or own is None:
            read[name] = Given(_read(cases, release, runs), release, paths)
            continue
        changed = changes(release.manifest.full_settings, own.manifest.full_settings)
        ablation = Ablation(own.version, {key: change["b"] for key, change in changed.items()})
        own_cases = _in_the_order_of(cases, release, own, runs[0])
        read[name] = Given(_read(own_cases, own, runs), own, paths, ablation)
    return read


def _named(
    release: Release | None, predictors: Named, texts: bool, trials: Mapping[str, Path] | None = None
) -> dict[str, list[Loaded]]:
    """`trials` are saved names that are also taken, each with its file."""

    def load(source: Sources) -> list[Loaded]:
        if trials and isinstance(source, str) and source in trials and not Path(source).is_file():
            return [run._replace(saved_as=source) for run in load_runs([trials[source]])]
        return _load(release, source, texts)

    given: list[tuple[str | None, list[Loaded]]] = []
    if isinstance(predictors, Mapping):
        given = [(str(name), load(sources)) for name, sources in predictors.items()]
    else:
        for item in _listed(predictors):
            name, source = split_name(item) if isinstance(item, str) else (None, item)
            runs = load(source)
            given.append((name or (item.name if isinstance(item, Evaluated) else runs[0].saved_as), runs))
    return name_predictors(given)


def _listed(sources: Sources) -> Sequence[Source]:
    return sources if isinstance(sources, Sequence) and not isinstance(sources, str) else [sources]


def _load(release: Release | None, sources: Sources, texts: bool) -> list[Loaded]:
    runs = []
    for source in _listed(sources):
        for part in split_files(source) if isinstance(source, str) else [source]:
            runs += _saved(release, part, texts) or load_runs([part], texts=texts, release=release)
    if not runs:
        raise UserError("A predictor has no predictions. Give a path, a DataFrame or the result of evaluate.")
    return runs


def _saved(release: Release | None, source: Source, texts: bool) -> list[Loaded]:
    """The runs of the saved evaluation that `source` names. A file of that name comes first."""
    if release is None or not isinstance(source, str) or Path(source).is_file():
        return []
    home = Home.default()
    if found := find_saved(home, release, source):
        version, paths = found
        return [run._replace(saved_as=source, version=version) for run in load_runs(paths, texts=texts)]
    if is_dataset_name(source.partition("@")[0]) and not os.path.lexists(source):
        baseline = any(each.name == source for each in release.manifest.baselines)
        saved = some(saved_evaluations(home, release), 12) or "none"
        raise UserError(
            f"{source!r} is neither a file nor a saved evaluation. "
            + (
                f"It is a baseline: give --baseline {source}."
                if baseline
                else f"This release has {saved} saved."
            )
        )
    return []


def _read(
    cases: pd.DataFrame, release: Release | None, runs: list[Loaded], trial: bool = False
) -> list[pd.DataFrame]:
    for run in runs:
        if (
            release
            and run.version not in (None, release.version)
            and not answers_it(run.table, cases, release)
        ):
            name = str(run.saved_as).partition("@")[0]
            command = score_command(release.dataset, str(run.version), release.split_name, name)
            raise UserError(
                f"{run.saved_as!r} answered version {run.version}, and this is {release.version}. "
                f"To score those answers, run: {command}"
            )
    return align_runs(cases, runs, release, trial=trial)


def _own_release(
    cases: pd.DataFrame, release: Release, run: Loaded, others: Sequence[Release]
) -> Release | None:
    """The other release that a run answered, if it did not answer this one and that one can be found."""
    if run.version == release.version or (run.version is None and answers_it(run.table, cases, release)):
        return None
    nearby = releases_in([Home.default().releases / release.dataset, release.folder.parent])
    candidates = [
        each.split(release.split_name)
        for each in (*others, *nearby)
        if run.version in (None, each.version) and release.split_name in each.splits
    ]
    own = release_answered(run.table, candidates)
    # A release that has grown holds the cases of the smaller one as its first.
    nested = own and len(cases_without_text(own)) != len(cases) and answers_it(run.table, cases, release)
    return None if nested else own


def _in_the_order_of(cases: pd.DataFrame, release: Release, own: Release, run: Loaded) -> pd.DataFrame:
    """The other release's cases, if they are the same draw as these."""
    theirs = cases_without_text(own)
    columns = [column for column in _DRAW if column in cases or column in theirs]
    at = pd.Index(theirs["case_id"]).get_indexer(cases["case_id"])
    if len(theirs) == len(cases) and (at >= 0).all():
        theirs = theirs.iloc[at].reset_index(drop=True)
        if theirs.reindex(columns=columns).equals(cases.reindex(columns=columns)):
            return theirs
    command = score_command(own.dataset, own.version, own.split_name, run.path or "FILE")
    changed = some(changes(release.manifest.full_settings, own.manifest.full_settings))
    raise UserError(
        f"The answers in {run.source} belong to {own.dataset}@{own.version}, whose cases or weights differ "
        f"from those of {release.version}{f' (see {changed})' if changed else ''}, so they cannot be paired. "
        f"To score them alone, run: {command}"
    )
