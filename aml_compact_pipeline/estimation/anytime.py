"""Bounds that hold at every length of a sequential sample at once. See docs/methods/comparisons.md."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from aml_compact_pipeline.sampling import clock, paces

ANYTIME = "anytime"
_NEWTON_STEPS = 3


@dataclass(frozen=True)
class Bets:
    """A mixture of bets. One multiplies its wealth by 1 − size · pace · (value − centre) at each case."""

    size: np.ndarray
    centre: np.ndarray
    stake: np.ndarray

    @classmethod
    def of(cls, rare: dict[float, float], common: dict[float, float]) -> "Bets":
        """From stakes by size: of bets about 0, which suit rare values, and about 1, for common ones."""
        stake = np.array([*rare.values(), *common.values()], float)
        return cls(
            np.array([*rare, *common]), np.repeat([0, 1], [len(rare), len(common)]), stake / stake.sum()
        )


# Any sizes and stakes are valid, so long as a bet about 0 is under 1. A bold bet suits few hits, and a timid
# one many. The boldest has the greatest stake, since it sets a good predictor's width.
_TIMID = {0.2: 6.0, 0.1: 4.0, 0.05: 3.0, 0.025: 2.0, 0.01: 1.0}
AGAINST_MORE = Bets.of({0.98: 50, 0.75: 16, 0.4: 10, **_TIMID}, {0.5: 2, **_TIMID})
# A lower bound on the flagged rows is an upper bound on the others. Sizes above 1 credit the upper zones.
AGAINST_FEWER = Bets.of(
    {0.97: 3, 0.5: 2, **_TIMID}, {100: 4, 30: 8, 10: 10, 3.5: 10, 1.3: 10, 0.5: 10, **_TIMID}
)
AGAINST_EXCESS = Bets.of({0.98: 24, 0.75: 10, 0.4: 8, **_TIMID}, {})


@dataclass(frozen=True)
class Schedule:
    """The benign cases of a sequential sample: `certain` ones, and then one from each `zone` in turn."""

    certain: int
    population: np.ndarray
    """Rows in each zone."""
    zone: np.ndarray
    kept_pace: np.ndarray | None = None
    """Where these are only the upper zones of a draw, the paces at which they took their turns."""

    def __len__(self) -> int:
        return self.certain + len(self.zone)

    @cached_property
    def pace(self) -> np.ndarray:
        return paces(self.population) if self.kept_pace is None else self.kept_pace

    def upper(self, zones: int) -> "Schedule":
        """Of the highest zones alone. The bounds hold for cases in any order that was fixed beforehand."""
        pace = self.pace[:zones] / self.pace[:zones].max()
        return Schedule(self.certain, self.population[:zones], self.zone[self.zone < zones], pace)

    @cached_property
    def times(self) -> tuple[np.ndarray, np.ndarray]:
        """By sampled case, how far it moves its zone's clock, and what that clock then shows."""
        step, done = np.empty((2, len(self.zone)))
        for zone, (size, pace) in enumerate(zip(self.population, self.pace, strict=True)):
            own = self.zone == zone
            done[own] = clock(size, pace, int(own.sum()))
            step[own] = np.diff(done[own], prepend=0)
        return step, done

    def most(
        self,
        low: np.ndarray,
        high: np.ndarray,
        bets: Bets,
        alpha: float,
        *,
        least: float = 0,
        looks: np.ndarray | None = None,
    ) -> np.ndarray:
        """Bound the total over all benign rows of a value from `least` to 1, after each of `looks` cases.

        By case, the value is known to lie from `low` to `high`; the two differ where a request failed. The
        bounds at all lengths hold together with probability 1 − `alpha`. The default look is the last.
        """
        lengths = (np.array([len(high)]) if looks is None else looks) - self.certain
        certain, n = high[: self.certain].sum(), lengths[-1]
        low, high = (each[self.certain : self.certain + n] for each in (low, high))
        step, done = (each[:n] for each in self.times)
        zone, zones = self.zone[:n], len(self.population)
        cell = np.repeat(np.arange(len(lengths)) * zones, np.diff(lengths, prepend=0)) + zone

        def so_far(where: np.ndarray | slice, values: np.ndarray | None = None) -> np.ndarray:
            """Looks × zones."""
            return np.bincount(cell[where], values, len(lengths) * zones).reshape(-1, zones).cumsum(axis=0)

        # Most values are 0, and those are counted by difference.
        marked = np.flatnonzero(high)
        values, cases = high[marked], so_far(slice(None))
        kinds = {value: so_far(marked[values == value]) for value in np.unique(values)}
        kinds[0] = cases - sum(kinds.values())
        winnings = sum(
            count @ np.log1p(-self.pace[:, None] * bets.size * (value - bets.centre))
            for value, count in kinds.items()
        )
        means = _least_ruled_out(winnings + np.log(bets.stake * alpha), lengths, cases @ self.pace, bets)

        # Σ pace · mean of the rows left = Σ clock · the zone's total − Σ (clock − done) · value.
        now, seen = so_far(slice(None), step), so_far(marked, values)
        allowed = means + (now * seen - so_far(marked, values * done[marked])).sum(axis=1)
        left = self.population - cases
        floor = so_far(slice(None), low) + left * least
        return certain + _greatest_sum(now, floor, seen + left, allowed)


