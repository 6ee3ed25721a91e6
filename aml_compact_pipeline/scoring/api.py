"""`score` and `compare`, for Python and for the commands."""

from collections.abc import Sequence
from pathlib import Path

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.threads import limited
from aml_compact_pipeline.release.locate import load_release
from aml_compact_pipeline.release.read import Release
from aml_compact_pipeline.scoring.benchmark import Benchmark, Cases
from aml_compact_pipeline.scoring.inputs import Named, Sources, read_one, read_with_ablations
from aml_compact_pipeline.scoring.results import Comparison, Score


@limited()
def score(
    release: Cases,
    predictions: Sources | None = None,
    *,
    baseline: str | None = None,
    interval: str | None = None,
    by: str | None = None,
) -> Score:
    """Estimate what a predictor would score on the whole test partition.

    `release` is a `Release`, any name that the commands take, or a table of cases. `predictions` is a path,
    a DataFrame, the result of `evaluate` or the name of a saved evaluation; a list is several runs of one
    predictor. `baseline` names one of the release's own predictors instead. `by` adds figures for each
    value of a column.
    """
    if (predictions is None) == (baseline is None):
        raise UserError("Give either files of predictions or --baseline NAME.")
    benchmark = Benchmark.open(release, texts=False)
    if predictions is None:
        return benchmark.score_baseline(str(baseline), interval, by=by)
    runs = read_one(benchmark.cases, benchmark.release, predictions, texts=False)
    return benchmark.score(runs, interval, by=by)


@limited()
def compare(
    release: Cases,
    predictors: Named = (),
    *,
    baselines: str | Sequence[str] = (),
    interval: str | None = None,
    by: str | None = None,
    ablations: Sequence[Release | str | Path] = (),
) -> Comparison:
    """Rank predictors, and say which differences between them are established.

    `predictors` maps each name to what `score` takes, or is a list of predictors that have names already.
    `baselines` adds the release's own. A predictor may have answered another release with the same cases:
    other versions of the dataset are found, and `ablations` names any that lie elsewhere.
    """
    benchmark = Benchmark.open(release, texts=False)
    baselines = [baselines] if isinstance(baselines, str) else baselines
    others = [each if isinstance(each, Release) else load_release(each) for each in ablations]
    runs, ablated = read_with_ablations(benchmark.cases, benchmark.release, predictors, others, texts=False)
    if len(runs) + len(baselines) < 2:
        raise UserError("A comparison needs two predictors or more, each as NAME=FILE. For one, use score.")
    return benchmark.compare(runs, interval, baselines=baselines, by=by, ablations=ablated)
