"""What the test partition lacks of whole periods, which keeps a limit from passing on too low a count."""

import numpy as np

from aml_compact_pipeline.release import Manifest
from aml_compact_pipeline.sources import Periods

# The days at either end of a period that may have no payment: a weekend, and in a month a long one.
_QUIET_DAYS = {"week": 2, "month": 3}


def short_periods(manifest: Manifest) -> dict[str, float]:
    """The test periods that the payments do not span, and the share of the days that they do."""
    facts, kind = manifest.facts.transactions, manifest.source.period
    if kind is None or kind == "all" or not facts.first_day:
        return {}
    span = np.array([facts.first_day, facts.last_day], "datetime64[D]")
    periods, (first, last) = (
        Periods.over(span.astype("datetime64[us]").astype(int), kind, None),
        span.astype(int),
    )
    days, held = np.diff(periods.days).tolist(), np.diff(periods.days.clip(first, last + 1)).tolist()
    return {
        name: part / whole
        for name, part, whole in zip(periods.names, held, days, strict=True)
        if whole - part > _QUIET_DAYS[kind] and name in manifest.periods
    }


def some_parties(manifest: Manifest) -> bool:
    """Whether the other partitions hold the rest of the same periods."""
    return manifest.facts.partitions.method == "parties"


def gap_notes(manifest: Manifest) -> list[str]:
    notes = [
        f"The payments span only {share:.0%} of {name}. A count's wider interval allows for any of its "
        f"{manifest.unit}s to be added in the missing days. End the export with a whole period to narrow it."
        for name, share in short_periods(manifest).items()
    ]
    if some_parties(manifest):
        notes.append(
            f"The test partition holds only some of the {manifest.unit}s, so the counts are lower than the "
            "whole ledger's, and no limit on a count can pass."
        )
    return notes
