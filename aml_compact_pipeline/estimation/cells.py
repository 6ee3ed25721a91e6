"""A sample whose illicit rows are not all cases, and a predictor's answers on it, case by case."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np


@dataclass(frozen=True)
class Stratification:
    """Every stratum. The first holds only illicit rows, and the others only benign ones unless `mixed`."""

    population: np.ndarray
    sampled: np.ndarray
    mixed: np.ndarray
    """Whether a stratum's labels were unknown until its cases were reviewed."""
    codes: np.ndarray
    """By case, its stratum."""

    @cached_property
    def weights(self) -> np.ndarray:
        """By case."""
        return self.population[self.codes] / self.sampled[self.codes]

    def holding(self, illicit: bool) -> np.ndarray:
        """The strata that may hold a row of that label."""
        return self.mixed | ((np.arange(len(self.mixed)) == 0) == illicit)

    def tally(self, marks: np.ndarray) -> np.ndarray:
        """From runs × cases to runs × strata."""
        return np.array([np.bincount(self.codes[run], minlength=len(self.mixed)) for run in marks])


@dataclass(frozen=True)
class LabelCells:
    strata: Stratification
    illicit: np.ndarray
    """By case, as is `among`."""
    flags: np.ndarray
    possible: np.ndarray
    """Runs × cases: the flags, and those with the failed requests."""
    among: np.ndarray | None = None
    """The group that the figures describe, if not all rows."""
    known: tuple[float, float] | None = None
    """True and false positives in the strata that are not mixed, where every row's answer is known."""
    quiet: bool = False
    """Whether it is known to flag no row of a mixed stratum."""

    def of_label(self, illicit: bool) -> np.ndarray:
        return (self.illicit == illicit) & (True if self.among is None else self.among)

    def answering(self, flagged: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The cases that surely have this answer, those that may, and the strata where any row may."""
        if flagged:
            return self.flags, self.possible, ~(self.strata.mixed & self.quiet)
        return ~self.possible, ~self.flags, np.ones(len(self.strata.mixed), bool)

    @cached_property
    def illicit_rows(self) -> float:
        counted = self.strata.tally(self.of_label(True)[None])[0]
        return float((counted * self.strata.population / np.maximum(self.strata.sampled, 1)).sum())

    def flagged_rows(self, illicit: bool) -> np.ndarray:
        """By run. A failed case counts as the answered ones of its label do, if it can in its stratum."""
        strata, chosen = self.strata, self.of_label(illicit)
        weight = strata.population / np.maximum(strata.sampled, 1) * (strata.mixed | (self.known is None))
        flagged, failed = (
            strata.tally(self.flags & chosen),
            strata.tally(self.possible & ~self.flags & chosen),
        )
        answered = strata.tally(chosen[None]) - failed
        overall = flagged @ weight / np.maximum(answered @ weight, 1)
        rate = np.where(answered > 0, flagged / np.maximum(answered, 1), overall[:, None])
        return (flagged + rate * failed) @ weight + (self.known[not illicit] if self.known else 0)
