"""What became of each case in a run, and the system that a model is set against."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from aml_compact_pipeline.release import Release
from aml_compact_pipeline.scoring import NONE, failures_of, plain_name

Runs = Sequence[pd.DataFrame]
"""Repeated runs of one predictor, each in the order of the release's cases. A stopped run has fewer."""
Predictors = Mapping[str, Runs]

OUTCOMES = ("true_positive", "false_negative", "false_positive", "true_negative")
RIGHT = ("true_positive", "true_negative")
NO_PATTERN, NOT_FLAGGED = "no pattern", "not flagged"


@dataclass(frozen=True)
class Reference:
    """The boosters, a user's own scores, or a golden release's rules."""

    name: str
    flagged: np.ndarray
    typology: np.ndarray | None = None

    def as_run(self, cases: pd.DataFrame) -> pd.DataFrame:
        return run_of(cases, self.flagged).assign(typology=self.typology)


def reference_of(release: Release, cases: pd.DataFrame) -> Reference:
    if release.manifest.threshold is not None:
        return Reference(
            release.manifest.scorer, cases["score"].to_numpy(float) >= release.manifest.threshold
        )
    return Reference("rules", cases["rule_prediction"].to_numpy() == 1, texts(cases, "rule_category"))


def illicit(cases: pd.DataFrame) -> np.ndarray:
    return cases["label"].to_numpy() == 1


def flagged(run: pd.DataFrame) -> np.ndarray:
    """A non-answer is not flagged. Nor is a failed request, which each measure sets apart."""
    return run["prediction"].fillna(0).to_numpy() == 1


def answered(run: pd.DataFrame) -> np.ndarray:
    return run["prediction"].notna().to_numpy()


def presence(cases: pd.DataFrame, runs: Runs) -> np.ndarray:
    """Runs × cases: a factor for each weight. A failed request has 0, and its stratum's others make it up."""
    present = 1.0 * ~failures_of(runs)
    if present.all():
        return present
    truth, weight = illicit(cases), cases["ht_weight"].to_numpy()
    strata = np.where(truth & (weight == 1), 0, pd.factorize(cases["stratum"])[0] + 1)
    for run in present:
        # The second grouping makes up for a stratum with no answer at all.
        for group in (strata, 1 * truth):
            held = np.bincount(group, run * weight)
            run *= (np.bincount(group, weight) / np.where(held > 0, held, 1))[group]
    return present


def outcomes(cases: pd.DataFrame, run: pd.DataFrame) -> np.ndarray:
    return np.array(OUTCOMES)[2 * ~illicit(cases) + ~flagged(run)]


def texts(run: pd.DataFrame, column: str) -> np.ndarray:
    """An optional column as text, empty where it is null or absent."""
    if column not in run:
        return np.full(len(run), "", dtype=object)
    return run[column].astype("string").fillna("").to_numpy(object)


def named_typologies(cases: pd.DataFrame, run: pd.DataFrame) -> np.ndarray:
    """The typology that a run gave each case, in the release's spelling."""
    spelling = {plain_name(name): name for name in set(texts(cases, "typology"))}
    spelling |= {"": NO_PATTERN, NONE: NO_PATTERN}
    said = pd.Series(texts(run, "typology"))
    spelt = {name: spelling.setdefault(plain_name(name), name) for name in sorted(set(said))}
    return np.where(flagged(run), said.map(spelt).to_numpy(object), NOT_FLAGGED)


def trace_texts(run: pd.DataFrame) -> list[str]:
    """All that the model wrote: its answer, after any reasoning that the provider returned apart."""
    parts = zip(texts(run, "reasoning"), texts(run, "answer"), strict=True)
    return [f"{reasoning}\n\n{answer}".strip() for reasoning, answer in parts]


def traces(cases: pd.DataFrame, runs: Runs) -> pd.DataFrame:
    """Each verdict that came with text: case_id, run (from 1), label, outcome, right, trace, transcript."""
    frames = []
    for number, run in enumerate(runs, 1):
        frame = pd.DataFrame(
            {
                "case_id": cases["case_id"].to_numpy(),
                "run": number,
                "label": cases["label"].to_numpy(),
                "outcome": outcomes(cases, run),
                "right": flagged(run) == illicit(cases),
                "trace": pd.Series(trace_texts(run), dtype=object),
                "transcript": pd.Series(texts(run, "transcript"), dtype=object),
            }
        )
        frames.append(frame[answered(run) & (frame["trace"] != "")])
    return pd.concat(frames, ignore_index=True)


def run_of(cases: pd.DataFrame, flags: np.ndarray) -> pd.DataFrame:
    """0/1 answers in the shape of a predictions file that has been read."""
    return pd.DataFrame(
        {
            "case_id": cases["case_id"].to_numpy(),
            "prediction": pd.array(np.asarray(flags, np.int8), dtype="Int8"),
            "status": None,
            "typology": None,
            "probability": np.nan,
        }
    )


def share(part: float, whole: float) -> float | None:
    """None where there is nothing to take a share of, since 0 would read as a finding."""
    return float(part / whole) if whole else None
