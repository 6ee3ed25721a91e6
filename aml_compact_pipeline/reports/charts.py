"""The report's plots with two axes: ranking, calibration, quality against cost, and stability by period."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from aml_compact_pipeline.estimation import CurvePoint
from aml_compact_pipeline.scoring import Committee, Leaderboard, Standing, titles

_MOST_POINTS, _MOST_LABELS = 300, 4


class Axis(NamedTuple):
    title: str
    ticks: dict[float, str]
    """From the lowest value to the highest."""
    log: bool = False

    def place(self, value: float) -> float:
        """In percent of the axis. A value beyond an end stands at that end."""
        low, *_, high = self.ticks
        value = min(max(value, low), high)
        along = math.log(value / low, high / low) if self.log else (value - low) / (high - low)
        return round(100 * along, 2)


class ChartLine(NamedTuple):
    colour: int | None
    """A predictor's place among the user's own, or None for a line of reference."""
    points: Sequence[tuple[float, float]]


class Dot(NamedTuple):
    colour: int
    x: float
    y: float


@dataclass(frozen=True)
class Chart:
    x: Axis
    y: Axis
    lines: list[ChartLine]
    dots: list[Dot]


def precision_recall_chart(own: Sequence[Standing], prevalence: float) -> Chart | None:
    """A line for each run, a dot for each predictor's verdicts, and the precision of guessing."""
    curves = {place: each.curve for place, each in enumerate(own) if each.curve}
    if not curves:
        return None
    lines = [ChartLine(place, _steps(run)) for place, curve in curves.items() for run in curve.points]
    return Chart(
        _shares("Recall"),
        _shares("Precision", down_to=prevalence),
        [ChartLine(None, [(0, prevalence), (1, prevalence)]), *lines],
        [Dot(place, own[place].recall.value, own[place].precision.value) for place in curves],
    )


def calibration_chart(own: Sequence[Standing], prevalence: float) -> Chart | None:
    lines = [
        ChartLine(place, [(band.predicted, band.observed) for band in each.curve.calibration.bands])
        for place, each in enumerate(own)
        if each.curve and each.curve.calibration
    ]
    if not lines:
        return None
    x, y = (
        _shares(title, down_to=prevalence / 10) for title in ("Probability given", "Share that is illicit")
    )
    dots = [Dot(line.colour or 0, *point) for line in lines for point in line.points]
    return Chart(x, y, [ChartLine(None, [(0, 0), (1, 1)]), *lines], dots)


def cost_chart(own: Sequence[Standing], board: Leaderboard) -> Chart | None:
    """F1 and its interval, against money if all who report a cost have prices, or else tokens."""
    scores = {place: line.f1 for place, each in enumerate(own) if (line := board.line(each.name))}
    means = {place: cost.per_case for place in scores if (cost := own[place].cost)}
    if all(mean.money is not None for mean in means.values()):
        title, spent = (
            "Cost of 1,000 cases",
            {place: 1000 * (mean.money or 0) for place, mean in means.items()},
        )
    else:
        title = "Tokens a case, input and output"
        spent = {place: (mean.input_tokens or 0) + (mean.output_tokens or 0) for place, mean in means.items()}
        spent = {place: tokens for place, tokens in spent.items() if tokens}
    if not spent:
        return None
    scores = {place: scores[place] for place in spent}
    top = min(max(f1.high for f1 in scores.values()), 1)
    return Chart(
        Axis(title, {tick: f"{tick:,.10g}" for tick in _round_steps(1.05 * max(spent.values()))}),
        Axis(f"F1 {board.title.lower()}", {tick: _percent(tick) for tick in _round_steps(top)}),
        [ChartLine(place, [(spent[place], f1.low), (spent[place], f1.high)]) for place, f1 in scores.items()],
        [Dot(place, spent[place], f1.value) for place, f1 in scores.items()],
    )


def stability_charts(committees: Sequence[Committee]) -> list[Chart]:
    """The main figures in each period, with their intervals for periods like it."""
    names = [group.name or "" for each in committees[:1] for group in each.by.get("period", [])]
    if len(names) < 2:
        return []
    labelled = {float(at): names[at] for at in range(0, len(names), math.ceil(len(names) / _MOST_LABELS))}
    x = Axis("", {-0.5: "", **labelled, len(names) - 0.5: ""})
    charts = []
    for figure in ("alerts_per_period", "precision", "recall", "true_alerts_lost"):
        found = [
            (place, names.index(group.name) + 0.6 * ((place + 0.5) / len(committees) - 0.5), finding)
            for place, committee in enumerate(committees)
            for group in committee.by["period"]
            if group.name in names and (finding := getattr(group, figure))
        ]
        if not found:
            continue
        title, is_share = titles(committees[0].period)[figure], not figure.endswith("per_period")
        ticks = _round_steps(max(((each.alike or each).high for *_, each in found), default=1))
        y = _shares(title) if is_share else Axis(title, {tick: f"{tick:,.10g}" for tick in ticks})
        lines = [
            ChartLine(place, [(at, each.alike.low), (at, each.alike.high)])
            for place, at, each in found
            if each.alike
        ]
        charts.append(
            Chart(x, y, lines, [Dot(place, at, each.value) for place, at, each in found if not each.partial])
        )
    return charts


def _steps(points: Sequence[CurvePoint]) -> list[tuple[float, float]]:
    """As steps, since precision between two thresholds is not a straight line (Davis and Goadrich, 2006)."""
    kept = [*points[: -1 : len(points) // _MOST_POINTS + 1], points[-1]]
    starts = [0, *(point.recall for point in kept[:-1])]
    return [
        (x, point.precision) for start, point in zip(starts, kept, strict=True) for x in (start, point.recall)
    ]


def _shares(title: str, down_to: float = 1) -> Axis:
    """Laundering is so rare that a linear scale would press all that matters against its edge."""
    if not 0 < down_to < 0.02:
        return Axis(title, {tick: _percent(tick) for tick in _round_steps(1)})
    powers = range(math.floor(math.log10(down_to)), 1)
    return Axis(f"{title} (log scale)", {10.0**power: _percent(10.0**power) for power in powers}, log=True)


def _round_steps(top: float) -> list[float]:
    top = top or 1
    unit = 10 ** math.floor(math.log10(top / 5))
    step = next(unit * size for size in (1, 2, 5, 10) if 5 * unit * size >= top * (1 - 1e-9))
    return [step * number for number in range(math.ceil(top / step - 1e-9) + 1)]


def _percent(share: float) -> str:
    return f"{100 * share:.6f}".rstrip("0").rstrip(".") + "%"
