"""A predictor's runs as arrays, beside the sample that they answer."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from aml_compact_pipeline.estimation.counts import Counts
from aml_compact_pipeline.estimation.paired import Answers
from aml_compact_pipeline.estimation.sample import Sample, describe_sample
from aml_compact_pipeline.scoring.predictions import common_cases, failures_of, flags_of


@dataclass(frozen=True)
class Tally:
    cases: pd.DataFrame
    """Those that every run reached, with the weights of that prefix."""
    runs: list[pd.DataFrame]
    sample: Sample
    flags: np.ndarray
    failed: np.ndarray
    """Both are runs × cases."""
    exact: dict[str, float] | None = None
    """A baseline's figures on the whole test partition."""

    @classmethod
    def of(
        cls,
        cases: pd.DataFrame,
        runs: Sequence[pd.DataFrame],
        design: str | None = None,
        exact: dict[str, float] | None = None,
    ) -> "Tally":
        cases, cut = common_cases(cases, runs)
        return cls(cases, cut, describe_sample(cases, design), flags_of(cases, cut), failures_of(cut), exact)

    def beside(self, other: "Tally") -> "Tally":
        """This one, cut to the other's length if that is shorter."""
        if len(other.cases) >= len(self.cases):
            return self
        cases, runs = common_cases(self.cases, [other.runs[0], *self.runs])
        return Tally.of(cases, runs[1:], self.sample.design, self.exact)

    @cached_property
    def answers(self) -> Answers:
        precision = self.exact["precision"] if self.exact else None
        return Answers.of(self.sample, self.flags, self.failed if self.failed.any() else None, precision)

    @property
    def counts(self) -> Counts:
        return self.answers.counts

    @cached_property
    def expected(self) -> np.ndarray:
        """`flags`, with each failed request as the share that its run flagged in its stratum."""
        expected, illicit = self.flags.astype(float), self.sample.illicit
        strata = np.zeros(len(illicit), int)
        strata[~illicit] = self.sample.codes + 1
        for run, failed in zip(expected, self.failed, strict=True):
            if failed.any():
                # A benign stratum with no answer takes the rate of the others, as in `Counts`.
                weights = self.sample.weights * (~illicit & ~failed)
                answered = np.bincount(strata, ~failed)
                rates = np.r_[0, np.full(len(answered) - 1, run @ weights / max(weights.sum(), 1))]
                np.divide(np.bincount(strata, run), answered, out=rates, where=answered > 0)
                run[failed] = rates[strata[failed]]
        return expected
