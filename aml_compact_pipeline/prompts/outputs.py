"""Opening what the `prompts` stage wrote."""

from pathlib import Path

import pandas as pd

from aml_compact_pipeline.sampling import coreset_in


def prompted_cases(coreset: Path, prompts: Path) -> pd.DataFrame:
    """The coreset with each case's context and prompt."""
    texts = pd.read_parquet(prompts / "prompts.parquet")
    return coreset_in(coreset).merge(texts, on="row", how="left", validate="one_to_one")
