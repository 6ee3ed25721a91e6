"""How well a coreset scores boosters other than the ensemble whose scores stratified it."""

from itertools import permutations

import numpy as np
import pandas as pd

from aml_compact_pipeline.core.metrics import f1
from aml_compact_pipeline.partitions import ENSEMBLE, families_among
from aml_compact_pipeline.sampling import CoresetSettings, benign_budget
from aml_compact_pipeline.sources import Identities
from aml_compact_pipeline.studies.designs import STAGED, TERCILES, UNIFORM, sampler_for, score_designs
from aml_compact_pipeline.studies.population import Population
from aml_compact_pipeline.studies.replicates import (
    FixedFlags,
    draw_counts,
    errors,
    errors_and_intervals,
    weighted_f1,
)
from aml_compact_pipeline.studies.settings import StudySettings


def booster_deviation(
    population: Population,
    coreset: CoresetSettings,
    settings: StudySettings,
    identities: Identities | None = None,
) -> pd.DataFrame:
    """Each booster's error on the very cases that a release would hold, and over repeated draws."""
    ratio = coreset.ratio_for(population.illicit)
    label, budget = population.label, benign_budget(population.illicit, ratio)
    plans, cases, rows = {}, {}, population.row
    draws, usual = (identities.draws(rows), identities.ties(rows, label == 0)) if identities else (rows, None)
    for name, design in score_designs(population, STAGED).items():
        plans[name], sampler = design(budget), sampler_for(name, population)
        ties = draws if sampler.has_gate else usual
        strata = sampler.stratify(label, population.scores[ENSEMBLE], population.thresholds[ENSEMBLE], ties)
        strata = strata.assign(row=rows, identity=draws)
        cases[name] = sampler.draw(strata, ratio, coreset.seed)
    lines = []
    for model in population.scores:
        flags = population.flags(model)
        predictor = FixedFlags.of(label, flags)
        for name, plan in plans.items():
            at = np.searchsorted(population.row, cases[name]["row"])
            released = f1(label[at], flags[0, at], cases[name]["ht_weight"].to_numpy())
            over_draws = errors(weighted_f1(draw_counts(plan, predictor, settings)), predictor.f1)
            lines.append({"model": model, "design": name, **over_draws, "deviation": released - predictor.f1})
    return pd.DataFrame(lines)


def held_out_family(population: Population, settings: StudySettings) -> pd.DataFrame:
    """Strata from one family's mean score; each other family's seeds are the runs of the predictor."""
    lines = []
    for family, other in permutations(families_among(population.scores), 2):
        flags = population.flags(*population.models(other))
        predictor = FixedFlags.of(population.label, flags)
        hard = (population.scores[family] >= population.thresholds[family] / 2)[population.label == 0]
        facts = {
            "hard_negatives": int(hard.sum()),
            "false_positives": predictor.false_positives.mean(),
            "outside_hard": predictor.flagged_by[predictor.kind[~hard]].sum(axis=0).mean(),
        }
        for name, design in score_designs(population, TERCILES, UNIFORM, scorer=family).items():
            for ratio in sorted(set(settings.held_out_ratios)):
                draws = draw_counts(design(benign_budget(population.illicit, ratio)), predictor, settings)
                about = {"strata_from": family, "predictor": other, "design": name, "benign_ratio": ratio}
                lines += [about | line | facts for line in errors_and_intervals(draws, predictor.f1)]
    return pd.DataFrame(lines)
