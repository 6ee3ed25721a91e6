"""How well a coreset scores predictors that owe nothing to the construction scores."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from aml_compact_pipeline.core.ledger import Ledger, category_codes, labels
from aml_compact_pipeline.partitions import ENSEMBLE, TRAIN, VALIDATION
from aml_compact_pipeline.sampling import benign_budget, passing
from aml_compact_pipeline.studies.designs import STAGED, UNIFORM, score_designs
from aml_compact_pipeline.studies.population import Population
from aml_compact_pipeline.studies.replicates import FixedFlags, draw_counts, errors_and_intervals
from aml_compact_pipeline.studies.settings import StudySettings

_RANDOM_RATES = (0.001, 0.01, 0.8)
_GATED = "staged_behind_gate"


def unrelated_predictors(
    population: Population,
    ledger: Ledger,
    partition: np.ndarray,
    benign_ratio: float,
    settings: StudySettings,
) -> pd.DataFrame:
    budget = benign_budget(population.illicit, benign_ratio)
    plans = {name: design(budget) for name, design in score_designs(population, STAGED, UNIFORM).items()}
    passes = passing(population.scores[ENSEMBLE], np.arange(len(population.row)), population.gate)
    plans[_GATED] = plans[STAGED].behind(passes[population.label == 0])
    lines = []
    for name, flags in predictors(ledger, partition, population.row, settings.seed):
        alone, gated = (FixedFlags.of(population.label, each[None]) for each in (flags, flags & passes))
        for design, plan in plans.items():
            predictor = gated if design == _GATED else alone
            lines += [
                {"predictor": name, "flag_rate": flags.mean(), "design": design, **line}
                for line in errors_and_intervals(draw_counts(plan, predictor, settings), predictor.f1)
            ]
    return pd.DataFrame(lines)


def predictors(
    ledger: Ledger, partition: np.ndarray, rows: np.ndarray, seed: int
) -> Iterator[tuple[str, np.ndarray]]:
    """What each predictor flags among the test `rows`, less any that the dataset cannot support."""
    from aml_compact_pipeline.studies.logistic import logistic_flags  # It loads SciPy's optimisers.

    # A stream of its own, so that the flags are independent of the draws that the same seed makes.
    rng = np.random.default_rng([seed, 1])
    label = labels(ledger.transactions)
    training, validation = (
        np.flatnonzero((partition == part) & (label >= 0)) for part in (TRAIN, VALIDATION)
    )
    if all(0 < label[part].sum() < len(part) for part in (training, validation)):
        yield "logistic", logistic_flags(ledger, training, validation, rows, rng)
    if ledger.info.unit.is_payment and label[training].any():
        yield from _rules(ledger, training, label[training], rows)
    for rate in _RANDOM_RATES:
        yield f"random_{rate:g}", rng.random(len(rows)) < rate


def _rules(
    ledger: Ledger, training: np.ndarray, training_label: np.ndarray, rows: np.ndarray
) -> Iterator[tuple[str, np.ndarray]]:
    table = ledger.transactions
    amount = table["amount_paid"].to_numpy()
    yield "large_amount", amount[rows] > np.quantile(amount[training], 0.99)

    formats, _ = category_codes(table["payment_format"])
    commonest = np.bincount(formats[training[training_label == 1]]).argmax()
    between_accounts = table["source"].to_numpy()[rows] != table["target"].to_numpy()[rows]
    yield "risky_format", (formats[rows] == commonest) & between_accounts

    pair = table["source"].to_numpy().astype(np.int64) << 32 | table["target"].to_numpy()
    yield "new_pair", ~pd.Index(pair[rows]).isin(pair[training]) & between_accounts
