"""How well a predictor names the typology of illicit cases."""

import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from aml_compact_pipeline.core.metrics import f1
from aml_compact_pipeline.core.sheets.cells import BLANKS
from aml_compact_pipeline.scoring.figures import TypologyScore
from aml_compact_pipeline.scoring.tally import Tally

NONE = "none"


class Naming(NamedTuple):
    """The typologies of the typed illicit cases, and what each run called them."""

    typed: np.ndarray
    """By case."""
    truth: np.ndarray
    said: np.ndarray
    """Runs × cases. An unflagged or unnamed case is `none`."""
    known: set[str]


def naming_of(tally: Tally, names: Sequence[str] | None) -> Naming | None:
    """None if the cases or the runs name no typology."""
    cases, runs = tally.cases, tally.runs
    if "typology" not in cases or not any(
        "typology" in run and run["typology"].notna().any() for run in runs
    ):
        return None
    known = {plain_name(name): name for name in [*cases["typology"].dropna().unique(), *(names or ())]}
    known |= {plain_name(blank): NONE for blank in BLANKS}

    def spelt(table: pd.DataFrame) -> np.ndarray:
        codes, given = pd.factorize(table.reindex(columns=["typology"])["typology"])
        return np.array([*(known.get(plain_name(name), plain_name(name)) for name in given), NONE], object)[
            codes
        ]

    truth = spelt(cases)
    typed = tally.sample.illicit & (truth != NONE)
    said = np.where(tally.flags, [spelt(run) for run in runs], NONE)
    return Naming(typed, truth, said, set(known.values())) if (typed & ~tally.failed).any() else None


def typology_scores(tally: Tally, names: Sequence[str] | None) -> TypologyScore | None:
    """Means over the runs that answered any typed case."""
    if (naming := naming_of(tally, names)) is None:
        return None
    scores = [
        [macro_f1(naming.truth[chosen], said[chosen]) for chosen in (answered, answered & flagged)]
        for said, flagged, answered in zip(
            naming.said, tally.flags, naming.typed & ~tally.failed, strict=True
        )
        if answered.any()
    ]
    overall, on_true_positives = np.mean(scores, axis=0).tolist()
    return TypologyScore(
        f1=overall,
        f1_on_true_positives=on_true_positives,
        cases=int(naming.typed.sum()),
        unknown_names=sorted(set(naming.said[:, naming.typed].ravel()) - naming.known),
        failed=int(tally.failed[:, naming.typed].sum()),
    )


def macro_f1(truth: np.ndarray, said: np.ndarray) -> float:
    """The mean F1 over the union of true and predicted labels."""
    scores = [f1(truth == name, said == name) for name in np.union1d(truth, said)]
    return float(np.mean(scores)) if scores else 0.0


def plain_name(name: object) -> str:
    """`Fan Out`, `FAN_OUT` and `fan‑out` are one name."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", str(name)).casefold())
