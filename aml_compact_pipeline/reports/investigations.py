"""The report's section on investigations: their scores, and a few of each to replay."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import chain, zip_longest
from typing import Any

import pandas as pd

from aml_compact_pipeline.core.display import Block
from aml_compact_pipeline.diagnosis.outcomes import Predictors
from aml_compact_pipeline.release import LEDGER_FILE, Release
from aml_compact_pipeline.reports.browser import cases_of, packed, shortened
from aml_compact_pipeline.reports.replay import replay, scripted_run
from aml_compact_pipeline.scoring import (
    OUTCOMES,
    InvestigationScore,
    common_cases,
    outcomes_of,
    score_investigation,
    transcripts_of,
)

_MODEL_REPLAYS, _SCRIPT_REPLAYS, _TRIAL_REPLAYS = 40, 8, 200


@dataclass(frozen=True)
class Investigations:
    blocks: list[Block]
    packed: str
    """The replays."""
    trials: bool
    """Whether any of them is a trial's."""


def investigations(
    release: Release, predictors: Predictors, trials: Mapping[str, pd.DataFrame], max_cases: int
) -> Investigations | None:
    """Of each predictor and trial that has transcripts, and of the scripted ones. None with no ledger."""
    if LEDGER_FILE not in release.manifest.files:
        return None
    names = [each.name for each in release.manifest.baselines if each.kind == "investigator"]
    scripts = {f"{name} (script)": [scripted_run(release, name)] for name in names}
    scores = {}
    replays: list[dict[str, Any]] = []
    for name, run in trials.items():
        replays += _replays(release, name, cases_of(release.cases, run), run, min(max_cases, _TRIAL_REPLAYS))
    for name, given in {**predictors, **scripts}.items():
        cases, runs = common_cases(release.cases, given)
        if score := score_investigation(release, cases, runs):
            scores[name] = score
            limit = min(max_cases, _SCRIPT_REPLAYS if name in scripts else _MODEL_REPLAYS)
            replays += _replays(release, name, cases, runs[0], limit)
    if not scores and not replays:
        return None
    blocks = InvestigationScore.beside(scores) if scores else []
    return Investigations(blocks, packed(replays), any(each["predictor"] in trials for each in replays))


def _replays(
    release: Release, name: str, cases: pd.DataFrame, run: pd.DataFrame, limit: int
) -> Iterator[dict[str, Any]]:
    outcomes = outcomes_of(cases, run)
    for at in _spread(cases.assign(outcome=outcomes).iloc[transcripts_of(run).index], limit):
        played = replay(release, run.iloc[at])
        steps = [
            [*map(shortened, (step.call, step.said, step.output)), step.ok, step.repeated]
            for step in played.steps
        ]
        about = {"predictor": name, "case": played.case_id, "outcome": OUTCOMES[outcomes[at]]}
        yield about | {"truth": played.truth, "summary": played.summary, "steps": steps, "svg": played.svg}


def _spread(cases: pd.DataFrame, limit: int) -> list[int]:
    """Row numbers in turn from each outcome, and within it from each typology."""
    turn = cases.groupby(["outcome", "typology"], dropna=False).cumcount().sort_values(kind="stable")
    ranked = cases.loc[turn.index]
    groups = (ranked.index[ranked["outcome"] == outcome] for outcome in OUTCOMES)
    return [at for at in chain.from_iterable(zip_longest(*groups)) if at is not None][:limit]