def _least_ruled_out(winnings: np.ndarray, n: np.ndarray, paces: np.ndarray, bets: Bets) -> np.ndarray:
    """By look, a z from which Σ exp(winnings) / (1 − size · (z − centre · paces) / n)ⁿ is at least 1."""
    n, centre = n[:, None], bets.centre * paces[:, None]
    total = (centre - n * np.expm1(winnings / n) / bets.size).min(axis=1, keepdims=True)
    # One bet alone suffices there. The sum's logarithm is convex, so Newton's steps never pass the root.
    for _ in range(_NEWTON_STEPS):
        fall = bets.size * (total - centre) / n
        wealth = np.exp(winnings - n * np.log1p(-fall))
        whole = wealth.sum(axis=1, keepdims=True)
        total -= np.log(whole) * whole / (wealth * bets.size / (1 - fall)).sum(axis=1, keepdims=True)
    return total[:, 0]


def _greatest_sum(cost: np.ndarray, low: np.ndarray, high: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    """By row, the greatest Σ x with `low` ≤ x ≤ `high` and `cost` · x ≤ `allowed`. Cheap ones fill first."""
    order = np.argsort(cost, axis=1)
    price, room = (np.take_along_axis(each, order, axis=1) for each in (cost, high - low))
    spare = (allowed - (cost * low).sum(axis=1))[:, None] - ((price * room).cumsum(axis=1) - price * room)
    bought = np.divide(spare, price, out=room.astype(float), where=price > 0)
    return (low.sum(axis=1) + np.clip(bought, 0, room).sum(axis=1)).astype(float)


@dataclass(frozen=True)
class Trail:
    """A predictor's answers on the benign cases of a sequential sample, in their order: runs × cases."""

    schedule: Schedule
    flags: np.ndarray
    possible: np.ndarray
    """The flags, and the cases whose requests failed."""

    def most(self, runs: slice, alpha: float, looks: np.ndarray | None = None) -> np.ndarray:
        """An upper bound on the mean false positives of `runs`."""
        low, high = self.flags[runs].mean(axis=0), self.possible[runs].mean(axis=0)
        return self.schedule.most(low, high, AGAINST_MORE, alpha, looks=looks)

    def fewest(self, run: int, alpha: float, looks: np.ndarray | None = None) -> np.ndarray:
        rows = self.schedule.certain + self.schedule.population.sum()
        low, high = 1.0 - self.possible[run], 1.0 - self.flags[run]
        return rows - self.schedule.most(low, high, AGAINST_FEWER, alpha, looks=looks)

    def excess(
        self,
        costs: np.ndarray,
        rival: "Trail",
        rival_costs: np.ndarray,
        alpha: float,
        looks: np.ndarray | None = None,
    ) -> np.ndarray:
        """An upper bound on `costs` · false positives, less the rival's, from the cases that both reached."""
        n, unit = min(self.flags.shape[1], rival.flags.shape[1]), costs.sum()
        low = (costs @ self.flags[:, :n] - rival_costs @ rival.possible[:, :n]) / unit
        high = (costs @ self.possible[:, :n] - rival_costs @ rival.flags[:, :n]) / unit
        least = -rival_costs.sum() / unit
        return unit * self.schedule.most(low, high, AGAINST_EXCESS, alpha, least=least, looks=looks)
