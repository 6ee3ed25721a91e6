"""Features that are wanted once, and so are never all on disk together."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from aml_compact_pipeline.core.ledger import Ledger
from aml_compact_pipeline.core.machine import release_memory
from aml_compact_pipeline.features.settings import FeatureSettings
from aml_compact_pipeline.features.slices import plan_slices, write_slice
from aml_compact_pipeline.sources import sorted_transfers


def passing_slices(
    ledger: Ledger, settings: FeatureSettings, wanted: np.ndarray, scratch: Path
) -> Iterator[tuple[list[Path], np.ndarray]]:
    """Each slice's files, with a mask of its rows. They are gone once the next are asked for."""
    for span in plan_slices(ledger, settings, wanted):
        release_memory()
        with tempfile.TemporaryDirectory(dir=scratch) as folder:
            write_slice(ledger, settings, wanted, span, Path(folder))
            own, rows = np.zeros_like(wanted), sorted_transfers(ledger).row[span.lo : span.hi]
            own[rows] = wanted[rows]
            yield sorted(Path(folder).iterdir()), own
