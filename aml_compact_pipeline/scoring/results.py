"""A score: what one predictor would achieve on the whole test partition."""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from math import nan
from typing import Any, Self, get_args

import numpy as np

from aml_compact_pipeline.core.display import Block, Figure, Result, TextTable, Title
from aml_compact_pipeline.core.metrics import f1_of_counts
from aml_compact_pipeline.estimation import ALPHA, Metric
from aml_compact_pipeline.release import Labelling, Release, labelling
from aml_compact_pipeline.scoring.figures.access import Access
from aml_compact_pipeline.scoring.figures.answers import NonAnswers, Parsing, RunVariation
from aml_compact_pipeline.scoring.figures.base import (
    METRICS,
    Intervals,
    Rates,
    ScoreFigure,
    Subject,
    whole_if_so,
)
from aml_compact_pipeline.scoring.figures.by_attempt import ByAttempt
from aml_compact_pipeline.scoring.figures.cost import Cost
from aml_compact_pipeline.scoring.figures.curve import RankingScore
from aml_compact_pipeline.scoring.figures.differences import Bar, standing_sentence
from aml_compact_pipeline.scoring.figures.gated import Gated
from aml_compact_pipeline.scoring.figures.golden import GoldenScore
from aml_compact_pipeline.scoring.figures.groups import Grouping
from aml_compact_pipeline.scoring.figures.investigation import InvestigationScore
from aml_compact_pipeline.scoring.figures.threshold import Threshold
from aml_compact_pipeline.scoring.figures.typology import TypologyScore
from aml_compact_pipeline.scoring.predictions.inputs import Ablation
from aml_compact_pipeline.scoring.predictions.runs import recorded_predictors
from aml_compact_pipeline.scoring.tally import Tally
from aml_compact_pipeline.scoring.validation.committee import Committee
from aml_compact_pipeline.scoring.validation.drift import Drift
from aml_compact_pipeline.scoring.validation.fairness import Fairness
from aml_compact_pipeline.scoring.withholding import Withholds, blank, unsteady_note
from aml_compact_pipeline.scoring.wording import (
    ALONE,
    ALONE_MEANING,
    CENSUS_NOTE,
    UNNAMED,
    failed_note,
    led_by,
    provenance,
    unanswered_note,
)

_BY_CONSTRUCTION = " by construction"


@dataclass(frozen=True)
class RunFigures(Rates, Withholds):
    true_positives: float
    false_positives: float

    fragile = ("precision", "f1", "false_positives")


@dataclass(frozen=True)
class AlertScore(Intervals):
    name: str
    exact: dict[str, float] | None


@dataclass(frozen=True)
class Background:
    """What is known of a user's predictor beyond its runs."""

    ablation: Ablation | None = None
    threshold: Threshold | None = None
    trained: bool | None = None


@dataclass(frozen=True, kw_only=True)
class Basis(Figure):
    """The cases and the method that figures rest on."""

    dataset: str | None
    version: str | None
    simulated: bool | None
    split: str | None
    labelling: Labelling | None
    """These five are None for a plain table, which does not say where it came from."""
    design: str
    interval: str
    confidence: float
    assumption: str | None
    cases: int
    illicit: int
    """Illicit cases, which are all the illicit rows unless `illicit_sampled`."""
    illicit_sampled: bool
    population: int
    flag_everything: Rates
    caveats: list[str]
    """Sentences that belong wherever one of the figures stands."""
    warnings: list[str]

    @property
    def title(self) -> str:
        return provenance(vars(self))

    @property
    def any_unknown(self) -> bool:
        """If so, values are for the rows with an outcome, and only the intervals for all rows."""
        return self.labelling is not None and self.labelling.any_unknown

    def constructed(self, kind: str) -> str:
        """Words for a predictor that has its recall only because it chose which rows got a label."""
        chose = kind == "alert" and self.labelling is not None and self.labelling.alert_recall_by_construction
        return _BY_CONSTRUCTION * chose


