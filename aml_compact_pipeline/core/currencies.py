"""Amounts in one currency. Rates are fixed, never estimated, so that no row depends on a later one."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np


class Currency(NamedTuple):
    name: str
    code: str
    per_dollar: float
    """AMLworld converts at this rate throughout."""
    share: float
    """Of the accounts in HI-Small."""


CURRENCIES = (
    Currency("US Dollar", "USD", 1.0, 0.375),
    Currency("Euro", "EUR", 0.8534, 0.23),
    Currency("Swiss Franc", "CHF", 0.915, 0.046),
    Currency("Yuan", "CNY", 6.6976, 0.042),
    Currency("Shekel", "ILS", 3.377, 0.038),
    Currency("Rupee", "INR", 73.444, 0.037),
    Currency("UK Pound", "GBP", 0.7742, 0.035),
    Currency("Yen", "JPY", 105.4, 0.03),
    Currency("Ruble", "RUB", 77.804, 0.03),
    Currency("Canadian Dollar", "CAD", 1.3193, 0.027),
    Currency("Australian Dollar", "AUD", 1.4128, 0.027),
    Currency("Mexican Peso", "MXN", 21.143, 0.022),
    Currency("Saudi Riyal", "SAR", 3.7511, 0.018),
    Currency("Brazil Real", "BRL", 5.6465, 0.014),
    Currency("Bitcoin", "BTC", 1 / 11_875, 0.029),
)
UNITS_PER_DOLLAR = {each.name: each.per_dollar for each in CURRENCIES}


def dollar_rates(names: Sequence[str], rates: Mapping[str, float]) -> dict[str, float]:
    """The units per dollar of those currencies that have a rate, the user's or else AMLworld's."""
    known = {name.casefold(): rate for name, rate in (*UNITS_PER_DOLLAR.items(), *rates.items())}
    return {name: known[name.casefold()] for name in names if name.casefold() in known}


def value_unit(reporting: str | None, rates: Mapping[str, float]) -> tuple[str, float]:
    """The currency in which prompts give values, and its units per dollar."""
    return next(iter(dollar_rates([reporting] if reporting else [], rates).items()), ("US Dollar", 1.0))


def in_dollars(
    amount: np.ndarray, codes: np.ndarray, names: Sequence[str], rates: Mapping[str, float]
) -> tuple[np.ndarray, list[str]]:
    """The amounts, and the currencies with no rate, which stay at face value.

    A lone currency needs no rate, and is not listed.
    """
    known = dollar_rates(names, rates)
    units = np.array([known.get(name, 1.0) for name in names])
    unrated = [name for name in names if name not in known] if len(names) > 1 else []
    return amount / units[codes], unrated
