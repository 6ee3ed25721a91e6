"""The weighted sample of validation cases on which shortcuts are fitted."""

import math

import numpy as np
import pandas as pd

from aml_compact_pipeline.contexts.build import Written
from aml_compact_pipeline.contexts.signs import signs
from aml_compact_pipeline.contexts.writers import Writer
from aml_compact_pipeline.core.ledger import Ledger, labels
from aml_compact_pipeline.partitions import TRAIN, VALIDATION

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
    all_illicit, all_benign = ((partition == source) & (label == value) for value in (1, 0))
    illicit, benign = writer.first_drawn(all_illicit, _ILLICIT), writer.first_drawn(all_benign, _POOL)
    pool = transactions.select(["amount_paid"]).take(benign)
    benign = benign[np.argsort(pool["amount_paid"].to_numpy(), kind="stable")]

    of_illicit, of_benign = np.split(writer.looks(np.concatenate([illicit, benign])), [len(illicit)])
    looks, counts = np.unique(of_illicit, return_counts=True)
    strata = [(benign[~np.isin(of_benign, looks)], _BENIGN_OTHER)]
    for look, count in zip(looks, counts, strict=True):
        strata.append((benign[of_benign == look], math.ceil(_BENIGN_ALIKE * count / len(illicit))))

    drawn, weights = [illicit], [np.full(len(illicit), np.count_nonzero(all_illicit) / max(len(illicit), 1))]
    for members, wanted in strata:
        if size := min(wanted, len(members)):
            drawn.append(members[(2 * np.arange(size) + 1) * len(members) // (2 * size)])
            weights.append(np.full(size, len(members) / size * np.count_nonzero(all_benign) / len(benign)))
    rows = np.concatenate(drawn)
    return pd.DataFrame({"row": rows, "label": label[rows], "ht_weight": np.concatenate(weights)})


def with_signs(sample: pd.DataFrame, written: Written, ledger: Ledger) -> pd.DataFrame:
    """What `audit_shortcuts` fits on, from the sample and its cases."""
    if not len(sample):
        return sample
    texts = written.cases.select(["row", "graph_text"]).rename_columns({"row": "case_id"})
    lines = written.transfers.rename_columns({"case_row": "case_id"})
    return sample.join(signs(texts.to_pandas(), lines.to_pandas(), periods=ledger.info.unit.by_period))
