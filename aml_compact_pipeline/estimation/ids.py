"""Joining answers to cases by id, never by position."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.tables import some_ids


def positions_of(wanted: Iterable[object], given: Iterable[object], source: str) -> np.ndarray:
    """Where each `wanted` id stands in `given`. Unknown, repeated and missing ids are refused by name."""
    expected, found = pd.Index(wanted).astype(str), pd.Index(given).astype(str)
    if expected.has_duplicates:
        raise UserError(f"The cases repeat the ids {some_ids(expected[expected.duplicated()].unique())}.")
    if len(found) == len(expected) and found.is_unique and ((at := found.get_indexer(expected)) >= 0).all():
        return at
    faults = {
        "unknown": (found.difference(expected), "Check that it was made from this release and version."),
        "repeated": (found[found.duplicated()].unique(), "Put each run in a file of its own."),
        "missing": (expected.difference(found), "A partial run gives no estimate. Ask those cases too."),
    }
    present = {kind: fault for kind, fault in faults.items() if len(fault[0])}
    listed = "; ".join(f"{len(ids):,} {kind} ({some_ids(ids)})" for kind, (ids, _) in present.items())
    remedy = next(iter(present.values()))[1]
    raise UserError(f"{source} must hold every case id exactly once, but has {listed}. {remedy}")
