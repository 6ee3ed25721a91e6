"""The shapes of the hard set, and how a sum moves through one. Launderers and honest firms share them all."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from itertools import pairwise

import numpy as np

# The senders and receivers of one step. Accounts are numbered from 0 within the circuit.
Step = tuple[np.ndarray, np.ndarray]


class Conduct(Enum):
    """What an account does with money that it has received."""

    PASSES = auto()
    """Pays nearly all of it on, soon."""
    HOLDS = auto()
    """Pays nearly all of it on, days later."""
    EARNS = auto()
    """Pays soon, and keeps a margin."""
    OWES = auto()
    """Pays soon what it owes, which is well above or below what it received."""


PASSES, HOLDS, EARNS, OWES = Conduct
_HOLDING_HOURS, _MARGIN, _LOG_DEBT = (36, 72), (0.15, 0.6), (0.3, 1.5)


def most_kept(hiding: np.ndarray | float) -> np.ndarray | float:
    """The largest share that an account keeps of a sum that it passes on: from 1% to 50%."""
    return 0.01 * 50**hiding


def longest_wait(hiding: np.ndarray | float) -> np.ndarray | float:
    """The most hours for which it holds the sum: from 2 to 48."""
    return 2 * 24**hiding


def _layers(*sizes: int, crossed: int = -1) -> list[Step]:
    """Layers of one size pay each other one to one, except in the step `crossed`. Otherwise all pay all."""
    layers = np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1])
    return [
        (a, b) if len(a) == len(b) and step != crossed else (a.repeat(len(b)), np.tile(b, len(a)))
        for step, (a, b) in enumerate(pairwise(layers))
    ]


def _ring(hops: int) -> list[Step]:
    return [(sender, receiver % hops) for sender, receiver in _layers(*[1] * (hops + 1))]


@dataclass(frozen=True)
class Circuit:
    steps: Callable[[int], list[Step]]
    widths: range
    businesses: dict[str, tuple[Conduct, ...]]
    """The honest uses of the shape, with the conduct of each layer after the first. A long chain repeats
    it. No business passes a sum on twice in a row, or splits one and joins it again."""

    def rows(self, width: int) -> int:
        return sum(len(sender) for sender, _ in self.steps(width))


# A typology's own shape has a step before or after it where it would not show a sum passing on twice.
CIRCUITS = {
    "fan-out": Circuit(
        lambda width: _layers(1, 1, 1, width),
        range(3, 7),
        {"payroll": (OWES, PASSES), "supply chain": (PASSES, EARNS)},
    ),
    "fan-in": Circuit(
        lambda width: _layers(width, 1, 1, 1),
        range(3, 7),
        {"marketplace": (PASSES, EARNS), "treasury sweep": (HOLDS, PASSES)},
    ),
    "cycle": Circuit(_ring, range(3, 8), {"netting": (OWES,), "netting through an agent": (OWES, PASSES)}),
    "scatter-gather": Circuit(
        lambda width: _layers(1, width, 1),
        range(3, 7),
        {"supply chain": (EARNS,), "supply chain on credit": (HOLDS,), "netting": (OWES,)},
    ),
    "gather-scatter": Circuit(
        lambda width: _layers(width, width, 1, width),
        range(3, 5),
        {"treasury sweep": (PASSES, HOLDS), "marketplace": (OWES, PASSES)},
    ),
    "stack": Circuit(
        lambda width: _layers(1, width, width, width),
        range(2, 5),
        {"supply chain": (EARNS, PASSES), "payroll": (PASSES, OWES)},
    ),
    "bipartite": Circuit(
        lambda width: _layers(width, width, width, width, crossed=1),
        range(2, 4),
        {"netting": (OWES, OWES), "marketplace": (PASSES, HOLDS)},
    ),
    "random": Circuit(
        lambda hops: _layers(*[1] * (hops + 1)),
        range(3, 8),
        {
            "supply chain": (EARNS, PASSES),
            "supply chain on credit": (PASSES, HOLDS, EARNS, PASSES, EARNS, EARNS),
        },
    ),
}


def move(
    steps: Sequence[Step],
    conduct: Sequence[Conduct],
    sums: np.ndarray,
    hiding: np.ndarray,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """The dollars and hours of each payment, with a row for each of `sums` and a column for each edge."""
    runs, hiding = len(sums), hiding[:, None]

    def between(low: float, high: float, count: int) -> np.ndarray:
        return rng.uniform(low, high, (runs, count))

    parts = between(0.7, 1.3, len(steps[0][0]))
    dollars = [sums[:, None] * parts / parts.sum(axis=1, keepdims=True)]
    hours = [longest_wait(hiding) * between(0, 1, parts.shape[1])]
    for number, ((_, paid), (sender, _)) in enumerate(pairwise(steps)):
        does, count, accounts = conduct[number % len(conduct)], len(sender), sender.max() + 1
        if does is OWES:
            share = np.exp(between(*_LOG_DEBT, accounts) * np.sign(between(-1, 1, accounts)))
        elif does is EARNS:
            share = 1 - between(*_MARGIN, accounts)
        else:
            share = 1 - most_kept(hiding) * between(0.25, 1, accounts)
        wait = longest_wait(hiding) * between(0.1, 1, count)
        wait += between(*_HOLDING_HOURS, accounts)[:, sender] * (does is HOLDS)
        feeds, parts = paid[:, None] == sender, between(0.7, 1.3, count)
        received, total = (
            (each[:, :, None] * among).sum(axis=1)
            for each, among in ((dollars[-1], feeds), (parts, sender[:, None] == sender))
        )
        dollars.append(received * share[:, sender] * parts / total)
        hours.append((hours[-1][:, :, None] * feeds).max(axis=1) + wait)
    return np.hstack(dollars), np.hstack(hours)
