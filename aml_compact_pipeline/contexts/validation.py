"""The weighted sample of validation cases on which shortcuts are fitted."""

import math

import numpy as np
import pandas as pd
import pyarrow as pa

from aml_compact_pipeline.contexts.writers import Writer
from aml_compact_pipeline.core.ledger import category_codes, labels, microseconds
from aml_compact_pipeline.core.subjects import has_subjects
from aml_compact_pipeline.sampling import TRAIN, VALIDATION

_ILLICIT = 200
_BENIGN_ALIKE = 400
_BENIGN_OTHER = 100
# Benign rows that are sorted into strata. It bounds the work on a large ledger.
_POOL = 200_000


def draw_validation(writer: Writer, partition: np.ndarray) -> pd.DataFrame:
    """`row`, `label` and `ht_weight`. Training rows stand in where validation has no illicit one.

    A shortcut's false positives are among the benign rows that look like illicit ones, which are rare. So
    benign rows are stratified by their looks, in proportion to the illicit ones, and drawn evenly by amount.
    """
    transactions = writer.ledger.transactions
    label = labels(transactions)
    source = VALIDATION if (label[partition == VALIDATION] == 1).any() else TRAIN
    rows = np.flatnonzero((partition == source) & (label >= 0))
    rows = rows[np.argsort(writer.draws(rows), kind="stable")]
    all_illicit, all_benign = rows[label[rows] == 1], rows[label[rows] == 0]
    illicit, benign = all_illicit[:_ILLICIT], all_benign[:_POOL]
    benign = benign[np.argsort(transactions["amount_paid"].to_numpy()[benign], kind="stable")]

    pool = np.concatenate([illicit, benign])
    # Periods have no format or pair, and so all look alike.
    alike = has_subjects(writer.ledger.info) or not len(pool)
    of_illicit, of_benign = np.split(
        np.zeros(len(pool)) if alike else _looks(transactions, pool), [len(illicit)]
    )
    looks, counts = np.unique(of_illicit, return_counts=True)
    strata = [(benign[~np.isin(of_benign, looks)], _BENIGN_OTHER)]
    for look, count in zip(looks, counts, strict=True):
        strata.append((benign[of_benign == look], math.ceil(_BENIGN_ALIKE * count / len(illicit))))

    drawn, weights = [illicit], [np.full(len(illicit), len(all_illicit) / max(len(illicit), 1))]
    for members, wanted in strata:
        if size := min(wanted, len(members)):
            drawn.append(members[(2 * np.arange(size) + 1) * len(members) // (2 * size)])
            weights.append(np.full(size, len(members) / size * len(all_benign) / len(benign)))
    rows = np.concatenate(drawn)
    return pd.DataFrame({"row": rows, "label": label[rows], "ht_weight": np.concatenate(weights)})


def _looks(transactions: pa.Table, rows: np.ndarray) -> np.ndarray:
    """A code for each row's format, and for whether it pays itself, a new receiver or a known one."""
    senders, receivers = (transactions[end].to_numpy() for end in ("source", "target"))
    times = microseconds(transactions)

    def pairs(chosen: np.ndarray) -> np.ndarray:
        return senders[chosen].astype(np.int64) << 32 | receivers[chosen]

    near = np.flatnonzero(
        np.isin(senders, senders[rows], kind="table") & np.isin(receivers, receivers[rows], kind="table")
    )
    first = pd.Series(times[near]).groupby(pairs(near), sort=False).min()
    new = times[rows] == first.loc[pairs(rows)].to_numpy()
    formats = category_codes(transactions["payment_format"])[0][rows]
    return 3 * formats + np.where(senders[rows] == receivers[rows], 2, new)
