"""The committee's figures as tables of text. Each is a header, then rows."""

from collections.abc import Mapping
from math import isnan

from aml_compact_pipeline.estimation import Metric
from aml_compact_pipeline.scoring.committee import Committee, LimitResult, Outcomes, titles
from aml_compact_pipeline.scoring.findings import Finding
from aml_compact_pipeline.scoring.wording import NOTHING, Table, listed, percent, without_empty_columns

_ALIKE = "Periods like these"


def figure_text(name: str, value: float) -> str:
    """A count or a share, by the name of its figure or limit."""
    if isnan(value) or not name.endswith("per_period"):
        return percent(value)
    return f"{value:,.0f}" if value >= 100 else f"{value:.1f}"


def range_text(name: str, interval: Metric | None) -> str:
    if interval is None:
        return NOTHING
    if interval.low == interval.high:
        return "counted"
    return f"{figure_text(name, interval.low)} to {figure_text(name, interval.high)}"


def outcomes_table(committee: Committee, name: str) -> Table:
    rows = [
        [
            title,
            figure_text(figure, finding.value),
            range_text(figure, finding),
            range_text(figure, finding.alike),
            _brief(figure, getattr(committee.rules, figure, None)),
        ]
        for figure, title in titles(committee.period).items()
        if (finding := getattr(committee.overall, figure))
    ]
    return without_empty_columns([["", name, "These rows", _ALIKE, "The ledger's alerts"], *rows])


def side_by_side_table(committees: Mapping[str, Committee]) -> Table:
    """A column for each predictor, with the wider interval."""
    period = next(iter(committees.values())).period
    rows = [
        [title, *(_brief(figure, getattr(each.overall, figure)) for each in committees.values())]
        for figure, title in titles(period).items()
    ]
    return [[_ALIKE, *committees], *(row for row in rows if set(row[1:]) != {NOTHING})]


def limits_table(committee: Committee) -> Table:
    rows = [
        [each.title, figure_text(each.name, each.limit), _brief(each.name, each.finding), each.outcome]
        for each in committee.overall.limits
    ]
    return [["Limit", "Set at", _ALIKE, "Outcome"], *rows]


def closure_table(committee: Committee) -> Table:
    rows = [
        [
            f"{each.threshold:.4g}",
            _brief("false_alerts_closed", each.false_alerts_closed),
            _brief("true_alerts_lost", each.true_alerts_lost),
        ]
        for each in committee.closures
    ]
    return [["Close alerts below", "False alerts closed", "True alerts lost"], *rows]


def groups_table(committee: Committee, column: str, part: slice = slice(None)) -> Table:
    """With the wider interval of each figure, or of a `part` of them for a narrow page."""
    figures = dict(list(titles(committee.period).items())[part])
    rows = [
        [
            group.name or "(none)",
            f"{group.cases:,}",
            *(_brief(figure, getattr(group, figure)) for figure in figures),
            _tally(group) if part.stop is None else NOTHING,
        ]
        for group in committee.by[column]
    ]
    return without_empty_columns([[column, "Cases", *figures.values(), "Limits"], *rows])


def limits_sentence(committee: Committee, name: str) -> str | None:
    """None where no limit was set."""
    if not (limits := committee.overall.limits):
        return None

    def named(outcome: str) -> list[str]:
        return [_subject(each) for each in limits if each.outcome == outcome]

    passed = (
        f"{name} passes {len(named('pass'))} of {len(limits)} limit{'s' * (len(limits) > 1)} set beforehand"
    )
    rest = [
        f"{verb} on {listed(subjects)}"
        for verb, subjects in (("fails", named("fail")), ("is undecided", named("undecided")))
        if subjects
    ]
    return f"{passed}. It {', and '.join(rest)}." if rest else f"{passed}."


def _subject(limit: LimitResult) -> str:
    return limit.title.partition(",")[0].lower()


def _brief(name: str, finding: Finding | None) -> str:
    if finding is None:
        return NOTHING
    return figure_text(name, finding.value) + (
        f" ({range_text(name, finding.alike)})" if finding.alike else ""
    )


def _tally(group: Outcomes) -> str:
    outcomes = [each.outcome for each in group.limits]
    counted = [f"{outcomes.count(each)} {each}" for each in ("pass", "fail", "undecided") if each in outcomes]
    return ", ".join(counted) or NOTHING
