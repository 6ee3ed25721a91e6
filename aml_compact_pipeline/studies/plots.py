"""A picture of each study's table."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter

from aml_compact_pipeline.core.plots import MUTED, new_figure
from aml_compact_pipeline.estimation import INTERVALS
from aml_compact_pipeline.studies.budgets import NAIVE_SHARE

_RMSE = "F1 RMSE, percentage points"
_WIDTH = f"Width of the {INTERVALS[0]} interval, points"
_MARKERS = "os^Dv"


def plot_budget(table: pd.DataFrame) -> Figure:
    figure, axes = new_figure(7, 4)
    _lines(axes, table, "rmse", _RMSE)
    axes.legend(title="Design", frameon=False)
    return figure


def plot_naive(table: pd.DataFrame) -> Figure:
    figure, axes = new_figure(7, 4)
    axes.plot(table["cases"], 100 * table["within_tolerance"], marker="o", markersize=3)
    axes.axhline(100 * NAIVE_SHARE, color=MUTED, linestyle=":")
    least = table[table["enough"]].iloc[0]
    label = f"Enough: {least['cases']:,} cases, a reduction of {least['reduction']:.1f}×"
    axes.plot(least["cases"], 100 * least["within_tolerance"], "D", label=label)
    axes.set(xscale="log", xlabel="Cases in a class-proportional sample", ylim=(0, 103))
    axes.set_ylabel("Draws within the tolerance of the full F1, %")
    axes.legend(frameon=False, loc="lower right")
    return figure


def plot_samplers(table: pd.DataFrame) -> Figure:
    figure, axes = new_figure(7, 4)
    table = table.sort_values("rmse", kind="stable").reset_index()
    for weighted, group in table.groupby("weighted", sort=False):
        bars = axes.barh(group.index, 100 * group["rmse"], label="Weighted" if weighted else "Unweighted")
        axes.bar_label(bars, fmt="%.2f", padding=3, fontsize=9)
    axes.set_yticks(table.index, table["sampler"])
    axes.invert_yaxis()
    axes.margins(x=0.1)
    axes.set_xlabel(_RMSE)
    axes.legend(frameon=False)
    return figure


def plot_deviation(table: pd.DataFrame) -> Figure:
    figure, (left, right) = new_figure(9, 1.5 + 0.28 * table["model"].nunique(), 2)
    _dots(left, table, "model", "deviation", "F1 on the coreset less the full F1, points")
    _dots(right, table, "model", "rmse", _RMSE)
    right.tick_params(labelleft=False)
    return _with_legend(figure)


def plot_held_out(table: pd.DataFrame) -> Figure:
    table = table[table["interval"] == INTERVALS[0]]
    pairs = table.groupby(["strata_from", "predictor"], sort=False)
    # Two pairs fit on one line. More take a line for each measure.
    lines = 1 if len(pairs) <= 2 else 2
    figure, grid = new_figure(max(13, 2.8 * len(pairs)), 3.8 * lines, 2 * len(pairs) // lines, lines)
    panels = grid.ravel()
    for index, ((family, other), group) in enumerate(pairs):
        for axes, column, label in (
            (panels[index], "rmse", _RMSE),
            (panels[index + len(pairs)], "width", _WIDTH),
        ):
            _lines(axes, group, column, label)
            axes.set_ylim(0, 110 * table[column].max() or 1)
            axes.set_title(f"{other} on strata from {family}", fontsize=10)
    return _with_legend(figure)


def plot_predictors(table: pd.DataFrame) -> Figure:
    table = table[table["interval"] == INTERVALS[0]]
    figure, (left, right) = new_figure(9, 4, 2)
    for axes, column, label in ((left, "rmse", _RMSE), (right, "width", _WIDTH)):
        _dots(axes, table, "predictor", column, label)
        if (table[column] > 0).all():
            axes.set_xscale("log")
    right.tick_params(labelleft=False)
    return _with_legend(figure)


PLOTS = {"budget": plot_budget, "naive": plot_naive, "samplers": plot_samplers, "deviation": plot_deviation}
PLOTS |= {"held_out": plot_held_out, "predictors": plot_predictors}


def _with_legend(figure: Figure) -> Figure:
    handles = figure.axes[0].get_legend_handles_labels()
    figure.legend(*handles, title="Design", frameon=False, loc="outside right center")
    return figure


def _lines(axes: Any, table: pd.DataFrame, column: str, label: str) -> None:
    for marker, (design, group) in zip(_MARKERS, table.groupby("design", sort=False), strict=False):
        axes.plot(group["benign_ratio"], 100 * group[column], marker=marker, markersize=4, label=design)
    axes.set(xscale="log", xlabel="Benign cases per illicit row", ylabel=label)
    ratios = table["benign_ratio"].unique()
    axes.set_xticks(ratios, [f"{ratio:g}" for ratio in ratios], fontsize=8)
    axes.xaxis.set_minor_formatter(NullFormatter())


def _dots(axes: Any, table: pd.DataFrame, by: str, column: str, label: str) -> None:
    names = table[by].unique()
    designs = table.groupby("design", sort=False)
    for index, (design, group) in enumerate(designs):
        height = np.arange(len(names)) + 0.16 * (index - (len(designs) - 1) / 2)
        axes.plot(100 * group[column], height, _MARKERS[index], markersize=5, label=design)
    axes.set_yticks(range(len(names)), names)
    axes.invert_yaxis()
    axes.set_xlabel(label)
