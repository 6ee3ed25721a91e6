"""Why predictors fail on a release: every figure of each, in one JSON object.

A key that ends in `_cases` counts cases of the sample. One that ends in `_rows` is weighted, and estimates
rows of the whole test partition.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from statistics import fmean
from typing import Any, Self

import pandas as pd

from aml_compact_pipeline.core.display import Block, Figure, Title, count, percent
from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.core.metrics import f1, kendall_tau
from aml_compact_pipeline.core.threads import limited
from aml_compact_pipeline.diagnosis.grounding import Grounder
from aml_compact_pipeline.diagnosis.hybrids import Hybrids
from aml_compact_pipeline.diagnosis.measures import ErrorOverlap, OverPrediction
from aml_compact_pipeline.diagnosis.outcomes import Predictors, Runs, flagged, illicit, reference_of, traces
from aml_compact_pipeline.diagnosis.shortcut import Shortcut, signs_of
from aml_compact_pipeline.diagnosis.traces import Traces
from aml_compact_pipeline.diagnosis.typologies import Typologies
from aml_compact_pipeline.estimation import Metric
from aml_compact_pipeline.evaluation import Stress, saved_stress
from aml_compact_pipeline.release import Release, labelling
from aml_compact_pipeline.sampling import design_named
from aml_compact_pipeline.scoring import (
    CENSUS_NOTE,
    FAILED,
    Benchmark,
    Gated,
    Subject,
    ends,
    failed_note,
    score_runs,
)


@dataclass(frozen=True)
class Scores(Figure):
    runs: int
    cases: int
    """Fewer than the release's, for a run that was stopped."""
    precision: Metric
    recall: Metric
    f1: Metric
    assumption: str | None
    caveats: list[str]
    unweighted_f1: float
    non_answer_cases: dict[str, float]
    answered_alone: bool = True

    @classmethod
    def of(cls, release: Release, cases: pd.DataFrame, runs: Runs, interval: str) -> Self:
        score = score_runs(cases, runs, interval=interval, design=release.design)
        statuses = score.non_answers.by_status if score.non_answers else {}
        caveats = [failed_note(score.failed, len(cases) * len(runs))] if score.failed else []
        if len(cases) < (available := sum(stratum.sampled for stratum in release.manifest.strata)):
            caveats.append(
                f"It was stopped after {len(cases):,} of {available:,} cases, and is weighted for those."
            )
        metrics = score.precision, score.recall, score.f1
        missing = {status: size / len(runs) for status, size in statuses.items()}
        return cls(score.runs, len(cases), *metrics, score.assumption, caveats, score.unweighted.f1, missing)

    @classmethod
    def behind_gate(cls, subject: Subject, cases: pd.DataFrame, runs: Runs) -> Self:
        """Of a predictor that has answered only there."""
        gated = replace(subject, brief=True).figure(Gated)
        assert gated
        caveats = [
            "It answered only the cases behind the gate. Its score is that of a reviewer there, and the "
            "other figures count only the rows behind the gate.",
            *[failed_note(gated.failed, len(cases) * len(runs))] * bool(gated.failed),
        ]
        plain = fmean(f1(illicit(cases), flagged(run)) for run in runs)
        missing = (pd.concat(run["status"] for run in runs).value_counts() / len(runs)).to_dict()
        metrics = gated.precision, gated.recall, gated.f1
        return cls(len(runs), len(cases), *metrics, None, caveats, plain, missing, answered_alone=False)

    def sentences(self) -> Iterator[str]:
        interval = ends(self.f1, FAILED in self.non_answer_cases)
        question = "alone" if self.answered_alone else "behind the gate"
        value, plain = percent(self.f1.value), percent(self.unweighted_f1)
        yield f"F1 {question} {value} ({interval}); unweighted {plain}."
        yield from filter(None, [self.assumption, *self.caveats])
        if missing := [
            f"{count(n)} {status}" for status, n in self.non_answer_cases.items() if status != FAILED
        ]:
            yield f"Cases without a verdict, counted as not flagged: {', '.join(missing)}."


@dataclass(frozen=True)
class Diagnosed:
    """One predictor. Its JSON holds the keys of its scores and of all its figures."""

    scores: Scores
    figures: list[Figure]
    shortcut: Shortcut
    stress: Stress | None

    def to_dict(self) -> dict[str, Any]:
        own = {key: value for each in (self.scores, *self.figures) for key, value in each.to_dict().items()}
        twins = {"stress": self.stress.to_dict()} if self.stress else {}
        return own | {"shortcut": self.shortcut.to_dict()} | twins

    def title(self, name: str) -> Title:
        return Title(name + f" (means over {self.scores.runs} runs)" * (self.scores.runs > 1))