@dataclass(frozen=True, kw_only=True)
class Performance(Intervals, Result):
    """One predictor's figures, as means over its runs. All but `gated` are of the predictor alone."""

    answered_alone: bool
    """False if it answered only behind the gate. Values are then NaN, and intervals allow for anything."""
    missed: Metric
    """Illicit rows that it does not flag."""
    steady: bool
    """False while a few sampled cases decide precision and F1. Values that rest on them are then NaN."""
    predictor: str | None
    runs: int
    cases: int
    failed: int
    """Requests that failed. Every interval allows for either outcome of each."""
    precision_lift: Metric
    unweighted: Rates
    per_run: list[RunFigures]
    bars: list[Bar]
    access: Access
    threshold: Threshold | None = None
    description: str | None = None
    """A baseline's. Only a baseline has the key `exact`."""
    exact: dict[str, float] | None = None

    # Each field whose type is a ScoreFigure is computed by that class, and shown in this order.
    gated: Gated | None = None
    by_attempt: ByAttempt | None = None
    typology: TypologyScore | None
    curve: RankingScore | None = None
    run_variation: RunVariation | None
    non_answers: NonAnswers | None
    parser: Parsing | None
    cost: Cost | None = None
    golden: GoldenScore | None = None
    investigation: InvestigationScore | None = None
    committee: Committee | None = None
    drift: Drift | None = None
    fairness: Fairness | None = None
    by: Grouping | None = None

    @property
    def figures(self) -> list[ScoreFigure]:
        return [each for key in FIGURES if (each := getattr(self, key))]

    def withheld(self) -> Self:
        parts = ("precision", "f1", "precision_lift", "per_run", "bars", *FIGURES)
        return replace(self, **{name: blank(getattr(self, name)) for name in parts})

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | ({} if self.description is None else {"exact": self.exact})


FIGURES: dict[str, type[ScoreFigure]] = {
    each.name: kind
    for each in fields(Performance)
    for kind in get_args(each.type)
    if ScoreFigure in getattr(kind, "__mro__", ())
}


