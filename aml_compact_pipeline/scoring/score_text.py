"""A score, as people read it."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from aml_compact_pipeline.core.console import out, print_table
from aml_compact_pipeline.core.errors import some
from aml_compact_pipeline.estimation import Metric, Ranking
from aml_compact_pipeline.scoring import committee_text
from aml_compact_pipeline.scoring.access import access_note
from aml_compact_pipeline.scoring.committee import Committee, titles
from aml_compact_pipeline.scoring.figures import (
    METRICS,
    Cost,
    Figures,
    GoldenFigures,
    GoldenScore,
    Group,
    Intervals,
    Parsing,
)
from aml_compact_pipeline.scoring.investigation import (
    INVESTIGATION_NOTE,
    InvestigationScore,
    investigation_rows,
)
from aml_compact_pipeline.scoring.predictions import FAILED
from aml_compact_pipeline.scoring.verdict import bar_title, standing_sentence
from aml_compact_pipeline.scoring.wording import (
    NOTHING,
    Table,
    ends,
    listed,
    money,
    percent,
    without_empty_columns,
)

if TYPE_CHECKING:
    from aml_compact_pipeline.scoring.results import Basis, Performance, Score

BY_CONSTRUCTION = "by construction"


def print_score(result: "Score") -> None:
    out.print(result.title)
    if result.predictor:
        out.print(f"Predictor: {result.predictor}")
    if result.description:
        out.print(result.description)
    for header, *rows in score_tables(result):
        out.print()
        print_table(header, rows)
    for lines in filter(None, (score_notes(result), result.caveats)):
        out.print("\n" + "\n".join(lines))


def score_tables(result: "Score") -> list[Table]:
    tables = [_main_table(result)]
    if result.curve and result.curve.budgets:
        tables.append(budget_table(result.curve, result.failed, result.committee))
    if result.golden:
        tables.append(golden_table(result.golden))
    if result.investigation:
        tables.append(investigation_table({"": result.investigation}))
    if committee := result.committee:
        tables.append(committee_text.outcomes_table(committee, _called(result)))
        more = (committee_text.closure_table(committee), committee_text.limits_table(committee))
        tables += [table for table in more if len(table) > 1]
    if result.by and result.committee and result.by.column in result.committee.by:
        parts = (slice(3), slice(3, None))
        tables += [committee_text.groups_table(result.committee, result.by.column, part) for part in parts]
    elif result.by:
        tables.append(group_table(result.by.column, [([_name(group)], group) for group in result.by.groups]))
    return tables


def score_notes(result: "Score") -> list[str]:
    lines = []
    if result.committee and (judged := committee_text.limits_sentence(result.committee, _called(result))):
        lines.append(judged)
    if result.bars:
        lines.append(standing_sentence(result.bars[0].first, {bar_title(bar): bar for bar in result.bars}))
    if note := access_note(result.access):
        lines.append(note)
    if result.steady:
        lines.append(f"Precision lift: {result.precision_lift.value:,.2f}× the share of illicit rows.")
    lines += _typology_lines(result) + ranking_lines(result)
    if result.steady and (spread := result.run_variation):
        lines.append(
            f"Between runs, F1 goes from {percent(spread.f1_min)} to {percent(spread.f1_max)}. "
            "The intervals do not include that."
        )
    if statuses := own_statuses(result):
        counts = ", ".join(f"{count:,} {status}" for status, count in statuses.items())
        share = sum(statuses.values()) / (result.cases * result.runs)
        lines.append(f"Non-answers: {percent(share)} ({counts}). They count as not flagged.")
    if result.parser:
        lines.append(_parser_line(result.parser))
    if result.cost:
        lines.append(_cost_line(result.cost))
    if result.golden:
        lines.append(_golden_line(result.golden))
    if result.investigation:
        lines.append(INVESTIGATION_NOTE)
    if result.by:
        lines.append(groups_note(result.by.groups))
    lines += result.committee.notes if result.committee else []
    return lines


def own_statuses(result: "Performance") -> dict[str, int]:
    """The non-answers that are the model's own doing."""
    statuses = result.non_answers.by_status if result.non_answers else {}
    return {status: count for status, count in statuses.items() if status != FAILED}


