"""How well a predictor's probabilities rank the illicit rows first, and how well they are calibrated."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from aml_compact_pipeline.core.display import TextTable, percent
from aml_compact_pipeline.estimation import Ranking, rank
from aml_compact_pipeline.scoring.figures.base import ScoreFigure, Subject, csv_columns
from aml_compact_pipeline.scoring.tally import Tally
from aml_compact_pipeline.scoring.withholding import blank
from aml_compact_pipeline.scoring.wording import ends

_VAST = np.finfo(float).max


@dataclass(frozen=True)
class RankingScore(Ranking, ScoreFigure):
    failed: int = field(repr=False)
    period: str | None = field(repr=False)
    periods: int = field(repr=False)

    @classmethod
    def of(cls, subject: Subject) -> Self | None:
        tally, scores = subject.tally, subject.tally.probabilities
        if subject.brief or np.isnan(scores).all(axis=1).any():
            return None
        if np.nanmin(scores) >= 0 and np.nanmax(scores) <= 1:
            curve = rank(tally.sample, scores, subject.interval, tally.failed, tally.lines.scores)
        else:
            curve = _rank_on_any_scale(tally, subject.interval)
        return cls(**vars(curve), failed=subject.failed, period=subject.period, periods=subject.periods)

    def withheld(self) -> Self:
        """False positives use up an alert budget, so the recall within it rests on them too."""
        budgets = [replace(each, recall=blank(each.recall)) for each in self.budgets]
        average = blank(self.average_precision)
        return replace(self, points=[], average_precision=average, budgets=budgets, calibration=None)

    @property
    def brief(self) -> str:
        return f"{percent(self.average_precision.value)} ({ends(self.average_precision, self.failed)})"

    def tables(self) -> Iterator[TextTable]:
        yield TextTable.of(
            {
                "Alert budget": f"{100 * each.share:g}% of rows",
                f"Alerts a {self.period}"
                if self.period
                else "Alerts": f"{round(each.alerts / self.periods, 1):,.10g}",
                "Recall": percent(each.recall.value),
                "95% interval": ends(each.recall, self.failed),
            }
            for each in self.budgets
        )

    def sentences(self) -> Iterator[str]:
        lacking = self.without_probability - self.failed
        last = f" {lacking:,} answers have no probability, and rank last." * (lacking > 0)
        yield f"Weighted average precision: {self.brief}.{last}"
        if calibration := self.calibration:
            yield (
                f"Calibration: the mean probability is {percent(calibration.mean_probability)}, where "
                f"{percent(calibration.prevalence)} of rows are illicit. "
                f"The Brier score is {calibration.brier:.3g}."
            )

    def columns(self) -> dict[str, Any]:
        return csv_columns(average_precision=self.average_precision)


def _rank_on_any_scale(tally: Tally, interval: str) -> Ranking:
    """Scores that are no probabilities rank as well, but have no calibration."""
    scores = tally.probabilities
    # The same map for every draw, since `rank` may put thresholds at fixed places on its scale.
    squeezed, by_line = _squeezed(scores), tally.lines.scores
    curve = rank(
        tally.sample, squeezed, interval, tally.failed, None if by_line is None else _squeezed(by_line)
    )
    own = dict(zip(squeezed.ravel().tolist(), scores.ravel().tolist(), strict=True))
    points = [[replace(each, threshold=own.get(each.threshold)) for each in run] for run in curve.points]
    return replace(curve, points=points, calibration=None)


def _squeezed(scores: np.ndarray) -> np.ndarray:
    finite = scores.clip(-_VAST, _VAST)
    return 0.5 + 0.5 * finite / (1 + np.abs(finite))
