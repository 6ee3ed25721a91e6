"""What must hold of a release's cases. Each function says what is wrong, or returns None."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from aml_compact_pipeline.errors import some
from aml_compact_pipeline.prompts.checks import label_leaks, target_marks
from aml_compact_pipeline.release.identity import prompt_hash


def weights_sum_to_population(cases: pd.DataFrame, population: int) -> str | None:
    total = math.fsum(cases["ht_weight"])
    if not math.isclose(total, population, rel_tol=1e-9):
        return f"The weights sum to {total:,.3f}, and the population is {population:,}."
    sampled = cases.groupby("stratum")["ht_weight"].transform("size")
    wrong = ~np.isclose(cases["ht_weight"], cases["stratum_population"] / sampled, rtol=1e-9, atol=0)
    return f"Weights are not N/n in {some(cases['stratum'][wrong].unique())}." if wrong.any() else None


def every_illicit_row_present(cases: pd.DataFrame, illicit: int) -> str | None:
    weights = cases["ht_weight"][cases["label"] == 1]
    if len(weights) == illicit and (weights == 1).all():
        return None
    return f"There are {(weights == 1).sum():,} illicit cases of weight 1, for {illicit:,} illicit test rows."


def ids_unique(cases: pd.DataFrame) -> str | None:
    return _naming(cases["case_id"][cases["case_id"].duplicated()].tolist(), "is repeated")


def target_marked_once(cases: pd.DataFrame) -> str | None:
    unmarked = cases["graph_text"].map(target_marks) != 1
    unlisted = [
        not pd.isna(row) and list(shown).count(row) != 1
        for row, shown in zip(cases["row"], cases["context_rows"], strict=True)
    ]
    return _naming(
        cases["case_id"][unmarked | np.array(unlisted)].tolist(), "lacks exactly one marked target"
    )


def no_label_in_prompts(cases: pd.DataFrame, typologies: Sequence[str]) -> str | None:
    return _naming(label_leaks(cases, list(typologies)), "has a prompt that can give its label away")


def prompt_hashes_match(cases: pd.DataFrame) -> str | None:
    wrong = cases["prompt"].map(prompt_hash) != cases["prompt_hash"]
    return _naming(cases["case_id"][wrong].tolist(), "has a prompt_hash that is not its prompt's")


def _naming(case_ids: Sequence[str], fault: str) -> str | None:
    return f"Case {some(case_ids)} {fault}." if case_ids else None
