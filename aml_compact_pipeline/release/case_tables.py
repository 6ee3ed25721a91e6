"""What a release keeps beside a table of cases."""

import pandas as pd
import pyarrow as pa

from aml_compact_pipeline.release.format import StratumSize


def by_case_id(transfers: pa.Table, cases: pd.DataFrame) -> pa.Table:
    """A table of transfers with `case_id` in place of its first column, `case_row`, in the cases' order."""
    at = pd.Index(cases["row"]).get_indexer(transfers["case_row"].to_numpy())
    named = transfers.set_column(0, "case_id", pa.array(cases["case_id"], pa.string()).take(at))
    return named.take(at.argsort(kind="stable"))


def stratum_sizes(cases: pd.DataFrame) -> list[StratumSize]:
    """The illicit stratum, and then the benign ones from the highest scores down."""
    ranked = cases.sort_values(["label", "score", "row"], ascending=[False, False, True])
    return [
        StratumSize(
            stratum=name,
            label=rows["label"].iloc[0],
            population=rows["stratum_population"].iloc[0],
            sampled=len(rows),
        )
        for name, rows in ranked.groupby("stratum", sort=False)
    ]
