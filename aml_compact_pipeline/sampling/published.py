"""The counts that the paper published, which the original files must give under its settings."""

from collections.abc import Mapping
from typing import NamedTuple

import pandas as pd

from aml_compact_pipeline.core.settings import Declared
from aml_compact_pipeline.partitions import PartitionSettings
from aml_compact_pipeline.sampling.settings import CoresetSettings
from aml_compact_pipeline.sources import ORIGINALS


class PublishedCounts(NamedTuple):
    test_rows: int
    illicit: int
    typed: int
    cases: int


PUBLISHED = {
    "HI-Small": PublishedCounts(1_015_669, 1_251, 791, 3_753),
    "LI-Small": PublishedCounts(1_384_810, 756, 174, 2_268),
}


def published_counts(hashes: Mapping[str, str], settings: Declared) -> PublishedCounts | None:
    """The paper's counts, if these are its files, partitions, design and budget."""
    coreset = settings[CoresetSettings]
    if (settings[PartitionSettings].method, coreset.design) != ("file", "paper") or coreset.illicit:
        return None
    counts = next((n for name, n in PUBLISHED.items() if ORIGINALS[name].items() <= hashes.items()), None)
    return counts if counts and coreset.ratio_for(counts.illicit) == 2 else None


def differences_from_paper(hashes: Mapping[str, str], settings: Declared, cases: pd.DataFrame) -> str | None:
    expected = published_counts(hashes, settings)
    found = PublishedCounts(
        round(cases["ht_weight"].sum()), int(cases["label"].sum()), int(cases["typology"].count()), len(cases)
    )
    return None if expected in (None, found) else f"The paper published {expected}; this build has {found}."
