"""Illicit rows, and benign groups of payments with the same shapes."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from aml_compact_pipeline.simulator.ordinary import pay_in_home_currency, payment_formats
from aml_compact_pipeline.simulator.population import FROM_HUB, Accounts, ordinary_dollars
from aml_compact_pipeline.simulator.shape import DAY, Shape, band_dollars, conversions, payments
from aml_compact_pipeline.simulator.typologies import SHAPES

_IN_PATTERNS = 0.62  # of illicit rows
_FROM_HUBS = 0.35  # of the other illicit rows
_LOOKALIKES = 0.1  # benign rows in a typology's shape, per pattern row
_CONVERTED = 0.73  # of pattern rows whose receiver holds another currency
_ACQUAINTED = 0.07  # of pattern rows, whose pair has paid before
_MOST_ROWS = 32  # in one attempt
_REUSED = 0.12  # the chance that an attempt's account is one of the few that serve many


@dataclass(frozen=True)
class Attempt:
    title: str
    rows: np.ndarray


@dataclass(frozen=True)
class Laundering:
    attempts: list[Attempt]
    rows: np.ndarray
    """The attempts' rows, untyped illicit rows, benign look-alikes and the conversions for all of them."""
    written: np.ndarray
    """The minute at which each row enters the file, ascending. An attempt enters whole when it starts."""


def make_laundering(shape: Shape, population: Accounts, rng: np.random.Generator) -> Laundering:
    period = shape.days * DAY
    customers = population.ach_customers()
    # The last attempt can overshoot by its own length, which must still fit in the smallest set.
    in_patterns = min(round(_IN_PATTERNS * shape.illicit), shape.illicit - _MOST_ROWS)
    attempts = list(_attempts(in_patterns, period, customers, population, rng))
    for attempt in attempts:
        attempt.rows["label"] = 1
    shaped = np.concatenate([attempt.rows for attempt in attempts])
    starts = np.concatenate([np.full(len(a.rows), a.rows["minute"].min()) for a in attempts])

    lookalikes = _attempts(round(_LOOKALIKES * in_patterns), period, customers, population, rng)
    untyped = _untyped(shape.illicit - len(shaped), period, customers, population, rng)
    others = np.concatenate(
        [untyped, _earlier_payments(shaped, population, rng), *(group.rows for group in lookalikes)]
    )
    others = others[others["minute"] < period]

    rows, written = np.concatenate([shaped, others]), np.concatenate([starts, others["minute"]])
    foreign = np.flatnonzero(rows["currency"] != population.currency[rows["sender"]])
    rows = np.insert(rows, foreign, conversions(rows[foreign], population.currency))
    written = np.insert(written, foreign, written[foreign])
    order = np.argsort(written, kind="stable")
    return Laundering(attempts, rows[order], written[order])


def _spread(rng: np.random.Generator, count: int, period: int) -> np.ndarray:
    """One minute from each of `count` equal spans, so that every partition gets its share."""
    return ((np.arange(count) + rng.random(count)) * period / max(count, 1)).astype(int)


def _attempts(
    rows: int, period: int, customers: np.ndarray, population: Accounts, rng: np.random.Generator
) -> Iterator[Attempt]:
    """Attempts with about `rows` rows in all. They come in rounds, each with every typology once."""
    plans = []
    while rows > 0:
        for name in rng.permutation(list(SHAPES)):
            if rows > 0:
                width = SHAPES[name].width(rng.random())
                plans.append((name, width, SHAPES[name].edges(rng, width)))
                rows -= len(plans[-1][2][0])

    regulars = rng.choice(customers, max(1, len(plans) // 3))
    for start, (name, width, (sender, receiver, hours)) in zip(
        _spread(rng, len(plans), period), plans, strict=True
    ):
        accounts = rng.choice(customers, 1 + max(sender.max(), receiver.max()), replace=False)
        for place in np.flatnonzero(rng.random(len(accounts)) < _REUSED):
            if (regular := rng.choice(regulars)) not in accounts:
                accounts[place] = regular
        dollars = band_dollars(rng, len(hours))
        if SHAPES[name].carries:
            dollars = dollars[0] * rng.uniform(0.85, 1.1, len(hours))
        else:
            passed_on = 1 + np.flatnonzero(sender[1:] == receiver[:-1])
            dollars[passed_on] = dollars[passed_on - 1] * rng.uniform(0.8, 1.15, len(passed_on))
        made = payments(start + (60 * hours).astype(int), accounts[sender], accounts[receiver], dollars)
        _choose_currency(made, _CONVERTED, population, rng)
        yield Attempt(name.upper() + SHAPES[name].suffix.format(width), made)


def _earlier_payments(rows: np.ndarray, population: Accounts, rng: np.random.Generator) -> np.ndarray:
    """An earlier, benign payment between the accounts of a few of the rows."""
    known = rows[rng.random(len(rows)) < _ACQUAINTED]
    minute = (known["minute"] * rng.random(len(known))).astype(int)
    earlier = payments(minute, known["sender"], known["receiver"], ordinary_dollars(rng, len(known)))
    pay_in_home_currency(earlier, population)
    return earlier


def _untyped(
    count: int, period: int, customers: np.ndarray, population: Accounts, rng: np.random.Generator
) -> np.ndarray:
    """Illicit rows in no pattern: lone ACH payments, and hubs' payments that look like any other."""
    sender = rng.integers(len(customers), size=count)
    receiver = (sender + rng.integers(1, len(customers), count)) % len(customers)
    rows = payments(
        _spread(rng, count, period), customers[sender], customers[receiver], band_dollars(rng, count)
    )
    _choose_currency(rows, 0.2, population, rng)

    chosen = np.flatnonzero(rng.random(count) < _FROM_HUBS)
    paid = population.customers(rng, len(chosen))
    hubs = payments(
        rows["minute"][chosen], population.currency[paid], paid, ordinary_dollars(rng, len(chosen))
    )
    hubs["format"] = payment_formats(np.full(len(hubs), FROM_HUB), rng)
    pay_in_home_currency(hubs, population)
    rows[chosen] = hubs
    rows["label"] = 1
    return rows


def _choose_currency(rows: np.ndarray, chance: float, population: Accounts, rng: np.random.Generator) -> None:
    """Pay in the receiver's currency with the given chance, and otherwise in the sender's."""
    holder = np.where(rng.random(len(rows)) < chance, rows["receiver"], rows["sender"])
    rows["currency"] = rows["paid_currency"] = population.currency[holder]
