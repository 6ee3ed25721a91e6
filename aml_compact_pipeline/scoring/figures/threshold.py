"""Flagging by a predictor's probabilities, at a threshold chosen on the validation split."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from aml_compact_pipeline.core.display import percent
from aml_compact_pipeline.core.errors import UserError, some
from aml_compact_pipeline.core.metrics import best_threshold, f1
from aml_compact_pipeline.release import census
from aml_compact_pipeline.scoring.predictions.inputs import Given, Sources, read_one
from aml_compact_pipeline.scoring.predictions.runs import recorded_predictors
from aml_compact_pipeline.scoring.predictions.saved import cases_without_text, runs_in
from aml_compact_pipeline.scoring.tally import Tally

REVIEWED_THRESHOLD_NOTE = (
    "The validation cases stand only for rows with a label, and these cases for the reviewed rows too. So a "
    "threshold may flag a very different share of rows here, and need not suit them."
)


@dataclass(frozen=True)
class Threshold:
    """The probability from which a case counts as flagged, and how it did where it was chosen."""

    rule: str
    """`f1` or `budget`."""
    budget: float | None
    value: float
    validation_cases: int
    validation_f1: float
    validation_flagged: float
    """The share of validation rows that it flags."""

    def caveat(self, name: str) -> str:
        goal = "the highest F1" if self.budget is None else f"a budget of {100 * self.budget:g}% of rows"
        return (
            f"{name} is scored on its probabilities and not its verdicts, flagging from {self.value:.4g} up. "
            f"That was chosen for {goal} on {self.validation_cases:,} validation cases, where it flags "
            f"{percent(self.validation_flagged)} of rows with an F1 of {percent(self.validation_f1)}."
        )


def read_validation(given: Given, sources: Sources | None, name: str) -> Tally:
    """A predictor's runs on the validation split: those named, or else those saved beside its test runs."""
    if given.release is None:
        raise UserError("A table of cases has no validation split to choose a threshold on. Give a release.")
    split = given.release.split("validation")
    if sources is None:
        folders = dict.fromkeys(path.parent for path in given.paths)
        sources = [path for folder in folders for path in runs_in(folder, split.split_name)]
        if not sources:
            raise UserError(
                f"A threshold is chosen on validation answers, and {name} has none. Repeat its eval command "
                "with --split validation, or give their file with --validation."
            )
    cases = cases_without_text(split)
    runs = read_one(cases, split, sources, texts=False)
    if len(recorded := recorded_predictors([*given.runs, *runs])) > 1:
        raise UserError(
            f"The test and validation answers of {name} record different predictors: {some(recorded)}. "
            "A threshold suits only the predictor that it was chosen for."
        )
    return Tally.of(cases, runs, split.design)


def alert_budget(rule: str | float) -> float | None:
    """The share of rows that a rule allows to be flagged, or None for the rule `f1`."""
    text = str(rule).strip().lower()
    if text == "f1":
        return None
    try:
        share = float(text.removesuffix("%").replace(",", ".")) / (100 if text.endswith("%") else 1)
    except ValueError:
        share = 0
    if not 0 < share < 1:
        raise UserError(
            f"--threshold is {text!r}. Give f1, or the share of rows that may be alerted, such as 0.01 or 1%."
        )
    return share


def has_probabilities(runs: Sequence[pd.DataFrame]) -> bool:
    return all(run["probability"].notna().any() for run in runs)


def choose_threshold(validation: Tally, budget: float | None) -> Threshold:
    """One threshold for all runs: that of the highest weighted F1, or the lowest that keeps to a budget."""
    sample, answered = validation.sample, ~validation.failed
    strata = sample.strata_codes
    if not (answers := np.bincount(strata, answered.sum(axis=0))).all():
        raise UserError(
            "Every request of a stratum failed on the validation split, so no threshold can be chosen. "
            "Repeat that eval command to ask them again."
        )
    # The answered cases of a stratum stand for its failed ones too.
    case = answered.nonzero()[1]
    weight, illicit = (np.bincount(strata, sample.weights) / answers)[strata[case]], sample.illicit[case]
    verdicts = np.array([run["prediction"].notna() for run in validation.runs])
    scores = np.where(verdicts, validation.probabilities, np.nan)[answered]
    if np.isnan(scores).all():
        raise UserError("No validation answer has a probability. Evaluate that split with --confidence.")
    ranked = np.nan_to_num(scores, nan=np.nanmin(scores) - 1)
    cut = best_threshold(illicit, ranked, weight) if budget is None else _within(budget, ranked, weight)
    cut = max(cut, float(np.nanmin(scores)))
    flagged = ranked >= cut
    return Threshold(
        rule="f1" if budget is None else "budget",
        budget=budget,
        value=cut,
        validation_cases=len(validation.cases),
        validation_f1=f1(illicit, flagged, weight),
        validation_flagged=float(np.average(flagged, weights=weight)),
    )


def at_threshold(run: pd.DataFrame, threshold: Threshold) -> pd.DataFrame:
    """The run with each verdict replaced. An answer with no probability is not flagged."""
    flagged = (run["probability"] >= threshold.value).astype("Int8")
    run = run.assign(prediction=flagged.mask(run["prediction"].isna()))
    # Its verdicts on rows that are no cases were at another threshold.
    run.attrs.pop(census.BY_ROW, None)
    return run


def _within(budget: float, scores: np.ndarray, weight: np.ndarray) -> float:
    """Halfway between the last score that the budget pays for and the next."""
    cuts, place = np.unique(-scores, return_inverse=True)
    shares = np.bincount(place, weight).cumsum() / weight.sum()
    if not (paid := int(np.searchsorted(shares, budget * (1 + 1e-12), side="right"))):
        raise UserError(
            f"On the validation split, {shares[0]:.2%} of rows share the highest probability, so no "
            f"threshold keeps to a budget of {budget:.2%}. Give a larger budget, or f1."
        )
    last, following = -cuts[paid - 1], -cuts[min(paid, len(cuts) - 1)]
    halfway = last / 2 + following / 2
    return float(halfway if halfway > following else last)
