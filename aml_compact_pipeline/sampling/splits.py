"""The weighted cases of the training and validation partitions."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from pydantic import Field

from aml_compact_pipeline.core.mapped import blocks
from aml_compact_pipeline.core.settings import Section
from aml_compact_pipeline.core.shuffle import shuffle_keys
from aml_compact_pipeline.sampling.allocation import benign_budget
from aml_compact_pipeline.sampling.designs.banded import Banded, band_below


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
    rows: np.ndarray,
    label: np.ndarray,
    score: np.ndarray,
    settings: SplitSettings,
    *,
    capped: bool,
    unscored: np.ndarray | None = None,
    identify: Callable[[np.ndarray], np.ndarray] | None = None,
) -> pd.DataFrame:
    """A shuffled, banded sample of one partition's labelled `rows`, in the columns of a coreset.

    If `capped`, the illicit rows are sampled too, and then weigh more than 1. The partition's benign rows
    that have no score, which the mask `unscored` marks, make a last band, in which `score` is null.
    With `identify`, rows are drawn by what it makes of them, and not by their places.
    """
    illicit = np.flatnonzero(label == 1)
    illicit = illicit[
        np.argsort(shuffle_keys((identify(rows) if identify else rows)[illicit], settings.seed + 1))
    ]
    kept = np.ones(len(rows), bool)
    kept[illicit[settings.illicit if capped else len(illicit) :]] = False
    design, rows, unlisted = Banded(), rows[kept], {}
    strata = design.stratify(label[kept], score[kept], 0, ties=identify(rows) if identify else None)
    if unscored is not None and unscored.any():
        budget = benign_budget(int(strata["label"].sum()), settings.benign_ratio)
        listed = _first_shuffled(unscored, budget, settings.seed + 3)
        band = band_below(design.populations(strata))
        places = len(rows) + np.arange(len(listed))
        last = pd.DataFrame({"row": places, "label": np.int8(0), "score": np.nan, "stratum": band})
        rows, strata = np.concatenate([rows, listed]), pd.concat([strata, last], ignore_index=True)
        unlisted = {band: int(np.count_nonzero(unscored)) - len(listed)}
    strata = strata.assign(identity=identify(rows)) if identify else strata
    cases = design.draw(strata, settings.benign_ratio, settings.seed, unlisted=unlisted)
    cases["row"] = rows[cases["row"]]
    sampled = cases["label"] == 1
    cases.loc[sampled, ["stratum_population", "ht_weight"]] = len(illicit), len(illicit) / sampled.sum()
    rows = cases["row"].to_numpy()
    shuffle = np.argsort(shuffle_keys(identify(rows) if identify else rows, settings.seed + 2), kind="stable")
    return cases.astype({"stratum": str}).iloc[shuffle].reset_index(drop=True)


def _first_shuffled(marked: np.ndarray, count: int, seed: int) -> np.ndarray:
    """A simple random sample of the rows that a mask marks, from a block of them at a time."""
    first = np.empty(0, np.int64)
    for block in blocks(len(marked)):
        first = np.concatenate([first, block.start + np.flatnonzero(marked[block])])
        if len(first) > count:
            first = first[np.argpartition(shuffle_keys(first, seed), count)[:count]]
    return np.sort(first)
