"""The release's designs beside seven rival samplers of the same size."""

import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd

from aml_compact_pipeline.core.ledger import Ledger, category_codes
from aml_compact_pipeline.core.metrics import f1_of_counts
from aml_compact_pipeline.partitions import ENSEMBLE
from aml_compact_pipeline.sampling import benign_budget
from aml_compact_pipeline.studies.budgets import proportional_f1
from aml_compact_pipeline.studies.designs import TERCILES, by_groups, score_designs
from aml_compact_pipeline.studies.population import Population
from aml_compact_pipeline.studies.replicates import FixedFlags, draw_counts, errors, weighted_f1
from aml_compact_pipeline.studies.settings import StudySettings
from aml_compact_pipeline.studies.walk import AccountGraph

_CLUSTERS = 10


def rival_samplers(
    population: Population, ledger: Ledger, benign_ratio: float, settings: StudySettings
) -> pd.DataFrame:
    ensemble = FixedFlags.of(population.label, population.flags(ENSEMBLE))
    budget = min(benign_budget(population.illicit, benign_ratio), population.benign)
    benign = population.label == 0
    score = population.scores[ENSEMBLE][benign]
    designs = score_designs(population, TERCILES)
    designs["kmeans_neyman"] = by_groups(_clusters(score, settings.seed), score)
    has_transfers = ledger.info.unit.is_payment
    if has_transfers:
        formats, _ = category_codes(ledger.transactions["payment_format"])
        designs["payment_format"] = by_groups(formats[population.row[benign]])

    def line(name: str, weighted: bool, benign_cases: int, estimates: np.ndarray) -> dict[str, object]:
        cases = population.illicit + benign_cases
        return {"sampler": name, "weighted": weighted, "cases": cases, **errors(estimates, ensemble.f1)}

    lines = []
    for name, design in designs.items():
        plan = design(budget)
        lines.append(line(name, True, plan.sampled.sum(), weighted_f1(draw_counts(plan, ensemble, settings))))
    if has_transfers:
        lines.append(
            line("random_walk", True, budget, _walked(population, ledger, ensemble, budget, settings))
        )
    lines += [line(name, False, budget, estimates) for name, estimates in _plain(ensemble, budget, settings)]
    return pd.DataFrame(lines)


def _plain(predictor: FixedFlags, budget: int, settings: StudySettings) -> Iterator[tuple[str, np.ndarray]]:
    """The samplers that use no weights."""
    rng = np.random.default_rng(settings.seed)
    (found,), (false,) = predictor.true_positives, predictor.false_positives
    missed, cleared = predictor.illicit - found, len(predictor.kind) - false
    cases = predictor.illicit + budget
    outcomes = rng.multivariate_hypergeometric([found, missed, false, cleared], cases, settings.draws)
    yield "uniform_rows", f1_of_counts(*outcomes.T[:3])
    yield "class_proportional", proportional_f1(predictor, cases, settings)
    flagged = rng.hypergeometric(false, cleared, budget, settings.draws)
    yield "illicit_plus_uniform", f1_of_counts(found, missed, flagged)


def _walked(
    population: Population, ledger: Ledger, predictor: FixedFlags, budget: int, settings: StudySettings
) -> np.ndarray:
    """A walk's inclusion probabilities are unknown, so its benign cases are weighted as if uniform."""
    rng = np.random.default_rng(settings.seed)
    rows = population.row[population.label == 0]
    graph = AccountGraph(*(ledger.transactions[end].to_numpy()[rows] for end in ("source", "target")))
    is_flagged = predictor.flagged_by[predictor.kind, 0]
    flagged = np.array([is_flagged[graph.walk(budget, rng)].sum() for _ in range(settings.draws)])
    (found,) = predictor.true_positives
    return f1_of_counts(found, predictor.illicit - found, flagged * len(rows) / budget)


def _clusters(score: np.ndarray, seed: int) -> np.ndarray:
    from scipy.cluster.vq import kmeans2

    clusters = min(_CLUSTERS, len(np.unique(score)))
    with warnings.catch_warnings():
        # An empty cluster is only a stratum fewer.
        warnings.filterwarnings("ignore", "One of the clusters is empty")
        return kmeans2(score, clusters, iter=30, minit="++", rng=np.random.default_rng(seed))[1]
