"""The figures of the `contexts` stage."""

from statistics import fmean
from typing import NotRequired, TypedDict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aml_compact_pipeline.contexts.evidence import Attempts
from aml_compact_pipeline.core.ledger import Ledger


class ContextsSummary(TypedDict):
    cases: int
    characters: int
    rows_shown: int
    evidence_recall: NotRequired[float]
    """The mean share of its attempt's other transfers that a case shows, over `evidence_cases`."""
    evidence_cases: NotRequired[int]
    demonstrations: int


def summarise(cases: pa.Table, ledger: Ledger, demonstrations: int) -> ContextsSummary:
    # A period's case shows no other row, so it has no evidence recall.
    among = np.zeros(ledger.transactions.num_rows, bool) if ledger.info.unit.by_period else None
    attempts = Attempts(ledger.transactions, among)
    shown = zip(cases["row"].to_pylist(), cases["context_rows"], strict=True)
    recalls = [attempts.recall(row, rows.as_py()) for row, rows in shown if attempts.others(row)]
    summary: ContextsSummary = {
        "cases": cases.num_rows,
        "characters": pc.sum(pc.utf8_length(cases["graph_text"]), min_count=0).as_py(),
        "rows_shown": pc.sum(pc.list_value_length(cases["context_rows"]), min_count=0).as_py(),
        "demonstrations": demonstrations,
    }
    if recalls:
        summary["evidence_recall"], summary["evidence_cases"] = round(fmean(recalls), 4), len(recalls)
    return summary
