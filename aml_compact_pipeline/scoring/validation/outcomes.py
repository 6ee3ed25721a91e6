"""A predictor's workload, what it closes and loses of the ledger's alerts, and how it meets each limit."""

from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
import pandas as pd

from aml_compact_pipeline.estimation import Metric, Ranking, Rows
from aml_compact_pipeline.release import Manifest, census
from aml_compact_pipeline.scoring.figures.base import Subject
from aml_compact_pipeline.scoring.tally import Tally
from aml_compact_pipeline.scoring.validation.findings import Cell, Finding, Measurer
from aml_compact_pipeline.scoring.validation.gaps import short_periods, some_parties
from aml_compact_pipeline.scoring.withholding import Withholds, blank

_TITLES = {
    "alerts_per_period": "Alerts{per}",
    "precision": "Precision",
    "recall": "Recall",
    "missed_per_period": "Missed{per}",
    "false_alerts_closed": "False alerts closed",
    "true_alerts_lost": "True alerts lost",
    "newly_found_per_period": "Newly found{per}",
}
BY_REVIEW = ("precision", "recall", "missed_per_period")
"""The figures with a limit on which reviews bear. The others are counted, or rest on the alerts."""
# The share of its flags that may have no outcome while a precision is still shown as an estimate.
_UNSEEN = 0.15
_KEPT = (1, 0.95, 0.9, 0.8)

_FALSE_THEN_TRUE: tuple[Rows, Rows] = ("benign", "illicit")

Outcome = Literal["pass", "fail", "undecided"]


@dataclass(frozen=True)
class LimitResult(Withholds):
    name: str
    """The setting."""
    title: str
    limit: float
    finding: Finding | None
    outcome: Outcome

    def withheld(self) -> Self:
        """Its finding is one of the outcomes, and is withheld where that is."""
        return replace(self, finding=blank(self.finding)) if self.name.endswith(Outcomes.fragile) else self


@dataclass(frozen=True)
class BudgetFinding(Withholds):
    share: float
    alerts_per_period: float
    recall: Finding | None

    fragile = ("recall",)


@dataclass(frozen=True)
class Outcomes(Withholds):
    """A figure is None where no case bears on it. The last three are set against the ledger's alerts."""

    name: str | None
    cases: int
    alerts_per_period: Finding | None
    precision: Finding | None
    recall: Finding | None
    missed_per_period: Finding | None
    false_alerts_closed: Finding | None
    true_alerts_lost: Finding | None
    newly_found_per_period: Finding | None
    budgets: list[BudgetFinding]
    limits: list[LimitResult]

    fragile = ("alerts_per_period", "precision", "budgets", "limits")


@dataclass(frozen=True)
class Closure:
    """What closing each of the ledger's alerts that scores below a threshold would do."""

    threshold: float
    false_alerts_closed: Finding | None
    true_alerts_lost: Finding | None


def titles(period: str | None) -> dict[str, str]:
    return {name: title.format(per=f" a {period}" if period else "") for name, title in _TITLES.items()}


def limit_title(name: str, period: str | None) -> str:
    side, _, figure = name.partition("_")
    return f"{titles(period)[figure]}, at {'least' if side == 'min' else 'most'}"


