"""The proportions of AMLworld's HI-Small, and how they scale to another number of rows."""

from dataclasses import dataclass

import numpy as np

from aml_compact_pipeline.core.currencies import CURRENCIES

CURRENCY_SHARES, PER_DOLLAR = np.array([(each.share, each.per_dollar) for each in CURRENCIES]).T
BITCOIN = len(CURRENCIES) - 1

FORMATS = ("Cheque", "Credit Card", "ACH", "Cash", "Wire", "Reinvestment", "Bitcoin")
CHEQUE, CARD, ACH, CASH, WIRE, REINVESTMENT, BITCOIN_FORMAT = range(len(FORMATS))

START = np.datetime64("2022-09-01T00:00")  # a Thursday
DAY = 1440  # minutes
BLOCK = 30  # minutes; a block's rows are written together, unsorted

# A generated row. The receiver gets `currency`; only a conversion is paid in another.
ROW = np.dtype(
    [
        ("minute", "i4"),
        ("sender", "i4"),
        ("receiver", "i4"),
        ("dollars", "f8"),
        ("currency", "i1"),
        ("paid_currency", "i1"),
        ("format", "i1"),
        ("label", "i1"),
    ],
    align=True,
)

_HI_SMALL_ROWS, _HI_SMALL_ILLICIT = 5_078_345, 5_177
# Thousands of HI-Small's rows a day: the first two days, then each weekday from Thursday.
_OPENING_DAYS = (1115, 754)
_WEEK = (483, 654, 207, 207, 483, 482, 483)


@dataclass(frozen=True)
class Shape:
    rows: int
    days: int
    accounts: int
    illicit: int

    @classmethod
    def of(cls, rows: int) -> "Shape":
        # AMLworld's small, medium and large sets last 10, 16 and 97 days.
        days = round(float(np.interp(rows, [7e6, 31e6, 32e6, 176e6], [10, 16, 16, 97])))
        # Below HI-Small's size the count falls as a square root, or a small set would have too few to use.
        scale = rows / _HI_SMALL_ROWS
        illicit = round(_HI_SMALL_ILLICIT * max(scale, scale**0.5))
        return cls(rows, days, accounts=round(1.06 * rows / days), illicit=illicit)

    def block_ends(self, rows: int) -> np.ndarray:
        """How many of `rows` ordinary rows have been written when each half hour ends."""
        daily = np.resize(_WEEK, self.days)
        daily[: len(_OPENING_DAYS)] = _OPENING_DAYS
        running = np.repeat(daily, DAY // BLOCK).cumsum()
        return running * rows // running[-1]


def payments(minute: np.ndarray, sender: np.ndarray, receiver: np.ndarray, dollars: np.ndarray) -> np.ndarray:
    """Benign ACH rows in dollars, for the caller to vary."""
    rows = np.zeros(len(minute), ROW)
    rows["minute"], rows["sender"], rows["receiver"], rows["dollars"] = minute, sender, receiver, dollars
    rows["format"] = ACH
    return rows


def conversions(rows: np.ndarray, home_currency: np.ndarray) -> np.ndarray:
    """The self-loop by which each row's sender buys, in the same minute, exactly what it then pays."""
    twins = rows.copy()
    twins["receiver"] = rows["sender"]
    twins["paid_currency"] = home_currency[rows["sender"]]
    twins["format"], twins["label"] = ACH, 0
    return twins


def band_dollars(rng: np.random.Generator, count: int) -> np.ndarray:
    """Laundered amounts: nearly all uniform up to 20,000 dollars, and a few far larger."""
    large = rng.random(count) < 0.04
    return np.where(
        large, 20_000 * np.exp(rng.exponential(2.0, count).clip(0, 12)), rng.uniform(20, 20_000, count)
    )
