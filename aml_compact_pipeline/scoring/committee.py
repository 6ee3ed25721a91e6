"""What a risk committee asks of a predictor: its workload, what it closes and loses, and if it passes."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from aml_compact_pipeline.estimation import Metric, Ranking, Rows, estimate_counts
from aml_compact_pipeline.release import Manifest
from aml_compact_pipeline.scoring.figures import MOST_GROUPS
from aml_compact_pipeline.scoring.findings import Cell, Finding, Measurer
from aml_compact_pipeline.scoring.gaps import Gaps
from aml_compact_pipeline.scoring.tally import Tally

FIGURES = {
    "alerts_per_period": "Alerts{per}",
    "precision": "Precision",
    "recall": "Recall",
    "missed_per_period": "Missed{per}",
    "false_alerts_closed": "False alerts closed",
    "true_alerts_lost": "True alerts lost",
    "newly_found_per_period": "Newly found{per}",
}

_ON_ALERTS = ("min_false_alerts_closed", "max_true_alerts_lost")
_KEPT = (1, 0.95, 0.9, 0.8)
_BETWEEN_RULES = " + "

_FALSE_THEN_TRUE: tuple[Rows, Rows] = ("benign", "illicit")

Outcome = Literal["pass", "fail", "undecided"]


@dataclass(frozen=True)
class LimitResult:
    name: str
    """The setting."""
    title: str
    limit: float
    finding: Finding | None
    outcome: Outcome


@dataclass(frozen=True)
class BudgetFinding:
    share: float
    alerts_per_period: float
    recall: Finding | None


@dataclass(frozen=True)
class Outcomes:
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


@dataclass(frozen=True)
class Closure:
    """What closing each of the ledger's alerts that scores below a threshold would do."""

    threshold: float
    false_alerts_closed: Finding | None
    true_alerts_lost: Finding | None


@dataclass(frozen=True)
class Committee:
    period: str | None
    """`month` or `week`. With None, counts are for the whole test partition."""
    periods: int
    overall: Outcomes
    rules: Outcomes | None
    """The ledger's own alerts, beside any other predictor."""
    by: dict[str, list[Outcomes]]
    closures: list[Closure]
    notes: list[str]


def has_committee(manifest: Manifest) -> bool:
    alerts = any(each.kind == "alert" for each in manifest.baselines)
    return alerts or manifest.source.period is not None or bool(_limits(manifest))


def titles(period: str | None) -> dict[str, str]:
    return {name: title.format(per=f" a {period}" if period else "") for name, title in FIGURES.items()}


def committee_of(
    manifest: Manifest, own: Tally, rules: Tally | None, curve: Ranking | None, interval: str
) -> Committee:
    """`rules` is the ledger's own alerts, if it has any. `own` may be those too."""
    period = manifest.source.period if manifest.source.period != "all" else None
    periods = max(len(manifest.periods), 1)
    alerted = None if rules is None or own.quiet else rules.beside(own).flags[0]
    gaps = Gaps.of(manifest, bool(own.sample.reviewed.any()))
    # The ledger's alerts cannot close or lose any of themselves.
    limits = {
        name: each for name, each in _limits(manifest).items() if not (own.quiet and name in _ON_ALERTS)
    }
    sitting = _Sitting(own, alerted, periods, limits, titles(period), gaps, curve)
    beside = None if rules is None or own.quiet else _Sitting(rules, None, periods, {}, {}, gaps, None)
    notes = [
        "In brackets, and under 'Periods like these', is the interval for the long run. It is wider than "
        "the one for these rows, and supposes that customers, rules and launderers do not change."
    ]
    if sitting.limits:
        notes.append("A limit passes or fails only if all of the wider interval lies on one side of it.")
    if closures := sitting.closures():
        notes.append(
            "The thresholds for closing alerts are read off the true alerts of these very cases. Judge one "
            "that you adopt on a later period."
        )
    return Committee(
        period=period,
        periods=periods,
        overall=sitting.overall(interval),
        rules=beside.overall(interval) if beside else None,
        by={column: sitting.by(column) for column in _columns(manifest, own.cases)},
        closures=closures,
        notes=notes + gaps.notes(any("period" in name for name in limits)),
    )


