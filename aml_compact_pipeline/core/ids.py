"""The hashes that name a case and a prompt."""

import hashlib
from collections.abc import Sequence

import pandas as pd
import pyarrow as pa

from aml_compact_pipeline.core.files import digest


def prompt_hash(prompt: str) -> str:
    return hashlib.sha256(prompt.encode()).hexdigest()[:16]


def case_ids(dataset: str, transactions: pa.Table, rows: Sequence[int]) -> list[str]:
    """Opaque ids from the dataset's name, the row and the payment, but no label or account number.

    The row tells duplicates apart. The payment keeps an id from naming another transfer once a file is
    replaced. The letter in front stops a spreadsheet from reading an id as a number.
    """
    chosen = transactions.select(["timestamp", "source", "target", "amount_paid"]).take(rows)
    columns = [chosen["timestamp"].cast(pa.int64()), *chosen.columns[1:]]
    facts = zip(rows, *(column.to_pylist() for column in columns), strict=True)
    return [f"c{digest([dataset, *fact])[:15]}" for fact in facts]


def attempt_ids(case_id: pd.Series, attempt: pd.Series) -> pd.Series:
    """Opaque ids of the cases' attempts, made from their case ids, since a source's numbers follow time."""
    first = case_id.groupby(attempt).transform("min")
    return first.map(lambda name: f"a{digest(['attempt', name])[:11]}", na_action="ignore").astype("str")
