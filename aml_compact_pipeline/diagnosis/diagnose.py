"""Why predictors fail on a release: every measure, in one JSON object."""

from typing import Any

from aml_compact_pipeline.diagnosis import measures
from aml_compact_pipeline.diagnosis.grounding import Grounder
from aml_compact_pipeline.diagnosis.hybrids import hybrids
from aml_compact_pipeline.diagnosis.outcomes import Predictors, Runs, reference_of, traces
from aml_compact_pipeline.release.read import Release
from aml_compact_pipeline.scoring.benchmark import Benchmark
from aml_compact_pipeline.scoring.scores import score_runs


def diagnose(release: Release, predictors: Predictors, *, interval: str | None = None) -> dict[str, Any]:
    grounder, interval = Grounder(release), Benchmark.of(release).interval(interval)
    results = {name: _diagnose_one(release, runs, grounder, interval) for name, runs in predictors.items()}
    return {
        **heading(release),
        "design": release.manifest.design,
        "interval": interval,
        "reference": reference_of(release).name,
        "predictors": results,
        "rank_correlation": measures.rank_correlation(
            [result["f1"]["value"] for result in results.values()],
            [result["unweighted_f1"] for result in results.values()],
        ),
    }


def heading(release: Release) -> dict[str, Any]:
    simulated = release.manifest.source.simulated or release.manifest.kind == "golden"
    return {"dataset": release.dataset, "version": release.version, "simulated": simulated}


def _diagnose_one(release: Release, runs: Runs, grounder: Grounder, interval: str) -> dict[str, Any]:
    cases, written = release.cases, traces(release.cases, runs)
    score = score_runs(cases, list(runs), interval=interval, design=release.manifest.design)
    statuses = score["non_answers"]["by_status"] if score["non_answers"] else {}
    return {
        **{key: score[key] for key in ("runs", "precision", "recall", "f1", "assumption")},
        "unweighted_f1": score["unweighted"]["f1"],
        "non_answer_cases": {status: count / len(runs) for status, count in statuses.items()},
        "over_prediction": measures.over_prediction(cases, runs),
        "error_overlap": measures.error_overlap(cases, runs, reference_of(release).flagged),
        "recall_by_typology": measures.recall_by_typology(cases, runs),
        "typology_confusion": measures.typology_confusion(cases, runs),
        "typology_concentration": measures.typology_concentration(cases, runs),
        "trace_length": measures.trace_length(written),
        "grounding": grounder.summarise(written),
        "hybrids": hybrids(release, runs, interval),
    }
