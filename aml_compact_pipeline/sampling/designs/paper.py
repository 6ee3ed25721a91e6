"""The paper's design: hard negatives, and three terciles of the other benign rows."""

import math
from collections.abc import Iterable
from numbers import Real

import numpy as np
import pandas as pd

from aml_compact_pipeline.core.errors import UserError, some
from aml_compact_pipeline.sampling.allocation import HEAD_SHARE, apportion
from aml_compact_pipeline.sampling.designs.design import Sampler
from aml_compact_pipeline.sampling.strata import DRAWN_FROM, THROUGH, absent_among

_HARD = "hard_negative"
_NAMES = [_HARD, "tercile_3", "tercile_2", "tercile_1"]


class Paper(Sampler):
    name = "paper"
    description = (
        "hard negatives, which score at least half the threshold; and three terciles of the other benign rows"
    )
    nested = False
    needs_probabilities = True
    least_benign = 0

    @property
    def interval(self) -> str:
        """A release keeps the paper's own."""
        return "envelope" if self.released else super().interval

    def divide(
        self, score: np.ndarray, illicit: int, threshold: float, ties: np.ndarray | None
    ) -> tuple[list[str], np.ndarray]:
        finite = isinstance(threshold, Real) and math.isfinite(threshold)
        if not finite or ((score < 0) | (score > 1)).any():
            raise UserError(
                "The paper design needs scores from 0 to 1 and a finite threshold. "
                "Give probabilities, or set coreset.design=banded, which needs only ranks."
            )
        codes = np.zeros(len(score), np.int8)
        if (easy := score < threshold / 2).any():
            # The paper's 1 − 2·|score − 0.5|, written so that very small scores stay distinct.
            doubt = 2 * np.minimum(score[easy], 1 - score[easy])
            codes[easy] = 3 - np.searchsorted(np.percentile(doubt, [33, 67]), doubt)
        return _NAMES, codes

    def share(self, strata: list[str], sizes: np.ndarray, budget: int) -> np.ndarray:
        head, terciles = np.split(sizes, [int(strata[0] == _HARD)])
        hard = np.maximum(np.minimum(head, int(HEAD_SHARE * budget)), max(1, budget - terciles.sum()))
        # A remainder goes to the first terciles by number, which come last here.
        return np.r_[hard, apportion(terciles[::-1], np.ones(len(terciles)), budget - hard.sum())[::-1]]

    def drew(self, cases: pd.DataFrame, strata: set[str]) -> bool:
        return strata <= set(_NAMES)

    def in_score_order(self, strata: Iterable[str]) -> list[str]:
        return sorted(strata, key=lambda name: _NAMES.index(name.split(THROUGH)[0]))

    def check(self, cases: pd.DataFrame, strata: list[str]) -> list[str]:
        whole = self.released or round(cases["ht_weight"].sum()) == cases.attrs.get(DRAWN_FROM)
        if whole or not (absent := absent_among(_NAMES, strata, below=True)):
            return []
        return [f"The cases lack the stratum {some(absent)}. Unless it was empty, the totals are wrong."]
