"""What a risk committee asks of a predictor, in figures, tables and words."""

import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from aml_compact_pipeline.core.display import NOTHING, Block, TextTable
from aml_compact_pipeline.estimation import MAYBE, Lines, Ranking
from aml_compact_pipeline.release import Manifest, rebuild_command
from aml_compact_pipeline.sampling import ALERTS
from aml_compact_pipeline.scoring.figures.base import ScoreFigure, Subject
from aml_compact_pipeline.scoring.figures.curve import RankingScore
from aml_compact_pipeline.scoring.validation.cells import brief, counted, number, span
from aml_compact_pipeline.scoring.validation.futures import can_plan
from aml_compact_pipeline.scoring.validation.gaps import gap_notes
from aml_compact_pipeline.scoring.validation.outcomes import Closure, Outcomes, Sitting, titles
from aml_compact_pipeline.scoring.validation.rule_thresholds import RULES_NOTE, RuleThreshold, rule_thresholds
from aml_compact_pipeline.scoring.wording import listed

_ON_ALERTS = ("min_false_alerts_closed", "max_true_alerts_lost")
_ALIKE, _OPEN = "Periods like these", "not yet known"

_CLOSURES_NOTE = (
    "The thresholds for closing alerts are read off the true alerts of these very cases. Judge one that you "
    "adopt on a later period."
)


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
    rule_thresholds: list[RuleThreshold]
    """They are the ledger's, and the same beside any predictor."""
    notes: list[str]
    name: str = field(repr=False)
    asked_by: str | None = field(repr=False)
    """The column of `--by`."""
    plan: str | None = field(repr=False)
    """The command that says what would settle its undecided limits."""
    caveat_on_threshold: str = field(repr=False)
    """For a user's scores that came with no threshold, and otherwise empty."""

    alerts_only: bool | None = None
    """True for a predictor that was asked only about the ledger's alerts, and flags no other row."""

    fragile, needs_all_cases = ("overall", "by"), False

    @classmethod
    def of(cls, subject: Subject) -> Self | None:
        if subject.brief or (manifest := subject.validated) is None:
            return None
        if not subject.alone:
            return cls._of_triage(subject)
        sitting = sitting_of(manifest, subject, subject.figure(RankingScore))
        rules, limits = None if subject.tally.quiet else subject.rules, sitting.limits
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
        if overall.precision and overall.precision.partial:
            notes.append(
                "Many flags have no outcome yet, so precision has only an interval until they are reviewed."
            )
        if closures := sitting.closures():
            notes.append(_CLOSURES_NOTE)
        return cls(
            period=subject.period,
            periods=subject.periods,
            overall=overall,
            rules=Sitting(manifest, replace(subject, tally=rules), None, {}, None).overall()
            if rules
            else None,
            by={column: sitting.by(column) for column in subject.validated_by},
            closures=closures,
            rule_thresholds=rule_thresholds(subject),
            notes=notes + gap_notes(manifest),
            name=subject.name,
            asked_by=None if subject.grouping is None else str(subject.grouping.name),
            plan=shlex.join(["aml-compact", "plan", manifest.dataset, "--baseline", subject.name])
            if any(each.outcome == "undecided" for each in overall.limits) and can_plan(subject)
            else None,
            caveat_on_threshold=_on_threshold(manifest, subject),
        )

    @classmethod
    def _of_triage(cls, subject: Subject) -> Self | None:
        own, rules, gating = subject.tally, subject.rules, subject.gating
        if not (rules and gating and gating.gate.chosen_by == ALERTS):
            return None
        lines, alerted = Lines(np.minimum(MAYBE, rules.lines.flagged)), rules.flags
        tally = replace(
            own, flags=own.flags & alerted, failed=own.failed & alerted, lines=lines, unasked=None
        )
        found = cls.of(subject := replace(subject, tally=tally))
        assert found
        note = f"{subject.name} judged only the alerts, so its figures and limits suppose no other flag."
        found = found if subject.estimate.steady else found.withheld()
        return replace(found, notes=[note, *found.notes], alerts_only=True)

    def withheld(self) -> Self:
        """How steady a predictor is on all rows says nothing of how steady it is on the alerts."""
        return self if self.alerts_only else super().withheld()

    def tables(self) -> list[TextTable]:
        groups = self.group_tables(self.asked_by) if self.asked_by in self.by else []
        moved = [] if self.rules else [self.rules_table()]
        return [self.outcomes_table(self.name), self.closure_table(), *moved, self.limits_table(), *groups]

    def sentences(self) -> list[str]:
        moved = [RULES_NOTE] * bool(self.rule_thresholds and not self.rules)
        return [*self.notes, *moved, *self._next_step()]

    @classmethod
    def beside(cls, figures: Mapping[str, Self]) -> list[Block]:
        """A column for each predictor, with the wider interval."""
        first = next(iter(figures.values()))
        rows = [
            [title, *(brief(figure, getattr(each.overall, figure)) for each in figures.values())]
            for figure, title in titles(first.period).items()
        ]
        table = TextTable([_ALIKE, *figures], [row for row in rows if set(row[1:]) != {NOTHING}])
        limits: dict[str, dict[str, str]] = {}
        for name, figure in figures.items():
            for each in figure.overall.limits:
                opening = {"Limit": each.title, "Set at": number(each.name, each.limit)}
                limits.setdefault(each.name, opening)[f"{name} "] = each.outcome
        return [
            table,
            TextTable.of(limits.values()),
            first.rules_table(),
            *dict.fromkeys(
                note for each in figures.values() for note in each.notes if note != _CLOSURES_NOTE
            ),
            *[RULES_NOTE] * bool(first.rule_thresholds),
            *(step for each in figures.values() for step in each._next_step()),
        ]

    def _next_step(self) -> list[str]:
        return [f"To see what would settle the undecided limits, run: {self.plan}"] if self.plan else []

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
        yield f"{self.name} passes {passed}." + f" It {rest}." * bool(rest)
        yield from filter(None, [self.caveat_on_threshold])

    def outcomes_table(self, name: str) -> TextTable:
        rows = [
            [
                title,
                _OPEN if found.partial else number(figure, found.value),
                span(figure, found),
                span(figure, found.alike),
                brief(figure, getattr(self.rules, figure, None)),
            ]
            for figure, title in titles(self.period).items()
            if (found := getattr(self.overall, figure))
        ]
        return TextTable(["", name, "These rows", _ALIKE, "The ledger's alerts"], rows).trimmed()

    def limits_table(self) -> TextTable:
        rows = [
            [each.title, number(each.name, each.limit), brief(each.name, each.finding), each.outcome]
            for each in self.overall.limits
        ]
        return TextTable(["Limit", "Set at", _ALIKE, "Outcome"], rows)

    def closure_table(self) -> TextTable:
        figures = ("false_alerts_closed", "true_alerts_lost")
        rows = [
            [f"{each.threshold:.4g}", *(brief(name, getattr(each, name)) for name in figures)]
            for each in self.closures
        ]
        return TextTable(["Close alerts below", "False alerts closed", "True alerts lost"], rows)

    def rules_table(self) -> TextTable:
        header = [
            "Rule",
            "Alert from",
            "False alerts closed",
            "Of its false",
            "True alerts lost",
            "Of its true",
        ]
        rows = [
            [
                each.rule,
                f"{each.threshold:,.10g}",
                counted(each.false_closed),
                brief("", each.false_alerts_closed),
                counted(each.true_lost),
                brief("", each.true_alerts_lost),
            ]
            for each in self.rule_thresholds
        ]
        return TextTable(header, rows, "If a rule's threshold were raised")

    def group_tables(self, column: str) -> list[TextTable]:
        """With the wider interval of each figure. They are two, to fit a narrow page."""
        figures = titles(self.period)
        header = [column, "Cases", *figures.values(), "Limits"]
        rows = [
            [
                group.name or "(none)",
                f"{group.cases:,}",
                *(brief(name, getattr(group, name)) for name in figures),
                _count(group),
            ]
            for group in self.by[column]
        ]
        halves = (
            [[*row[:2], *row[half]] for row in (header, *rows)] for half in (slice(2, 5), slice(5, None))
        )
        return [table for top, *rest in halves if len((table := TextTable(top, rest).trimmed()).header) > 2]


def sitting_of(manifest: Manifest, subject: Subject, curve: Ranking | None) -> Sitting:
    """The ledger's alerts cannot close or lose any of themselves, so those limits are not for them."""
    own = subject.tally
    rules = None if own.quiet else subject.rules
    limits = {name: each for name, each in manifest.limits.items() if not (own.quiet and name in _ON_ALERTS)}
    return Sitting(manifest, subject, rules and rules.beside(own), limits, curve)


def _on_threshold(manifest: Manifest, subject: Subject) -> str:
    chosen = manifest.facts.booster_scores.threshold_from in ("alerts", "validation")
    if not (chosen and subject.entrant and subject.entrant.baseline == manifest.source.scorer):
        return ""
    return (
        f"The build chose the threshold of {subject.name}, {manifest.threshold:g}, so this is no verdict on "
        "the model as its owner runs it. Give the owner's as threshold under [scores], or as "
        "boosters.scores_threshold."
    )


def _count(group: Outcomes) -> str:
    outcomes = [each.outcome for each in group.limits]
    counted = [f"{outcomes.count(each)} {each}" for each in ("pass", "fail", "undecided") if each in outcomes]
    return ", ".join(counted) or NOTHING
