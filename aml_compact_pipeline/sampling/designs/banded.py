"""The banded design: the highest benign scores, and bands of score rank that grow towards the lowest."""

import math
from collections.abc import Collection

import numpy as np
import pandas as pd

from aml_compact_pipeline.core.errors import UserError, some
from aml_compact_pipeline.core.shuffle import by_rank
from aml_compact_pipeline.sampling.allocation import HEAD_SHARE, apportion
from aml_compact_pipeline.sampling.designs.design import Sampler
from aml_compact_pipeline.sampling.strata import ILLICIT, TOP, absent_among, top_size

BANDS = [TOP, *(f"band_{band:02}" for band in range(1, 100))]
_GROWTH = 2.05
# With few illicit rows the budget is small, and narrow bands would each take a slot from the wide ones.
_ILLICIT_PER_BAND = 4
_SIZE_EXPONENT = 0.37
# The guaranteed interval widens with the largest weight, so no band is sampled at less than this fraction
# of the rate that a uniform sample of the bands would have.
_LEAST_RATE = 0.65


class Banded(Sampler):
    name = "banded"
    description = "the highest benign scores; and bands of score rank that grow towards the lowest"
    remark = (
        "The banded design lowers a good predictor's error but widens its guaranteed interval, which allows "
        "for false positives in unsampled rows."
    )

    def divide(
        self, score: np.ndarray, illicit: int, threshold: float, ties: np.ndarray | None
    ) -> tuple[list[str], np.ndarray]:
        sizes = band_sizes(len(score), illicit)
        return list(sizes), by_rank(score, np.array([*sizes.values()], int), ties)

    def share(self, strata: list[str], sizes: np.ndarray, budget: int) -> np.ndarray:
        has_top = strata[0] == TOP
        bands = sizes[int(has_top) :]
        if not len(bands):
            return np.array([budget])
        power, floor = bands**_SIZE_EXPONENT, _LEAST_RATE * bands / bands.sum()
        # The scale of `power` at which max(floor, scale·power) sums to one; the floor binds on the largest.
        order = np.argsort(-floor / power, kind="stable")
        lifted = np.r_[0, floor[order].cumsum()[:-1]]
        scale = np.min((1 - lifted) / power[order][::-1].cumsum()[::-1])
        shares = np.maximum(floor, scale * power)
        if has_top:
            shares = np.r_[HEAD_SHARE, (1 - HEAD_SHARE) * shares]
        # Whole numbers, so that the last bit of a platform's pow() cannot move a slot.
        return apportion(sizes, np.ceil(shares * 1e6 - 0.5) + 1, budget)

    def drew(self, cases: pd.DataFrame, strata: set[str]) -> bool:
        # Without top_scores, bands are ours and not the user's own if the illicit stratum has our name too.
        illicit = cases["stratum"][cases["label"].eq(1) & ~self.under_review(cases)]
        ours = TOP in strata or ("stratum_population" in cases and illicit.eq(ILLICIT).all())
        return strata <= set(BANDS) and ours

    def check(self, cases: pd.DataFrame, strata: list[str]) -> list[str]:
        if "stratum_population" in cases and (absent := absent_among(BANDS, strata, below=False)):
            raise UserError(
                f"The cases lack the stratum {some(absent)}, so totals would be wrong. Use the whole table."
            )
        return []


def band_sizes(benign: int, illicit: int) -> dict[str, int]:
    """The rows of each band that has any."""
    top = min(benign, top_size(illicit))
    ends = [top]
    if benign > top:
        bands = max(1, min(round(math.log(benign / top, _GROWTH)), illicit // _ILLICIT_PER_BAND))
        ends += [round(top * (benign / top) ** (band / bands)) for band in range(1, bands + 1)]
    return {name: rows for name, rows in zip(BANDS, np.diff(ends, prepend=0).tolist(), strict=False) if rows}


def band_below(strata: Collection[str]) -> str:
    """The name of one more band, under these."""
    return BANDS[max(map(BANDS.index, strata), default=0) + 1]
