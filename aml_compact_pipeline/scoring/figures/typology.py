"""How well a predictor names the typology of illicit cases."""

import re
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pandas as pd

from aml_compact_pipeline.core.display import percent
from aml_compact_pipeline.core.errors import some
from aml_compact_pipeline.core.metrics import f1, f1_of_counts
from aml_compact_pipeline.core.sheets.cells import BLANKS
from aml_compact_pipeline.estimation import Metric
from aml_compact_pipeline.scoring.figures.base import ScoreFigure, Subject
from aml_compact_pipeline.scoring.wording import ends

NONE = "none"


@dataclass(frozen=True)
class TypologyScore(ScoreFigure):
    """Macro F1 over illicit cases of known typology, less those whose request failed."""

    f1: float
    f1_on_true_positives: float
    cases: int
    unknown_names: list[str]
    failed: int
    by_attempt: Metric | None = field(repr=False)
    too_few: bool = field(repr=False)

    @classmethod
    def of(cls, subject: Subject) -> Self | None:
        """Means over the runs that answered any typed case."""
        tally = subject.tally
        if "typology" not in tally.cases or not any(
            "typology" in run and run["typology"].notna().any() for run in tally.runs
        ):
            return None
        names = [
            *tally.cases["typology"].dropna().unique(),
            *(subject.release.typologies if subject.release else ()),
        ]
        known = {plain_name(name): name for name in names} | {plain_name(blank): NONE for blank in BLANKS}
        truth = _spelt(tally.cases, known)
        said = np.where(tally.flags, [_spelt(run, known) for run in tally.runs], NONE)
        typed = tally.sample.illicit & (truth != NONE)
        scores = [
            [macro_f1(truth[chosen], own[chosen]) for chosen in (answered, answered & flagged)]
            for own, flagged, answered in zip(said, tally.flags, typed & ~tally.failed, strict=True)
            if answered.any()
        ]
        if not scores:
            return None
        (overall, on_true_positives), failed, wider = (
            np.mean(scores, axis=0).tolist(),
            tally.failed[:, typed],
            None,
        )
        if attempts := None if subject.brief else tally.attempts:
            bounded = _either_way(overall, truth[typed], said[:, typed], failed)
            wider = attempts.among(typed).macro_f1(truth, said).around(bounded, additive=True)
        return cls(
            f1=overall,
            f1_on_true_positives=on_true_positives,
            cases=int(typed.sum()),
            unknown_names=sorted(set(said[:, typed].ravel()) - set(known.values())),
            failed=int(failed.sum()),
            by_attempt=wider,
            too_few=attempts is None or attempts.too_few,
        )

    def sentences(self) -> Iterator[str]:
        wider = f" (by attempt, {ends(self.by_attempt)})" if self.by_attempt and not self.too_few else ""
        yield (
            f"Typology F1: {percent(self.f1)}{wider} on {self.cases:,} typed illicit cases"
            f"{f', less {self.failed:,} failed requests' if self.failed else ''}; "
            f"{percent(self.f1_on_true_positives)} on those that were flagged."
        )
        if self.unknown_names:
            yield f"Not typologies of these cases, so counted wrong: {some(self.unknown_names)}."


def macro_f1(truth: np.ndarray, said: np.ndarray) -> float:
    """The mean F1 over the union of true and predicted labels."""
    scores = [f1(truth == name, said == name) for name in np.union1d(truth, said)]
    return float(np.mean(scores)) if scores else 0.0


def plain_name(name: object) -> str:
    """`Fan Out`, `FAN_OUT` and `fan‑out` are one name."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", str(name)).casefold())


def _spelt(table: pd.DataFrame, known: Mapping[str, str]) -> np.ndarray:
    """Each case's typology as the release spells it, or `none`."""
    codes, given = pd.factorize(table.reindex(columns=["typology"])["typology"])
    return np.array([*(known.get(plain_name(name), plain_name(name)) for name in given), NONE], object)[codes]


def _either_way(value: float, truth: np.ndarray, said: np.ndarray, failed: np.ndarray) -> Metric:
    """With the least and the most that failed requests could make of it."""
    if not failed.any():
        return Metric(value, value, value)
    low = float(np.mean([_least_f1(truth, *run) for run in zip(said, failed, strict=True)]))
    high = float(np.mean([macro_f1(truth, run) for run in np.where(failed, truth, said)]))
    return Metric(value, min(value, low), max(value, high))


def _least_f1(truth: np.ndarray, said: np.ndarray, failed: np.ndarray) -> float:
    """A bound on macro F1: as if every failed case were missed in its own class and named in each other."""
    true, named = (each == np.union1d(truth, said)[:, None] for each in (truth, said))
    named = np.where(failed, ~true, named)
    cells = (true & named, true & ~named, ~true & named)
    return float(f1_of_counts(*(cell.sum(axis=1) for cell in cells)).mean())
