"""A predictor as a reviewer: it judges the rows behind a gate, and no other row is flagged."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Self

from aml_compact_pipeline.core.display import TextTable, percent
from aml_compact_pipeline.estimation import Metric
from aml_compact_pipeline.scoring.figures.base import Intervals, ScoreFigure, Subject, csv_columns
from aml_compact_pipeline.scoring.figures.differences import Bar, bars, standing_sentence
from aml_compact_pipeline.scoring.gating import Gating
from aml_compact_pipeline.scoring.withholding import blank, unsteady_note
from aml_compact_pipeline.scoring.wording import (
    BEHIND,
    BOOSTERS,
    EVERYTHING,
    FLAG_ALL,
    OWN,
    OWN_SCORES,
    ends,
    led_by,
)

_CAPITALS = {title: title.capitalize() for title in (FLAG_ALL, BOOSTERS, OWN_SCORES)}


@dataclass(frozen=True)
class Gated(Intervals, ScoreFigure):
    """Recall counts every illicit row, on either side of the gate."""

    share: float
    judged_rows: int
    runs: int
    cases: int
    """The answers that these figures rest on, in each run."""
    failed: int
    non_answers: float
    """Their share of those answers, less the failed requests. They count as not flagged."""
    steady: bool
    flag_all: Intervals
    """The gate's own score, if every row behind it is flagged."""
    boosters: Intervals | None
    """Or the user's own scores, at their threshold."""
    recall_given_up: Metric
    """The share of illicit rows that lie outside the gate."""
    bars: list[Bar]
    meaning: str
    """A sentence on which rows the gate passes, and what that costs."""
    scorer_title: str = field(repr=False)

    fragile = ()
    needs_all_cases = False

    @classmethod
    def of(cls, subject: Subject) -> Self | None:
        gating, own = subject.gating, subject.entrant
        if gating is None or own is None or (look := gating.question.reached(own.answered)) is None:
            return None
        contest, used = gating.contest({OWN: own}, subject.interval), look.order[: look.length]
        estimate = look.estimate(contest.answers(OWN), subject.interval).stated()
        rivals = [] if own.baseline or subject.brief or subject.among_many else gating.rivals
        called = {EVERYTHING: "flagging all there", gating.scorer: gating.scorer_title}
        found = [
            replace(bar, called=called.get(bar.second, "")) for bar in bars(contest, subject.name, rivals)
        ]
        flag_all = gating.reference(EVERYTHING, subject.interval)
        boosters = gating.scorer and gating.reference(gating.scorer, subject.interval)
        given_up = Metric(1 - flag_all.recall.value, 1 - flag_all.recall.high, 1 - flag_all.recall.low)
        return cls(
            estimate.precision,
            estimate.recall,
            estimate.f1,
            share=gating.gate.share,
            judged_rows=gating.question.rows,
            runs=len(own.flags),
            cases=look.length,
            failed=int(own.failed[:, used].sum()),
            non_answers=0.0 if own.declined is None else float(own.declined[:, used].mean()),
            steady=estimate.steady,
            flag_all=Intervals.of_estimate(flag_all),
            boosters=Intervals.of_estimate(boosters) if boosters else None,
            recall_given_up=given_up,
            bars=found if estimate.steady else blank(found),
            meaning=_meaning(gating, given_up),
            scorer_title=gating.scorer_title,
        )

    @property
    def references(self) -> dict[str, Intervals]:
        return {FLAG_ALL: self.flag_all} | ({self.scorer_title: self.boosters} if self.boosters else {})

    def tables(self) -> Iterator[TextTable]:
        rows = [
            self.row("Estimate" + f" (mean of {self.runs} runs)" * (self.runs > 1)),
            self.ends_row(self.failed),
        ]
        rows[1][0] += ", these answers" * ("exact" in rows[1] and bool(self.bars))
        for title, each in self.references.items():
            rows.append(each.row(_CAPITALS.get(title, title)))
            rows += [each.ends_row(0)] * (each.f1.low < each.f1.high)
        yield TextTable([BEHIND, "Precision", "Recall", "F1"], rows)

    def judgement(self) -> Iterator[str]:
        if self.bars:
            yield led_by(BEHIND, standing_sentence(self.bars[0].first, {bar.title: bar for bar in self.bars}))
        if self.non_answers:
            yield f"Non-answers behind the gate: {percent(self.non_answers)}. They count as not flagged."
        if not self.steady:
            yield unsteady_note(" behind the gate")

    def columns(self) -> dict[str, Any]:
        figures = csv_columns(gated_precision=self.precision, gated_recall=self.recall, gated_f1=self.f1)
        return {"gate": self.share, **figures, "gated_cases": self.cases}


def _meaning(gating: Gating, given_up: Metric) -> str:
    chosen = ", a share that was chosen on validation" * (gating.gate.chosen_by == "validation")
    return (
        f"{BEHIND}, a predictor judges only {gating.gate.title} ({gating.question.rows:,} rows{chosen}), and "
        f"no other row is flagged. That gives up "
        f"{percent(given_up.value) if given_up.low == given_up.high else ends(given_up)} of the recall."
    )
