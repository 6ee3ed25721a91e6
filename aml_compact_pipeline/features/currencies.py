"""Amounts in one currency. Rates are fixed, never estimated, so that no row depends on a later one."""

from collections.abc import Mapping, Sequence

import numpy as np

# AMLworld converts at these rates throughout.
UNITS_PER_DOLLAR = {
    "Australian Dollar": 1.4128,
    "Bitcoin": 1 / 11_875,
    "Brazil Real": 5.6465,
    "Canadian Dollar": 1.3193,
    "Euro": 0.8534,
    "Mexican Peso": 21.143,
    "Ruble": 77.804,
    "Rupee": 73.444,
    "Saudi Riyal": 3.7511,
    "Shekel": 3.3770,
    "Swiss Franc": 0.9150,
    "UK Pound": 0.7742,
    "US Dollar": 1.0,
    "Yen": 105.40,
    "Yuan": 6.6976,
}


def in_dollars(
    amount: np.ndarray, codes: np.ndarray, names: Sequence[str], rates: Mapping[str, float]
) -> tuple[np.ndarray, list[str]]:
    """The amounts, and the currencies with no rate, which stay at face value.

    A lone currency needs no rate, and is not listed.
    """
    known = {name.casefold(): rate for name, rate in (*UNITS_PER_DOLLAR.items(), *rates.items())}
    units = np.array([known.get(name.casefold(), 1.0) for name in names])
    unrated = [name for name in names if name.casefold() not in known] if len(names) > 1 else []
    return amount / units[codes], unrated