@dataclass(frozen=True, kw_only=True)
class Score(Basis, Performance):
    """What a predictor would score on the whole test partition."""

    alerts: list[AlertScore]

    @classmethod
    def of(cls, subject: Subject) -> Self:
        """`Benchmark` adds what sets it beside other predictors, and withholds what is not steady."""
        tally, release, estimate, metrics = subject.tally, subject.release, subject.estimate, subject.metrics
        sample, counts, plain, precision = (
            tally.sample,
            tally.counts,
            tally.counts.unweighted,
            metrics["precision"],
        )
        prevalence = float(counts.illicit / sample.rows)
        unweighted = _by_run(plain.found, plain.false_positives, plain.illicit)
        asked = len(tally.cases) - (0 if tally.unasked is None else int(tally.unasked.sum()))
        figures: dict[str, Any] = {key: subject.figure(kind) for key, kind in FIGURES.items()}
        caveats = [
            estimate.assumption,
            failed_note(subject.failed, asked * len(tally.runs))
            if subject.failed
            else not sample.design.weighted and CENSUS_NOTE,
            *(note for each in figures.values() if each for note in each.caveats()),
        ]
        return cls(
            **origin_of(release),
            **figures,
            precision=precision,
            recall=metrics["recall"],
            f1=metrics["f1"],
            split=release.split_name if release else None,
            labelling=labelling.labelling_of(release.manifest)
            if release and release.split_name == "test"
            else None,
            design=sample.design.name,
            interval=subject.interval,
            confidence=1 - ALPHA,
            assumption=estimate.assumption,
            answered_alone=subject.alone,
            steady=estimate.steady and subject.alone,
            predictor=next(iter(recorded_predictors(tally.runs)), None),
            runs=len(tally.runs),
            cases=asked,
            illicit=int(sample.illicit.sum()),
            illicit_sampled=sample.illicit_sampled,
            missed=estimate.missed if subject.alone else blank(estimate.missed),
            population=sample.rows,
            failed=subject.failed,
            precision_lift=Metric(
                precision.value / prevalence,
                precision.low / (estimate.illicit.high / sample.all_rows),
                precision.high / (max(estimate.illicit.low, 1) / sample.all_rows),
            ),
            flag_everything=Rates(prevalence, 1.0, float(f1_of_counts(prevalence, 0, 1 - prevalence))),
            unweighted=Rates(
                *(
                    float(np.mean([getattr(run, name) for run in unweighted])) if subject.alone else nan
                    for name in METRICS
                )
            ),
            per_run=_by_run(counts.found, counts.false_positives, counts.illicit) if subject.alone else [],
            exact=tally.exact,
            caveats=[note for note in caveats if note],
            warnings=[*sample.warnings, *_unanswered_classes(tally)],
            access=Access(None, None),
            alerts=[],
            bars=[],
        )

    def stated(self) -> Self:
        """As users get it: with NaN in place of each value that is not steady."""
        whose = f" {ALONE.lower()}" * bool(self.gated)
        note = unsteady_note(whose) if self.answered_alone else unanswered_note([UNNAMED])
        return self if self.steady else replace(self.withheld(), caveats=[note, *self.caveats])

    def blocks(self) -> Iterator[Block]:
        yield Title(self.title)
        yield from filter(None, [self.predictor and f"Predictor: {self.predictor}", self.description])
        yield from self.tables()
        meanings = [*[ALONE_MEANING] * self.answered_alone, self.gated.meaning] if self.gated else []
        for lines in filter(None, (meanings, list(self.sentences()), self.caveats)):
            yield from ["", *lines]

    def tables(self) -> Iterator[TextTable]:
        if self.answered_alone:
            yield self._alone()
        yield from (table for each in self.figures for table in each.tables())

    def _alone(self) -> TextTable:
        mean = f" (mean of {self.runs} runs)" * (self.runs > 1)
        title = "On the rows with an outcome" if self.any_unknown else "Estimate"
        rows = [
            self.row("On the whole test partition" if self.exact else title + mean),
            self.ends_row(self.failed),
        ]
        if self.any_unknown:
            rows[1][0] += ", all rows"
        elif self.description is None and "exact" in rows[1]:
            rows[1][0] += ", these answers"
        rows += [row for each in self.figures for row in each.rows()]
        constructed = self.constructed("alert")
        for alert in self.alerts:
            if self.description is not None and alert.name == self.predictor:
                rows[0][2] += constructed
                continue
            rows.append(
                alert.row(f"Alerts: {alert.name}" + " (exact)" * bool(alert.exact and not constructed))
            )
            rows[-1][2] += constructed
            rows += [] if alert.exact else [alert.ends_row(self.failed)]
        rows.append(self.flag_everything.row("Flag everything"))
        if self.population > self.cases and not self.exact:
            rows.append(self.unweighted.row("Unweighted (these cases only)"))
        return TextTable([ALONE if self.gated else "", "Precision", "Recall", "F1"], rows)

    def sentences(self) -> Iterator[str]:
        if self.committee:
            yield from self.committee.judgement()
        if self.bars:
            standing = standing_sentence(self.bars[0].first, {bar.title: bar for bar in self.bars})
            yield led_by(ALONE if self.gated else "", standing)
        if self.gated:
            yield from self.gated.judgement()
        yield from self.access.sentences()
        if self.steady:
            alone = " alone" * bool(self.gated)
            yield f"Precision lift{alone}: {self.precision_lift.value:,.2f}× the share of illicit rows."
        yield from (sentence for each in self.figures for sentence in each.sentences())


def origin_of(release: Release | None) -> dict[str, Any]:
    """All null for a plain table, which does not say where it came from."""
    if release is None:
        return dict.fromkeys(("dataset", "version", "simulated"))
    return {
        "dataset": release.dataset,
        "version": release.version,
        "simulated": release.manifest.source.simulated,
    }


def part(result: Result, kind: type[Result]) -> dict[str, Any]:
    """The attributes that `result` has as a `kind`, from which to make another of that kind."""
    return {field.name: getattr(result, field.name) for field in fields(kind)}


def _unanswered_classes(tally: Tally) -> list[str]:
    asked = True if tally.unasked is None else ~tally.unasked
    classes = {"illicit": tally.sample.illicit & asked, "benign": ~tally.sample.illicit & asked}
    return [
        f"Every request for a{'n' * (name == 'illicit')} {name} case failed in a run, so the estimates mean "
        "nothing. Only the intervals hold."
        for name, chosen in classes.items()
        if chosen.any() and tally.failed[:, chosen].all(axis=1).any()
    ]


def _by_run(found: np.ndarray, false: np.ndarray, illicit: float) -> list[RunFigures]:
    return [
        RunFigures(
            precision=caught / (caught + wrong) if caught else 0.0,
            recall=caught / illicit,
            f1=float(f1_of_counts(caught, illicit - caught, wrong)),
            true_positives=whole_if_so(caught),
            false_positives=wrong,
        )
        for caught, wrong in zip(found.tolist(), false.tolist(), strict=True)
    ]
