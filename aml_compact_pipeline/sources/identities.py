"""The bank's own names for a ledger's rows. Only the review sheet and `trace` may show them."""

import numpy as np
import pandas as pd

from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.core.ledger import Ledger
from aml_compact_pipeline.sources.datasets import files_in
from aml_compact_pipeline.sources.mapping import Labels, load_mapping


def real_ids(ledger: Ledger, rows: np.ndarray) -> pd.DataFrame:
    """`customer` or `account`, and `period`. A transfer has its time, ends and amount, and a node its id."""
    chosen = ledger.transactions.take(rows)

    def names(end: str) -> pd.Series:
        found = (ledger.accounts if ledger.parties is None else ledger.parties).take(chosen[end]).to_pandas()
        return found["number"].where(found["bank"] == "", found["bank"] + " " + found["number"])

    if ledger.subjects is not None:
        period = ledger.subjects["period"].take(rows).to_pylist()
        return pd.DataFrame({ledger.info.unit: names("source"), "period": period})
    if ledger.info.unit == "node":
        return pd.DataFrame({"node": names("source")})
    return pd.DataFrame(
        {
            "time": chosen["timestamp"].to_pandas().astype(str),
            "sender": names("source"),
            "receiver": names("target"),
            "amount": chosen["amount_paid"].to_numpy(),
            "currency": chosen["payment_currency"].to_pylist(),
        }
    )


def label_meanings(home: Home, dataset: str) -> dict[str, int]:
    """For `read_flags`: the words of the mapping's [labels], and 1 and 0 unless it gives those a sense."""
    mapping = files_in(home.raw, dataset).get("mapping")
    return {"1": 1, "0": 0} | (load_mapping(mapping).labels if mapping else Labels()).meanings()
