"""What raising the threshold of one of the ledger's rules would close and lose."""

from collections.abc import Iterator
from dataclasses import dataclass
from decimal import ROUND_FLOOR, Decimal, localcontext

import numpy as np
import pandas as pd

from aml_compact_pipeline.estimation import Lines, Metric
from aml_compact_pipeline.release import alerts_of
from aml_compact_pipeline.scoring.figures.base import MOST_GROUPS, Subject
from aml_compact_pipeline.scoring.tally import Tally
from aml_compact_pipeline.scoring.validation.findings import Cell, Finding, Measurer

RULES_NOTE = (
    "A raised threshold closes a case only if no other alert holds it. A range of counts allows for the open "
    "alerts. The thresholds are read off these very alerts, so judge one that you adopt on a later period. "
    "Nothing can be said of a lower one, since the export has no value where a rule did not alert."
)
# The shares of a rule's alerts that lie below the thresholds shown.
_BELOW = (0.1, 0.25, 0.5)


@dataclass(frozen=True)
class RuleThreshold:
    """If the rule alerted only from this value up."""

    rule: str
    threshold: float
    closed: int
    """Cases of the test periods that would have had no alert."""
    false_closed: Metric
    true_lost: Metric
    false_alerts_closed: Finding | None
    true_alerts_lost: Finding | None
    """Both are shares of the cases that this rule alerted."""


def rule_thresholds(subject: Subject) -> list[RuleThreshold]:
    """For each rule whose alerts say what value tripped it."""
    alerts, rules = alerts_of(subject.release) if subject.release else None, subject.rules
    if alerts is None or rules is None or alerts["rule"].nunique() > MOST_GROUPS:
        return []
    alerts = alerts[alerts["row"].isin(rules.sample.census.table["row"])]
    return [
        each for rule in sorted(alerts["rule"].dropna().unique()) for each in _raised(rules, alerts, rule)
    ]


def _raised(rules: Tally, alerts: pd.DataFrame, rule: str) -> Iterator[RuleThreshold]:
    lines, own = rules.sample.census.table, alerts["rule"] == rule
    if not len(valued := alerts[own].dropna(subset="value")):
        return
    # The highest threshold that loses nothing is the least of the values that hold the true cases.
    true = valued[valued["row"].isin(lines["row"][lines["label"] == 1])].groupby("row")["value"].max()
    cuts = [*np.quantile(valued["value"], _BELOW, method="higher"), *true.nsmallest(1)]

    def holding(chosen: pd.Series) -> tuple[np.ndarray, np.ndarray]:
        """By line of the census, and by case."""
        rows = alerts["row"][chosen]
        return lines["row"].isin(rows).to_numpy(float), rules.cases["row"].isin(rows).to_numpy()

    among, cases = holding(own)
    for cut in sorted({_round_down(each) for each in cuts}):
        kept, flags = holding(~(own & (alerts["value"] < cut)))
        if not (closed := int((among > kept).sum())):
            continue
        tally = Tally(rules.cases, rules.runs, rules.sample, flags[None], rules.failed, lines=Lines(kept))
        measurer = Measurer(tally.narrowed(among), cases)
        false, lost = Cell(False, "benign", cases), Cell(False, "illicit", cases)
        shares = (measurer.share(each, each._replace(flagged=True)) for each in (false, lost))
        yield RuleThreshold(rule, cut, closed, measurer.rows(false), measurer.rows(lost), *shares)


def _round_down(value: float) -> float:
    """To three digits, as someone would set it."""
    with localcontext(prec=3, rounding=ROUND_FLOOR):
        return float(+Decimal(str(value)))