@dataclass(frozen=True)
class _Sitting:
    tally: Tally
    alerted: np.ndarray | None
    """By case. None where there are no alerts to set the predictor against."""
    periods: int
    limits: dict[str, float]
    titles: dict[str, str]
    gaps: Gaps
    curve: Ranking | None

    def overall(self, interval: str) -> Outcomes:
        """With the very precision and recall of the predictor's score."""
        tally, every = self.tally, np.ones(len(self.tally.cases), bool)
        measurer, counts = Measurer(tally, every), tally.counts
        estimate, flagged = estimate_counts(counts, interval), counts.found + counts.false_positives
        precision, recall = (
            Metric(*[tally.exact[name]] * 3) if tally.exact else getattr(estimate, name)
            for name in ("precision", "recall")
        )
        alerts, value = measurer.rows(Cell(True, "all", every)), float(flagged.mean())
        known = tally.known and tally.known["precision"] and (tally.quiet or not tally.sample.reviewed.any())
        alerts = Metric(
            value, *((value, value) if known else (min(alerts.low, value), max(alerts.high, value)))
        )
        outcomes = replace(
            self._measured(None, every, self.periods, reviewed=True),
            alerts_per_period=measurer.as_rate(alerts, self.periods, Cell(True, "all", every)),
            precision=measurer.as_share(precision, value, every, "illicit") if value else None,
            recall=measurer.as_share(recall, counts.illicit, every, "illicit"),
            missed_per_period=measurer.as_rate(estimate.missed, self.periods, Cell(False, "illicit", every)),
            budgets=[
                BudgetFinding(
                    each.share,
                    each.alerts / self.periods,
                    measurer.as_share(each.recall, counts.illicit, every, "illicit"),
                )
                for each in (self.curve.budgets if self.curve else [])
            ],
        )
        return self._judged(self._less_constructed(outcomes, self.gaps.blind), self.limits)

    def by(self, column: str) -> list[Outcomes]:
        """A case that several rules alerted counts under each. Only a period is held to limits on counts."""
        values = self.tally.cases[column].astype("str").replace("", None).reset_index(drop=True)
        if column == "rule":
            values = values.str.split(_BETWEEN_RULES, regex=False).explode()
        limits = {
            name: each for name, each in self.limits.items() if column == "period" or "period" not in name
        }
        found = []
        for name, members in values.groupby(values.to_numpy(), dropna=column in ("rule", "typology")):
            chosen = np.zeros(len(self.tally.cases), bool)
            chosen[members.index] = True
            # Rows under review were never alerted, and a review names no typology.
            reviewed = column not in ("rule", "typology")
            title, periods = None if pd.isna(name) else str(name), 1 if column == "period" else self.periods
            outcomes = self._measured(title, chosen, periods, reviewed)
            if column == "typology":
                outcomes = replace(outcomes, alerts_per_period=None, precision=None, false_alerts_closed=None)
            outcomes = replace(outcomes, budgets=self._budgets(chosen, reviewed))
            outcomes = self._less_constructed(outcomes, self.gaps.blind or not reviewed)
            found.append(self._judged(outcomes, limits, title if column == "period" else None))
        return found

    def closures(self) -> list[Closure]:
        """The thresholds come from the true alerts. Those must be a census, or the draw would choose them."""
        tally, every = self.tally, np.ones(len(self.tally.cases), bool)
        if self.alerted is None or self.curve is None:
            return []
        true, scores = self.alerted & tally.sample.illicit, tally.probabilities
        if (tally.sample.weights[true] > 1).any() or np.isnan(scores[:, true]).all(axis=1).any():
            return []
        cuts = np.nanquantile(scores[:, true], [1 - kept for kept in _KEPT], axis=1, method="lower")
        return [
            Closure(float(cut.mean()), *_closed_and_lost(Measurer(tally.at(cut), every), self.alerted))
            for cut in np.unique(cuts, axis=0)
        ]

    def _measured(self, name: str | None, chosen: np.ndarray, periods: int, reviewed: bool) -> Outcomes:
        measurer, every = Measurer(self.tally, chosen), np.ones(len(chosen), bool)
        found, missed = (Cell(flagged, "illicit", every, reviewed) for flagged in (True, False))

        def rate(cell: Cell) -> Finding:
            return measurer.as_rate(measurer.rows(cell), periods, cell)

        closed, lost = (None, None) if self.alerted is None else _closed_and_lost(measurer, self.alerted)
        unalerted = (
            None
            if self.alerted is None or self.gaps.blind or (self.alerted | ~chosen).all()
            else ~self.alerted
        )
        return Outcomes(
            name=name,
            cases=int(chosen.sum()),
            alerts_per_period=rate(Cell(True, "all", every, reviewed)),
            precision=measurer.share(found, Cell(True, "benign", every, reviewed)),
            recall=measurer.share(found, missed),
            missed_per_period=rate(missed),
            false_alerts_closed=closed,
            true_alerts_lost=lost,
            newly_found_per_period=None if unalerted is None else rate(found._replace(among=unalerted)),
            budgets=[],
            limits=[],
        )

    def _budgets(self, chosen: np.ndarray, reviewed: bool) -> list[BudgetFinding]:
        """A group's recall at the threshold that meets each budget over all rows, taken as fixed."""
        tally, found = self.tally, []
        cells = [Cell(flagged, "illicit", chosen, reviewed) for flagged in (True, False)]
        for budget in self.curve.budgets if self.curve else []:
            recall = Measurer(tally.at(tally.cuts_for(budget.alerts)), chosen).share(*cells)
            found.append(BudgetFinding(budget.share, budget.alerts / self.periods, recall))
        return found

    def _less_constructed(self, outcomes: Outcomes, only_alerts: bool) -> Outcomes:
        """Among rows that only an alert could bring to light, the alerts miss none by construction."""
        none_missed = outcomes.recall is None or outcomes.recall.value == 1
        constructed = self.tally.quiet and only_alerts and none_missed
        return replace(outcomes, recall=None, missed_per_period=None) if constructed else outcomes

    def _judged(self, outcomes: Outcomes, limits: dict[str, float], period: str | None = None) -> Outcomes:
        results = []
        for name, limit in limits.items():
            side, _, figure = name.partition("_")
            finding = getattr(outcomes, figure)
            outcome = "undecided" if finding is None else _outcome(finding.alike, limit, least=side == "min")
            # Unlabelled rows can only add to a count, but could move a share either way.
            unseen = figure in ("recall", "missed_per_period") or (
                figure in ("precision", "alerts_per_period") and not self.tally.quiet
            )
            if self.gaps.blind and unseen and (outcome == "pass" or "period" not in figure):
                outcome = "undecided"
            if "period" in figure and outcome == "pass":
                scale = self.gaps.scale(figure, self.tally.quiet, period)
                outcome = "pass" if finding.alike.high * scale <= limit else "undecided"
            title = f"{self.titles[figure]}, at {'least' if side == 'min' else 'most'}"
            results.append(LimitResult(name, title, limit, finding, outcome))
        return replace(outcomes, limits=results)


def _closed_and_lost(measurer: Measurer, alerted: np.ndarray) -> tuple[Finding | None, Finding | None]:
    closed, lost = (
        measurer.share(Cell(False, rows, alerted, reviewed=False), Cell(True, rows, alerted, reviewed=False))
        for rows in _FALSE_THEN_TRUE
    )
    return closed, lost


def _outcome(interval: Metric, limit: float, *, least: bool) -> Outcome:
    low, high, limit = (
        (interval.low, interval.high, limit) if least else (-interval.high, -interval.low, -limit)
    )
    return "pass" if low >= limit else "fail" if high < limit else "undecided"


def _limits(manifest: Manifest) -> dict[str, float]:
    return {name: limit for name, limit in manifest.settings.get("limits", {}).items() if limit is not None}


def _columns(manifest: Manifest, cases: pd.DataFrame) -> list[str]:
    """Those that divide the cases into a few groups."""
    columns = dict.fromkeys([*manifest.case_columns, "typology"])
    return [name for name in columns if name in cases and 1 <= cases[name].nunique() <= MOST_GROUPS]
