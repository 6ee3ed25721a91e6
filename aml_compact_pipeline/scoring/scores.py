"""The figures of one predictor that need only its runs and the cases."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd

from aml_compact_pipeline.core.metrics import average_precision, f1_of_counts
from aml_compact_pipeline.estimation import ALPHA, Metric, estimate_counts
from aml_compact_pipeline.scoring.figures import (
    METRICS,
    Access,
    Cost,
    Figures,
    Intervals,
    NonAnswers,
    Parsing,
    RunFigures,
    RunVariation,
    Spending,
)
from aml_compact_pipeline.scoring.predictions import SPENT, recorded_predictors, text_of
from aml_compact_pipeline.scoring.results import Score
from aml_compact_pipeline.scoring.tally import Tally
from aml_compact_pipeline.scoring.typology import typology_scores
from aml_compact_pipeline.scoring.withholding import stated
from aml_compact_pipeline.scoring.wording import CENSUS_NOTE, failed_note


def score_runs(
    cases: pd.DataFrame,
    runs: Sequence[pd.DataFrame],
    *,
    interval: str | None = None,
    design: str | None = None,
    typologies: Sequence[str] | None = None,
) -> Score:
    """Score runs as `read_runs` gives them. `Benchmark.score` adds the rest of what `score` reports."""
    return stated(score_tally(Tally.of(cases, runs, design), interval, typologies))


def score_tally(tally: Tally, interval: str | None, typologies: Sequence[str] | None = None) -> Score:
    sample, counts, runs = tally.sample, tally.counts, tally.runs
    interval = sample.interval(interval)
    estimate = estimate_counts(counts, interval, sample.design)
    precision, recall, f1 = (
        Metric(*[tally.exact[name]] * 3) if tally.exact else getattr(estimate, name) for name in METRICS
    )
    prevalence = float(counts.illicit / sample.rows)
    per_run = _by_run(counts.found, counts.false_positives, counts.illicit)
    plain = counts.unweighted
    unweighted = _by_run(plain.found, plain.false_positives, plain.illicit)
    failed = int(tally.failed.sum())
    notes = [
        estimate.assumption,
        failed_note(failed, tally.failed.size) if failed else sample.design == "census" and CENSUS_NOTE,
    ]
    return Score(
        precision=precision,
        recall=recall,
        f1=f1,
        design=sample.design,
        interval=interval,
        confidence=1 - ALPHA,
        assumption=estimate.assumption,
        steady=estimate.steady,
        predictor=next(iter(recorded_predictors(runs)), None),
        runs=len(runs),
        cases=len(tally.cases),
        illicit=int(sample.illicit.sum()),
        illicit_sampled=sample.illicit_sampled,
        missed=estimate.missed,
        population=sample.rows,
        failed=failed,
        precision_lift=Metric(
            precision.value / prevalence,
            precision.low / (estimate.illicit.high / sample.all_rows),
            precision.high / (max(estimate.illicit.low, 1) / sample.all_rows),
        ),
        flag_everything=Figures(prevalence, 1.0, float(f1_of_counts(prevalence, 0, 1 - prevalence))),
        unweighted=Figures(*(float(np.mean([getattr(run, name) for run in unweighted])) for name in METRICS)),
        typology=typology_scores(tally, typologies),
        average_precision=_average_precision(tally),
        per_run=per_run,
        run_variation=run_variation(tally),
        non_answers=_non_answers(tally, interval),
        parser=_parsing(tally),
        cost=_cost(tally),
        caveats=[note for note in notes if note],
        warnings=[*sample.warnings, *_unanswered_classes(tally)],
        dataset=None,
        version=None,
        simulated=None,
        split=None,
        labelling=None,
        access=Access(None, None),
        alerts=[],
        bars=[],
    )


def run_variation(tally: Tally) -> RunVariation | None:
    if len(tally.runs) < 2:
        return None
    counts = tally.counts
    f1 = f1_of_counts(counts.found, counts.illicit - counts.found, counts.false_positives)
    return RunVariation(float(f1.std(ddof=1)), float(f1.min()), float(f1.max()))


def _unanswered_classes(tally: Tally) -> list[str]:
    classes = {"illicit": tally.sample.illicit, "benign": ~tally.sample.illicit}
    return [
        f"Every request for a{'n' * (name == 'illicit')} {name} case failed in a run, so the estimates mean "
        "nothing. Only the intervals hold."
        for name, chosen in classes.items()
        if tally.failed[:, chosen].all(axis=1).any()
    ]


def _by_run(found: np.ndarray, false: np.ndarray, illicit: float) -> list[RunFigures]:
    return [
        RunFigures(
            precision=caught / (caught + wrong) if caught else 0.0,
            recall=caught / illicit,
            f1=float(f1_of_counts(caught, illicit - caught, wrong)),
            true_positives=_whole_if_so(caught),
            false_positives=wrong,
        )
        for caught, wrong in zip(found.tolist(), false.tolist(), strict=True)
    ]


def _whole_if_so(number: float) -> float:
    return int(number) if float(number).is_integer() else float(number)


def _non_answers(tally: Tally, interval: str) -> NonAnswers | None:
    missing = np.array([run["prediction"].isna().to_numpy() for run in tally.runs])
    if not missing.any():
        return None
    statuses: Counter[str] = Counter()
    for run, unanswered in zip(tally.runs, missing, strict=True):
        statuses.update(text_of(run, "status")[unanswered].fillna("empty"))

    def supposing(answer: np.ndarray) -> Intervals:
        estimate = estimate_counts(tally.sample.counts(np.where(missing, answer, tally.flags)), interval)
        return Intervals(estimate.precision, estimate.recall, estimate.f1)

    return NonAnswers(
        count=int(missing.sum()),
        share=float(missing.mean()),
        by_status=dict(sorted(statuses.items())),
        best_case=supposing(tally.sample.illicit),
        worst_case=supposing(~tally.sample.illicit),
    )


def _average_precision(tally: Tally) -> float | None:
    """Only where every case of every run has a probability, which may be any score that ranks."""
    scores = tally.probabilities
    if np.isnan(scores).any():
        return None
    return float(
        np.mean([average_precision(tally.sample.illicit, run, tally.sample.weights) for run in scores])
    )


def _cost(tally: Tally) -> Cost | None:
    spent = np.array([tally.numbers(column).ravel() for column in SPENT])
    if not (reported := ~np.isnan(spent)).any():
        return None
    inputs, outputs, reasoning, money = (
        _whole_if_so(each[given].sum()) if given.any() else None
        for each, given in zip(spent, reported, strict=True)
    )
    answered = reported & ~tally.failed.ravel()
    means = (
        float(each[given].mean()) if given.any() else None
        for each, given in zip(spent, answered, strict=True)
    )
    return Cost(inputs, outputs, reasoning, money, int(reported.any(axis=0).sum()), Spending(*means))


def _parsing(tally: Tally) -> Parsing | None:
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
    return Parsing(sorted(versions), float(guessed.mean()) if len(guessed) else None)
