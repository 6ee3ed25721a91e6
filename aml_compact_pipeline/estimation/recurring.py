"""Shares of rows whose parties recur from period to period. See docs/methods/monitoring.md.

Parties are taken as independent, and nothing is supposed of how one party's periods go together.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from aml_compact_pipeline.estimation.clusters import Spread


class Moves(NamedTuple):
    """By period and kind, the rows, and the chance of so large a move if periods are alike."""

    before: np.ndarray
    rows: np.ndarray
    chance: np.ndarray


@dataclass(frozen=True)
class Panel:
    """A row for each party in each period in which it is there. Both are numbered from 0."""

    party: np.ndarray
    period: np.ndarray

    def moves(self, kind: np.ndarray, reference: range, periods: range) -> Moves:
        """How each kind's share of a period's rows differs from its share in the `reference` periods."""
        parties, kinds, count = self.party.max() + 1, kind.max() + 1, len(reference)
        earlier = (self.period >= reference.start) & (self.period < reference.stop)
        own, kind_before = self.party[earlier], kind[earlier]
        there, before = np.bincount(own, minlength=parties), np.bincount(kind_before, minlength=kinds)
        later = [np.flatnonzero(self.period == each) for each in periods]
        rows = np.array([np.bincount(kind[each], minlength=kinds) for each in later])
        chance = np.ones(rows.shape)
        for which in range(kinds):
            had = np.bincount(own[kind_before == which], minlength=parties)
            for at, chosen in enumerate(later):
                share = (before[which] + rows[at, which]) / (len(own) + len(chosen))
                # Each row counts by how far it lies from the common share, and an absent party not at all.
                now = np.bincount(self.party[chosen], (kind[chosen] == which) - share, parties)
                then, squares = had - share * there, had * (1 - 2 * share) + there * share**2
                move = now - then / count
                # The first allows for any memory in a party's rows. The second, which is that of shuffling
                # each party's periods, holds where a rare kind happens to be missing from the period.
                shuffled = ((count + 1) * (squares + now**2) - (then + now) ** 2).sum() / count**2
                if variance := max(move @ move, shuffled):
                    chance[at, which] = math.erfc(abs(move.sum()) / math.sqrt(2 * variance))
        return Moves(before, rows, chance)


def stability_index(before: np.ndarray, now: np.ndarray) -> float:
    """The population stability index of two lists of counts. A bin that one lacks gets half a row there."""
    used = before + now > 0
    a, b = (np.maximum(each[used], 0.5) / each.sum() for each in (before, now))
    return float((b - a) @ np.log(b / a))


def spread_of_share(low: float, high: float, rows: float, repeats: float, alpha: float) -> Spread:
    """How far the long run may lie beyond a share's ends, where a party's marked rows come in `repeats`.

    It is Clopper and Pearson's interval on the effective number of rows, as Korn and Graubard use it.
    """
    from scipy.special import betaincinv

    n = rows / repeats
    below = low - betaincinv(low * n, n - low * n + 1, alpha / 2) if low > 0 else 0
    above = betaincinv(high * n + 1, n - high * n, 1 - alpha / 2) - high if high < 1 else 0
    return Spread(float(below), float(above))
