"""How much of a target's laundering attempt its context shows. No selector reads this."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


class Attempts:
    def __init__(self, transactions: pa.Table, among: np.ndarray | None = None) -> None:
        """`among` masks the rows whose attempt may be read."""
        attempt = transactions["attempt"]
        rows, numbers = pc.indices_nonzero(attempt.is_valid()).to_numpy(), attempt.drop_null().to_numpy()
        if among is not None:
            rows, numbers = rows[among[rows]], numbers[among[rows]]
        members: dict[int, set[int]] = {}
        self._members = {}
        for row, number in zip(rows.tolist(), numbers.tolist(), strict=True):
            self._members[row] = members.setdefault(number, set())
            self._members[row].add(row)

    def others(self, row: int) -> int:
        """The number of other transfers in the row's attempt."""
        return len(self._members.get(row, {row})) - 1

    def shown(self, row: int, context_rows: Iterable[int]) -> int:
        return len(self._members.get(row, set()).intersection(context_rows) - {row})

    def recall(self, row: int, context_rows: Iterable[int]) -> float:
        """Evidence recall, for a row whose attempt has other transfers."""
        return self.shown(row, context_rows) / self.others(row)

    def with_evidence(self, rows: np.ndarray) -> np.ndarray:
        return rows[np.array([self.others(row) > 0 for row in rows.tolist()], bool)]
