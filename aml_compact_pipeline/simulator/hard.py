"""The hard set's laundering, which differs from honest business only in how a sum moves on.

A *network* is a circuit's accounts and their standing relationships, and a *run* is one sum going through it.
An attempt is a run like any other: the same code draws its network, sum, formats, currencies and start.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from aml_compact_pipeline.simulator.circuits import CIRCUITS, PASSES, Conduct, Step, move
from aml_compact_pipeline.simulator.laundering import Attempt, Laundering
from aml_compact_pipeline.simulator.ordinary import (
    FOREIGN,
    foreign_currencies,
    pay_in_home_currency,
    payment_formats,
)
from aml_compact_pipeline.simulator.population import HUBS, OCCASIONAL, REGULAR, Accounts, ordinary_dollars
from aml_compact_pipeline.simulator.shape import BITCOIN, BLOCK, DAY, Shape, conversions, payments

HIDING = 0.25
# Honest rows in circuits for each illicit one, so that knowing a circuit's row gives an F1 of only 7%.
_HONEST, _MOST_HONEST = 25, 0.4
_RUNS = 3  # of a network
# A network's relationships: the share that pays regularly, and the mean payments of each kind in ten days.
_REGULAR, _REGULAR_PAYMENTS, _OCCASIONAL_PAYMENTS = 0.5, 10, 2
_LEAST_DOLLARS = 50


@dataclass(frozen=True)
class _Networks:
    """Those of one typology and width. Each array has a row for each network, and a column for each edge."""

    steps: list[Step]
    pairs: np.ndarray
    kinds: np.ndarray
    sums: np.ndarray
    """What usually goes through."""

    @classmethod
    def draw(cls, steps: list[Step], count: int, customers: int, rng: np.random.Generator) -> "_Networks":
        edges = np.concatenate([np.column_stack(step) for step in steps])
        size = edges.max() + 1
        # Steps that add up to less than a full turn give distinct accounts.
        places = rng.integers(1, customers // size + 1, (count, size)).cumsum(axis=1)
        cast = HUBS + (places + rng.integers(customers, size=(count, 1))) % customers
        kinds = np.where(rng.random((count, len(edges))) < _REGULAR, REGULAR, OCCASIONAL)
        sums = (_LEAST_DOLLARS + ordinary_dollars(rng, count)) * len(edges) / len(steps)
        return cls(steps, rng.permuted(cast, axis=1)[:, edges], kinds, sums)

    @property
    def usual_dollars(self) -> np.ndarray:
        return self.sums[:, None] / np.concatenate([[len(step[0])] * len(step[0]) for step in self.steps])

    def run(
        self,
        chosen: np.ndarray,
        conduct: Sequence[Conduct],
        hiding: np.ndarray,
        when: np.ndarray,
        shape: Shape,
        rng: np.random.Generator,
    ) -> np.ndarray:
        """A row of payments for each chosen network. `when` places each run in the period, from 0 to 1."""
        sums = self.sums[chosen] * rng.lognormal(0, 0.5, len(chosen))
        dollars, hours = move(self.steps, conduct, sums, hiding, rng)
        minutes = _placed(60 * hours, when, shape)
        sender, receiver = self.pairs[chosen].reshape(-1, 2).T
        rows = payments(minutes.ravel(), sender, receiver, dollars.ravel())
        rows["format"] = payment_formats(self.kinds[chosen].ravel(), rng)
        return rows.reshape(hours.shape)


def make_hard(
    shape: Shape, population: Accounts, hiding: float, rng: np.random.Generator
) -> tuple[Accounts, Laundering]:
    """The population with the networks' relationships, and every run. `hiding` changes only the attempts."""
    plans = _plans(shape.illicit, rng)
    # One start from each of as many equal spans, so that every partition gets its share.
    starts = (np.arange(len(plans)) + rng.random(len(plans))) / len(plans)
    honest_runs = min(_HONEST, _MOST_HONEST * shape.rows / shape.illicit) * len(plans) / len(CIRCUITS)
    every, honest, laundered = [], [], dict[int, np.ndarray]()
    for name, circuit in CIRCUITS.items():
        for width in circuit.widths:
            runs = round(honest_runs / len(circuit.widths))
            networks = _Networks.draw(circuit.steps(width), 1 + runs // _RUNS, shape.accounts - HUBS, rng)
            every.append(networks)
            used = rng.integers(len(networks.sums), size=runs)
            for number, conduct in enumerate(circuit.businesses.values()):
                own = used[used % len(circuit.businesses) == number]
                pace, when = rng.uniform(0, 2 * HIDING, len(own)), rng.random(len(own))
                honest.append(networks.run(own, conduct, pace, when, shape, rng).ravel())
            at = np.flatnonzero([plan == (name, width) for plan in plans])
            own = rng.integers(len(networks.sums), size=len(at))
            made = networks.run(own, [PASSES], np.full(len(at), hiding), starts[at], shape, rng)
            laundered.update(zip(at.tolist(), made, strict=True))

    illicit = [laundered[at] for at in range(len(plans))]
    rows = np.concatenate([*illicit, *honest])
    rows["label"][: shape.illicit] = 1
    pay_in_home_currency(rows, population)
    foreign = np.flatnonzero((rng.random(len(rows)) < FOREIGN) & (rows["currency"] != BITCOIN))
    rows["currency"][foreign] = rows["paid_currency"][foreign] = foreign_currencies(rows[foreign], rng)
    parts = np.split(rows, np.cumsum([len(each) for each in illicit]))
    attempts = [Attempt(name.upper(), part) for (name, _), part in zip(plans, parts, strict=False)]

    # Like any row, it enters the file somewhere in its own half hour.
    written = (rows["minute"] // BLOCK + rng.random(len(rows))) * BLOCK
    rows = np.insert(rows, foreign, conversions(rows[foreign], population.currency))
    written = np.insert(written, foreign, written[foreign])
    order = np.argsort(written, kind="stable")
    return _related(population, every, rng), Laundering(attempts, rows[order], written[order])


def _plans(rows: int, rng: np.random.Generator) -> list[tuple[str, int]]:
    """Typologies and widths with exactly `rows` rows. They come in rounds, each with every typology once."""
    plans, hops = [], CIRCUITS["random"].widths
    while rows >= 2 * hops[-1]:
        for name in rng.permutation(list(CIRCUITS)).tolist():
            width = int(rng.choice(CIRCUITS[name].widths))
            if (left := rows - CIRCUITS[name].rows(width)) >= 2 * hops[0]:
                plans.append((name, width))
                rows = left
    # Two chains take up what is left.
    plans.insert(0, ("random", rows // 2))
    return [*plans, ("random", rows - rows // 2)]


def _placed(minutes: np.ndarray, when: np.ndarray, shape: Shape) -> np.ndarray:
    """Each run's minutes, moved so that runs are as busy as the ledger is, and end before it does."""
    last = shape.days * DAY - 1
    minutes = minutes - minutes.min(axis=1, keepdims=True)
    minutes *= last / np.maximum(minutes.max(axis=1, keepdims=True), last)
    half = minutes.max(axis=1) / 2
    volume = np.append(0, shape.block_ends(10**9))
    clock = BLOCK * np.arange(len(volume))
    earliest, latest = np.interp([half, last - half], clock, volume)
    middle = np.interp(earliest + when * (latest - earliest), volume, clock)
    return (minutes + (middle - half)[:, None]).astype(int).clip(0, last)


def _related(population: Accounts, networks: list[_Networks], rng: np.random.Generator) -> Accounts:
    """Ordinary payments also go along the networks' edges, so that most runs use old pairs."""
    pairs = np.concatenate([each.pairs.reshape(-1, 2) for each in networks])
    kinds = np.concatenate([each.kinds.ravel() for each in networks])
    usual = np.concatenate([each.usual_dollars.ravel() for each in networks])
    often = rng.poisson(np.where(kinds == REGULAR, _REGULAR_PAYMENTS, _OCCASIONAL_PAYMENTS))
    tickets = len(population.pairs) + np.repeat(np.arange(len(pairs), dtype=np.int32), often)
    return replace(
        population,
        pairs=np.concatenate([population.pairs, pairs], dtype=np.int32),
        kinds=np.concatenate([population.kinds, kinds], dtype=np.int8),
        usual_dollars=np.append(population.usual_dollars, usual),
        tickets=np.append(population.tickets, tickets),
    )
