"""The picture of docs/idea.md: the rule "flag every ACH payment" on the cases of demo, and on all its rows.

python -m benchmarks.idea docs/images/idea.png
"""

import sys

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from aml_compact_pipeline import estimate, load_release
from aml_compact_pipeline.core.home import Home

RED, BLUE, GREY = "#c0392b", "#2166ac", "#666666"


def f1(labels, flags):
    return 100 * 2 * (labels & flags).sum() / (labels.sum() + flags.sum())


def draw_strata(axes, cases):
    strata = cases.groupby("stratum").agg(
        rows=("stratum_population", "first"), cases=("label", "size"), score=("score", "median")
    )
    strata = strata.loc[["illicit", *strata.drop("illicit").sort_values("score", ascending=False).index]]
    at, colours = np.arange(len(strata)), [RED] + [BLUE] * (len(strata) - 1)
    axes.barh(at, strata["rows"], color=colours, alpha=0.22)
    axes.barh(at, strata["cases"], color=colours)
    for place, (rows, drawn) in enumerate(zip(strata["rows"], strata["cases"], strict=True)):
        words = f"{drawn} of {rows:,}: weight {rows / drawn:.3g}"
        axes.text(rows + 300, place, words, va="center", fontsize=9)
    axes.set_yticks([0, 1, at[-1]], ["Laundering", "Benign, most\nsuspicious", "Benign, least\nsuspicious"])
    axes.set(xlim=(0, 1.42 * strata["rows"].max()), ylim=(len(at) - 0.4, -0.6))
    axes.set_xlabel("Test rows (pale), and the cases drawn from them (dark)")
    axes.set_title("1. Ask about all the laundering, and a sample of the rest", loc="left", weight="bold")


def draw_scores(axes, alone, weighted, truth):
    value, low, high = (100 * each for each in (weighted.value, weighted.low, weighted.high))
    axes.plot([low, high], [1, 1], color=BLUE, linewidth=3)
    lines = [
        (alone, GREY, f"{alone:.1f}%"),
        (value, BLUE, f"{value:.1f}% (95% interval {low:.1f}% to {high:.1f}%)"),
        (truth, "black", f"{truth:.1f}%"),
    ]
    for place, (figure, colour, words) in enumerate(lines):
        axes.plot(figure, place, "o", color=colour)
        axes.text(max(figure, high) + 2, place, words, va="center", fontsize=9)
    axes.set_yticks(range(3), ["Cases, unweighted", "Cases, weighted", "All test rows"])
    axes.set(xlim=(0, 100), ylim=(2.6, -0.6), xlabel='F1 of the rule "flag every ACH payment", in percent')
    axes.set_title("2. Count each answer by its weight", loc="left", weight="bold")


if __name__ == "__main__":
    cases = load_release("demo").cases
    rows = pd.read_csv(Home.default().raw / "demo_Trans.csv", usecols=["Payment Format", "Is Laundering"])
    labels, flags = rows["Is Laundering"].to_numpy() == 1, (rows["Payment Format"] == "ACH").to_numpy()
    test, asked = slice(-round(cases["ht_weight"].sum()), None), cases["row"].to_numpy()
    figure = Figure(figsize=(7.6, 5.8), layout="constrained")
    upper, lower = figure.subplots(2, height_ratios=[3, 1])
    draw_strata(upper, cases)
    weighted = estimate(cases, flags[asked]).f1
    draw_scores(lower, f1(labels[asked], flags[asked]), weighted, f1(labels[test], flags[test]))
    for axes in (upper, lower):
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(sys.argv[1], dpi=130)
    flagged = cases[flags[asked]].groupby("label")["ht_weight"].agg(["size", "sum"])
    print(flagged.rename(columns={"size": "cases flagged", "sum": "weighted"}))
    print(f"The rule flags {(flags & ~labels)[test].sum():,} benign test rows.")
