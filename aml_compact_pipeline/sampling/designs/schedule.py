"""The sequential design's zones of score rank, and the fixed turns in which they give their cases."""

from collections.abc import Sequence

import numpy as np

_ZONE_GROWTH = 6
# At first, each upper zone gives this many cases for one of the lowest zone.
_ZONE_SHARE = 0.08
# A zone is set apart only if that makes its rows at least this many times as likely to be drawn.
_LEAST_SPEED = 3


def upper_zones(top: int, zones: int) -> list[int]:
    """The rows in each of `zones` zones but the lowest, which takes all that is left."""
    return [top * (_ZONE_GROWTH - 1) * _ZONE_GROWTH**zone for zone in range(zones - 1)]


def zone_sizes(top: int, rows: int) -> list[int]:
    """Divide the `rows` benign rows that rank below the `top` highest."""
    sizes = [rows]
    while top:
        upper = upper_zones(top, len(sizes) + 1)
        lowest = rows - sum(upper)
        if _ZONE_SHARE * lowest < _LEAST_SPEED * upper[-1]:
            break
        sizes = [*upper, lowest]
    return sizes


def paces(sizes: Sequence[int] | np.ndarray) -> np.ndarray:
    """By zone, how long one of its rows waits to be drawn, where a row of the lowest zone waits 1."""
    return np.r_[np.minimum(np.divide(sizes[:-1], _ZONE_SHARE * sizes[-1]), 1), 1]


def clock(size: int, pace: float, cases: int) -> np.ndarray:
    """When a zone's first cases are done. Each takes the zone's pace over the rows that it has left."""
    return np.cumsum(pace / (size - np.arange(cases)))


def turns(sizes: Sequence[int] | np.ndarray, cases: int) -> np.ndarray:
    """The zone of each of the first `cases` sampled cases: the one whose clock is furthest behind.

    Ties go to the lower zone. So the lowest comes first, and its name and size give those of all the others.
    """
    starts = [
        np.r_[0, clock(size, pace, min(size, cases))][:-1]
        for size, pace in zip(sizes, paces(sizes), strict=True)
    ]
    zone = np.repeat(np.arange(len(starts)), [len(each) for each in starts])
    return zone[::-1][np.argsort(np.concatenate(starts)[::-1], kind="stable")[:cases]]
