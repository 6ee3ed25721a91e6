"""Benign traffic."""

import numpy as np

from aml_compact_pipeline.simulator.population import (
    FROM_HUB,
    OCCASIONAL,
    REGULAR,
    Accounts,
    ordinary_dollars,
)
from aml_compact_pipeline.simulator.shape import (
    ACH,
    BITCOIN,
    BITCOIN_FORMAT,
    BLOCK,
    CARD,
    CASH,
    CHEQUE,
    DAY,
    REINVESTMENT,
    WIRE,
    Shape,
    band_dollars,
    conversions,
    payments,
)

# Percent of payments by kind of relationship. ACH is mostly for standing orders, so is rare on a new pair.
_FORMAT_PERCENT = {
    REGULAR: {CHEQUE: 40, CARD: 29, ACH: 17, CASH: 10, WIRE: 4},
    OCCASIONAL: {CHEQUE: 46, CARD: 34, ACH: 2, CASH: 12, WIRE: 6},
    FROM_HUB: {CHEQUE: 50, CARD: 33, CASH: 17},
}
_FORMATS = np.array([np.repeat(list(each), list(each.values())) for each in _FORMAT_PERCENT.values()])

_ONE_OFFS = 2  # per illicit row, so that a set is about as hard at any size
_REINVESTED = 0.436  # of the first day's rows
# Of the other rows:
_OWN_ACCOUNT = 0.0085
FOREIGN = 0.0165
_FOREIGN_ONE_OFF = 0.1  # of one-off payments
_DUPLICATE_FROM = 500  # A batch of this many rows has one exact duplicate.


def ordinary_rows(
    shape: Shape, population: Accounts, blocks: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """One row in each of the given half hours."""
    count = len(blocks)
    pair = population.tickets[rng.integers(len(population.tickets), size=count)]
    sender, receiver = population.pairs[pair].T
    dollars = population.usual_dollars[pair] * rng.lognormal(0, 0.5, count)
    rows = payments(blocks * BLOCK + rng.integers(BLOCK, size=count), sender, receiver, dollars)
    relationship = population.kinds[pair]
    rows["format"] = payment_formats(relationship, rng)

    kind = rng.random(count)
    own, one_off = kind < _OWN_ACCOUNT, kind > 1 - _ONE_OFFS * shape.illicit / shape.rows
    reinvested = (rows["minute"] < DAY) & (rng.random(count) < _REINVESTED)
    one_off &= ~reinvested
    _redraw_as_one_offs(rows, one_off, population, rng)
    loops = own | reinvested
    rows["sender"][loops] = rows["receiver"][loops] = population.customers(rng, int(loops.sum()))
    rows["format"][reinvested] = REINVESTMENT
    pay_in_home_currency(rows, population)

    # The row before a foreign payment gives way to its conversion, so the count stays exact.
    # Only odd positions are chosen, or one conversion could overwrite another's payment.
    odd = np.arange(count) % 2 == 1
    foreign = odd & (rng.random(count) < 2 * np.where(one_off, _FOREIGN_ONE_OFF, FOREIGN))
    foreign &= ~loops & (relationship != FROM_HUB) & (rows["currency"] != BITCOIN)
    at = np.flatnonzero(foreign)
    rows["currency"][at] = rows["paid_currency"][at] = foreign_currencies(rows[at], rng)
    rows[at - 1] = conversions(rows[at], population.currency)

    at = rng.choice(np.flatnonzero(odd & ~foreign), int(count >= _DUPLICATE_FROM))
    rows[at - 1] = rows[at]
    return rows


def foreign_currencies(rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Mostly into dollars, or out of dollars into euros."""
    home, count = rows["currency"], len(rows)
    return np.where(rng.random(count) < 0.6, home == 0, (home + rng.integers(1, BITCOIN, count)) % BITCOIN)


def payment_formats(relationship: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return _FORMATS[relationship, rng.integers(100, size=len(relationship))]


def pay_in_home_currency(rows: np.ndarray, population: Accounts) -> None:
    rows["currency"] = rows["paid_currency"] = population.currency[rows["sender"]]
    rows["format"][(rows["currency"] == BITCOIN) & (rows["format"] != REINVESTMENT)] = BITCOIN_FORMAT


def _redraw_as_one_offs(
    rows: np.ndarray, chosen: np.ndarray, population: Accounts, rng: np.random.Generator
) -> None:
    """ACH payments between strangers, many in laundering's range of amounts: a detector's false alarms."""
    count = int(chosen.sum())
    dollars = np.where(rng.random(count) < 0.25, band_dollars(rng, count), ordinary_dollars(rng, count))
    ends = population.customers(rng, count), population.customers(rng, count)
    rows[chosen] = payments(rows["minute"][chosen], *ends, dollars)
