"""Stratified designs that keep every illicit row: a release's, and simpler ones to compare with."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from aml_compact_pipeline.partitions import ENSEMBLE
from aml_compact_pipeline.sampling import SAMPLERS, Paper, Sampler, apportion, sampler_named
from aml_compact_pipeline.studies.population import Population

UNIFORM, TERCILES = "uniform", "terciles"
# It draws more cases than its budget, so a study of designs of one size leaves it out.
STAGED = "staged"
# No probability reaches half of this threshold, so the paper's design has no hard negatives.
_NOTHING_IS_HARD = 3.0


@dataclass(frozen=True)
class Plan:
    """A design at one budget. Where strata are ranges of score, they go from the highest to the lowest."""

    stratum: np.ndarray
    """By benign row."""
    sampled: np.ndarray
    """By stratum."""
    alpha_share: float = 1

    def behind(self, passes: np.ndarray) -> "Plan":
        """For a predictor that judges only these benign rows, which are whole strata or parts of a census."""
        judged = np.bincount(self.stratum, passes) > 0
        return replace(self, sampled=np.where(judged, self.sampled, np.bincount(self.stratum)))


Planner = Callable[[int], Plan]
"""From a benign budget."""


def score_designs(population: Population, *extra: str, scorer: str = ENSEMBLE) -> dict[str, Planner]:
    """The release's designs and the `extra` ones, less those that need probabilities where there are none."""
    score = population.scores[scorer]
    probabilities = score.min() >= 0 and score.max() <= 1
    threshold = population.thresholds[scorer]
    plain = (each for each in SAMPLERS.values() if not (each.ordered or each.has_gate))
    samplers = {each.name: (each(), threshold) for each in plain}
    if STAGED in extra:
        samplers = {STAGED: (sampler_for(STAGED, population), threshold), **samplers}
    if TERCILES in extra:
        samplers[TERCILES] = Paper(), _NOTHING_IS_HARD
    designs = {
        name: _released(sampler, sampler.stratify(population.label, score, cut))
        for name, (sampler, cut) in samplers.items()
        if probabilities or not sampler.needs_probabilities
    }
    return designs | ({UNIFORM: by_groups(np.zeros(population.benign, np.int8))} if UNIFORM in extra else {})


def sampler_for(name: str, population: Population) -> Sampler:
    return sampler_named(name).for_gate(population.gate)


def by_groups(group: np.ndarray, spread_of: np.ndarray | None = None) -> Planner:
    """A stratum for each group of benign rows, with proportional allocation or Neyman's for `spread_of`."""
    stratum = pd.factorize(group, sort=True)[0]
    sizes = np.bincount(stratum)
    shares = sizes.astype(float)
    if spread_of is not None:
        spread = pd.Series(spread_of).groupby(stratum).std(ddof=0).to_numpy()
        # Strata of one value are filled last, in proportion to their size.
        shares *= np.maximum(spread, 1e-9 * spread.max() or 1)
    # Every stratum needs a case, or its rows would count for nothing.
    return lambda budget: Plan(stratum, apportion(sizes, shares, max(budget, len(sizes))))


def _released(sampler: Sampler, strata: pd.DataFrame) -> Planner:
    populations = sampler.populations(strata)
    codes, names = strata["stratum"][strata["label"] == 0].factorize()
    share = sampler.alpha_share(sampler.looks(sampler.draw(strata, 1, 0)).max())

    def plan(budget: int) -> Plan:
        quotas = sampler.quotas(populations, int(strata["label"].sum()), budget)
        place = {name: index for index, quota in enumerate(quotas) for name in quota.members}
        stratum = np.array([place[name] for name in names], np.int8)[codes]
        return Plan(stratum, np.array([quota.sampled for quota in quotas]), share)

    return plan
