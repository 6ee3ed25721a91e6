"""A narrow interval for predictors whose false positives thin out as the construction score falls."""

from functools import lru_cache

import numpy as np

from aml_compact_pipeline.estimation.counts import Bounds, Counts

ASSUMPTION = (
    "The model interval assumes that the false-positive rate decays as a power of score rank, with no floor. "
    "A sample often cannot show otherwise, and where that is false the interval is too narrow."
)

# The posterior's grid: a uniform prior on the decay, and Jeffreys's on the rate at the first sampled rank.
_DECAYS = np.linspace(0.5, 3, 26)
_LOG_ODDS = np.linspace(-9, 5, 57)
_LOG_PRIOR = -np.log(np.cosh(_LOG_ODDS / 2))
# A stratum is among the lowest if it starts below this share of the ranks.
_HIGH_RANKS = 0.1
# Normal scores that stand for the spread of a count about its expectation.
_NOISE = np.linspace(-3, 3, 7)
_NOISE_MASS = np.exp(-(_NOISE**2) / 2)


def contradicts_model(counts: Counts) -> bool:
    """Whether a case of the lowest strata was flagged, which a rate with no floor would seldom give."""
    ends = counts.population.cumsum()
    lowest = ends - counts.population >= _HIGH_RANKS * ends[-1]
    lowest[-1] = True
    return bool(counts.flagged[:, lowest].any())


def model_bounds(counts: Counts, alpha: float) -> Bounds:
    """Posterior bounds under logit(flag rate) = a − decay · log(rank), with `alpha` shared among the runs.

    Census strata are counted, not fitted: a predictor's habits among the very highest scores are no guide.
    """
    seen = counts.flagged.sum(axis=1)
    if not counts.partial.any():
        return Bounds(seen, seen)
    rate, unseen, order = _grid(tuple(counts.population.tolist()), tuple(counts.sampled.tolist()))
    flagged = counts.flagged[:, counts.partial]
    log_mass = flagged @ np.log(rate) + (counts.sampled[counts.partial] - flagged) @ np.log1p(-rate)
    log_mass += np.tile(_LOG_PRIOR, len(_DECAYS))
    mass = np.exp(log_mass - log_mass.max(axis=1, keepdims=True))
    cdf = (mass[:, :, None] * _NOISE_MASS).reshape(counts.runs, -1)[:, order].cumsum(axis=1)
    low, high = np.transpose([_shortest(unseen, run / run[-1], alpha / counts.runs) for run in cdf])
    return Bounds(seen + np.floor(low), seen + np.ceil(high))


def _shortest(values: np.ndarray, cdf: np.ndarray, alpha: float) -> tuple[float, float]:
    """The shortest range that leaves out `alpha` of the mass. The posterior is far from symmetric."""
    below = np.linspace(0, alpha, 22)[1:-1]
    low, high = values[np.searchsorted(cdf, below)], values[np.searchsorted(cdf, 1 - alpha + below)]
    best = np.argmin(high - low)
    return low[best], high[best]


@lru_cache(maxsize=64)
def _grid(population: tuple[float, ...], sampled: tuple[int, ...]) -> tuple[np.ndarray, ...]:
    """Sampled strata × curves flag rates; the unseen false positives that they give, sorted; that order."""
    sizes, left = np.array(population, float), np.subtract(population, sampled)
    ends = sizes.cumsum()[left > 0] + 0.5
    edges = np.geomspace(ends - sizes[left > 0], ends, 33, axis=1)
    log_rank = np.log(np.sqrt(edges[:, 1:] * edges[:, :-1]) / edges[0, 0])
    odds = np.exp(_LOG_ODDS[:, None, None] - _DECAYS[:, None, None, None] * log_rank)
    rate = ((odds / (1 + odds) * np.diff(edges)).sum(axis=-1) / sizes[left > 0]).reshape(-1, len(ends))
    expected = (rate @ left[left > 0])[:, None]
    unseen = np.clip(expected + _NOISE * np.sqrt(expected), 0, left.sum()).ravel()
    order = np.argsort(unseen, kind="stable")
    return rate.T, unseen[order], order
