"""One of the two questions that cases answer: how good a predictor is alone, or behind a gate."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from aml_compact_pipeline.estimation.anytime import ANYTIME
from aml_compact_pipeline.estimation.cells import Stratification
from aml_compact_pipeline.estimation.census import MAYBE, Lines
from aml_compact_pipeline.estimation.gate import Behind
from aml_compact_pipeline.estimation.intervals import FIXED_INTERVALS, Estimate, Metric, estimate_counts
from aml_compact_pipeline.estimation.paired import Answers, Pairing
from aml_compact_pipeline.estimation.sample import Sample

# Where a run may stop anywhere, a look comes each time that it has grown by 2%.
_LOOK_GROWTH, _LEAST_STEP = 0.02, 16


class Known(NamedTuple):
    """What a release knows of a baseline, for one question."""

    figures: Mapping[str, float] | None = None
    """Its precision and recall on the rows that needed no review."""
    lines: Lines | None = None


@dataclass(frozen=True)
class Question:
    """It is put at one look, by default the last. Its intervals hold at all looks together.

    Arrays by case are of the whole table. `sample` describes only the cases that this look uses.
    """

    cases: pd.DataFrame
    whole: Sample
    behind: Behind | None = None
    """None for a predictor alone."""
    baselines: Mapping[str, Known] = field(default_factory=dict)
    look: float = math.inf

    @property
    def share(self) -> float | None:
        return self.behind.share if self.behind else None

    @property
    def rows(self) -> int:
        """The rows that the predictor judges."""
        return self.behind.rows if self.behind else self.whole.all_rows

    @cached_property
    def needed(self) -> np.ndarray:
        """By case, whether it needs an answer, at this look or a later one."""
        return self._marks > 0

    @cached_property
    def order(self) -> np.ndarray:
        """The positions of the needed cases, in the order in which they are asked."""
        design = self.whole.design
        places = design.in_order(self.cases[list(design.columns)].reset_index(drop=True)).index.to_numpy()
        return places[self.needed[places]]

    @property
    def length(self) -> int:
        """How many of `order` this look uses."""
        return int((self.needed & (self._looks <= self.look)).sum())

    @cached_property
    def looks(self) -> list[int]:
        """The lengths of `order` at which a run looks at its results, and may stop."""
        *earlier, last = np.unique(self._looks[self.needed], return_counts=True)[1].cumsum().tolist() or [0]
        lengths = earlier[:1]
        for length in earlier:
            if length >= lengths[-1] + max(int(lengths[-1] * _LOOK_GROWTH), _LEAST_STEP):
                lengths.append(length)
        return [*lengths, last]

    def at(self, length: int) -> "Question | None":
        """At the last look that needs no more than the first `length` of `order`, if there is one."""
        return self.reached(np.isin(np.arange(len(self.cases)), self.order[:length]))

    def reached(self, answered: np.ndarray) -> "Question | None":
        """At the last look whose needed cases are all `answered`, if there is one."""
        beyond = self._looks[self.needed & ~answered].min(initial=self._looks.max() + 1)
        whole = beyond > self._looks.max()
        if not whole and beyond == self._looks[self.needed].min():
            return None
        look = math.inf if whole else beyond - 1
        return self if look == self.look else replace(self, look=look)

    def interval(self, asked: str | None = None) -> str:
        """Behind a gate that no sampled zone reaches, any interval is exact."""
        name = self.whole.interval(asked)
        return FIXED_INTERVALS[0] if name == ANYTIME and not self.sample.schedule else name

    def answers(
        self,
        flags: np.ndarray,
        failed: np.ndarray | None = None,
        *,
        baseline: str | None = None,
        lines: Lines | None = None,
    ) -> Answers:
        """From runs × cases. `lines` is what is known of the predictor on the rows that are no cases."""
        known = self.baselines.get(baseline or "", Known())
        answers = self._answers(flags, failed, known._replace(lines=lines or known.lines))
        return replace(answers, fixed=baseline is not None)

    @cached_property
    def everything(self) -> Answers:
        """Flagging every row that is judged: behind a gate, what the gate does by itself."""
        strata, figures = self.sample.stratification, None
        if (self.counted or not self.behind) and (illicit := strata.population[0]):
            recall = illicit / (illicit + strata.shut_out)
            figures = {"precision": illicit / strata.population[~strata.mixed].sum(), "recall": recall}
        flags = np.ones((1, len(self.cases)), bool)
        return replace(self._answers(flags, None, Known(figures, Lines(1))), fixed=True)

    def estimate(self, answers: Answers, interval: str | None = None) -> Estimate:
        return estimate_counts(answers.counts, self.interval(interval), self.whole.design.name)

    def difference(
        self,
        first: Answers,
        second: Answers,
        metric: str = "f1",
        predictors: int = 2,
        interval: str | None = None,
    ) -> Metric:
        """First minus second. It holds together with those of all other pairs among so many `predictors`."""
        pairing = Pairing.of(self.sample, self.interval(interval), [first, second])
        return replace(pairing, predictors=predictors).difference(metric, first, second)

    @cached_property
    def sample(self) -> Sample:
        whole, used = self.whole, self.used
        strata, sizes, illicit = whole.stratification, self._sizes, whole.illicit[used]
        share = self.behind.alpha_share if self.behind else 1
        lines = whole.census.table if self._has_unknown else None
        if whole.schedule and whole.order is not None and sizes[1 + bool(whole.schedule.certain) :].any():
            schedule = whole.schedule.upper(len(whole.schedule.population) - int((sizes == 0).sum()))
            schedule = replace(schedule, zone=schedule.zone[: (~illicit).sum() - schedule.certain])
            order = np.argsort(np.argsort(whole.order)[used])
            sample = Sample.sequential(illicit, order, schedule)
            own = replace(sample.stratification, lines=lines, alpha_share=share)
            return replace(sample, stratification=own, warnings=whole.warnings)
        kept = np.r_[0, np.flatnonzero(sizes[1:]) + 1]
        codes = kept.searchsorted(strata.codes[used])
        last = self._looks[used & (self._looks <= self.look)].max(initial=self._looks.min())
        share *= whole.design.alpha_share(int(last))
        own = Stratification(
            sizes[kept],
            np.bincount(codes, minlength=len(kept)),
            strata.mixed[kept],
            codes,
            [strata.names[at - 1] for at in kept[1:]],
            lines,
            alpha_share=share,
            shut_out=float(strata.population[0] - sizes[0]),
        )
        return Sample(illicit, own, whole.design, whole.warnings)

    @cached_property
    def used(self) -> np.ndarray:
        """By case, whether it is in `sample`. Where a stratum's rows are counted, only those behind are."""
        codes = self.whole.strata_codes
        drawn = (self._looks <= self.look) & (self._sizes[codes] > 0)
        used = drawn & (self.needed | np.isnan(self._behind_rows)[codes])
        # Rows behind the gate with no case among them get a stand-in, which may have either answer.
        for code in np.setdiff1d(np.flatnonzero(self._sizes), codes[used]):
            used[np.argmax(codes == code)] = self.whole.schedule is None
        return used

    @property
    def _has_unknown(self) -> bool:
        return bool(self.whole.unknown or self.whole.reviewed.any())

    @property
    def _marks(self) -> np.ndarray:
        return self.behind.marks if self.behind else np.ones(len(self.cases))

    @cached_property
    def _behind_rows(self) -> np.ndarray:
        """`Behind.strata`, less the counts that this kind of sample cannot use."""
        if self.behind is None:
            return np.full(len(self.whole.stratification.mixed), np.nan)
        rows = self.behind.strata.copy()
        if self.whole.schedule:
            rows[rows > 0] = rows[0] = np.nan
        rows[0] = np.nan if self._has_unknown else rows[0]
        return rows

    @property
    def counted(self) -> bool:
        """Whether it is known how many rows of each stratum lie behind the gate."""
        return not np.isnan(self._behind_rows).any()

    @cached_property
    def _sizes(self) -> np.ndarray:
        return np.where(np.isnan(self._behind_rows), self.whole.stratification.population, self._behind_rows)

    @cached_property
    def _looks(self) -> np.ndarray:
        """By case. None comes before every stratum that is judged has had a case."""
        whole = self.whole
        looks = whole.design.looks(self.cases, self.needed if self.counted else None)
        if whole.schedule and (kept := np.flatnonzero(self._sizes)[-1]):
            return np.maximum(looks, looks[whole.strata_codes == kept].min())
        return looks

    def _answers(self, flags: np.ndarray, failed: np.ndarray | None, known: Known) -> Answers:
        sample, used, behind = self.sample, self.used, self.behind
        flags = np.atleast_2d(flags)[:, used].astype(bool)
        failed = np.zeros_like(flags) if failed is None else np.atleast_2d(failed)[:, used].astype(bool)
        lines = known.lines if self._has_unknown else None
        asked = (self.needed & (self._looks <= self.look))[used]
        stand_in = ~asked & ~np.isnan(self._behind_rows)[self.whole.strata_codes[used]]
        flags, failed = flags & ~failed & asked, failed & asked
        undecided = stand_in | (flags & (self._marks[used] == MAYBE))
        if behind and self._has_unknown:
            lines = Lines(np.minimum((lines or Lines()).flagged, behind.lines))
        unknown = failed | undecided
        figures = known.figures if known.figures and not undecided.any() else {}
        answers = Answers.of(
            sample,
            flags & ~unknown,
            unknown if unknown.any() else None,
            figures.get("precision"),
            figures.get("recall"),
            lines,
        )
        if not (behind and unknown.any()):
            return answers
        inside = np.where(stand_in, 1, behind.likely[used])
        expected = sample.cells(flags, failed | stand_in, among=inside > 0).expected
        likely = (expected * inside * sample.weights) @ np.transpose([sample.illicit, ~sample.illicit])
        return replace(
            answers, counts=replace(answers.counts, likely=likely.T, undecided=int(undecided.sum()))
        )
