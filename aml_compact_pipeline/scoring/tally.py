"""A predictor's runs as arrays, beside the sample that they answer."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from aml_compact_pipeline.core.metrics import f1_of_counts
from aml_compact_pipeline.estimation import (
    ALPHA,
    MAYBE,
    Answers,
    Clusters,
    Counts,
    LabelCells,
    Lines,
    Marks,
    Metric,
    Rows,
    Sample,
    answered_weights,
    describe_sample,
    total,
)
from aml_compact_pipeline.release import census
from aml_compact_pipeline.sampling import Design
from aml_compact_pipeline.scoring.predictions.reach import held_by
from aml_compact_pipeline.scoring.predictions.runs import common_cases, failures_of, flags_of, is_gated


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
    """Its figures on the rows that the ledger labels, where others have no label."""
    quiet: bool = False
    """Whether these are the ledger's own alerts."""
    lines: Lines = field(default_factory=Lines)
    """What is known of it, and of a group, on the rows that are no cases."""
    unasked: np.ndarray | None = None
    """By case, if it has answered only behind a gate. Those are also `failed`: any answer is possible."""

    @classmethod
    def of(
        cls,
        cases: pd.DataFrame,
        runs: Sequence[pd.DataFrame],
        design: Design | None = None,
        lines: pd.DataFrame | None = None,
    ) -> "Tally":
        """`lines` is the release's census."""
        return cls.on(cases, describe_sample(cases, design).with_census(lines), runs)

    @classmethod
    def on(cls, cases: pd.DataFrame, sample: Sample, runs: Sequence[pd.DataFrame]) -> "Tally":
        """`sample` describes all of `cases`."""
        if is_gated(cases, runs):
            cut = [run.set_index("case_id").reindex(cases["case_id"]).reset_index() for run in runs]
            unasked = ~np.all([held_by(cases, run) for run in runs], axis=0)
            return cls(cases, cut, sample, flags_of(cases, cut), failures_of(cut) | unasked, unasked=unasked)
        whole, (cases, cut) = len(cases), common_cases(cases, runs)
        if len(cases) < whole:
            sample = describe_sample(cases, sample.design).with_census(sample.stratification.lines)
        own = census.answered_lines(sample, runs[0]) if len(runs) == 1 else Lines()
        return cls(cases, cut, sample, flags_of(cases, cut), failures_of(cut), lines=own)

    def beside(self, other: "Tally") -> "Tally":
        """This one, cut to the other's length if that is shorter."""
        if len(other.cases) >= len(self.cases):
            return self
        cases, runs = common_cases(self.cases, [other.runs[0], *self.runs])
        cut = Tally.of(cases, runs[1:], self.sample.design, self.sample.stratification.lines)
        return replace(cut, exact=self.exact, labelled=self.labelled, quiet=self.quiet, lines=self.lines)

    def at(self, cuts: np.ndarray) -> "Tally":
        """As if each run flagged the cases whose probability reaches its cut."""
        scores, flags = self.lines.scores, self.probabilities >= cuts[:, None]
        lines = self.lines._replace(flagged=MAYBE if scores is None else 1.0 * (scores >= cuts[0]))
        return Tally(self.cases, self.runs, self.sample, flags, self.failed, lines=lines)

    def narrowed(self, marks: Marks) -> "Tally":
        """For figures on a group, which holds only the lines of the census that have these marks."""
        among = np.minimum(marks, 1 if self.lines.among is None else self.lines.among)
        return replace(self, lines=self.lines._replace(among=among))

    def within(self, column: str, name: str | None, joint: str | None = None) -> "Tally":
        """For figures on the rows that have this value, or that list it between `joint`s."""
        narrowed = self.narrowed(census.group_marks(self.sample.census.table, column, name, joint))
        # A review names no typology, so what it finds may be of any.
        perhaps = self.sample.reviewed & (column == "typology")
        return replace(narrowed, lines=narrowed.lines._replace(perhaps=perhaps))

    def cuts_for(self, alerts: float) -> np.ndarray:
        """By run, the lowest probability from which no more than this many rows are flagged."""
        cuts = []
        for scores, failed in zip(self.probabilities, self.failed, strict=True):
            weights = answered_weights(self.sample, failed)
            if self.lines.scores is not None:
                scores, weights = self.lines.scores, self.sample.census.rows
            given = np.isfinite(scores)
            values, place = np.unique(-scores[given], return_inverse=True)
            paid = np.searchsorted(np.bincount(place, weights[given]).cumsum(), alerts, "right")
            cuts.append(-values[paid - 1] if paid else np.inf)
        return np.array(cuts)

    def total(self, flagged: bool | None, rows: Rows, among: np.ndarray, alpha: float = ALPHA) -> Metric:
        """The rows of a kind in a group that it flags or leaves, or with None all. The mean over runs."""
        whole = self.lines.among is None and among.all()
        return total(self._cells(None if whole else among), rows, flagged, alpha)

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
        failed = self.failed if self.failed.any() else None
        counts = self.sample.counts(self.flags, failed, *self._known, lines=self.lines)
        return replace(Answers.of(self.sample, self.flags, failed), counts=counts)

    @property
    def counts(self) -> Counts:
        return self.answers.counts

    @property
    def f1_by_run(self) -> np.ndarray:
        counts = self.counts
        return f1_of_counts(counts.found, counts.illicit - counts.found, counts.false_positives)

    @cached_property
    def expected(self) -> np.ndarray:
        """`flags`, with each failed request as the share that its run flagged in its stratum."""
        return self._cells(None).expected

    def expected_among(self, chosen: np.ndarray) -> np.ndarray:
        """`expected`, from the answers in a group of cases wherever a stratum has some there."""
        return self._cells(chosen).expected

    @cached_property
    def attempts(self) -> Clusters | None:
        """None where illicit rows are sampled, since the cases then hold only part of each attempt."""
        sample = self.sample
        sampled = sample.reviewed.any() or (sample.weights[sample.illicit] > 1).any()
        return None if sampled else Clusters.of(self.cases, sample.weights)

    @property
    def _known(self) -> tuple[float | None, float | None]:
        return (self.known["precision"], self.known["recall"]) if self.known else (None, None)

    def _cells(self, among: np.ndarray | None) -> LabelCells:
        return self.sample.cells(self.flags, self.failed, *self._known, among=among, lines=self.lines)
