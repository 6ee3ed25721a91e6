"""How the error falls as a sample grows, with the weighted designs and without them."""

import numpy as np
import pandas as pd

from aml_compact_pipeline.core.metrics import f1_of_counts
from aml_compact_pipeline.partitions import ENSEMBLE
from aml_compact_pipeline.sampling import benign_budget
from aml_compact_pipeline.studies.designs import STAGED, UNIFORM, score_designs
from aml_compact_pipeline.studies.population import Population
from aml_compact_pipeline.studies.replicates import FixedFlags, draw_counts, errors, weighted_f1
from aml_compact_pipeline.studies.settings import StudySettings

_NAIVE_SIZES = 40
NAIVE_SHARE = 0.95


def budget_sweep(population: Population, settings: StudySettings) -> pd.DataFrame:
    ensemble = FixedFlags.of(population.label, population.flags(ENSEMBLE))
    lines = []
    for name, design in score_designs(population, STAGED, UNIFORM).items():
        for ratio in sorted(set(settings.sweep_ratios)):
            plan = design(benign_budget(population.illicit, ratio))
            cases = population.illicit + int(plan.sampled.sum())
            size = {"benign_ratio": ratio, "cases": cases, "reduction": len(population.label) / cases}
            estimates = weighted_f1(draw_counts(plan, ensemble, settings))
            lines.append({"design": name, **size, **errors(estimates, ensemble.f1)})
    return pd.DataFrame(lines)


def naive_coreset(population: Population, settings: StudySettings) -> pd.DataFrame:
    """Class-proportional samples of growing size. One is `enough` if it and all larger ones come close."""
    ensemble = FixedFlags.of(population.label, population.flags(ENSEMBLE))
    lines = []
    for illicit in np.unique(np.geomspace(1, population.illicit, _NAIVE_SIZES).round().astype(int)):
        cases = round(len(population.label) * illicit / population.illicit)
        estimates = proportional_f1(ensemble, cases, settings)
        size = {"cases": cases, "illicit": illicit, "reduction": len(population.label) / cases}
        close = np.mean(np.abs(estimates - ensemble.f1) <= settings.naive_tolerance)
        lines.append({**size, **errors(estimates, ensemble.f1), "within_tolerance": close})
    table = pd.DataFrame(lines)
    return table.assign(enough=table["within_tolerance"][::-1].cummin() >= NAIVE_SHARE)


def proportional_f1(predictor: FixedFlags, cases: int, settings: StudySettings) -> np.ndarray:
    """The plain F1 of samples that have the population's share of illicit rows, and at least one."""
    rng = np.random.default_rng(settings.seed)
    benign, (caught,), (false,) = len(predictor.kind), predictor.true_positives, predictor.false_positives
    illicit = max(1, round(cases * predictor.illicit / (predictor.illicit + benign)))
    found = rng.hypergeometric(caught, predictor.illicit - caught, illicit, settings.draws)
    flagged = rng.hypergeometric(false, benign - false, cases - illicit, settings.draws)
    return f1_of_counts(found, illicit - found, flagged)