def by_construction(basis: "Basis", kind: str) -> bool:
    """Whether a predictor of this kind has its recall only because it chose which rows got a label."""
    return kind == "alert" and basis.labelling is not None and basis.labelling.alert_recall_by_construction


def group_table(column: str, named: Sequence[tuple[list[str], Group]], more: Sequence[str] = ()) -> Table:
    """Each group comes with its leading cells, under `column` and `more`."""

    mixed = any(group.illicit < group.cases for _, group in named)

    def value(metric: Metric | None) -> str:
        return percent(metric.value) if metric else NOTHING

    def recall(group: Group) -> str:
        own = group.recall
        unsure = f" ({ends(own, group.failed)})" if own and (group.failed or own.low < own.high) else ""
        return value(own) + unsure

    def alike(group: Group) -> str:
        if (own := group.by_attempt) is None:
            return NOTHING
        return "too few" if own.too_few else ends(own.recall)

    header = [
        column,
        *more,
        "Cases",
        "Illicit",
        "Recall",
        "Recall by attempt",
        "False positives",
        "Precision",
    ]
    rows = [
        [
            *cells,
            f"{group.cases:,}",
            f"{group.illicit:,}" if mixed else NOTHING,
            recall(group),
            alike(group),
            f"{group.false_positives:,.0f}"
            if math.isfinite(group.false_positives) and group.false_positive_rate is not None
            else NOTHING,
            value(group.precision),
            value(group.f1),
            ends(group.f1, group.failed) if group.f1 else NOTHING,
        ]
        for cells, group in named
    ]
    return without_empty_columns([[*header, "F1", "95% interval"], *rows])


def investigation_table(scores: Mapping[str, InvestigationScore]) -> Table:
    rows = investigation_rows(scores)
    return [[title.strip() for title in rows[0]], *(list(row.values()) for row in rows)]


def groups_note(groups: Sequence[Group]) -> str:
    if not any(group.false_positive_rate is not None for group in groups):
        return "Only illicit cases fall in these groups, so they have a recall and no precision."
    return "Groups are weighted to the whole partition. Each interval holds alone, not all at once."


def _called(result: "Score") -> str:
    return result.predictor if result.description and result.predictor else "This predictor"


def _name(group: Group) -> str:
    return group.name or "(none)"


def _main_table(result: "Score") -> Table:
    def row(title: str, figures: "Figures | Intervals | Score") -> list[str]:
        values = (getattr(figures, name) for name in METRICS)
        return [title, *(percent(each.value if isinstance(each, Metric) else each) for each in values)]

    def intervals(title: str, figures: "Intervals | Score") -> list[str]:
        return [f"  {title}", *(ends(getattr(figures, name), result.failed) for name in METRICS)]

    title = "Estimate" if result.runs == 1 else f"Estimate (mean of {result.runs} runs)"
    rows = [
        row("On the whole test partition" if result.exact else title, result),
        intervals("95% interval", result),
    ]
    if result.by_attempt:
        alike = (getattr(result.by_attempt, name) for name in METRICS)
        cells = [ends(each, result.failed) if each else NOTHING for each in alike]
        rows.append(["  by attempt" + " (too few)" * result.by_attempt.too_few, *cells])
    is_alert = result.description is not None and any(each.name == result.predictor for each in result.alerts)
    constructed = by_construction(result, "alert")
    if is_alert and constructed:
        rows[0][2] += f" {BY_CONSTRUCTION}"
    if own_statuses(result) and result.non_answers:
        rows += [row("If non-answers were all right", result.non_answers.best_case)]
        rows += [row("If non-answers were all wrong", result.non_answers.worst_case)]
    for alert in result.alerts:
        if is_alert and alert.name == result.predictor:
            continue
        rows.append(row(f"Alerts: {alert.name}" + " (exact)" * bool(alert.exact and not constructed), alert))
        rows[-1][2] += f" {BY_CONSTRUCTION}" * constructed
        rows += [] if alert.exact else [intervals("95% interval", alert)]
    rows.append(row("Flag everything", result.flag_everything))
    if result.population > result.cases and not result.exact:
        rows.append(row("Unweighted (these cases only)", result.unweighted))
    return [["", "Precision", "Recall", "F1"], *rows]


