"""A sample whose illicit rows are not all cases, and a predictor's answers on it, case by case."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from aml_compact_pipeline.estimation.anytime import Schedule
from aml_compact_pipeline.estimation.census import (
    BENIGN,
    BLANK,
    ILLICIT,
    MAYBE,
    UNSEEN,
    Census,
    Lines,
    Marks,
)


@dataclass(frozen=True)
class Stratification:
    """Every stratum. The first holds only illicit rows, and the others only benign ones unless `mixed`."""

    population: np.ndarray
    sampled: np.ndarray
    mixed: np.ndarray
    """Whether a stratum's labels were unknown until its cases were reviewed."""
    codes: np.ndarray
    """By case, its stratum."""
    names: list[str]
    """Of all but the first."""
    lines: pd.DataFrame | None = None
    """The table of a `Census`, where more is known than the strata say."""
    schedule: Schedule | None = None
    asked: np.ndarray | None = None
    """Under the sequential design, the positions of the benign cases in their order."""
    alpha_share: float = 1
    """What its bounds get of alpha. The rest is spent on other looks, or on finding where a gate lies."""
    shut_out: float = 0
    """Illicit rows outside a gate, which no stratum holds and which every predictor misses."""

    @cached_property
    def census(self) -> Census:
        if self.lines is not None:
            return Census(self.lines, self.names)
        population, mixed = self.population, self.mixed
        lines: list[tuple[float, float, str | None, bool]]
        lines = [(population[0], 1, None, False), (population[1:] @ ~mixed[1:], 0, None, False)]
        for at in np.flatnonzero(mixed):
            name, drawn = self.names[at - 1], self.sampled[at]
            lines += [(drawn, np.nan, name, True), (population[at] - drawn, np.nan, name, False)]
        table = pd.DataFrame(lines, columns=["rows", "label", "stratum", "drawn"])
        return Census(table.assign(answered=table["drawn"]), self.names)

    @cached_property
    def weights(self) -> np.ndarray:
        """By case."""
        return self.population[self.codes] / self.sampled[self.codes]

    def holding(self, illicit: bool | None) -> np.ndarray:
        """The strata that may hold a row of that label, or with None of either."""
        return self.mixed | ((np.arange(len(self.mixed)) == 0) == illicit) | (illicit is None)

    def tally(self, marks: np.ndarray) -> np.ndarray:
        """From runs × cases to runs × strata."""
        return np.array([np.bincount(self.codes[run], minlength=len(self.mixed)) for run in marks])


@dataclass(frozen=True)
class Marked:
    """The rows of one label, or with None of either, that have some mark in each of several runs."""

    label: bool | None
    surely: np.ndarray
    possibly: np.ndarray
    """Both are runs × cases."""
    lines: Marks
    known: float | None = None
    """How many the ledger labels, where the lines do not say."""
    shut_out: float = 0
    """How many more lie outside a gate."""

    def labelled(self, sure: np.ndarray, may: np.ndarray) -> tuple[float, float]:
        """The fewest and the most of them that the ledger labels, from the census's tally of `lines`."""
        kinds = [BENIGN, ILLICIT] if self.label is None else [int(self.label)]
        least, most = sure[0, kinds].sum(), may[0, kinds].sum()
        return (least, most) if self.known is None or least == most else (self.known, self.known)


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
    lines: Lines = field(default_factory=Lines)

    @property
    def counted(self) -> bool:
        """Whether the number of illicit rows is known."""
        return self.among is None and not self.strata.mixed.any() and not self.strata.census.unknown

    def of_label(self, illicit: bool | None) -> np.ndarray:
        chosen = (self.illicit == illicit) | (illicit is None)
        return chosen if self.among is None else chosen & self.among

    def marked(self, label: bool | None, flagged: bool | None) -> Marked:
        """The group's rows with this label and this answer. None stands for either."""
        group = self.lines.among if self.lines.among is not None else 1 if self.among is None else MAYBE
        chosen, every = self.of_label(label), np.ones(self.flags.shape, bool)
        loosely = chosen | (self.lines.perhaps & ((self.illicit == label) | (label is None)))
        shut_out = self.strata.shut_out * (label is not False and not flagged)
        if flagged is None:
            return Marked(label, every & chosen, every & loosely, group, None, shut_out)
        surely, possibly = (self.flags, self.possible) if flagged else (~self.possible, ~self.flags)
        answer, known = self.lines.flagged if flagged else 1 - self.lines.flagged, None
        if self.known and self.among is None:
            kinds = [0, 1] if label is None else [int(label)]
            known = np.array(self.known[::-1])[kinds].sum()
            known = known if flagged else self.strata.census.tally(1)[0][0, kinds].sum() - known
        return Marked(label, surely & chosen, possibly & loosely, np.minimum(group, answer), known, shut_out)

    def rows(self, label: bool | None, flagged: bool | None) -> np.ndarray:
        """By run, their estimated number. A row with no outcome counts only where no label is asked for."""
        strata, marked = self.strata, self.marked(label, flagged)
        expected = marked.surely if flagged is None else self.expected if flagged else 1 - self.expected
        weighted, reviewed = expected * strata.weights * self.of_label(label), strata.mixed[strata.codes]
        sure, may = strata.census.tally(marked.lines)
        least, most = marked.labelled(sure, may)
        labelled = np.full(len(weighted), least) if least == most else weighted @ ~reviewed
        banded = weighted @ reviewed
        if not label and (sure[1:] == may[1:]).all():
            illicit = (expected * strata.weights * self.of_label(True)) @ reviewed
            banded = np.maximum(sure[1:].sum() - (illicit + sure[1:, BLANK].sum()) * (label is False), 0)
        return labelled + banded + sure[0, UNSEEN] * (label is None) + marked.shut_out

    @cached_property
    def illicit_rows(self) -> float:
        return float(self.rows(True, None)[0])

    @cached_property
    def expected(self) -> np.ndarray:
        """`flags`, with each failed request as the share that its run flagged of the cases most like it.

        Those are the answers for its label in its stratum and group, or else in its stratum, or anywhere.
        """
        filled, failed = self.flags.astype(float), self.possible & ~self.flags
        strata, weights = 2 * self.strata.codes + self.illicit, self.strata.weights
        alike = (self.illicit.astype(int), weights), (strata, weights), (strata, self.of_label(None))
        for run in np.flatnonzero(failed.any(axis=1)):
            for codes, weight in alike:
                answered, flagged = (
                    np.bincount(codes, weight * each)[codes] for each in (~failed[run], self.flags[run])
                )
                np.divide(flagged, answered, out=filled[run], where=failed[run] & (answered > 0))
        return filled
