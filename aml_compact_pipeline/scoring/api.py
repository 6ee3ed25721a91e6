"""`score` and `compare`, for Python and for the commands."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from aml_compact_pipeline.core.console import warn
from aml_compact_pipeline.core.errors import UserError, some
from aml_compact_pipeline.core.threads import limited
from aml_compact_pipeline.release import Release, load_release
from aml_compact_pipeline.scoring.benchmark import Benchmark, Cases, Runs
from aml_compact_pipeline.scoring.comparisons.comparison import Comparison
from aml_compact_pipeline.scoring.figures.threshold import (
    Threshold,
    alert_budget,
    at_threshold,
    choose_threshold,
    has_probabilities,
    read_validation,
)
from aml_compact_pipeline.scoring.predictions.evaluations import all_saved as every_saved
from aml_compact_pipeline.scoring.predictions.inputs import (
    Given,
    Named,
    Sources,
    read_given,
    read_with_ablations,
)
from aml_compact_pipeline.scoring.predictions.runs import is_gated
from aml_compact_pipeline.scoring.results import Background, Score

_NO_PROBABILITIES = "A threshold needs a probability column, as 'aml-compact eval --confidence' gives."


@limited()
def score(
    release: Cases,
    predictions: Sources | None = None,
    *,
    baseline: str | None = None,
    interval: str | None = None,
    by: str | None = None,
    split: str | None = None,
    threshold: str | float | None = None,
    validation: Sources | None = None,
    trained: bool = False,
    gate: float | str | None = None,
) -> Score:
    """Estimate what a predictor would score on the whole test partition, or on another `split`.

    `release` is a `Release`, any name that the commands take, or a table of cases. `predictions` is a path,
    a DataFrame, the result of `evaluate` or the name of a saved evaluation; a list is several runs of one
    predictor. `baseline` names one of the release's own predictors instead. `by` adds figures for each
    value of a column. `trained` marks a predictor that trained on labels.

    The result is of the predictor alone, and its `gated` of the predictor as a reviewer of the highest
    scores. `gate` is their share of the rows, or `"alerts"`. By default it is the release's own.

    With `threshold`, which is `"f1"` or the share of rows that may be alerted, cases are flagged by their
    probabilities. The threshold is chosen on the `validation` answers, by default those that `eval` saved.
    """
    if (predictions is None) == (baseline is None):
        raise UserError("Give either files of predictions or --baseline NAME.")
    benchmark = Benchmark.open(release, texts=False, split=split, gate=gate)
    rule = _rule(benchmark, threshold, validation is not None)
    if predictions is None:
        if rule:
            raise UserError("A baseline has its own threshold. Leave out --threshold and --validation.")
        return benchmark.score_baseline(str(baseline), interval, by=by)
    given = read_given(benchmark.cases, benchmark.release, predictions)
    runs, chosen = _thresholded(given, rule, validation, "this predictor")
    return benchmark.score(runs, interval, by=by, background=Background(None, chosen, trained or None))


@limited()
def compare(
    release: Cases,
    predictors: Named = (),
    *,
    baselines: str | Sequence[str] = (),
    interval: str | None = None,
    by: str | None = None,
    ablations: Sequence[Release | str | Path] = (),
    split: str | None = None,
    threshold: str | float | None = None,
    validation: Mapping[str, Sources] | None = None,
    trained: str | Sequence[str] = (),
    gate: float | str | None = None,
    all_saved: bool = False,
    not_worse: Mapping[str, Sources] | None = None,
) -> Comparison:
    """Put predictors in tiers, behind the gate and alone, and say which differences are established.

    `predictors` maps each name to what `score` takes, or is a list of predictors that have names already.
    `baselines` adds the release's own. A predictor may have answered another release with the same cases:
    other versions of the dataset are found, and `ablations` names any that lie elsewhere.

    `threshold` applies to each predictor that has probabilities, as in `score`. `validation` and `trained`
    go by the predictors' names. `gate` is as in `score`.

    `all_saved` adds every evaluation of the release: the home's, or those beside it on the Hub. `not_worse`
    maps a predictor's name to an earlier run of it, and `regressions` then says whether it has got worse.
    """
    benchmark, validation = Benchmark.open(release, texts=False, split=split, gate=gate), validation or {}
    baselines, trained = ([each] if isinstance(each, str) else each for each in (baselines, trained))
    rule = _rule(benchmark, threshold, bool(validation))
    others = [each if isinstance(each, Release) else load_release(each) for each in ablations]
    given = read_with_ablations(benchmark.cases, benchmark.release, predictors, others)
    not_worse = not_worse or {}
    if all_saved:
        given |= _all_saved(benchmark, given)
    if checked := [name for name in not_worse if name not in given]:
        given |= read_with_ablations(benchmark.cases, benchmark.release, checked, others)
    if len(given) + len(baselines) < (1 if all_saved or not_worse else 2):
        raise UserError(
            "A comparison needs two predictors or more, each as NAME=FILE, or --all for the saved ones. "
            "For one, use score."
        )
    if strangers := [name for name in (*validation, *trained) if name not in given]:
        raise UserError(
            f"--validation and --trained take the names of your predictors ({some(given) or 'none'}), "
            f"and not {some(strangers)}."
        )
    ranking = [name for name, own in given.items() if name in validation or has_probabilities(own.runs)]
    if rule and not ranking:
        raise UserError(_NO_PROBABILITIES)
    runs, backgrounds = {}, {}
    for name, own in given.items():
        runs[name], chosen = _thresholded(own, rule if name in ranking else None, validation.get(name), name)
        backgrounds[name] = Background(own.ablation, chosen, name in trained or None)
    regressions = []
    for name, earlier in read_with_ablations(benchmark.cases, benchmark.release, not_worse, others).items():
        if {*map(Path.resolve, earlier.paths)} & {*map(Path.resolve, given[name].paths)}:
            raise UserError(f"--not-worse sets {name} against its own answers. Give an earlier run.")
        own_rule = rule if name in ranking else None
        saved_runs, _ = _thresholded(earlier, own_rule, None, f"the saved run of {name}")
        regressions.append(benchmark.regression(name, runs[name], saved_runs, interval))
    return benchmark.compare(
        runs, interval, baselines=baselines, by=by, backgrounds=backgrounds, regressions=regressions
    )


def _all_saved(benchmark: Benchmark, named: Mapping[str, Given]) -> dict[str, Given]:
    saved = [each for each in every_saved(benchmark.release) if each.name not in named]
    given = read_with_ablations(benchmark.cases, benchmark.release, saved)
    return {name: given[name] for name in scorable(benchmark, {n: each.runs for n, each in given.items()})}


def scorable(benchmark: Benchmark, saved: Mapping[str, Runs]) -> list[str]:
    """One that was asked behind a narrower gate is left out, and does not stop the others."""
    gating = benchmark.gating
    short = [
        name
        for name, runs in saved.items()
        if is_gated(benchmark.cases, runs)
        and not (gating and gating.question.reached(benchmark.entrant(runs).answered))
    ]
    if not short or len(short) == len(saved):
        return list(saved)
    warn(f"Left out, since they were asked behind another gate than this: {some(short, 12)}.")
    return [name for name in saved if name not in short]


def _rule(benchmark: Benchmark, threshold: str | float | None, has_validation: bool) -> str | None:
    """The rule for a threshold. Validation answers given alone ask for the highest F1."""
    if threshold is None and not has_validation:
        return None
    if benchmark.split == "validation":
        raise UserError(
            "A threshold is chosen on the validation split, so its score there would be too high. "
            "Leave out --split, to score the test cases."
        )
    rule = "f1" if threshold is None else str(threshold)
    alert_budget(rule)
    return rule


def _thresholded(
    given: Given, rule: str | None, validation: Sources | None, name: str
) -> tuple[list[pd.DataFrame], Threshold | None]:
    if rule is None:
        return given.runs, None
    if not has_probabilities(given.runs):
        raise UserError(_NO_PROBABILITIES)
    chosen = choose_threshold(read_validation(given, validation, name), alert_budget(rule))
    return [at_threshold(run, chosen) for run in given.runs], chosen
