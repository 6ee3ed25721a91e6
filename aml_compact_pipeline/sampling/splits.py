"""The weighted cases of the training and validation partitions."""

import numpy as np
import pandas as pd
from pydantic import Field

from aml_compact_pipeline.core.settings import Section
from aml_compact_pipeline.core.shuffle import shuffle_keys
from aml_compact_pipeline.sampling.coreset import draw_coreset


class SplitSettings(Section):
    illicit: int = Field(default=1000, ge=0)
    """The most illicit training cases. Validation has all its illicit rows. With 0, neither split is made."""
    benign_ratio: float = Field(default=2, gt=0)
    """Benign cases for each illicit one, in both splits."""
    seed: int = Field(default=0, ge=0, lt=2**32)
    """Draws and shuffles the cases of both splits."""


# The paper's graph texts are ten times as long, and it has no such splits.
PAPER = {"illicit": 0}


def draw_split(
    rows: np.ndarray, label: np.ndarray, score: np.ndarray, settings: SplitSettings, *, capped: bool
) -> pd.DataFrame:
    """A shuffled, banded sample of one partition's labelled `rows`, in the columns of a coreset.

    If `capped`, the illicit rows are sampled too, and then weigh more than 1.
    """
    order = np.argsort(shuffle_keys(rows, settings.seed + 1), kind="stable")
    illicit = order[label[order] == 1]
    kept = np.ones(len(rows), bool)
    kept[illicit[settings.illicit if capped else len(illicit) :]] = False
    cases = draw_coreset(label[kept], score[kept], 0, benign_ratio=settings.benign_ratio, seed=settings.seed)
    cases["row"] = rows[kept][cases["row"]]
    sampled = cases["label"] == 1
    cases.loc[sampled, ["stratum_population", "ht_weight"]] = len(illicit), len(illicit) / sampled.sum()
    shuffle = np.argsort(shuffle_keys(cases["row"].to_numpy(), settings.seed + 2), kind="stable")
    return cases.astype({"stratum": str}).iloc[shuffle].reset_index(drop=True)
