"""The paper's interval: exact bounds in each stratum, added up."""

import math
from bisect import bisect_left
from functools import lru_cache

import numpy as np

from aml_compact_pipeline.estimation.counts import Bounds, Counts


def envelope_bounds(counts: Counts, alpha: float) -> Bounds:
    """Equal-tailed hypergeometric bounds, with `alpha` shared among every run and sampled stratum."""
    strata = np.flatnonzero(counts.partial)
    tail = alpha / (2 * counts.runs * max(1, len(strata)))
    low, high = counts.census_false_positives.astype(float), counts.census_false_positives.astype(float)
    for stratum in strata:
        population, sampled = math.ceil(counts.population[stratum]), int(counts.sampled[stratum])
        for run, flagged in enumerate(counts.flagged[:, stratum].tolist()):
            low[run] += population - most_marked(population, sampled, sampled - flagged, tail)
            high[run] += most_marked(population, sampled, flagged, tail)
    return Bounds(low, high)


@lru_cache(maxsize=2**16)
def most_marked(population: int, sampled: int, seen: int, tail: float) -> int:
    """The most marked rows with which a sample shows `seen` or fewer with probability `tail` or more."""
    possible = range(seen, population - sampled + seen + 1)
    ruled_out = bisect_left(possible, True, key=lambda marked: _cdf(seen, population, marked, sampled) < tail)
    return possible[ruled_out - 1]


def _cdf(seen: int, population: int, marked: int, sampled: int) -> float:
    # From the ratios of successive terms: several times as fast as scipy's, and studies call it in bulk.
    mean = sampled * marked / population
    # By Bernstein's inequality, less than 1e-20 of the mass lies further from the mean.
    reach = 10 * math.sqrt(mean) + 35
    first = max(0, sampled + marked - population, int(mean - reach))
    k = np.arange(first, min(sampled, marked, int(mean + reach)), dtype=float)
    steps = np.log((marked - k) * (sampled - k) / ((k + 1) * (population - marked - sampled + k + 1)))
    log_mass = np.concatenate(([0], steps.cumsum()))
    mass = np.exp(log_mass - log_mass.max())
    return mass[: max(0, seen - first + 1)].sum() / mass.sum()
