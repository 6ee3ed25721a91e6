"""How well a predictor names the typology of illicit cases."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from aml_compact_pipeline.core.sheets.cells import BLANKS

NONE = "none"


def typology_scores(
    cases: pd.DataFrame, runs: list[pd.DataFrame], flags: np.ndarray, names: Sequence[str] | None
) -> dict[str, Any] | None:
    """Macro F1 over illicit cases of known typology, as a mean over runs. None if either side names none."""
    if "typology" not in cases or not any(
        "typology" in run and run["typology"].notna().any() for run in runs
    ):
        return None
    known = {plain_name(name): name for name in [*cases["typology"].dropna().unique(), *(names or ())]}
    known |= {plain_name(blank): NONE for blank in BLANKS}

    def spelt(column: pd.Series) -> np.ndarray:
        return np.array(
            [NONE if pd.isna(name) else known.get(plain_name(name), plain_name(name)) for name in column]
        )

    truth = spelt(cases["typology"])
    typed = (pd.to_numeric(cases["label"]) == 1).to_numpy() & (truth != NONE)
    if not typed.any():
        return None
    scores, strangers = [], set()
    for run, flagged in zip(runs, flags, strict=True):
        said = np.where(flagged, spelt(run["typology"]) if "typology" in run else NONE, NONE)
        strangers |= set(said[typed].tolist()) - set(known.values())
        scores.append([macro_f1(truth[chosen], said[chosen]) for chosen in (typed, typed & flagged)])
    overall, on_true_positives = np.mean(scores, axis=0).tolist()
    return {
        "f1": overall,
        "f1_on_true_positives": on_true_positives,
        "cases": int(typed.sum()),
        "unknown_names": sorted(strangers),
    }


def macro_f1(truth: np.ndarray, said: np.ndarray) -> float:
    """The mean F1 over the union of true and predicted labels."""
    scores = [
        2 * np.sum((truth == name) & (said == name)) / (np.sum(truth == name) + np.sum(said == name))
        for name in np.union1d(truth, said)
    ]
    return float(np.mean(scores)) if scores else 0.0


def plain_name(name: object) -> str:
    """`Fan Out`, `FAN_OUT` and `fan‑out` are one name."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", str(name)).casefold())
