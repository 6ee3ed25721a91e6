"""How rare laundering is, as a prompt says it."""

import numpy as np

from aml_compact_pipeline.contexts import ContextSettings
from aml_compact_pipeline.partitions import TRAIN


def stated_rarity(label: np.ndarray, partition: np.ndarray, settings: ContextSettings) -> int | None:
    """N in "1 in N", to one significant figure, from the training rows.

    Only the focused and valued formats say it. It is not known where some of those rows have no label.
    """
    training = label[partition == TRAIN]
    if settings.format not in ("focused", "valued") or (training < 0).any() or not training.any():
        return None
    return round(float(f"{len(training) / training.sum():.1g}"))
