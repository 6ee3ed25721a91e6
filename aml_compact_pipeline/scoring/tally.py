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
        # A benign stratum with no answer takes the rate of the others, as in `Counts`.
        weights = self.sample.weights * (~self.sample.illicit & ~self.failed)
        overall = (self.flags * weights).sum(axis=1) / np.maximum(weights.sum(axis=1), 1)
        return self._filled(np.ones(len(self.cases), bool), np.outer(overall, ~self.sample.illicit))

    def expected_among(self, chosen: np.ndarray) -> np.ndarray:
        """`expected`, from the answers in a group of cases wherever a stratum has some there."""
        return self._filled(chosen, self.expected)

    def _filled(self, chosen: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
        filled, strata = self.flags.astype(float), np.zeros(len(self.cases), int)
        strata[~self.sample.illicit] = self.sample.codes + 1
        for run, failed, fallback in zip(filled, self.failed, otherwise, strict=True):
            answered, flagged = (np.bincount(strata, each * chosen)[strata] for each in (~failed, run))
            run[failed] = np.where(answered > 0, flagged / np.maximum(answered, 1), fallback)[failed]
        return filled