@dataclass(frozen=True)
class Sitting:
    """Measures a predictor's outcomes, and holds them to the limits."""

    manifest: Manifest
    subject: Subject
    rules: Tally | None
    """None where there are no alerts to set the predictor against."""
    limits: dict[str, float]
    curve: Ranking | None

    @property
    def tally(self) -> Tally:
        return self.subject.tally

    def overall(self) -> Outcomes:
        measurer, counts = Measurer(self.tally, np.ones(len(self.tally.cases), bool)), self.tally.counts
        found, missed = (Cell(flags, "illicit", measurer.chosen) for flags in (True, False))
        outcomes = replace(
            self._measured(None, measurer, self.subject.periods),
            precision=self.headline("precision"),
            recall=self.headline("recall"),
            missed_per_period=self.headline("missed_per_period"),
            budgets=[
                BudgetFinding(
                    each.share,
                    each.alerts / self.subject.periods,
                    measurer.as_share(each.recall, counts.illicit, found, missed),
                )
                for each in (self.curve.budgets if self.curve else [])
            ],
        )
        return self._judged(outcomes, self.limits)

    def headline(self, figure: str) -> Finding | None:
        """One of `BY_REVIEW`, with the very interval of the predictor's score."""
        every, counts, subject = np.ones(len(self.tally.cases), bool), self.tally.counts, self.subject
        measurer = Measurer(self.tally, every)
        found, missed = (Cell(flags, "illicit", every) for flags in (True, False))
        if figure == "recall":
            return measurer.as_share(subject.metrics[figure], counts.illicit, found, missed)
        if figure != "precision":
            return self._rate(measurer, missed, subject.periods, subject.estimate.missed)
        flagged, false = (counts.found + counts.false_positives).mean(), Cell(True, "benign", every)
        if not flagged:
            return None
        return _flagged_unseen(measurer, measurer.as_share(subject.metrics[figure], flagged, found, false))

    def by(self, column: str) -> list[Outcomes]:
        """A case that several rules alerted counts under each. Only a period is held to limits on counts."""
        tally, joint = self.tally, self.manifest.source.rule_joint if column == "rule" else None
        values = tally.cases[column].astype("str").replace("", None).reset_index(drop=True)
        every = pd.concat([values, census.group_names(tally.sample.census.table, column).replace("", None)])
        if joint:
            values, every = (each.str.split(joint, regex=False).explode() for each in (values, every))
        unnamed = column != "rule" and every.isna().any()
        if column == "typology":
            values = values[tally.sample.illicit]
            unnamed = values.isna().any() or tally.sample.reviewed.any() or bool(tally.sample.unknown)
        limits = {
            name: each for name, each in self.limits.items() if column == "period" or "period" not in name
        }
        found = []
        for name in [*sorted(every.dropna().unique()), *[None] * bool(unnamed)]:
            chosen = np.zeros(len(tally.cases), bool)
            chosen[values.index[values.isna() if name is None else values == name]] = True
            measurer = Measurer(tally.within(column, name, joint), chosen)
            outcomes = self._measured(name, measurer, 1 if column == "period" else self.subject.periods)
            if column == "typology":
                outcomes = replace(outcomes, alerts_per_period=None, precision=None, false_alerts_closed=None)
            if column == "rule" and tally.quiet:
                # Among its own alerts, a rule misses none by construction.
                outcomes = replace(outcomes, recall=None, missed_per_period=None)
            found.append(self._judged(replace(outcomes, budgets=self._budgets(measurer)), limits))
        return found

    def closures(self) -> list[Closure]:
        """The thresholds come from the true alerts. Those must be a census, or the draw would choose them."""
        tally, every = self.tally, np.ones(len(self.tally.cases), bool)
        if self.rules is None or self.curve is None:
            return []
        true, scores = self.rules.flags[0] & tally.sample.illicit, tally.probabilities
        if (tally.sample.weights[true] > 1).any() or np.isnan(scores[:, true]).all(axis=1).any():
            return []
        cuts = np.nanquantile(scores[:, true], [1 - kept for kept in _KEPT], axis=1, method="lower")
        return [
            Closure(float(cut.mean()), *closed_and_lost(Measurer(tally.at(cut), every), self.rules))
            for cut in np.unique(cuts, axis=0)
            if self.tally.lines.scores is None or cut[0] > self.tally.lines.scores.min()
        ]

    def _measured(self, name: str | None, measurer: Measurer, periods: int) -> Outcomes:
        every, closed, lost, new = np.ones(len(measurer.chosen), bool), None, None, None
        found, missed = (Cell(flagged, "illicit", every) for flagged in (True, False))
        if rules := self.rules:
            closed, lost = closed_and_lost(measurer, rules)
            quiet = replace(measurer, tally=measurer.tally.narrowed(1 - rules.lines.flagged))
            if quiet.tally.total(None, "all", measurer.chosen & ~rules.flags[0]).high:
                new = self._rate(quiet, found._replace(among=~rules.flags[0]), periods)
        return Outcomes(
            name=name,
            cases=int(measurer.chosen.sum()),
            alerts_per_period=self._rate(measurer, Cell(True, "all", every), periods),
            precision=_flagged_unseen(measurer, measurer.share(found, Cell(True, "benign", every))),
            recall=measurer.share(found, missed),
            missed_per_period=self._rate(measurer, missed, periods),
            false_alerts_closed=closed,
            true_alerts_lost=lost,
            newly_found_per_period=new,
            budgets=[],
            limits=[],
        )

    def _rate(self, measurer: Measurer, cell: Cell, periods: int, rows: Metric | None = None) -> Finding:
        """In the days that a period lacks, any of its rows may join the count."""
        finding, more = measurer.as_rate(rows or measurer.rows(cell), periods, cell), 0.0
        for name in short_periods(self.manifest):
            chosen = measurer.chosen & (measurer.tally.cases["period"] == name).to_numpy()
            more += measurer.tally.within("period", name).total(None, "all", chosen).high / periods
        return replace(
            finding, alike=finding.alike and replace(finding.alike, high=finding.alike.high + more)
        )

    def _budgets(self, measurer: Measurer) -> list[BudgetFinding]:
        """A group's recall at the threshold that meets each budget over all rows, taken as fixed."""
        tally, found = measurer.tally, []
        cells = [Cell(flagged, "illicit", measurer.chosen) for flagged in (True, False)]
        for budget in self.curve.budgets if self.curve else []:
            recall = replace(measurer, tally=tally.at(tally.cuts_for(budget.alerts))).share(*cells)
            found.append(BudgetFinding(budget.share, budget.alerts / self.subject.periods, recall))
        return found

    def _judged(self, outcomes: Outcomes, limits: dict[str, float]) -> Outcomes:
        results = []
        for name, limit in limits.items():
            figure = name.partition("_")[2]
            finding = getattr(outcomes, figure)
            outcome = outcome_of(name, limit, finding)
            if "period" in figure and outcome == "pass" and some_parties(self.manifest):
                outcome = "undecided"
            results.append(LimitResult(name, limit_title(name, self.subject.period), limit, finding, outcome))
        return replace(outcomes, limits=results)


