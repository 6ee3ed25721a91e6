"""Accounts, and the standing relationships along which they pay each other."""

from dataclasses import dataclass

import numpy as np

from aml_compact_pipeline.core.currencies import CURRENCIES
from aml_compact_pipeline.simulator.shape import BITCOIN, CURRENCY_SHARES, Shape

HUBS = len(CURRENCIES)  # Account c is the hub of currency c.
HUB_BANK = 70
REGULAR, OCCASIONAL, FROM_HUB = range(3)  # kinds of relationship

# Per account.
_BANKS, _REGULAR_PAIRS, _OCCASIONAL_PAIRS, _HUB_PAIRS = 0.072, 0.36, 0.86, 0.0735
_IDLE = 0.52
# The mean number of payments in ten days.
_REGULAR_PAYMENTS, _OCCASIONAL_PAYMENTS, _HUB_PAYMENTS = 17, 2, 12


@dataclass(frozen=True)
class Accounts:
    bank: np.ndarray
    number: np.ndarray
    currency: np.ndarray
    pairs: np.ndarray
    """Sender and receiver of each relationship."""
    kinds: np.ndarray
    usual_dollars: np.ndarray
    """What each relationship tends to pay."""
    tickets: np.ndarray
    """Relationships, each repeated in proportion to how often it pays."""

    def customers(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """Accounts drawn at random, hubs aside."""
        return rng.integers(HUBS, len(self.bank), count)

    def ach_customers(self) -> np.ndarray:
        """The accounts that can pay by ACH, hubs aside."""
        return HUBS + np.flatnonzero(self.currency[HUBS:] != BITCOIN)


def make_population(shape: Shape, rng: np.random.Generator) -> Accounts:
    count = shape.accounts
    currency = rng.choice(HUBS, count, p=CURRENCY_SHARES).astype(np.int8)
    currency[:HUBS] = np.arange(HUBS)
    # Steps of 16 end every number in 0, as AMLworld's do. Some are then all digits, or read as floats.
    number = 0x800000000 + 16 * rng.permutation(rng.integers(1, 8, count).cumsum())
    bank = _banks(rng, count)
    # A number may recur in another bank.
    for account in range(HUBS, HUBS + 2 * min(8, count // 100), 2):
        if bank[account] != bank[account + 1]:
            number[account] = number[account + 1]

    # Half of all accounts are nearly idle, and a very few are paid by a great many others.
    activity = rng.lognormal(0, 0.5, count - HUBS) * np.where(rng.random(count - HUBS) < _IDLE, 0.02, 1)
    popularity = 1 + rng.pareto(1.9, count - HUBS).clip(0, 500)

    def draw(per_account: float, weight: np.ndarray) -> np.ndarray:
        return HUBS + rng.permutation(_repeat(rng, round(per_account * count), weight))

    hub_receivers = draw(_HUB_PAIRS, activity)
    groups = [
        (draw(_REGULAR_PAIRS, activity), draw(_REGULAR_PAIRS, activity), _REGULAR_PAYMENTS),
        (draw(_OCCASIONAL_PAIRS, activity + 1), draw(_OCCASIONAL_PAIRS, popularity), _OCCASIONAL_PAYMENTS),
        (currency[hub_receivers], hub_receivers, _HUB_PAYMENTS),
    ]
    pairs = np.concatenate([np.column_stack(group[:2]) for group in groups]).astype(np.int32)
    often = np.concatenate([1 + rng.poisson(mean - 1, len(sender)) for sender, _, mean in groups])
    tickets = np.repeat(np.arange(len(pairs), dtype=np.int32), often)
    kinds = np.repeat(np.array([REGULAR, OCCASIONAL, FROM_HUB], np.int8), [len(group[0]) for group in groups])
    return Accounts(bank, number, currency, pairs, kinds, ordinary_dollars(rng, len(pairs)), tickets)


def ordinary_dollars(rng: np.random.Generator, count: int) -> np.ndarray:
    """Log-normal about HI-Small's benign median, with its long tail of very large payments."""
    spread = np.where(rng.random(count) < 0.12, 4.6, 2.3)
    return (860 * np.exp(spread * rng.standard_normal(count))).clip(0.01, 1e10)


def _banks(rng: np.random.Generator, count: int) -> np.ndarray:
    """Each account's bank code: a few large banks and very many small ones."""
    weight = rng.lognormal(0, 1.7, max(3, round(_BANKS * count)))
    codes = HUB_BANK + rng.integers(1, 20, len(weight)).cumsum()
    codes[:3] = (1, 10, 12)
    bank = rng.choice(codes, count, p=np.sort(weight)[::-1] / weight.sum())
    bank[:HUBS] = HUB_BANK
    return bank


def _repeat(rng: np.random.Generator, count: int, weight: np.ndarray) -> np.ndarray:
    """`count` positions drawn by weight, in order. Much faster than as many single draws."""
    return np.repeat(np.arange(len(weight)), rng.multinomial(count, weight / weight.sum()))
