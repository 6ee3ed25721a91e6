"""How many cases each benign stratum gives to a budget."""

import math
from dataclasses import dataclass
from numbers import Real

import numpy as np

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.sampling.strata import THROUGH

# The most that the hard negatives, or the top scores, take of a budget while other strata have rows left.
HEAD_SHARE = 0.3


@dataclass(frozen=True)
class Quota:
    """A simple random sample of `sampled` rows from the `population` rows of `members`."""

    members: tuple[str, ...]
    """One stratum, unless the budget has fewer slots than there are strata."""
    population: int
    sampled: int

    @property
    def stratum(self) -> str:
        return self.members[0] if len(self.members) == 1 else self.members[0] + THROUGH + self.members[-1]


def benign_budget(illicit: int, benign_ratio: float) -> int:
    if not (isinstance(benign_ratio, Real) and 0 < float(benign_ratio) < math.inf):
        raise UserError(f"benign_ratio is {benign_ratio!r}. Give a finite number above 0, such as 2.")
    return max(1, round(min(benign_ratio * illicit, 2**62)))


def apportion(sizes: np.ndarray, shares: np.ndarray, budget: int) -> np.ndarray:
    """Adams's divisor method: each slot goes to the unfilled stratum with the fewest slots for its share."""
    if not len(sizes):
        return sizes
    offered = np.minimum(sizes, budget)
    due = np.concatenate([np.arange(count) / share for count, share in zip(offered, shares, strict=True)])
    owners = np.repeat(np.arange(len(sizes)), offered)
    return np.bincount(owners[np.argsort(due, kind="stable")[:budget]], minlength=len(sizes))
