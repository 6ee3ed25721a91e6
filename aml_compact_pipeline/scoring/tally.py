"""A predictor's runs as arrays, beside the sample that they answer."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from aml_compact_pipeline.estimation import Answers, Counts, Sample, answered_weights, describe_sample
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
    labelled: dict[str, float] | None = None
    """Its figures on the rows that needed no review, where others were reviewed."""
    quiet: bool = False
    """Whether these are the ledger's own alerts, which flag no row under review."""

    @classmethod
    def of(
        cls,
        cases: pd.DataFrame,
        runs: Sequence[pd.DataFrame],
        design: str | None = None,
    ) -> "Tally":
        cases, cut = common_cases(cases, runs)
        return cls(cases, cut, describe_sample(cases, design), flags_of(cases, cut), failures_of(cut))

    def beside(self, other: "Tally") -> "Tally":
        """This one, cut to the other's length if that is shorter."""
        if len(other.cases) >= len(self.cases):
            return self
        cases, runs = common_cases(self.cases, [other.runs[0], *self.runs])
        cut = Tally.of(cases, runs[1:], self.sample.design)
        return replace(cut, exact=self.exact, labelled=self.labelled, quiet=self.quiet)

    def at(self, cuts: np.ndarray) -> "Tally":
        """As if each run flagged the cases whose probability reaches its cut."""
        return Tally(self.cases, self.runs, self.sample, self.probabilities >= cuts[:, None], self.failed)

    def cuts_for(self, alerts: float) -> np.ndarray:
        """By run, the lowest probability from which no more than this many rows are flagged."""
        cuts = []
        for scores, failed in zip(self.probabilities, self.failed, strict=True):
            given, weights = ~np.isnan(scores), answered_weights(self.sample, failed)
            values, place = np.unique(-scores[given], return_inverse=True)
            paid = np.searchsorted(np.bincount(place, weights[given]).cumsum(), alerts, "right")
            cuts.append(-values[paid - 1] if paid else np.inf)
        return np.array(cuts)

    def numbers(self, column: str) -> np.ndarray:
        """Runs × cases, with NaN where a run has none."""
        columns = (run[column] if column in run else pd.Series(np.nan, run.index) for run in self.runs)
        return np.array([each.to_numpy(float, na_value=np.nan) for each in columns])

    @cached_property
    def probabilities(self) -> np.ndarray:
        """A failed request has none, whatever its line says."""
        return np.where(self.failed, np.nan, self.numbers("probability"))

    @property
    def known(self) -> dict[str, float] | None:
        return self.exact or self.labelled

    @cached_property
    def answers(self) -> Answers:
        precision, recall = (self.known[name] if self.known else None for name in ("precision", "recall"))
        failed = self.failed if self.failed.any() else None
        return Answers.of(self.sample, self.flags, failed, precision, recall, self.quiet)

    @property
    def counts(self) -> Counts:
        return self.answers.counts

    @cached_property
    def expected(self) -> np.ndarray:
        """`flags`, with each failed request as the share that its run flagged in its stratum."""
        # A stratum with no answer for a label takes that label's rate in the others, as in `Counts`.
        illicit, overall = self.sample.illicit, np.zeros(self.flags.shape)
        for label in (illicit, ~illicit):
            weights = self.sample.weights * (label & ~self.failed)
            overall += np.outer(
                (self.flags * weights).sum(axis=1) / np.maximum(weights.sum(axis=1), 1), label
            )
        return self._filled(np.ones(len(self.cases), bool), overall)

    def expected_among(self, chosen: np.ndarray) -> np.ndarray:
        """`expected`, from the answers in a group of cases wherever a stratum has some there."""
        return self._filled(chosen, self.expected) if self.failed.any() else self.flags.astype(float)

    def _filled(self, chosen: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
        filled, strata = self.flags.astype(float), 2 * self.sample.strata_codes + self.sample.illicit
        for run, failed, fallback in zip(filled, self.failed, otherwise, strict=True):
            answered, flagged = (np.bincount(strata, each * chosen)[strata] for each in (~failed, run))
            run[failed] = np.where(answered > 0, flagged / np.maximum(answered, 1), fallback)[failed]
        return filled