def budget_table(curve: Ranking, failed: int = 0, committee: Committee | None = None) -> Table:
    period, periods = (committee.period, committee.periods) if committee else (None, 1)
    rows = [
        [
            f"{100 * each.share:g}% of rows",
            f"{round(each.alerts / periods, 1):,.10g}",
            percent(each.recall.value),
            ends(each.recall, failed),
        ]
        for each in curve.budgets
    ]
    return [["Alert budget", titles(period)["alerts_per_period"], "Recall", "95% interval"], *rows]


def golden_table(golden: GoldenScore) -> Table:
    def share(tier: GoldenFigures, name: str) -> str:
        if tier.ranges and name in tier.ranges:
            return " to ".join(f"{end:.1%}" for end in tier.ranges[name])
        return plain(getattr(tier, name))

    def plain(value: float | None) -> str:
        return NOTHING if value is None else f"{value:.1%}"

    shares = ("recall", "false_positive_rate", "category_accuracy")
    rows = [
        [title, str(tier.cases), *(share(tier, name) for name in shares), *map(plain, tier.discrim.values())]
        for title, tier in {**golden.by_tier, "All": golden}.items()
    ]
    header = [
        "Tier",
        "Cases",
        "Recall",
        "False positives",
        "Right category",
        "Discrim",
        "Discrim, MULE-03 off",
    ]
    return [header, *rows]


def _golden_line(golden: GoldenScore) -> str:
    cases = "answered cases" if golden.failed else "cases"
    return (
        f"Discrim is the share of {cases} on which the answers and the rules {golden.rules_version} differ."
    )


def _typology_lines(result: "Score") -> list[str]:
    if (typology := result.typology) is None:
        return []
    alike = result.by_attempt and not result.by_attempt.too_few and result.by_attempt.typology_f1
    lines = [
        f"Typology F1: {percent(typology.f1)}{f' (by attempt, {ends(alike)})' if alike else ''} on "
        f"{typology.cases:,} typed illicit cases"
        f"{f', less {typology.failed:,} failed requests' if typology.failed else ''}; "
        f"{percent(typology.f1_on_true_positives)} on those that were flagged."
    ]
    if typology.unknown_names:
        lines.append(f"Not typologies of these cases, so counted wrong: {some(typology.unknown_names)}.")
    return lines


def ranking_lines(result: "Performance") -> list[str]:
    if (curve := result.curve) is None:
        value = result.average_precision
        return [] if value is None else [f"Weighted average precision: {percent(value)} (no interval)."]
    average, calibration = curve.average_precision, curve.calibration
    lacking = curve.without_probability - result.failed
    lines = [
        f"Weighted average precision: {percent(average.value)} ({ends(average, result.failed)})."
        + f" {lacking:,} answers have no probability, and rank last." * (lacking > 0)
    ]
    if calibration:
        lines.append(
            f"Calibration: the mean probability is {percent(calibration.mean_probability)}, where "
            f"{percent(calibration.prevalence)} of rows are illicit. "
            f"The Brier score is {calibration.brier:.3g}."
        )
    return lines


def _parser_line(parser: Parsing) -> str:
    versions = f"Parser version {listed(parser.versions)}" if parser.versions else "Parser"
    guessed = "" if parser.guessed is None else f": {percent(parser.guessed)} of verdicts needed a guess"
    return f"{versions}{guessed}."


def _cost_line(cost: Cost) -> str:
    reasoning = f" ({cost.reasoning_tokens:,.0f} of them reasoning)" if cost.reasoning_tokens else ""
    parts = [
        cost.input_tokens is not None and f"{cost.input_tokens:,.0f} input tokens",
        cost.output_tokens is not None and f"{cost.output_tokens:,.0f} output tokens{reasoning}",
        cost.money is not None and f"{money(cost.money)} at the prices given",
    ]
    return f"Cost of {cost.replies:,} replies: {', '.join(part for part in parts if part)}."
