"""Benign traffic."""

import numpy as np

from aml_compact_pipeline.sources.simulator.population import HUBS, Population, ordinary_dollars
from aml_compact_pipeline.sources.simulator.shape import (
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
    band_dollars,
    conversions,
    payments,
)

_FORMAT_SHARES = {CHEQUE: 0.422, CARD: 0.303, ACH: 0.123, CASH: 0.108, WIRE: 0.044}
_FORMAT_TICKETS = np.repeat(list(_FORMAT_SHARES), [round(1000 * share) for share in _FORMAT_SHARES.values()])
_HUB_FORMATS = np.array([CHEQUE] * 3 + [CARD] * 2 + [CASH])

_REINVESTED = 0.436  # of the first day's rows
# Of the other rows:
_OWN_ACCOUNT = 0.0085
_ONE_OFF = 0.012
_FOREIGN = 0.0165
_DUPLICATED = 2e-6
_FOREIGN_ONE_OFF = 0.1  # of one-off payments


def ordinary_rows(population: Population, blocks: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """One row in each of the given half hours."""
    count = len(blocks)
    pair = population.tickets[rng.integers(len(population.tickets), size=count)]
    source, target = population.pairs[pair].T
    dollars = population.usual_dollars[pair] * rng.lognormal(0, 0.5, count)
    rows = payments(blocks * BLOCK + rng.integers(BLOCK, size=count), source, target, dollars)
    rows["format"] = _FORMAT_TICKETS[rng.integers(len(_FORMAT_TICKETS), size=count)]
    hub = source < HUBS
    rows["format"][hub] = hub_formats(rng, np.count_nonzero(hub))

    kind = rng.random(count)
    own, one_off = kind < _OWN_ACCOUNT, kind > 1 - _ONE_OFF
    reinvested = (rows["minute"] < DAY) & (rng.random(count) < _REINVESTED)
    one_off &= ~reinvested
    _redraw_as_one_offs(rows, one_off, population, rng)
    loops = own | reinvested
    rows["source"][loops] = rows["target"][loops] = population.customers(rng, np.count_nonzero(loops))
    rows["format"][reinvested] = REINVESTMENT
    pay_in_home_currency(rows, population)

    # The row before a foreign payment gives way to its conversion, so the count stays exact.
    # Only odd positions are chosen, or one conversion could overwrite another's payment.
    odd = np.arange(count) % 2 == 1
    foreign = odd & (rng.random(count) < 2 * np.where(one_off, _FOREIGN_ONE_OFF, _FOREIGN))
    foreign &= ~loops & ~hub & (rows["currency"] != BITCOIN)
    at = np.flatnonzero(foreign)
    home = rows["currency"][at]
    # Mostly into dollars, or out of dollars into euros.
    abroad = np.where(
        rng.random(len(at)) < 0.6, home == 0, (home + rng.integers(1, BITCOIN, len(at))) % BITCOIN
    )
    rows["currency"][at] = rows["paid_currency"][at] = abroad
    rows[at - 1] = conversions(rows[at], population.currency)

    at = rng.choice(np.flatnonzero(odd & ~foreign), min(count // 2000, 1 + int(_DUPLICATED * count)))
    rows[at - 1] = rows[at]
    return rows


def hub_formats(rng: np.random.Generator, count: int) -> np.ndarray:
    return rng.choice(_HUB_FORMATS, count)


def pay_in_home_currency(rows: np.ndarray, population: Population) -> None:
    rows["currency"] = rows["paid_currency"] = population.currency[rows["source"]]
    rows["format"][(rows["currency"] == BITCOIN) & (rows["format"] != REINVESTMENT)] = BITCOIN_FORMAT


def _redraw_as_one_offs(
    rows: np.ndarray, chosen: np.ndarray, population: Population, rng: np.random.Generator
) -> None:
    """ACH payments between strangers, many in laundering's range of amounts: a detector's false alarms."""
    count = np.count_nonzero(chosen)
    dollars = np.where(rng.random(count) < 0.25, band_dollars(rng, count), ordinary_dollars(rng, count))
    ends = population.customers(rng, count), population.customers(rng, count)
    rows[chosen] = payments(rows["minute"][chosen], *ends, dollars)
