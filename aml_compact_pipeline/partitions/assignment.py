"""Training, validation and test partitions."""

from datetime import date
from typing import Literal

import numpy as np
import pyarrow as pa
from pydantic import Field, model_validator

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.ledger import labels, microseconds
from aml_compact_pipeline.core.settings import Section

TRAIN, VALIDATION, TEST = 0, 1, 2
NAMES = ("train", "validation", "test")

# Elliptic's published split. Its reader puts step s at s days after the epoch.
_FIRST_STEPS = (29, 35)
_DAY = 86_400_000_000


class PartitionSettings(Section):
    method: Literal["auto", "file", "time", "steps"] = "auto"
    """60/20/20 by `file` order or by `time`, or Elliptic's `steps`. `auto` takes `file` only where
    the rows are in order of time, as AMLworld's nearly are."""
    test_from: date | None = None
    """The first day of the test partition, or a day of its first period, in `source.time_zone`. Earlier rows
    divide 75/25. Once periods have been drawn for review, the default is where the test then began."""
    pool_rows: int = Field(600_000, ge=0)
    """The benign rows that get features, of an earlier partition with over twice as many. With 0, all do."""

    @model_validator(mode="after")
    def _by_time(self) -> "PartitionSettings":
        if self.test_from and self.method not in ("auto", "time"):
            raise ValueError("test_from divides by time, so leave method unset, or else give 'time'")
        return self


def assign_partitions(transactions: pa.Table, method: str) -> np.ndarray:
    """Each row's partition. Ties in time are broken by row."""
    count = transactions.num_rows
    if method == "steps":
        steps = microseconds(transactions) // _DAY
        return np.searchsorted(_FIRST_STEPS, steps, side="right").astype(np.int8)
    partition = np.full(count, TEST, np.int8)
    partition[: int(0.8 * count)] = VALIDATION
    partition[: int(0.6 * count)] = TRAIN
    if method == "time":
        partition[np.argsort(microseconds(transactions), kind="stable")] = partition.copy()
    return partition


def count_partitions(transactions: pa.Table, partition: np.ndarray) -> dict[str, dict[str, int]]:
    """Labelled, illicit and typed rows by partition. A test partition that lacks a class is refused."""
    label = labels(transactions)
    kinds = {
        "rows": label >= 0,
        "illicit": label == 1,
        "typed": transactions["typology"].is_valid().to_numpy(),
    }
    counts = {
        name: {kind: int(np.count_nonzero(chosen & (partition == code))) for kind, chosen in kinds.items()}
        for code, name in enumerate(NAMES)
    }
    if counts["test"]["illicit"] == 0:
        illicit = np.count_nonzero(label == 1)
        remedy = "Use more of the data, an earlier partitions.test_from, or another partitions.method."
        raise UserError(
            f"The test partition has no illicit row ({counts['test']['rows']:,} labelled rows; the whole "
            f"dataset has {illicit:,} illicit), so recall and F1 would mean nothing. "
            f"{remedy if illicit else 'Check the label column, or use more of the data.'}"
        )
    if counts["test"]["illicit"] == counts["test"]["rows"]:
        raise UserError(
            "The test partition has no benign row, so precision and F1 would mean nothing. A blank label "
            "makes a row context, never benign: give the benign rows a label of their own, such as 0."
        )
    return counts
