"""How many cases each benign stratum gives to a budget."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real

import numpy as np

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.sampling.schedule import turns
from aml_compact_pipeline.sampling.strata import HARD, SEQUENTIAL, THROUGH, TOP, check_design

# The most that the hard negatives, or the top scores, take of a budget while other strata have rows left.
_HEAD_SHARE = 0.3
_SIZE_EXPONENT = 0.37
# The guaranteed interval widens with the largest weight, so no band is sampled at less than this fraction
# of the rate that a uniform sample of the bands would have.
_LEAST_RATE = 0.65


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


def allocate(populations: Mapping[str, int], design: str | None, budget: int) -> list[Quota]:
    """Share `budget` among benign strata, given from the highest scores to the lowest.

    Every row keeps a chance of being drawn, and the quotas sum to the budget or the population, whichever is
    less. Under `banded` and `sequential`, no quota shrinks as the budget grows. `sequential` raises a budget
    that is too small for its top scores and a case from each zone.
    """
    design = check_design(design)
    names, sizes = list(populations), np.array(list(populations.values()), np.int64)
    if budget < len(names) and design != SEQUENTIAL:
        # One slot each for the lowest strata, and one for all the others together. A row that comes first in
        # the shuffle of a union comes first in its own stratum too, so these draws nest as well.
        joined = len(names) - budget + 1
        head = Quota(tuple(names[:joined]), int(sizes[:joined].sum()), 1)
        return [head, *(Quota((name,), populations[name], 1) for name in names[joined:])]
    if budget >= sizes.sum():
        sampled = sizes
    elif design == SEQUENTIAL:
        top, zones = np.split(sizes, [int(names[0] == TOP)])
        sampled = np.r_[top, np.bincount(turns(zones, max(len(zones), budget - top.sum())))]
    elif design == "paper":
        sampled = _paper_slots(sizes, budget, names[0] == HARD)
    else:
        sampled = apportion(sizes, _band_shares(sizes, names[0] == TOP), budget)
    return [Quota((name,), populations[name], int(n)) for name, n in zip(names, sampled, strict=True)]


def _paper_slots(sizes: np.ndarray, budget: int, has_hard: bool) -> np.ndarray:
    terciles = sizes[int(has_hard) :]
    hard = 0
    if has_hard:
        hard = max(1, min(sizes[0], int(_HEAD_SHARE * budget)), budget - terciles.sum())
    # A remainder goes to the first terciles by number, which come last here.
    shared = apportion(terciles[::-1], np.ones(len(terciles)), budget - hard)[::-1]
    return np.r_[hard, shared] if has_hard else shared


def _band_shares(sizes: np.ndarray, has_top: bool) -> np.ndarray:
    bands = sizes[int(has_top) :]
    if not len(bands):
        return np.ones(1)
    power, floor = bands**_SIZE_EXPONENT, _LEAST_RATE * bands / bands.sum()
    # The scale of `power` at which max(floor, scale·power) sums to one; the floor binds on the largest bands.
    order = np.argsort(-floor / power, kind="stable")
    lifted = np.r_[0, floor[order].cumsum()[:-1]]
    scale = np.min((1 - lifted) / power[order][::-1].cumsum()[::-1])
    shares = np.maximum(floor, scale * power)
    if has_top:
        shares = np.r_[_HEAD_SHARE, (1 - _HEAD_SHARE) * shares]
    # Whole numbers, so that the last bit of a platform's pow() cannot move a slot.
    return np.ceil(shares * 1e6 - 0.5) + 1


def apportion(sizes: np.ndarray, shares: np.ndarray, budget: int) -> np.ndarray:
    """Adams's divisor method: each slot goes to the unfilled stratum with the fewest slots for its share."""
    if not len(sizes):
        return sizes
    offered = np.minimum(sizes, budget)
    due = np.concatenate([np.arange(count) / share for count, share in zip(offered, shares, strict=True)])
    owners = np.repeat(np.arange(len(sizes)), offered)
    return np.bincount(owners[np.argsort(due, kind="stable")[:budget]], minlength=len(sizes))
