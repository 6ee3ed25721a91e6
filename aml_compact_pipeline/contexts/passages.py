"""Following a target's money through the transfers that a case lists, as an investigator would.

A *passage* is a sum that enters an account and leaves it again soon, almost whole. On either side it may be
one payment, or several of like size. Only times and values count: no alias, format or order of lines does.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

# Parts of one sum differ by at most this factor. Any small payment would otherwise fit into any large sum.
_LIKE_SIZE = 3
# Payments that are weighed on each side of an account, and accounts that are followed each way.
_NEAREST, _FURTHEST = 8, 4
_ROUNDING = 1.002


class Line(NamedTuple):
    hours: float
    value: float
    sender: Hashable
    receiver: Hashable


Sum = tuple[Line, ...]


class Trail(NamedTuple):
    before: float
    after: float
    """The accounts in a row that the target's money had passed through, and that it then passed through.
    Where a sum is split, it is the mean over the parts, by value."""
    beside: int
    """The other accounts that passed money from the same origin to the same destination."""


@dataclass(frozen=True)
class Tolerance:
    kept: float
    """The largest share of a sum that may stay behind."""
    hours: float
    strays: int
    """How many payments of like size, at the same account and time, may be no part of a split sum."""


class Follower:
    def __init__(self, lines: Iterable[Line]) -> None:
        self._sent: dict[Hashable, list[Line]] = defaultdict(list)
        self._received: dict[Hashable, list[Line]] = defaultdict(list)
        for line in lines:
            if line.sender != line.receiver and line.value > 0:
                self._sent[line.sender].append(line)
                self._received[line.receiver].append(line)

    def trail(self, target: Line, tolerance: Tolerance) -> Trail:
        if target.sender == target.receiver or not target.value > 0:
            return Trail(0, 0, 0)
        before, after = (self._depth(target, onward, tolerance, _FURTHEST) for onward in (False, True))
        routes = [(target, each) for each in self._passage(target, True, tolerance)] if after else []
        routes += [(each, target) for each in self._passage(target, False, tolerance)] if before else []
        return Trail(before, after, max((self._beside(*route, tolerance) for route in routes), default=0))

    def _depth(self, line: Line, onward: bool, tolerance: Tolerance, most: int) -> float:
        if not most or not (parts := self._passage(line, onward, tolerance)):
            return 0
        further = sum(each.value * self._depth(each, onward, tolerance, most - 1) for each in parts)
        return 1 + further / _total(parts)

    def _beside(self, first: Line, second: Line, tolerance: Tolerance) -> int:
        return len(
            {
                line.receiver
                for line in _near(self._sent[first.sender], first, tolerance.hours)
                if line.receiver != first.receiver
                and any(each.receiver == second.receiver for each in self._passage(line, True, tolerance))
            }
        )

    def _passage(self, line: Line, onward: bool, tolerance: Tolerance) -> tuple[Line, ...]:
        """The payments in which a line's money left its receiver, or else reached its sender."""
        account, sign = (line.receiver, 1) if onward else (line.sender, -1)
        own, far = (self._received, self._sent) if onward else (self._sent, self._received)
        others = [each for each in far[account] if 0 <= sign * (each.hours - line.hours) <= tolerance.hours]
        if not others:
            return ()
        alike = [each for each in _near(own[account], line, tolerance.hours) if _like(each, line)]
        found, sums = [], list(_sums(_near(others, line, tolerance.hours)))
        for ours in (each for each in _sums(alike) if line in each):
            for theirs in sums:
                came, went = (ours, theirs) if onward else (theirs, ours)
                share = _total(went) / _total(came)
                if 1 - tolerance.kept <= share <= _ROUNDING and came[-1].hours <= went[0].hours:
                    whole = len(came) == len(went) == 1
                    strays = 0 if whole else self._strays(account, came, went, tolerance.hours / 2)
                    if strays <= tolerance.strays:
                        found.append((strays, len(came) + len(went), -share, theirs))
        return min(found, key=lambda each: each[:3])[3] if found else ()

    def _strays(self, account: Hashable, came: Sum, went: Sum, hours: float) -> int:
        """Among several payments some will add up by chance, so those that are left over count against it."""
        return sum(
            sum(
                parts[0].hours - hours <= each.hours <= parts[-1].hours + hours
                and all(_like(each, part) for part in parts)
                for each in lines
            )
            - len(parts)
            for parts, lines in ((came, self._received[account]), (went, self._sent[account]))
        )


def _total(lines: Iterable[Line]) -> float:
    return sum(line.value for line in lines)


def _like(one: Line, other: Line) -> bool:
    return one.value <= _LIKE_SIZE * other.value and other.value <= _LIKE_SIZE * one.value


def _near(lines: list[Line], line: Line, hours: float) -> list[Line]:
    """The nearest in time, earliest first."""
    near = [each for each in lines if abs(each.hours - line.hours) <= hours]
    near.sort(key=lambda each: (abs(each.hours - line.hours), each is not line, each[:2]))
    return sorted(near[:_NEAREST], key=lambda each: each[:2])


def _sums(lines: list[Line]) -> Iterator[Sum]:
    """Each set of payments of like size, earliest first."""
    sums: list[Sum] = []
    for line in lines:
        sums += [(line,), *((*parts, line) for parts in sums if all(_like(line, each) for each in parts))]
    return iter(sums)
