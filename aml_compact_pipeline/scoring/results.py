"""What `score` and `compare` return."""

from dataclasses import dataclass, fields
from typing import Any

from aml_compact_pipeline.core.display import html_table
from aml_compact_pipeline.estimation import Metric, Ranking
from aml_compact_pipeline.release import Labelling
from aml_compact_pipeline.scoring import comparison_text, score_text
from aml_compact_pipeline.scoring.committee import Committee
from aml_compact_pipeline.scoring.figures import (
    Ablation,
    Access,
    AlertScore,
    Bar,
    ByAttempt,
    Cost,
    Difference,
    Figures,
    GoldenScore,
    Grouping,
    NonAnswers,
    Parsing,
    Result,
    RunFigures,
    RunVariation,
    Threshold,
    TypologyScore,
)
from aml_compact_pipeline.scoring.investigation import InvestigationScore
from aml_compact_pipeline.scoring.wording import provenance


@dataclass(frozen=True, kw_only=True)
class Basis(Result):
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
    flag_everything: Figures
    caveats: list[str]
    """Sentences that belong wherever one of the figures stands."""
    warnings: list[str]

    @property
    def title(self) -> str:
        return provenance(vars(self))


@dataclass(frozen=True, kw_only=True)
class Performance(Result):
    """One predictor's figures, as means over its runs."""

    precision: Metric
    recall: Metric
    f1: Metric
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
    unweighted: Figures
    typology: TypologyScore | None
    average_precision: float | None
    per_run: list[RunFigures]
    run_variation: RunVariation | None
    non_answers: NonAnswers | None
    parser: Parsing | None
    bars: list[Bar]
    access: Access
    threshold: Threshold | None = None
    cost: Cost | None = None
    curve: Ranking | None = None
    by_attempt: ByAttempt | None = None
    by: Grouping | None = None
    committee: Committee | None = None
    golden: GoldenScore | None = None
    investigation: InvestigationScore | None = None
    description: str | None = None
    """A baseline's. Only a baseline has the key `exact`."""
    exact: dict[str, float] | None = None

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | ({} if self.description is None else {"exact": self.exact})


@dataclass(frozen=True, kw_only=True)
class Score(Basis, Performance):
    """What a predictor would score on the whole test partition."""

    alerts: list[AlertScore]

    def _repr_html_(self) -> str:
        tables = score_text.score_tables(self)
        return _html(self.title, tables, [*score_text.score_notes(self), *self.caveats])


@dataclass(frozen=True, kw_only=True)
class Standing(Performance):
    """A predictor in a comparison."""

    name: str
    kind: str
    """`model` for the user's own, and otherwise the baseline's kind."""
    ablation: Ablation | None = None


@dataclass(frozen=True)
class Correction:
    method: str
    comparisons: int


@dataclass(frozen=True, kw_only=True)
class Comparison(Basis):
    """Predictors by falling F1, and each pair's difference."""

    verdict: list[str]
    correction: Correction
    predictors: list[Standing]
    differences: list[Difference]
    discriminability: dict[str, Any] | None

    def _repr_html_(self) -> str:
        tables = comparison_text.comparison_tables(self)
        return _html(" ".join(self.verdict), tables, [self.title, *comparison_text.comparison_notes(self)])


def part(result: Result, kind: type[Result]) -> dict[str, Any]:
    """The attributes that `result` has as a `kind`, from which to make another of that kind."""
    return {field.name: getattr(result, field.name) for field in fields(kind)}


def _html(title: str, tables: list[list[list[str]]], notes: list[str]) -> str:
    return "".join(
        html_table(
            "" if place else title,
            [dict(zip(header, row, strict=True)) for row in rows],
            notes if place == len(tables) - 1 else (),
        )
        for place, (header, *rows) in enumerate(tables)
    )
