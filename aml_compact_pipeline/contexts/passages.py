"""Following a target's money through the transfers that a case lists, as an investigator would.

A *passage* is a sum that enters an account and leaves it again soon, almost whole. On either side it may be
one payment, or several of like size. Only times and values count: no alias, format or order of lines does.
"""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from functools import cache
from itertools import product
from operator import itemgetter
from typing import NamedTuple

# Parts of one sum differ by at most this factor. Any small payment would otherwise fit into any large sum.
_LIKE_SIZE = 3
# Payments that are weighed on each side of an account, and accounts that are followed each way.
_NEAREST, _FURTHEST = 8, 4
_ROUNDING = 1.002
_VALUE, _TIME_AND_VALUE = itemgetter(1), itemgetter(0, 1)


class Hop(NamedTuple):
    hours: float
    value: float
    sender: Hashable
    receiver: Hashable


class Followed(NamedTuple):
    before: float
    after: float
    """The accounts in a row that the target's money had passed through, and that it then passed through.
    Where a sum is split, it is the mean over the parts, by value."""
    beside: int
    """The other accounts that passed money from the same origin to the same destination."""

    @property
    def passes_twice(self) -> bool:
        """Most of the sum passes through two accounts in a row, or through three side by side."""
        return self.before + self.after > 1.5 or self.beside >= 2


@dataclass(frozen=True)
class Tolerance:
    kept: float
    """The largest share of a sum that may stay behind."""
    hours: float
    strays: int
    """How many payments of like size, at the same account and time, may be no part of a split sum."""


class Follower:
    def __init__(self, lines: Iterable[Hop]) -> None:
        self._sent: dict[Hashable, list[Hop]] = defaultdict(list)
        self._received: dict[Hashable, list[Hop]] = defaultdict(list)
        for line in lines:
            if line.sender != line.receiver and line.value > 0:
                self._sent[line.sender].append(line)
                self._received[line.receiver].append(line)
        # Where sums split and join, many trails cross the same payment.
        self._passage = cache(self._find_passage)

    def trail(self, target: Hop, tolerance: Tolerance) -> Followed:
        if target.sender == target.receiver or not target.value > 0:
            return Followed(0, 0, 0)
        before, after = (self._depth(target, onward, tolerance, _FURTHEST) for onward in (False, True))
        routes = [(target, each) for each in self._passage(target, True, tolerance)] if after else []
        routes += [(each, target) for each in self._passage(target, False, tolerance)] if before else []
        return Followed(before, after, max((self._beside(*route, tolerance) for route in routes), default=0))

    def _depth(self, line: Hop, onward: bool, tolerance: Tolerance, most: int) -> float:
        if not most or not (parts := self._passage(line, onward, tolerance)):
            return 0
        further = sum(each.value * self._depth(each, onward, tolerance, most - 1) for each in parts)
        return 1 + further / _total(parts)

    def _beside(self, first: Hop, second: Hop, tolerance: Tolerance) -> int:
        return len(
            {
                line.receiver
                for line in _near(self._sent[first.sender], first, tolerance.hours)
                if line.receiver != first.receiver
                and any(each.receiver == second.receiver for each in self._passage(line, True, tolerance))
            }
        )

    def _find_passage(self, line: Hop, onward: bool, tolerance: Tolerance) -> tuple[Hop, ...]:
        """The payments in which a line's money left its receiver, or else reached its sender."""
        account, sign = (line.receiver, 1) if onward else (line.sender, -1)
        own, far = self._received[account], self._sent[account]
        own, far = (own, far) if onward else (far, own)
        others = [each for each in far if 0 <= sign * (each.hours - line.hours) <= tolerance.hours]
        # Most lines have no passage, and their values alone show that before any set is formed.
        share, value = (1 - tolerance.kept) / _ROUNDING**2, line.value
        if not others or _total(others) < share * value:
            return ()
        near = (each for each in _near(own, line, tolerance.hours) if each is not line)
        alike = [each for each in near if value / _LIKE_SIZE <= each.value <= value * _LIKE_SIZE]
        most = value + _total(alike)
        others = [each for each in _near(others, line, tolerance.hours) if share * each.value <= most]
        if _total(others) < share * value:
            return ()
        ours, found = _sums(alike, own, tolerance, line), []
        for our, their in product(ours, _sums(others, far, tolerance)):
            came, went = (our, their) if onward else (their, our)
            if 1 - tolerance.kept <= went.total / came.total <= _ROUNDING and came.last <= went.first:
                count = len(came.parts) + len(went.parts)
                # Among several payments some add up by chance, so those that are left over count against it.
                strays = came.strays + went.strays if count > 2 else 0
                if strays <= tolerance.strays:
                    found.append((strays, count, -went.total / came.total, their.parts))
        return min(found, key=lambda each: each[:3])[3] if found else ()


class _Sum(NamedTuple):
    parts: tuple[Hop, ...]
    total: float
    first: float
    last: float
    strays: int


def _total(lines: Iterable[Hop]) -> float:
    return sum(map(_VALUE, lines))


def _near(lines: list[Hop], line: Hop, hours: float) -> list[Hop]:
    """The nearest in time, earliest first."""
    near = [each for each in lines if abs(each.hours - line.hours) <= hours]
    if len(near) < 2:
        return near
    near.sort(key=lambda each: (abs(each[0] - line.hours), each is not line, each[0], each[1]))
    return sorted(near[:_NEAREST], key=_TIME_AND_VALUE)


def _sums(lines: list[Hop], side: list[Hop], tolerance: Tolerance, held: Hop | None = None) -> list[_Sum]:
    """Each set of `lines` of like size, with `held` if given, that leaves few of its `side` over."""
    sets: list[tuple[tuple[Hop, ...], float, float]]  # each with its least and greatest value
    sets = [((held,), held.value, held.value)] if held else [((), math.inf, 0.0)]
    for line in lines:
        sets += [
            ((*parts, line), min(least, line.value), max(most, line.value))
            for parts, least, most in sets
            if most / _LIKE_SIZE <= line.value <= least * _LIKE_SIZE
        ]
    sums, margin = [], tolerance.hours / 2
    for parts, least, most in sets[not held :]:
        hours = [each[0] for each in parts]
        first, last = min(hours), max(hours)
        start, end, low, high = first - margin, last + margin, most / _LIKE_SIZE, least * _LIKE_SIZE
        alike = len([each for each in side if start <= each[0] <= end and low <= each[1] <= high])
        if len(parts) == 1 or alike - len(parts) <= tolerance.strays:
            sums.append(_Sum(parts, _total(parts), first, last, alike - len(parts)))
    return sums
