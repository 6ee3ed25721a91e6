"""The shape of one laundering attempt: who pays whom, and how many hours after it starts."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

# Senders, receivers and hours. Accounts are numbered from 0 within the attempt.
Edges = tuple[np.ndarray, np.ndarray, np.ndarray]


def _hours(rng: np.random.Generator, count: int, span: float = 96) -> np.ndarray:
    return np.sort(np.append(0, rng.uniform(0, span, count - 1)))


def _fan_out(rng: np.random.Generator, width: int) -> Edges:
    return np.zeros(width, int), 1 + np.arange(width), _hours(rng, width)


def _fan_in(rng: np.random.Generator, width: int) -> Edges:
    centre, others, hours = _fan_out(rng, width)
    return others, centre, hours


def _random(rng: np.random.Generator, width: int) -> Edges:
    return np.arange(width), 1 + np.arange(width), _hours(rng, width, 92)


def _cycle(rng: np.random.Generator, width: int) -> Edges:
    return np.arange(width), (1 + np.arange(width)) % width, _hours(rng, width)


def _bipartite(rng: np.random.Generator, width: int) -> Edges:
    return (
        np.arange(width),
        width + np.arange(width),
        rng.permutation(_hours(rng, width, rng.uniform(20, 47))),
    )


def _two_legs(
    rng: np.random.Generator, first: np.ndarray, middle: np.ndarray, last: np.ndarray, span: float
) -> Edges:
    """Each middle account is paid, and later pays on. Its two rows stand together, out of time order."""
    paid = rng.permutation(_hours(rng, len(middle), span / 2))
    legs = (first, middle), (middle, last), (paid, rng.uniform(paid + span / 8, span))
    senders, receivers, hours = (np.column_stack(leg).ravel() for leg in legs)
    return senders, receivers, hours


def _stack(rng: np.random.Generator, width: int) -> Edges:
    layer = np.arange(width)
    return _two_legs(rng, layer, width + layer, 2 * width + layer, rng.uniform(70, 114))


def _scatter_gather(rng: np.random.Generator, width: int) -> Edges:
    return _two_legs(rng, np.zeros(width, int), 2 + np.arange(width), np.ones(width, int), 96)


def _gather_scatter(rng: np.random.Generator, width: int) -> Edges:
    payers, centre, gathered = _fan_in(rng, width)
    scattered = gathered[-1] + np.sort(rng.uniform(0, rng.uniform(60, 106), width))
    return np.append(payers, centre), np.append(centre, width + payers), np.append(gathered, scattered)


@dataclass(frozen=True)
class Typology:
    edges: Callable[[np.random.Generator, int], Edges]
    widths: tuple[int, int, int]
    """The least, median and greatest number of branches or hops in HI-Small."""
    carries: bool = False
    """Whether each row passes on about what the row before it paid."""
    suffix: str = ""
    """What follows the name on its BEGIN line."""

    def width(self, quantile: float) -> int:
        least, median, greatest = self.widths
        return round(float(np.interp(quantile, [0, 0.5, 1], [least - 0.49, median, greatest + 0.49])))


SHAPES = {
    "fan-out": Typology(_fan_out, (1, 7, 16), suffix=":  Max {}-degree Fan-Out"),
    "fan-in": Typology(_fan_in, (1, 8, 16), suffix=":  Max {}-degree Fan-In"),
    "cycle": Typology(_cycle, (2, 4, 12), carries=True, suffix=":  Max {} hops"),
    "scatter-gather": Typology(_scatter_gather, (1, 7, 16)),
    "gather-scatter": Typology(_gather_scatter, (1, 7, 14), suffix=":  Max {}-degree Fan-In"),
    "stack": Typology(_stack, (1, 5, 15)),
    "bipartite": Typology(_bipartite, (1, 4, 15)),
    "random": Typology(_random, (1, 3, 11), carries=True, suffix=":  Max {} hops"),
}
