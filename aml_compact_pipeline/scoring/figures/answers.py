"""How a predictor answered: its variation between runs, its non-answers, and how its replies were read."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from aml_compact_pipeline.core.display import NOTHING, Block, percent
from aml_compact_pipeline.estimation import estimate_counts
from aml_compact_pipeline.scoring.figures.base import Intervals, ScoreFigure, Subject
from aml_compact_pipeline.scoring.predictions.runs import FAILED, text_of
from aml_compact_pipeline.scoring.wording import listed


@dataclass(frozen=True)
class RunVariation(ScoreFigure):
    """The spread of F1 between runs on the same cases. The intervals do not include it."""

    f1_sd: float
    f1_min: float
    f1_max: float
    runs: int = field(repr=False)

    fragile = ("f1_sd", "f1_min", "f1_max")

    @classmethod
    def of(cls, subject: Subject) -> Self | None:
        f1 = subject.tally.f1_by_run
        return cls(float(f1.std(ddof=1)), float(f1.min()), float(f1.max()), len(f1)) if len(f1) > 1 else None

    def sentences(self) -> Iterator[str]:
        if not math.isnan(self.f1_sd):
            yield (
                f"Between runs, F1 goes from {percent(self.f1_min)} to {percent(self.f1_max)}. "
                "The intervals do not include that."
            )

    def cells(self) -> dict[str, str]:
        return {"Runs": f"{self.runs} (SD {percent(self.f1_sd)})"}


@dataclass(frozen=True)
class NonAnswers(ScoreFigure):
    """Cases with no verdict, failed requests among them, and the result if all were right or all wrong."""

    count: int
    share: float
    by_status: dict[str, int]
    best_case: Intervals
    worst_case: Intervals
    own_share: float = field(repr=False)
    """Less the failed requests, which are not the model's doing."""

    fragile = ("best_case", "worst_case")

    @classmethod
    def of(cls, subject: Subject) -> Self | None:
        tally, sample = subject.tally, subject.tally.sample
        if not (missing := np.isnan(tally.numbers("prediction"))).any():
            return None
        statuses: Counter[str] = Counter()
        for run, unanswered in zip(tally.runs, missing, strict=True):
            statuses.update(text_of(run, "status")[unanswered].fillna("empty"))

        def supposing(answer: np.ndarray) -> Intervals:
            counts = sample.counts(np.where(missing, answer, tally.flags))
            return Intervals.of_estimate(estimate_counts(counts, subject.interval))

        return cls(
            count=int(missing.sum()),
            share=float(missing.mean()),
            by_status=dict(sorted(statuses.items())),
            best_case=supposing(sample.illicit),
            worst_case=supposing(~sample.illicit),
            own_share=float((missing & ~tally.failed).mean()),
        )

    def rows(self) -> Iterator[list[str]]:
        if self.own_share:
            yield self.best_case.row("If non-answers were all right")
            yield self.worst_case.row("If non-answers were all wrong")

    def sentences(self) -> Iterator[str]:
        if self.own_share:
            counts = ", ".join(
                f"{size:,} {status}" for status, size in self.by_status.items() if status != FAILED
            )
            yield f"Non-answers: {percent(self.own_share)} ({counts}). They count as not flagged."

    def cells(self) -> dict[str, str]:
        return {
            "Failed": f"{self.by_status[FAILED]:,}" if FAILED in self.by_status else NOTHING,
            "Non-answers": percent(self.own_share or None),
        }

    @classmethod
    def beside(cls, figures: Mapping[str, Self]) -> Iterator[Block]:
        if any(each.own_share for each in figures.values()):
            yield "Non-answers count as not flagged."


@dataclass(frozen=True)
class Parsing(ScoreFigure):
    versions: list[str]
    guessed: float | None
    """The share of verdicts that were not in the form asked for."""

    needs_all_cases = False

    @classmethod
    def of(cls, subject: Subject) -> Self | None:
        tally = subject.tally
        # A column of whole numbers with gaps is read as floats.
        versions = {
            version.removesuffix(".0")
            for run in tally.runs
            for version in text_of(run, "parser_version").dropna().unique()
        }
        guessed = tally.numbers("guessed")
        guessed = guessed[~np.isnan(guessed + tally.numbers("prediction"))]
        if not versions and not len(guessed):
            return None
        return cls(sorted(versions), float(guessed.mean()) if len(guessed) else None)

    def sentences(self) -> Iterator[str]:
        versions = f"Parser version {listed(self.versions)}" if self.versions else "Parser"
        guessed = "" if self.guessed is None else f": {percent(self.guessed)} of verdicts needed a guess"
        yield f"{versions}{guessed}."

    def cells(self) -> dict[str, str]:
        return {"Guessed": percent(self.guessed or None)}

    @classmethod
    def beside(cls, figures: Mapping[str, Self]) -> Iterator[Block]:
        if versions := sorted({version for each in figures.values() for version in each.versions}):
            yield f"Answers were read by parser version {listed(versions)}."
