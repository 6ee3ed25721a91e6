"""A scored population with no booster behind it."""

import numpy as np
from scipy.special import expit

from aml_compact_pipeline.partitions.scores import with_means
from aml_compact_pipeline.studies.population import Population


def make_population(rows=20_000, illicit=60, seed=0):
    rng = np.random.default_rng(seed)
    label = rng.permutation(np.arange(rows) < illicit).astype(np.int8)
    log_odds = rng.normal(-7, 2, rows) + 7 * label
    names = ("lightgbm_1", "lightgbm_2", "xgboost_1", "xgboost_2")
    scores = with_means({name: expit(log_odds + rng.normal(0, 1, rows)).astype(np.float32) for name in names})
    return Population(5000 + 2 * np.arange(rows), label, scores, dict.fromkeys(scores, 0.25))
