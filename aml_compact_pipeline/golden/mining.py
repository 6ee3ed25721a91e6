"""Choosing a small, varied set from the cases that predictors get wrong or split on."""

import math

import numpy as np
import pandas as pd

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.files import digest
from aml_compact_pipeline.golden.case import NORMAL

EASY, SPLIT, HARD = "EASY", "MEDIUM", "HARD"
_KINDS = {1: "missed", 0: "false_alarm"}
# Each label has at least one case in so many, from right answers if need be, so that a constant answer errs.
_ONE_IN = 5


def choose_cases(cases: pd.DataFrame, wrong: pd.DataFrame, size: int) -> pd.DataFrame:
    """Some of `cases`, with `difficulty`, `kind` and `category`, in an order that tells nothing.

    `wrong` has for each predictor the share of its answers to each case that are wrong, or NaN with none.
    """
    erred, illicit = (wrong > 0).any(axis=1), cases["label"] == 1
    if not erred.any():
        raise UserError("Every answer is right, so there is nothing to mine. Give other predictors as well.")
    graded = cases.assign(
        difficulty=np.select([wrong.min(axis=1) == 1, erred], [HARD, SPLIT], EASY),
        kind=cases["label"].map(_KINDS).where(erred, "all_right"),
        category=cases["typology"].where(illicit, NORMAL),
        _who=(wrong > 0).astype(str).agg(" ".join, axis=1),
        _answered=wrong.notna().any(axis=1),
        _draw=cases["case_id"].map(lambda each: digest(["mined", each])),
    ).sort_values("_draw")
    errors = graded[graded["difficulty"] != EASY].drop_duplicates("prompt_hash")
    by_label = errors["label"].value_counts().reindex([0, 1], fill_value=0)
    lacking = math.ceil(min(size / _ONE_IN, by_label.max() / (_ONE_IN - 1))) - by_label.min()
    right = graded[(graded["difficulty"] == EASY) & graded["_answered"]]
    others = _varied(right[right["label"] == by_label.idxmin()], lacking)
    chosen = pd.concat([_varied(errors, size - len(others)), others]).sort_values("_draw")
    return chosen[[*cases.columns, "difficulty", "kind", "category"]]


def _varied(cases: pd.DataFrame, size: int) -> pd.DataFrame:
    """Each next case is of the label that has fewer, and as unlike those before it as any.

    First it is from an attempt, or else a party, that has given the fewest. Then it is of the rarest
    combination of typology, stratum and who got it wrong.
    """
    known = cases.reindex(columns=["attempt", "party", "case_id"]).astype(object)
    owners = known["attempt"].fillna(known["party"]).fillna(known["case_id"])
    sorts = cases.groupby(["category", "stratum", "difficulty", "_who"], dropna=False).ngroup()
    traits = np.array([pd.factorize(each)[0] for each in (cases["label"], owners, sorts)])
    seen, chosen = np.zeros_like(traits), []
    for _ in range(min(size, len(cases))):
        chosen.append(at := np.lexsort(seen[::-1])[0])
        seen += traits == traits[:, [at]]
        seen[0, at] = 2 * size
    return cases.iloc[chosen]
