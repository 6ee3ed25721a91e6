"""The public `draw_coreset`."""

import pandas as pd
from numpy.typing import ArrayLike

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.sampling.designs.catalogue import sampler_named
from aml_compact_pipeline.sampling.designs.gated import MostlyGated
from aml_compact_pipeline.sampling.strata import DRAWN_FROM


def draw_coreset(
    labels: ArrayLike,
    scores: ArrayLike,
    threshold: float,
    *,
    design: str | None = None,
    benign_ratio: float = 2,
    seed: int = 0,
    gate: float | None = None,
) -> pd.DataFrame:
    """Draw a weighted coreset from a labelled, scored population.

    `labels` are 1 for illicit and 0 for benign, and `threshold` is the score from which the scoring model
    flags a row. `design` is `banded` (the default), `paper` or `sequential`. The result has a line per case,
    by ascending `row` (its position in `labels`), with `label`, `score`, `stratum`, `stratum_population` and
    `ht_weight`. `sequential` adds `order`, in which the cases are to be asked.

    `gate` is the share of rows, highest scores first, that a model will judge. The `gated` design then
    spends the budget behind it, and adds `score_rank`. `staged`, which builds use, takes a gate too.
    """
    sampler = sampler_named(MostlyGated.name if design is None and gate is not None else design)
    if gate is not None:
        if not sampler.has_gate:
            raise UserError(f"The {design} design draws alike for any gate. Leave out design or gate.")
        sampler = sampler.for_gate(gate)
    strata = sampler.stratify(labels, scores, threshold)
    cases = sampler.draw(strata, benign_ratio, seed)
    # With this, `estimate` can tell a stratum that was empty from one that has been removed.
    cases.attrs[DRAWN_FROM] = len(strata)
    return cases
