"""What is known of the rows that are no cases. See docs/methods/unknown.md."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd

MAYBE = 0.5
Marks: TypeAlias = np.ndarray | float
"""By line of a census, or for all: 1, 0 or `MAYBE`. So "and" is the minimum, and "not" is 1 − marks."""

# Where a table of cases has these columns, they count the rows that no case stands for, and its stratum's
# blank reviews. With them the table alone gives sound bounds.
UNKNOWN_ROWS, BLANK_REVIEWS = "unknown_rows", "blank_reviews"

# The kinds of row: labelled either way by the ledger, never looked at, or drawn for review.
BENIGN, ILLICIT, UNSEEN, ANSWERED, BLANK = _KINDS = range(5)


class Lines(NamedTuple):
    """What is known of a predictor, and of a group, on the lines of a census.

    Within a band under review, what is known must not depend on which rows were drawn.
    """

    flagged: Marks = MAYBE
    scores: np.ndarray | None = None
    among: Marks | None = None
    """None where the group is known only by its cases, if there is one."""
    perhaps: np.ndarray | bool = False
    """By case, those outside the group that may belong to it."""


@dataclass(frozen=True)
class Census:
    """Every row of the population, in lines of rows that are alike."""

    table: pd.DataFrame
    """`rows`, the ledger's `label` or null, the review's `stratum` or null, `drawn` and `answered`."""
    strata: list[str]
    """The sample's, less that of the illicit rows. A band that is none of them has no answer."""

    @cached_property
    def band(self) -> np.ndarray:
        """By line, its stratum under review, or 0."""
        return pd.Index(self.strata, dtype=object).get_indexer(self.table["stratum"].astype(object)) + 1

    @cached_property
    def kind(self) -> np.ndarray:
        table = self.table
        drawn = np.where(table["answered"], ANSWERED, BLANK)
        label = table["label"].to_numpy(float, na_value=np.nan)
        return np.where(table["drawn"] & (self.band > 0), drawn, np.nan_to_num(label, nan=UNSEEN)).astype(int)

    @cached_property
    def rows(self) -> np.ndarray:
        return self.table["rows"].to_numpy(float)

    @cached_property
    def outside(self) -> np.ndarray:
        """By line, whether no case stands for its rows: open alerts, and rows that no review could reach."""
        return (self.kind == UNSEEN) & (self.band == 0)

    @cached_property
    def unknown(self) -> int:
        """Those rows and the blank reviews. Each may have either outcome, whatever the others have."""
        return round(self.rows @ (self.outside | (self.kind == BLANK)))

    @property
    def looks(self) -> int:
        """The rounds of review, from a column `rounds`. A user may have stopped after any, on its result."""
        return max(int(self.table["rounds"].iloc[0]), 1) if "rounds" in self.table else 1

    def tally(self, marks: Marks) -> tuple[np.ndarray, np.ndarray]:
        """The rows that surely have a mark, and those that may. Each is `band` × `kind`."""
        size = (len(self.strata) + 1) * len(_KINDS)
        sure, may = (np.bincount(self._cell, self.rows * each, size) for each in (marks == 1, marks > 0))
        return sure.reshape(-1, len(_KINDS)), may.reshape(-1, len(_KINDS))

    @cached_property
    def _cell(self) -> np.ndarray:
        return self.band * len(_KINDS) + self.kind


def with_unknown(lines: pd.DataFrame, blank: pd.Series, outside: float) -> pd.DataFrame:
    """The lines that a sample's strata imply, with `blank` reviews by stratum and one last line of others."""
    blanks = lines["stratum"].map(blank).fillna(0).clip(upper=lines["rows"]) * ~lines["drawn"]
    parts = lines.assign(rows=lines["rows"] - blanks), lines.assign(rows=blanks, drawn=True, answered=False)
    last = pd.DataFrame({"rows": [outside], "drawn": False, "answered": False})
    return pd.concat([*parts, last], ignore_index=True)
