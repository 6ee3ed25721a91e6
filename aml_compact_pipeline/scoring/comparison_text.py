"""A comparison as text, CSV or LaTeX."""

import math
from typing import TYPE_CHECKING

import pandas as pd

from aml_compact_pipeline.core.console import out, print_table
from aml_compact_pipeline.core.tables import write_csv
from aml_compact_pipeline.estimation import Metric
from aml_compact_pipeline.golden.discriminability import discriminability_lines
from aml_compact_pipeline.scoring.committee_text import side_by_side_table
from aml_compact_pipeline.scoring.figures import METRICS, Difference
from aml_compact_pipeline.scoring.investigation import INVESTIGATION_NOTE
from aml_compact_pipeline.scoring.score_text import (
    BY_CONSTRUCTION,
    by_construction,
    group_table,
    groups_note,
    investigation_table,
    own_statuses,
)
from aml_compact_pipeline.scoring.verdict import own_ends
from aml_compact_pipeline.scoring.wording import (
    NOTHING,
    Table,
    ends,
    listed,
    money,
    percent,
    point_ends,
    points,
    without_empty_columns,
)

if TYPE_CHECKING:
    from aml_compact_pipeline.scoring.results import Comparison, Standing

ACCESS_WORDS = {True: "yes", False: "no", None: NOTHING}

_LATEX = str.maketrans(
    {
        **{character: "\\" + character for character in "&%$#_{}"},
        # After the \\ that ends a row, LaTeX would read a leading [ or * as its argument.
        **{character: "{" + character + "}" for character in "[]*"},
        **dict.fromkeys("\r\n\t", " "),
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
        NOTHING: "--",
    }
)


def print_comparison(result: "Comparison") -> None:
    out.print("\n".join([*result.verdict, "", result.title]))
    for header, *rows in comparison_tables(result):
        out.print()
        print_table(header, rows)
    out.print("\n" + "\n".join(comparison_notes(result)))
    if found := result.discriminability:
        # The figures by tier are what the golden set is for. Those by stratum stay in the JSON.
        out.print("\n" + "\n".join(discriminability_lines(found)[: None if "by_tier" in found else 1]))


def comparison_csv(result: "Comparison") -> str:
    """A line for each predictor, then one for each pair, in fractions. Every line names its method."""

    def columns(name: str, metric: Metric | None) -> dict[str, float]:
        return (
            {}
            if metric is None
            else {name: metric.value, f"{name}_low": metric.low, f"{name}_high": metric.high}
        )

    def figures(entry: object) -> dict[str, float]:
        return {key: end for name in METRICS for key, end in columns(name, getattr(entry, name)).items()}

    def alike(entry: "Standing | Difference") -> dict[str, float]:
        if entry.by_attempt is None:
            return {}
        return columns("f1_by_attempt", entry.by_attempt.f1) | {"too_few_attempts": entry.by_attempt.too_few}

    lines: list[dict[str, object]] = [
        {"kind": "predictor", "predictor": each.name, "minus": None, **figures(each)}
        | {"runs": each.runs, "run_f1_sd": each.run_variation and each.run_variation.f1_sd}
        | {"non_answers": each.non_answers.share if each.non_answers else 0}
        for each in result.predictors
    ]
    lines += [
        {"kind": "difference", "predictor": each.first, "minus": each.second, **figures(each)}
        | {"established": each.established, "run_margin": each.run_margin, "statement": each.statement}
        for each in result.differences
    ]
    more = [
        {"cases": each.cases, "failed": each.failed, **alike(each), **vars(each.access)}
        | ({"threshold": each.threshold.value} if each.threshold else {})
        | columns("average_precision", each.curve.average_precision if each.curve else None)
        | ({f"{name}_per_case": mean for name, mean in vars(each.cost.per_case).items()} if each.cost else {})
        for each in result.predictors
    ] + [alike(each) for each in result.differences]
    for each in result.predictors:
        for group in each.by.groups if each.by else []:
            lines.append({"kind": "group", "predictor": each.name, **figures(group)})
            more.append({"cases": group.cases, "failed": group.failed, "group": group.name})
    method = ("dataset", "version", "simulated", "design", "interval", "assumption", "split")
    table = pd.DataFrame(lines).assign(**{key: getattr(result, key) for key in method})
    table = table.join(pd.DataFrame(more)).assign(caveats=" ".join(result.caveats))
    return write_csv(table.astype(dict.fromkeys(("runs", "cases", "failed"), "Int64")), None)


def comparison_latex(result: "Comparison") -> str:
    """A table that needs only the booktabs package."""
    blocks = []
    for header, *rows in comparison_tables(result):
        lines = [" & ".join(cell.translate(_LATEX) for cell in row) + r" \\" for row in (header, *rows)]
        opening = rf"\begin{{tabular}}{{l{'r' * (len(header) - 1)}}}"
        blocks.append("\n".join([opening, r"\toprule", lines[0], r"\midrule", *lines[1:], r"\bottomrule"]))
    body = "\n\\end{tabular}\n\n\\medskip\n".join(blocks) + "\n\\end{tabular}"
    caption = " ".join([result.title + ".", *comparison_notes(result)]).translate(_LATEX)
    return "\n".join(
        [r"\begin{table}", r"\centering\small", body, rf"\caption{{{caption}}}", "\\end{table}\n"]
    )


