"""The draw: every illicit row, and a weighted sample of the benign ones."""

from collections.abc import Mapping
from numbers import Integral

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.shuffle import shuffle_keys
from aml_compact_pipeline.sampling.allocation import Quota, allocate, benign_budget
from aml_compact_pipeline.sampling.schedule import turns
from aml_compact_pipeline.sampling.strata import ILLICIT, SEQUENTIAL, TOP, assign_strata, benign_populations

DRAWN_FROM = "drawn_from"


def draw_coreset(
    labels: ArrayLike,
    scores: ArrayLike,
    threshold: float,
    *,
    design: str | None = None,
    benign_ratio: float = 2,
    seed: int = 0,
) -> pd.DataFrame:
    """Draw a weighted coreset from a labelled, scored population.

    `labels` are 1 for illicit and 0 for benign, and `threshold` is the score from which the scoring model
    flags a row. `design` is `banded` (the default), `paper` or `sequential`. The result has a line per case,
    by ascending `row` (its position in `labels`), with `label`, `score`, `stratum`, `stratum_population` and
    `ht_weight`. `sequential` adds `order`, in which the cases are to be asked.
    """
    strata = assign_strata(labels, scores, threshold, design)
    cases = draw(strata, design, benign_ratio, seed)
    # With this, `estimate` can tell a stratum that was empty from one that has been removed.
    cases.attrs[DRAWN_FROM] = len(strata)
    return cases


def draw(
    strata: pd.DataFrame,
    design: str | None,
    benign_ratio: float,
    seed: int,
    most_illicit: int | None = None,
    unlisted: Mapping[str, int] | None = None,
) -> pd.DataFrame:
    """Sample the result of `assign_strata`: the first rows of each stratum in one seeded shuffle.

    `unlisted` counts, by stratum, the rest of a stratum of which `strata` holds only a random sample.
    The shuffle is of `identity`, where there is such a column, and else of `row`.
    """
    if not isinstance(seed, Integral) or not 0 <= seed < 2**63:
        raise UserError(f"The seed is {seed!r}. Give a whole number from 0 to 2**63 − 1.")
    rows = int(strata["label"].sum())
    illicit = min(rows, most_illicit or rows)
    if illicit < rows and design == SEQUENTIAL:
        raise UserError(
            "The sequential design keeps every illicit row. Unset coreset.illicit, or use banded."
        )
    quotas = [Quota((ILLICIT,), rows, illicit)]
    populations = {
        name: size + (unlisted or {}).get(name, 0) for name, size in benign_populations(strata).items()
    }
    quotas += allocate(populations, design, benign_budget(illicit, benign_ratio))
    keys = shuffle_keys(strata.get("identity", strata["row"]).to_numpy(), seed)
    codes, names = strata["stratum"].factorize()
    chosen = []
    for quota in quotas:
        members = np.flatnonzero(names.isin(quota.members)[codes])
        chosen.append(members[np.argpartition(keys[members], quota.sampled - 1)[: quota.sampled]])
    sampled = [quota.sampled for quota in quotas]
    cases = strata.iloc[np.concatenate(chosen)].assign(
        stratum=np.repeat([quota.stratum for quota in quotas], sampled),
        stratum_population=np.repeat([quota.population for quota in quotas], sampled),
        ht_weight=np.repeat([quota.population / quota.sampled for quota in quotas], sampled),
    )
    if design == SEQUENTIAL:
        cases["order"] = _order(quotas, keys[np.concatenate(chosen)])
    return cases.drop(columns="identity", errors="ignore").sort_values("row", ignore_index=True)


def _order(quotas: list[Quota], keys: np.ndarray) -> np.ndarray:
    """For cases listed by quota: the certain ones shuffled together, and then each zone's in its turns."""
    zones = [quota for quota in quotas if quota.stratum not in (ILLICIT, TOP)]
    sampled = [quota.sampled for quota in zones]
    certain = len(keys) - sum(sampled)
    group = np.repeat(np.arange(len(zones) + 1), [certain, *sampled])
    turn = turns([quota.population for quota in zones], sum(sampled)) if zones else np.zeros(0)
    order = np.empty(len(keys), np.int64)
    order[np.lexsort((keys, group))] = np.r_[np.arange(certain), certain + np.argsort(turn, kind="stable")]
    return order
