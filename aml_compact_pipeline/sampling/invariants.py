"""What must hold of a coreset's weights. Each function says what is wrong, or returns None."""

import math

import numpy as np
import pandas as pd

from aml_compact_pipeline.core.errors import some
from aml_compact_pipeline.sampling.designs.design import Design


def weights_sum_to_population(cases: pd.DataFrame, population: int) -> str | None:
    total = math.fsum(cases["ht_weight"])
    if not math.isclose(total, population, rel_tol=1e-9):
        return f"The weights sum to {total:,.3f}, and the population is {population:,}."
    sampled = cases.groupby("stratum")["ht_weight"].transform("size")
    wrong = ~np.isclose(cases["ht_weight"], cases["stratum_population"] / sampled, rtol=1e-9, atol=0)
    return f"Weights are not N/n in {some(cases['stratum'][wrong].unique())}." if wrong.any() else None


def every_illicit_row_present(
    cases: pd.DataFrame, design: Design, illicit: int, sampled: int | None = None
) -> str | None:
    """Or, if only `sampled` of them were to be drawn, that so many stand for all. Reviews do not count."""
    weights = cases["ht_weight"][(cases["label"] == 1) & ~design.under_review(cases)]
    sampled = min(illicit, sampled or illicit)
    if len(weights) == sampled and (weights == illicit / max(sampled, 1)).all():
        return None
    if sampled < illicit:
        return (
            f"There are {len(weights):,} illicit cases, where {sampled:,} should stand for {illicit:,} rows."
        )
    return f"There are {(weights == 1).sum():,} illicit cases of weight 1, for {illicit:,} illicit test rows."