def comparison_tables(result: "Comparison") -> list[Table]:
    """The predictors, their pairs, and then only what applies. A column that says nothing is left out."""
    tables = [_predictor_table(result), _difference_table(result), answer_table(result)]
    if investigated := {each.name: each.investigation for each in result.predictors if each.investigation}:
        tables.append(investigation_table(investigated))
    if committees := {each.name: each.committee for each in result.predictors if each.committee}:
        tables.append(side_by_side_table(committees))
    tables.append(grouped_table(result) or [])
    kept = (without_empty_columns(table) for table in tables if len(table) > 1)
    return [table for table in kept if len(table[0]) > 1]


def grouped_table(result: "Comparison") -> Table | None:
    """With `--by`, a row for each group and predictor."""
    grouped = [(each.name, each.by) for each in result.predictors if each.by]
    named = [([group.name or "(none)", name], group) for name, by in grouped for group in by.groups]
    titles = list(dict.fromkeys(cells[0] for cells, _ in named))
    named.sort(key=lambda each: titles.index(each[0][0]))
    return group_table(grouped[0][1].column, named, ["Predictor"]) if grouped else None


def _predictor_table(result: "Comparison") -> Table:
    def ranking(average: Metric, failed: int) -> str:
        return f"{percent(average.value)} ({ends(average, failed)})"

    rows = [
        [
            each.name,
            percent(each.f1.value),
            own_ends(each),
            ends(each.by_attempt.f1) if each.by_attempt and each.by_attempt.f1 else NOTHING,
            percent(each.precision.value),
            percent(each.recall.value) + f" {BY_CONSTRUCTION}" * by_construction(result, each.kind),
            ranking(each.curve.average_precision, each.failed) if each.curve else NOTHING,
            *(ACCESS_WORDS[known] for known in vars(each.access).values()),
        ]
        for each in result.predictors
    ]
    header = ["Predictor", "F1", "95% interval", "By attempt", "Precision", "Recall", "Average precision"]
    return [[*header, "Sees later", "Trained"], *rows]


def _difference_table(result: "Comparison") -> Table:
    failed = {each.name: each.failed for each in result.predictors}
    rows = [
        [
            f"{each.first} vs {each.second}",
            points(each.f1.value),
            point_ends(each.f1, failed[each.first] + failed[each.second]),
            "yes" if each.established else "no",
            point_ends(each.by_attempt.f1) if each.by_attempt and each.by_attempt.f1 else NOTHING,
        ]
        for each in result.differences
    ]
    return [
        ["Pair", "F1 difference (points)", "95% interval", "Established", "By attempt"],
        *rows,
    ]


def answer_table(result: "Comparison") -> Table:
    """How each of the user's predictors answered, and at what cost."""
    own = [each for each in result.predictors if each.description is None]
    uneven = any(each.cases < result.cases for each in own)

    def row(each: "Standing") -> list[str]:
        unanswered, mean = sum(own_statuses(each).values()), each.cost and each.cost.per_case
        tokens = (mean.input_tokens, mean.output_tokens, mean.reasoning_tokens) if mean else (None,) * 3
        cells = [
            uneven and f"{each.cases:,}",
            each.run_variation and f"{each.runs} (SD {percent(each.run_variation.f1_sd)})",
            each.failed and f"{each.failed:,}",
            unanswered and percent(unanswered / (each.cases * each.runs)),
            each.parser and each.parser.guessed and percent(each.parser.guessed),
            *(count and f"{count:,.0f}" for count in tokens),
            mean and mean.money is not None and money(1000 * mean.money),
        ]
        return [each.name, *(cell if isinstance(cell, str) else NOTHING for cell in cells)]

    rows = [cells for cells in map(row, own) if set(cells[1:]) != {NOTHING}]
    header = ["Predictor", "Cases", "Runs", "Failed", "Non-answers", "Guessed"]
    return [[*header, "Input a case", "Output a case", "Reasoning a case", "Cost of 1,000"], *rows]


def comparison_notes(result: "Comparison") -> list[str]:
    predictors = result.predictors
    notes = [
        f"{each.name} answered version {each.ablation.version}, which has the same cases"
        + "".join(f", {key}={value}" for key, value in each.ablation.settings.items())
        + "."
        for each in predictors
        if each.ablation
    ]
    own = sum(each.description is None for each in predictors)
    if result.differences:
        noise = " They allow for answers that vary from run to run." * (own > 0)
        together = f" The {math.comb(own, 2)} among your predictors hold together at 95% (Bonferroni)."
        alone = " One with a baseline holds alone." * (own < len(predictors) > 2)
        notes.append(f"The intervals of differences are paired.{noise}{together * (own > 2)}{alone}")
    if any(map(own_statuses, predictors)):
        notes.append("Non-answers count as not flagged.")
    if versions := sorted(
        {version for each in predictors if each.parser for version in each.parser.versions}
    ):
        notes.append(f"Answers were read by parser version {listed(versions)}.")
    if any(each.investigation for each in predictors):
        notes.append(INVESTIGATION_NOTE)
    notes += dict.fromkeys(note for each in predictors if each.committee for note in each.committee.notes)
    if grouping := predictors[0].by:
        notes.append(groups_note(grouping.groups))
    return notes + result.caveats
