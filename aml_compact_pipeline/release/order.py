"""The order in which cases are stored and handed out."""

import pandas as pd

from aml_compact_pipeline.core.files import digest
from aml_compact_pipeline.release.case_set import CaseSet


def shuffled(cases: pd.DataFrame, seed: int) -> pd.DataFrame:
    """By a seeded hash of the id, so that a larger budget keeps the order of a smaller one."""
    return cases.sort_values(
        "case_id", key=lambda ids: ids.map(lambda name: digest([seed, name])), ignore_index=True
    )


def handed_out(release: CaseSet, cases: pd.DataFrame) -> pd.DataFrame:
    """Any table of the release's cases, in an order in which a case's place says nothing of its label.

    A split lies in the order of time, and a sequential design's `order` begins with the illicit cases.
    """
    return shuffled(cases, release.setting("coreset.seed") or 0)
