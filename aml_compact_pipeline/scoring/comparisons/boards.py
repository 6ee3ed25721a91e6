"""The parts of a comparison that are made from all of its predictors together."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from aml_compact_pipeline.estimation import Contest
from aml_compact_pipeline.golden.discriminability import Discriminability
from aml_compact_pipeline.scoring.comparisons.comparison import Standing
from aml_compact_pipeline.scoring.comparisons.leaderboard import Leaderboard, Line
from aml_compact_pipeline.scoring.figures.base import Subject
from aml_compact_pipeline.scoring.gating import Gating
from aml_compact_pipeline.scoring.predictions.runs import common_cases
from aml_compact_pipeline.scoring.withholding import unsteady_note
from aml_compact_pipeline.scoring.wording import MODEL, failed_note, some_of, unanswered_note


def behind_gate(gating: Gating, contest: Contest, standings: Sequence[Standing]) -> Leaderboard | None:
    """None if the user's predictors all stopped before the gate's first look."""
    there = [each for each in standings if each.gated]
    own = [each for each in standings if each.kind == MODEL] or standings
    if not (figure := next((each.gated for each in own if each.gated), None)):
        return None
    # The user's own predictor may have a baseline's name.
    shown = {gating.scorer_title for each in there if each.name == gating.scorer and each.kind != MODEL}
    unpaired = [Line.of(title, each) for title, each in figure.references.items() if title not in shown]
    lines = [each.line(gated=True) for each in there]
    return Leaderboard.of(contest, lines, unpaired, gating.question, gating.gate, figure.meaning)


def withheld_notes(standings: Sequence[Standing]) -> list[str]:
    """Why some values are not given."""
    unanswered = [own.name for own in standings if not own.answered_alone]
    unsteady = {
        " alone" * any(own.gated for own in standings): [
            own.name for own in standings if own.answered_alone and not own.steady
        ],
        " behind the gate": [own.name for own in standings if own.gated and not own.gated.steady],
    }
    notes = [unsteady_note(f" of {some_of(names)}{where}") for where, names in unsteady.items() if names]
    return [unanswered_note(unanswered), *notes] if unanswered else notes


def failure_notes(standings: Sequence[Standing]) -> list[str]:
    """One for each predictor with failed requests, or of many one for all."""
    failing = [own for own in standings if own.failed]
    return [
        failed_note(
            sum(own.failed for own in group),
            sum(own.cases * own.runs for own in group),
            some_of([own.name for own in group]),
        )
        for group in ([failing] if len(failing) > 3 else [[own] for own in failing])
    ]


def discriminability(cases: pd.DataFrame, subjects: Mapping[str, Subject]) -> Discriminability | None:
    """On the cases that every run reached and that no request failed on, if those stand for all rows."""
    entrants = {name: each.entrant for name, each in subjects.items() if each.entrant}
    if len(entrants) < 2 or not all(each.alone for each in subjects.values()):
        return None
    held = np.all([each.answered for each in entrants.values()], axis=0)
    shared, _ = common_cases(cases, [cases.loc[held, ["case_id"]]])
    at = pd.Index(cases["case_id"]).get_indexer(shared["case_id"])
    kept = ~np.vstack([each.failed[:, at] for each in entrants.values()]).any(axis=0)
    systems = {name: each.flags[:, at[kept]] for name, each in entrants.items()}
    return Discriminability.of(shared[kept], systems) if kept.any() else None
