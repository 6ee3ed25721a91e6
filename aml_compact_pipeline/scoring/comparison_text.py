"""A comparison as text, CSV or LaTeX."""

from typing import Any

import pandas as pd

from aml_compact_pipeline.core.console import out, print_table
from aml_compact_pipeline.core.tables import write_csv
from aml_compact_pipeline.golden.discriminability import discriminability_lines
from aml_compact_pipeline.scoring.scores import METRICS
from aml_compact_pipeline.scoring.wording import (
    caveats,
    ends,
    established_word,
    margin_points,
    percent,
    point_ends,
    points,
    provenance,
)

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
    }
)


def print_comparison(result: dict[str, Any]) -> None:
    out.print(provenance(result))
    for header, *rows in (_predictor_rows(result), _difference_rows(result)):
        out.print()
        print_table(header, rows)
    statements = [difference["statement"] for difference in result["differences"]]
    for lines in (statements, comparison_notes(result), discriminability_lines(result["discriminability"])):
        out.print("\n" + "\n".join(lines))


def comparison_csv(result: dict[str, Any]) -> str:
    """A line for each predictor, then one for each pair, in fractions. Every line names its method."""

    def figures(entry: dict[str, Any]) -> dict[str, float]:
        suffixes = {"value": "", "low": "_low", "high": "_high"}
        return {name + suffix: entry[name][end] for name in METRICS for end, suffix in suffixes.items()}

    lines = [
        {"kind": "predictor", "predictor": each["name"], "minus": None, **figures(each)}
        | {"runs": each["runs"], "run_f1_sd": (each["run_variation"] or {}).get("f1_sd")}
        | {"non_answers": (each["non_answers"] or {}).get("share", 0)}
        for each in result["predictors"]
    ]
    lines += [
        {"kind": "difference", "predictor": each["first"], "minus": each["second"], **figures(each)}
        | {key: each[key] for key in ("established", "run_margin", "statement")}
        for each in result["differences"]
    ]
    method = {
        key: result[key] for key in ("dataset", "version", "simulated", "design", "interval", "assumption")
    }
    return write_csv(pd.DataFrame(lines).astype({"runs": "Int64"}).assign(**method), None)


def comparison_latex(result: dict[str, Any]) -> str:
    """A table that needs only the booktabs package."""
    blocks = []
    for header, *rows in (_predictor_rows(result), _difference_rows(result)):
        lines = [" & ".join(cell.translate(_LATEX) for cell in row) + r" \\" for row in (header, *rows)]
        opening = rf"\begin{{tabular}}{{l{'r' * (len(header) - 1)}}}"
        blocks.append("\n".join([opening, r"\toprule", lines[0], r"\midrule", *lines[1:], r"\bottomrule"]))
    body = "\n\\end{tabular}\n\n\\medskip\n".join(blocks) + "\n\\end{tabular}"
    caption = " ".join([provenance(result) + ".", *comparison_notes(result)]).translate(_LATEX)
    return "\n".join(
        [r"\begin{table}", r"\centering\small", body, rf"\caption{{{caption}}}", "\\end{table}\n"]
    )


def _predictor_rows(result: dict[str, Any]) -> list[list[str]]:
    rows = [["Predictor", "F1", "95% interval", "Precision", "Recall", "Runs", "Run SD", "Non-answers"]]
    for each in result["predictors"]:
        spread, missing = each["run_variation"], each["non_answers"]
        rows.append(
            [
                each["name"],
                percent(each["f1"]["value"]),
                ends(each["f1"]),
                percent(each["precision"]["value"]),
                percent(each["recall"]["value"]),
                str(each["runs"]),
                percent(spread["f1_sd"]) if spread else "n/a",
                percent(missing["share"]) if missing else "none",
            ]
        )
    return rows


def _difference_rows(result: dict[str, Any]) -> list[list[str]]:
    rows = [["Pair", "F1 difference (points)", "Sampling interval", "Run margin", "Established"]]
    for each in result["differences"]:
        f1 = each["f1"]
        rows.append(
            [
                f"{each['first']} vs {each['second']}",
                points(f1["value"]),
                point_ends(f1),
                margin_points(each["run_margin"]),
                established_word(each),
            ]
        )
    return rows


def comparison_notes(result: dict[str, Any]) -> list[str]:
    pairs, predictors = result["correction"]["comparisons"], result["predictors"]
    notes = []
    if result["population"] > result["cases"]:
        together = f", and all {pairs} hold together at 95% (Bonferroni)" if pairs > 1 else ""
        notes.append(f"The intervals of differences are paired{together}. They cover sampling error alone.")
    if any(each["runs"] > 1 for each in predictors):
        notes.append("The run margin is how far new runs could move a difference.")
    if any((each["run_margin"] or 0) > 1 for each in result["differences"]):
        notes.append("Where it is over 100 points, the runs are too few to bound that.")
    if any(each["runs"] == 1 for each in predictors):
        notes.append("A predictor with one run is taken to answer the same every time.")
    if any(each["non_answers"] for each in predictors):
        notes.append("Non-answers count as not flagged.")
    if fallen := [each["name"] for each in predictors if each["fell_back_to"]]:
        notes.append(
            f"The guaranteed interval stands in where the model's is contradicted: {', '.join(fallen)}."
        )
    return notes + caveats(result)
