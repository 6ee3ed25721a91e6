"""The weighted sample of validation cases on which shortcuts are fitted."""

import math

import numpy as np
import pandas as pd

from aml_compact_pipeline.contexts.node_writer import NodeWriter
from aml_compact_pipeline.contexts.transfer_writer import TransferWriter
from aml_compact_pipeline.core.ledger import category_codes, labels
from aml_compact_pipeline.sampling.partitions import TRAIN, VALIDATION

_ILLICIT = 200
_BENIGN_ALIKE = 400
_BENIGN_OTHER = 100


def draw_validation(writer: TransferWriter | NodeWriter, partition: np.ndarray) -> pd.DataFrame:
    """`row`, `label` and `ht_weight`. Training rows stand in where validation has no illicit one.

    Benign rows are stratified by payment format, in proportion to the illicit ones, since a shortcut's
    false positives are among the rows that look like them.
    """
    transactions = writer.ledger.transactions
    label = labels(transactions)
    source = VALIDATION if (label[partition == VALIDATION] == 1).any() else TRAIN
    rows = np.flatnonzero((partition == source) & (label >= 0))
    rows = rows[np.argsort(writer.draws(rows), kind="stable")]
    illicit, benign = rows[label[rows] == 1], rows[label[rows] == 0]

    formats = category_codes(transactions["payment_format"])[0]
    codes, counts = np.unique(formats[illicit[:_ILLICIT]], return_counts=True)
    of_benign = formats[benign]
    strata = [(illicit, _ILLICIT), (benign[~np.isin(of_benign, codes)], _BENIGN_OTHER)]
    for code, count in zip(codes, counts, strict=True):
        strata.append((benign[of_benign == code], math.ceil(_BENIGN_ALIKE * count / counts.sum())))
    drawn = np.concatenate([members[:size] for members, size in strata])
    weights = [max(len(members) / size, 1.0) for members, size in strata for _ in members[:size]]
    return pd.DataFrame({"row": drawn, "label": label[drawn], "ht_weight": np.array(weights)})