@dataclass(frozen=True)
class Diagnosis(Figure):
    """It is also indexed as its JSON is."""

    dataset: str
    version: str
    simulated: bool
    design: str
    interval: str
    reference: str
    caveats: list[str]
    predictors: dict[str, Diagnosed]
    rank_correlation: dict[str, float] | None

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"predictors": {name: one.to_dict() for name, one in self.predictors.items()}}

    def __getitem__(self, key: str) -> Any:
        return self.to_dict()[key]

    def sentences(self) -> Iterator[str]:
        if ranks := self.rank_correlation:
            yield (
                "Rank correlation of weighted and unweighted F1 across predictors: "
                f"Spearman {ranks['spearman']:.2f}, Kendall {ranks['kendall']:.2f}."
            )

    def blocks(self) -> Iterator[Block]:
        whose = title(self.dataset, self.version, self.simulated)
        yield f"{whose}; design {self.design}, {self.interval} 95% interval."
        if design_named(self.design).weighted:
            yield "Cases are counts in the sample. Rows are weighted estimates for the whole test partition."
        elif not any(FAILED in one.scores.non_answer_cases for one in self.predictors.values()):
            yield CENSUS_NOTE
        yield from self.caveats
        for name, one in self.predictors.items():
            yield one.title(name)
            for each in filter(None, (one.scores, *one.figures, one.shortcut, one.stress)):
                yield from each.blocks()
        for sentence in self.sentences():
            yield from ("", sentence)


@limited()
def diagnose(
    release: Release,
    predictors: Predictors,
    *,
    interval: str | None = None,
    grounder: Grounder | None = None,
    home: Home | None = None,
    gate: float | str | None = None,
) -> Diagnosis:
    """Each predictor is diagnosed on the cases that all of its runs reached. `home` holds any twins."""
    benchmark, grounder = Benchmark.of(release, texts=False, gate=gate), grounder or Grounder(release)
    interval, results = benchmark.interval(interval), {}
    signs = cache(partial(signs_of, release))
    for name, given in predictors.items():
        if (subject := benchmark.subject(given, interval, name)).alone:
            cases, runs = subject.tally.cases, subject.tally.runs
            scores = Scores.of(release, cases, runs, interval)
        else:
            cases, runs = benchmark.behind_gate(given)
            scores = Scores.behind_gate(subject, cases, runs)
        figures = [
            OverPrediction.of(cases, runs),
            ErrorOverlap.of(cases, runs, reference_of(release, cases)),
            Typologies.of(cases, runs),
            Traces.of(traces(cases, runs), grounder),
            Hybrids.of(benchmark, given, interval),
        ]
        shown = signs(frozenset(cases["case_id"]))
        shortcut = Shortcut.of(release, cases, runs, shown, interval if subject.alone else None)
        stress = saved_stress(home or Home.default(), release, given[0])
        results[name] = Diagnosed(scores, figures, shortcut, stress)
    stated = [
        one.scores
        for one in results.values()
        if one.scores.answered_alone and not math.isnan(one.scores.f1.value)
    ]
    return Diagnosis(
        **heading(release),
        design=release.manifest.design,
        interval=interval,
        reference=reference_of(release, benchmark.cases).name,
        caveats=labelling.caveats(release.manifest),
        predictors=results,
        rank_correlation=rank_correlation(
            [each.f1.value for each in stated], [each.unweighted_f1 for each in stated]
        ),
    )


def heading(release: Release) -> dict[str, Any]:
    simulated = release.manifest.source.simulated or release.manifest.kind == "golden"
    return {"dataset": release.dataset, "version": release.version, "simulated": simulated}


def title(dataset: str, version: str, simulated: bool) -> str:
    return f"{dataset} {version}" + ", simulated data" * simulated


def rank_correlation(weighted: list[float], unweighted: list[float]) -> dict[str, float] | None:
    """Whether ignoring the weights keeps the order of predictors. It takes three, not all tied."""
    if len(weighted) < 3 or len(set(weighted)) == 1 or len(set(unweighted)) == 1:
        return None
    return {
        "spearman": float(pd.Series(weighted).rank().corr(pd.Series(unweighted).rank())),
        "kendall": kendall_tau(weighted, unweighted),
    }
