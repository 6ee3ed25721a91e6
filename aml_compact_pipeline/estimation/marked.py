"""Bounds on how many rows of the population have some mark, under any design."""

from collections.abc import Sequence

import numpy as np

from aml_compact_pipeline.estimation.anytime import ANYTIME, Trail
from aml_compact_pipeline.estimation.bounds import false_positive_bounds
from aml_compact_pipeline.estimation.cells import Marked, Stratification
from aml_compact_pipeline.estimation.census import ANSWERED, BLANK, UNSEEN
from aml_compact_pipeline.estimation.counts import Bounds, Counts, Failures


def bound_together(
    strata: Stratification,
    marked: Sequence[Marked],
    upper_shares: Sequence[float],
    interval: str,
    alpha: float,
) -> list[Bounds]:
    """Bounds on every total in every run. Those with sampling error share `alpha` equally, as do looks."""
    totals = [_Total(strata, each) for each in marked]
    share = (
        strata.alpha_share * alpha / max(1, sum(each.is_estimated for each in totals)) / strata.census.looks
    )
    return [each.bounds(interval, share, upper) for each, upper in zip(totals, upper_shares, strict=True)]


class _Total:
    """The census counts what it can, the cases bound the rest, and a row with no outcome may count or not.

    In a band under review, the drawn rows that may have the mark are a random sample of all that may.
    """

    def __init__(self, strata: Stratification, marked: Marked) -> None:
        self.strata, self.marked, mixed = strata, marked, strata.mixed
        sure, self.may = strata.census.tally(marked.lines)
        # Only a total of either label can be sure of a row with no outcome.
        self.sure = sure * (marked.label is None)
        self.labelled = np.array(marked.labelled(sure, self.may))
        self.banded = np.array([self.sure[1:].sum(), self.may[1:].sum()])
        open_ended = np.where(mixed, np.ptp(self.banded) > 0, np.ptp(self.labelled) > 0)
        self.population = np.where(mixed, self.may.sum(axis=1), strata.population)
        self.population = self.population * (open_ended & strata.holding(marked.label))
        self.drawn = np.where(mixed, self.may[:, [ANSWERED, BLANK]].sum(axis=1), strata.sampled).astype(int)
        self.is_estimated = bool(((self.population > 0) & (strata.sampled < strata.population)).any())

    def bounds(self, interval: str, alpha: float, upper_share: float) -> Bounds:
        strata, marked, where = self.strata, self.marked, (self.population > 0) & (self.drawn > 0)
        surely, possibly = (
            np.minimum(strata.tally(cases) + lines[:, BLANK].astype(int), self.drawn)
            for cases, lines in ((marked.surely, self.sure), (marked.possibly, self.may))
        )
        low = high = sum(ends[0] for ends in (self.labelled, self.banded) if not np.ptp(ends))
        high, trail = high + self.population[~where].sum(), None
        if interval == ANYTIME and strata.schedule and where[1:].any():
            # The illicit rows are all cases, and come before the schedule.
            low, high, where[0] = low + where[0] * surely[:, 0], high + where[0] * possibly[:, 0], False
            trail = Trail(strata.schedule, marked.surely[:, strata.asked], marked.possibly[:, strata.asked])
        none = np.zeros(len(surely), int)
        unsure = Failures((possibly - surely)[:, where], none) if (possibly > surely).any() else None
        counts = Counts(
            self.population[where], self.drawn[where], surely[:, where], none, 1, unsure, trail=trail
        )
        found = false_positive_bounds(counts, interval, alpha, by_run=True, upper_share=upper_share)
        least, most = self.labelled + self.banded
        return Bounds(
            np.clip(low + found.low, least, most) + self.sure[0, UNSEEN] + marked.shut_out,
            np.clip(high + found.high, least, most) + self.may[0, UNSEEN] + marked.shut_out,
        )
