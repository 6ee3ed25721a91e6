"""A logistic model on a dataset's raw columns: a learned predictor that sees no graph."""

import numpy as np
from scipy import optimize, sparse
from scipy.special import expit

from aml_compact_pipeline.core.ledger import Ledger, category_codes, labels
from aml_compact_pipeline.core.metrics import best_threshold

_MOST_BENIGN_ROWS = 100_000
_L2 = 1.0
_BATCH_ROWS = 500_000
_CATEGORIES = ("payment_currency", "receiving_currency", "payment_format")


def logistic_flags(
    ledger: Ledger, training: np.ndarray, validation: np.ndarray, rows: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Fit on the `training` rows, choose a threshold on the `validation` rows, and flag among `rows`."""
    label = labels(ledger.transactions)
    benign = training[label[training] == 0]
    # Leaving out benign rows at random moves only the intercept, and the threshold makes up for that.
    benign = rng.choice(benign, min(len(benign), _MOST_BENIGN_ROWS), replace=False)
    fitted = np.concatenate([training[label[training] == 1], benign])
    columns = _RawColumns(ledger, fitted)
    coefficients = fit_logistic(columns.matrix(fitted), label[fitted])

    def log_odds(scored: np.ndarray) -> np.ndarray:
        batches = np.split(scored, range(_BATCH_ROWS, len(scored), _BATCH_ROWS))
        return np.concatenate([columns.matrix(batch) @ coefficients for batch in batches])

    return log_odds(rows) >= best_threshold(label[validation], log_odds(validation))


def fit_logistic(matrix: sparse.csr_array, label: np.ndarray) -> np.ndarray:
    """Coefficients under an L2 penalty. Sparse products, unlike BLAS, give the same sums on any threads."""

    def loss(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        log_odds = matrix @ coefficients
        value = np.sum(np.logaddexp(0, log_odds) - label * log_odds) + _L2 * np.sum(coefficients**2) / 2
        return value, matrix.T @ (expit(log_odds) - label) + _L2 * coefficients

    return optimize.minimize(loss, np.zeros(matrix.shape[1]), jac=True, method="L-BFGS-B").x


class _RawColumns:
    """A constant, standardised numbers, and an indicator for each category."""

    def __init__(self, ledger: Ledger, fitted: np.ndarray) -> None:
        table = ledger.transactions
        self._categories = []
        if ledger.attributes is not None:
            self._numbers = [column.to_numpy() for column in ledger.attributes.columns]
        else:
            paid, received = (
                np.log1p(np.abs(table[f"amount_{end}"].to_numpy())) for end in ("paid", "received")
            )
            # The square lets the model favour a band of amounts.
            self._numbers = [paid, (paid - paid[fitted].mean()) ** 2, received, paid != received]
            self._categories = [category_codes(table[name]) for name in _CATEGORIES]
        self._scales = [
            (np.nanmean(column[fitted]), np.nanstd(column[fitted]) or 1) for column in self._numbers
        ]

    def matrix(self, rows: np.ndarray) -> sparse.csr_array:
        numbers = [
            np.nan_to_num((column[rows] - mean) / spread)
            for column, (mean, spread) in zip(self._numbers, self._scales, strict=True)
        ]
        indicators = [
            sparse.eye_array(len(names), format="csr")[codes[rows]] for codes, names in self._categories
        ]
        dense = sparse.csr_array(np.column_stack([np.ones(len(rows)), *numbers]))
        return sparse.hstack([dense, *indicators], format="csr")