def _flagged_unseen(measurer: Measurer, precision: Finding | None) -> Finding | None:
    """The flags that have an outcome are then mostly alerts, whose precision flatters the others'."""
    return precision and replace(precision, partial=mostly_unseen(measurer.tally) or None)


def mostly_unseen(tally: Tally) -> bool:
    """Whether too many of its flags have no outcome for an estimate that rests on them."""
    lines, whole = tally.lines, tally.sample.census
    flags = whole.rows * (np.minimum(lines.flagged, 1 if lines.among is None else lines.among) == 1)
    return bool(flags @ whole.outside > _UNSEEN * flags.sum())


def closed_and_lost(measurer: Measurer, rules: Tally) -> tuple[Finding | None, Finding | None]:
    measurer, alerted = replace(measurer, tally=measurer.tally.narrowed(rules.lines.flagged)), rules.flags[0]
    closed, lost = (
        measurer.share(Cell(False, rows, alerted), Cell(True, rows, alerted)) for rows in _FALSE_THEN_TRUE
    )
    return closed, lost


def outcome_of(name: str, limit: float, finding: Finding | None) -> Outcome:
    if finding is None or (alike := finding.alike) is None:
        return "undecided"
    low, high, limit = (alike.low, alike.high, limit) if "min_" in name else (-alike.high, -alike.low, -limit)
    return "pass" if low >= limit else "fail" if high < limit else "undecided"
