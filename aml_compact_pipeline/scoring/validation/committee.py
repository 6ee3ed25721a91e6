"""What a risk committee asks of a predictor, in figures, tables and words."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from math import isnan
from typing import Self

from aml_compact_pipeline.core.display import NOTHING, Block, TextTable, percent
from aml_compact_pipeline.estimation import Metric
from aml_compact_pipeline.release import rebuild_command
from aml_compact_pipeline.scoring.figures.base import ScoreFigure, Subject, limits_of
from aml_compact_pipeline.scoring.figures.curve import RankingScore
from aml_compact_pipeline.scoring.validation.findings import Finding
from aml_compact_pipeline.scoring.validation.gaps import gap_notes
from aml_compact_pipeline.scoring.validation.outcomes import Closure, Outcomes, Sitting, titles
from aml_compact_pipeline.scoring.wording import listed

_ON_ALERTS = ("min_false_alerts_closed", "max_true_alerts_lost")
_ALIKE = "Periods like these"


@dataclass(frozen=True)
class Committee(ScoreFigure):
    period: str | None
    """`month` or `week`. With None, counts are for the whole test partition."""
    periods: int
    overall: Outcomes
    rules: Outcomes | None
    """The ledger's own alerts, beside any other predictor."""
    by: dict[str, list[Outcomes]]
    closures: list[Closure]
    notes: list[str]
    name: str = field(repr=False)
    asked_by: str | None = field(repr=False)
    """The column of `--by`."""

    fragile = ("overall", "by")

    @classmethod
    def of(cls, subject: Subject) -> Self | None:
        if subject.brief or (manifest := subject.validated) is None:
            return None
        own = subject.tally
        # The ledger's alerts cannot close or lose any of themselves.
        rules = None if own.quiet else subject.rules
        limits = {
            name: each for name, each in limits_of(manifest).items() if not (own.quiet and name in _ON_ALERTS)
        }
        sitting = Sitting(
            manifest, subject, rules and rules.beside(own), limits, subject.figure(RankingScore)
        )
        overall = sitting.overall()
        notes = [
            "In brackets, and under 'Periods like these', is the interval for the long run. It is wider "
            "than the one for these rows, and supposes that customers, rules and launderers do not change."
        ]
        if overall.alerts_per_period and overall.alerts_per_period.alike is None:
            notes = [
                "The cases do not say whose each row is, so nothing is claimed of other periods. "
                f"Build again: {rebuild_command(manifest)}"
            ]
        if limits:
            notes.append("A limit passes or fails only if all of the wider interval lies on one side of it.")
        if closures := sitting.closures():
            notes.append(
                "The thresholds for closing alerts are read off the true alerts of these very cases. Judge "
                "one that you adopt on a later period."
            )
        return cls(
            period=subject.period,
            periods=subject.periods,
            overall=overall,
            rules=Sitting(manifest, replace(subject, tally=rules), None, {}, None).overall()
            if rules
            else None,
            by={column: sitting.by(column) for column in subject.validated_by},
            closures=closures,
            notes=notes + gap_notes(manifest),
            name=subject.name,
            asked_by=None if subject.grouping is None else str(subject.grouping.name),
        )

    def tables(self) -> list[TextTable]:
        groups = self.group_tables(self.asked_by) if self.asked_by in self.by else []
        return [self.outcomes_table(self.name), self.closure_table(), self.limits_table(), *groups]

    def sentences(self) -> list[str]:
        return self.notes

    @classmethod
    def beside(cls, figures: Mapping[str, Self]) -> list[Block]:
        """A column for each predictor, with the wider interval."""
        rows = [
            [title, *(_brief(figure, getattr(each.overall, figure)) for each in figures.values())]
            for figure, title in titles(next(iter(figures.values())).period).items()
        ]
        table = TextTable([_ALIKE, *figures], [row for row in rows if set(row[1:]) != {NOTHING}])
        return [table, *dict.fromkeys(note for each in figures.values() for note in each.notes)]

    def judgement(self) -> Iterator[str]:
        """A sentence on the limits, if any were set."""
        if not (limits := self.overall.limits):
            return
        named: dict[str, list[str]] = {"pass": [], "fail": [], "undecided": []}
        for each in limits:
            named[each.outcome].append(each.title.partition(",")[0].lower())
        verbs = {"fail": "fails", "undecided": "is undecided"}
        rest = ", and ".join(f"{verb} on {listed(named[key])}" for key, verb in verbs.items() if named[key])
        passed = f"{len(named['pass'])} of {len(limits)} limit{'s' * (len(limits) > 1)}"
        yield f"{self.name} passes {passed} set beforehand." + f" It {rest}." * bool(rest)

    def outcomes_table(self, name: str) -> TextTable:
        rows = [
            [
                title,
                _number(figure, found.value),
                _range(figure, found),
                _range(figure, found.alike),
                _brief(figure, getattr(self.rules, figure, None)),
            ]
            for figure, title in titles(self.period).items()
            if (found := getattr(self.overall, figure))
        ]
        return TextTable(["", name, "These rows", _ALIKE, "The ledger's alerts"], rows).trimmed()

    def limits_table(self) -> TextTable:
        rows = [
            [each.title, _number(each.name, each.limit), _brief(each.name, each.finding), each.outcome]
            for each in self.overall.limits
        ]
        return TextTable(["Limit", "Set at", _ALIKE, "Outcome"], rows)

    def closure_table(self) -> TextTable:
        figures = ("false_alerts_closed", "true_alerts_lost")
        rows = [
            [f"{each.threshold:.4g}", *(_brief(name, getattr(each, name)) for name in figures)]
            for each in self.closures
        ]
        return TextTable(["Close alerts below", "False alerts closed", "True alerts lost"], rows)

    def group_tables(self, column: str) -> list[TextTable]:
        """With the wider interval of each figure. They are two, to fit a narrow page."""
        figures = titles(self.period)
        header = [column, "Cases", *figures.values(), "Limits"]
        rows = [
            [
                group.name or "(none)",
                f"{group.cases:,}",
                *(_brief(name, getattr(group, name)) for name in figures),
                _count(group),
            ]
            for group in self.by[column]
        ]
        halves = (
            [[*row[:2], *row[half]] for row in (header, *rows)] for half in (slice(2, 5), slice(5, None))
        )
        return [table for top, *rest in halves if len((table := TextTable(top, rest).trimmed()).header) > 2]


def _number(name: str, value: float) -> str:
    """A count or a share, by the name of its figure or limit."""
    if isnan(value) or not name.endswith("per_period"):
        return percent(value)
    return f"{value:,.0f}" if value >= 100 else f"{value:.1f}"


def _range(name: str, interval: Metric | None) -> str:
    if interval is None:
        return NOTHING
    if interval.low == interval.high:
        return "counted"
    return f"{_number(name, interval.low)} to {_number(name, interval.high)}"


def _brief(name: str, finding: Finding | None) -> str:
    if finding is None:
        return NOTHING
    return _number(name, finding.value) + (f" ({_range(name, finding.alike)})" if finding.alike else "")


def _count(group: Outcomes) -> str:
    outcomes = [each.outcome for each in group.limits]
    counted = [f"{outcomes.count(each)} {each}" for each in ("pass", "fail", "undecided") if each in outcomes]
    return ", ".join(counted) or NOTHING
