"""The report's section on investigations: their scores, and a few of each to replay."""

from dataclasses import dataclass
from itertools import chain, zip_longest

import pandas as pd

from aml_compact_pipeline.core.display import Block
from aml_compact_pipeline.diagnosis.outcomes import Predictors
from aml_compact_pipeline.release import LEDGER_FILE, Release
from aml_compact_pipeline.reports.browser import packed
from aml_compact_pipeline.reports.replay import replay, scripted_run
from aml_compact_pipeline.scoring import (
    OUTCOMES,
    InvestigationScore,
    common_cases,
    outcomes_of,
    score_investigation,
    transcripts_of,
)

_MODEL_REPLAYS, _SCRIPT_REPLAYS = 40, 8
_LONGEST_TEXT = 4000


@dataclass(frozen=True)
class Investigations:
    blocks: list[Block]
    packed: str
    """The replays."""


def investigations(release: Release, predictors: Predictors, max_cases: int) -> Investigations | None:
    """Of each predictor that has transcripts, and of the scripted investigators. None with no ledger."""
    if LEDGER_FILE not in release.manifest.files:
        return None
    names = [each.name for each in release.manifest.baselines if each.kind == "investigator"]
    scripts = {f"{name} (script)": [scripted_run(release, name)] for name in names}
    scores, replays = {}, []
    for name, given in {**predictors, **scripts}.items():
        cases, runs = common_cases(release.cases, given)
        if (score := score_investigation(release, cases, runs)) is None:
            continue
        scores[name] = score
        outcomes = outcomes_of(cases, runs[0])
        limit = min(max_cases, _SCRIPT_REPLAYS if name in scripts else _MODEL_REPLAYS)
        for at in _spread(cases.assign(outcome=outcomes).iloc[transcripts_of(runs[0]).index], limit):
            played = replay(release, runs[0].iloc[at])
            steps = [
                [
                    *(text[:_LONGEST_TEXT] for text in (step.call, step.said, step.output)),
                    step.ok,
                    step.repeated,
                ]
                for step in played.steps
            ]
            about = {"predictor": name, "case": played.case_id, "outcome": OUTCOMES[outcomes[at]]}
            replays.append(
                about | {"truth": played.truth, "summary": played.summary, "steps": steps, "svg": played.svg}
            )
    return Investigations(InvestigationScore.beside(scores), packed(replays)) if scores else None


def _spread(cases: pd.DataFrame, limit: int) -> list[int]:
    """Row numbers in turn from each outcome, and within it from each typology."""
    turn = cases.groupby(["outcome", "typology"], dropna=False).cumcount().sort_values(kind="stable")
    ranked = cases.loc[turn.index]
    groups = (ranked.index[ranked["outcome"] == outcome] for outcome in OUTCOMES)
    return [at for at in chain.from_iterable(zip_longest(*groups)) if at is not None][:limit]
