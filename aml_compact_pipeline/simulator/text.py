"""Rows as the Kaggle files spell them."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aml_compact_pipeline.core.currencies import CURRENCIES
from aml_compact_pipeline.simulator.laundering import Attempt
from aml_compact_pipeline.simulator.population import Accounts
from aml_compact_pipeline.simulator.shape import BITCOIN, DAY, FORMATS, PER_DOLLAR, START

HEADER = (
    b"Timestamp,From Bank,Account,To Bank,Account,Amount Received,Receiving Currency,"
    b"Amount Paid,Payment Currency,Payment Format,Is Laundering\n"
)
_LONGEST_ATTEMPT = 9  # days


class Speller:
    """Turns rows into lines, looking up all that can be spelt beforehand."""

    def __init__(self, population: Accounts, days: int) -> None:
        minutes = START + np.arange((days + _LONGEST_ATTEMPT) * DAY)
        self._times = pc.strftime(pa.array(minutes.astype("datetime64[s]")), "%Y/%m/%d %H:%M")
        banks = pa.array(population.bank).cast(pa.string())
        self._senders = pc.binary_join_element_wise("0", banks, ",", _hexadecimal(population.number), "")
        # As in the real files, one bank has more than one spelling.
        zeros = pc.if_else(population.bank % 3 == 1, "0", "")
        self._receivers = pc.binary_join_element_wise(zeros, self._senders, "")
        self._currencies = pa.array([f",{each.name}" for each in CURRENCIES])
        self._endings = pa.array([f"{name},{label}\n" for name in FORMATS for label in (0, 1)])

    def _lines(self, rows: np.ndarray) -> pa.StringArray:
        received = self._money(rows["dollars"], rows["currency"])
        converts = rows["currency"] != rows["paid_currency"]
        converted = self._money(rows["dollars"][converts], rows["paid_currency"][converts])
        return pc.binary_join_element_wise(
            self._times.take(rows["minute"]),
            self._senders.take(rows["sender"]),
            self._receivers.take(rows["receiver"]),
            received,
            pc.replace_with_mask(received, pa.array(converts), converted),
            self._endings.take(2 * rows["format"] + rows["label"]),
            ",",
        )

    def csv(self, rows: np.ndarray) -> pa.Buffer:
        whole = pa.ListArray.from_arrays([0, len(rows)], self._lines(rows))
        return pc.binary_join(whole, "")[0].as_buffer()

    def patterns(self, attempts: Sequence[Attempt]) -> bytes:
        return b"".join(
            f"BEGIN LAUNDERING ATTEMPT - {attempt.title}\n".encode()
            + self.csv(attempt.rows).to_pybytes()
            + f"END LAUNDERING ATTEMPT - {attempt.title.partition(':')[0]}\n\n".encode()
            for attempt in attempts
        )

    def _money(self, dollars: np.ndarray, currency: np.ndarray) -> pa.StringArray:
        """An amount and its currency. Two decimals, or six for Bitcoin, and never zero."""
        scale = np.where(currency == BITCOIN, 1_000_000, 100)
        units = np.rint(dollars * PER_DOLLAR[currency] * scale).astype(np.int64).clip(1)
        whole, fraction = np.divmod(units, scale)
        # Adding the scale keeps the fraction's leading zeros, behind a 1 that becomes the point.
        decimals = pc.binary_replace_slice(pa.array(scale + fraction).cast(pa.string()), 0, 1, ".")
        figures = pa.array(whole).cast(pa.string())
        return pc.binary_join_element_wise(figures, decimals, self._currencies.take(currency), "")


def _hexadecimal(numbers: np.ndarray) -> pa.StringArray:
    """Nine characters each. Made from a buffer, since `pa.array` would split two million into chunks."""
    places = [(numbers >> shift & 15).astype(np.uint8) for shift in range(32, -1, -4)]
    characters = pa.py_buffer(np.frombuffer(b"0123456789ABCDEF", np.uint8)[np.column_stack(places)])
    return pa.Array.from_buffers(pa.binary(9), len(numbers), [None, characters]).cast(pa.string())
