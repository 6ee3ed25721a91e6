"""Every evaluation of a release, from the home or from the Hub, and what of one may be shared."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from aml_compact_pipeline.core.console import warn
from aml_compact_pipeline.core.errors import UserError, some
from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.release import Release
from aml_compact_pipeline.scoring.predictions.runs import SPENT, Loaded, align_runs, load_runs
from aml_compact_pipeline.scoring.predictions.saved import (
    PREDICTOR,
    Entry,
    answers_it,
    cases_without_text,
    entry_in,
    longest_on,
    runs_in,
    saved_evaluations,
)

# No free text is shared, since a reply or an error can quote a key, an address or a path.
_SHARED = (
    *("case_id", "prompt_hash", "prediction", "status", "typology", "probability"),
    *("guessed", "parser_version", "partial", *SPENT),
)


@dataclass(frozen=True)
class SavedEvaluation:
    """It can stand wherever a predictor can."""

    name: str
    paths: list[Path]


def all_saved(release: Release | None) -> list[SavedEvaluation]:
    """What `--all` means: the results beside a release from the Hub, or else the home's evaluations."""
    if release is None:
        raise UserError(
            "--all takes the evaluations of a release. With a table of cases, give each NAME=FILE."
        )
    if not release.folder.is_relative_to(Home.default().releases):
        # These load the Hub's client.
        from aml_compact_pipeline.release import download_results, repo_of

        if repo := repo_of(release):
            return _checked(release, repo, download_results(repo, release))
    if not (found := saved_in(Home.default(), release)):
        raise UserError(
            f"{release.title} has no saved evaluation that can be scored. Make one first, for example: "
            f"aml-compact eval {release.dataset} --model stand-in/rules"
        )
    return found


def saved_in(home: Home, release: Release, *, quietly: bool = False) -> list[SavedEvaluation]:
    """The evaluations of this version, and those of other versions that answered a sample of its cases."""
    found, elsewhere = saved_evaluations(home, release), defaultdict[str, dict[str, list[Path]]](dict)
    for folder in sorted((home.evaluations / release.dataset).glob("*/*/")):
        if folder.name not in found and (paths := runs_in(folder, release.split_name)):
            elsewhere[folder.name][folder.parent.name] = paths
    found |= {
        name: each[version] for name, each in elsewhere.items() if (version := longest_on(release, each))
    }
    if not quietly and (left_out := sorted(set(elsewhere) - set(found))):
        warn(
            f"Left out, since they answered other cases or prompts than this version's: {some(left_out, 12)}."
        )
    return [SavedEvaluation(name, found[name]) for name in sorted(found)]


def shareable(home: Home, release: Release) -> dict[str, bytes]:
    """The files that `publish --results` adds, by their paths: verdicts and counts, and no text."""
    if not (evaluations := saved_in(home, release)):
        raise UserError(
            f"{release.title} has no saved evaluation to publish. Run 'aml-compact eval' first, or leave out "
            "--results."
        )
    cases = cases_without_text(release)
    return {
        f"{each.name}/{name}": body for each in evaluations for name, body in _files(each, cases, release)
    }


def _files(each: SavedEvaluation, cases: pd.DataFrame, release: Release) -> Iterator[tuple[str, bytes]]:
    hashes = cases.set_index("case_id")["prompt_hash"]
    for number, run in enumerate(align_runs(cases, load_runs(each.paths, texts=False), release), 1):
        named = run["typology"].where(
            run["typology"].isin([*release.typologies, "none"]) | run["typology"].isna(), "other"
        )
        table = run.assign(typology=named, prompt_hash=run["case_id"].map(hashes))
        table = table.filter(_SHARED).dropna(axis="columns", how="all").assign(prediction=run["prediction"])
        if "parser_version" in table:
            table["parser_version"] = pd.to_numeric(table["parser_version"], errors="coerce").astype("Int64")
        # pandas' own writer rounds, which could tie two probabilities.
        rows = table.astype(object).where(table.notna(), None).to_dict("records")
        yield f"run-{number}.jsonl", "".join(json.dumps(row) + "\n" for row in rows).encode()
    if entry := entry_in(each.paths[0].parent):
        yield PREDICTOR, json.dumps(Entry(*map(_without_places, entry))._asdict()).encode()


def _without_places(text: str) -> str:
    """Without any address, and with only the last part of a path."""
    return re.sub(r".*[/\\]", "", re.sub(r"\w+://\S*|\?\S*", "", text)).strip()


def _checked(release: Release, repo: str, folders: list[Path]) -> list[SavedEvaluation]:
    """Anyone who can write to the repo can add a file, so each must show that it answers these prompts."""
    found = [
        SavedEvaluation(each.name, paths) for each in folders if (paths := runs_in(each, release.split_name))
    ]
    if not found:
        raise UserError(
            f"{repo} holds no results for {release.title}. Its owner can add them with "
            f"'aml-compact publish {release.dataset}@{release.version} --repo {repo} --results'."
        )
    cases = cases_without_text(release)

    def belongs(run: Loaded) -> bool:
        return run.table["prompt_hash"].notna().all() and answers_it(run.table, cases, release)

    if strangers := [
        each.name for each in found if not all(map(belongs, load_runs(each.paths, texts=False)))
    ]:
        raise UserError(
            f"In {repo}, the results of {some(strangers)} do not answer the cases and prompts of "
            f"{release.title}. Ask its owner to publish them again, or to delete them."
        )
    return found
