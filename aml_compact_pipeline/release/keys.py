"""Finding the cases that a table of predictions means, if it is not keyed by the release's ids."""

import pandas as pd
import pyarrow.parquet as pq

from aml_compact_pipeline.release.read import Release


def with_case_ids(release: Release, table: pd.DataFrame) -> pd.DataFrame:
    """`table` is as `read_table` gives it. It stays as it is if it has the release's `case_id`."""
    if "case_id" in table:
        return _by_prompt(release, table) if "prompt_hash" in table else table
    if (period := release.manifest.source.period) is None:
        return table
    from aml_compact_pipeline.release.trace import by_own_ids  # It loads every reader of raw files.

    return by_own_ids(release, table, period)


def _by_prompt(release: Release, table: pd.DataFrame) -> pd.DataFrame:
    """Answers to the very prompts of the release, from a build that gave the cases other ids."""
    files, names = release.folder.glob(f"data/{release.split_name}[.-]*"), ["case_id", "prompt_hash"]
    cases, given = pq.read_table(sorted(files), columns=names).to_pandas(), table[names].drop_duplicates()
    if given["case_id"].isin(cases["case_id"]).any() or not given["case_id"].is_unique:
        return table
    old, new = (each.sort_values("prompt_hash") for each in (given, cases))
    if old["prompt_hash"].tolist() != new["prompt_hash"].tolist():
        return table
    return table.assign(case_id=table["case_id"].map(dict(zip(old["case_id"], new["case_id"], strict=True))))
