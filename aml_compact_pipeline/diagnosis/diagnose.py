"""Why predictors fail on a release: every measure, in one JSON object."""

import pandas as pd

from aml_compact_pipeline.core.threads import limited
from aml_compact_pipeline.diagnosis import measures
from aml_compact_pipeline.diagnosis.grounding import Grounder
from aml_compact_pipeline.diagnosis.hybrids import estimates, hybrids
from aml_compact_pipeline.diagnosis.outcomes import Predictors, Runs, reference_of, traces
from aml_compact_pipeline.diagnosis.results import Diagnosis, Heading, PredictorDiagnosis
from aml_compact_pipeline.release import Release, labelling
from aml_compact_pipeline.scoring import Benchmark, common_cases, failed_note, score_runs


@limited()
def diagnose(
    release: Release, predictors: Predictors, *, interval: str | None = None, grounder: Grounder | None = None
) -> Diagnosis:
    """Each predictor is diagnosed on the cases that all of its runs reached."""
    benchmark, grounder = Benchmark.of(release, texts=False), grounder or Grounder(release)
    interval = benchmark.interval(interval)
    results = {
        name: _diagnose_one(release, *common_cases(benchmark.cases, runs), grounder, interval)
        for name, runs in predictors.items()
    }
    return {
        **heading(release),
        "design": release.manifest.design,
        "interval": interval,
        "reference": reference_of(release, benchmark.cases).name,
        "caveats": labelling.caveats(release.manifest),
        "predictors": results,
        "rank_correlation": measures.rank_correlation(
            [f1 for result in results.values() if (f1 := result["f1"]["value"]) is not None],
            [result["unweighted_f1"] for result in results.values() if result["f1"]["value"] is not None],
        ),
    }


def heading(release: Release) -> Heading:
    simulated = release.manifest.source.simulated or release.manifest.kind == "golden"
    return {"dataset": release.dataset, "version": release.version, "simulated": simulated}


def _diagnose_one(
    release: Release, cases: pd.DataFrame, runs: Runs, grounder: Grounder, interval: str
) -> PredictorDiagnosis:
    score = score_runs(cases, runs, interval=interval, design=release.manifest.design)
    statuses = score.non_answers.by_status if score.non_answers else {}
    written = traces(cases, runs)
    caveats = [failed_note(score.failed, len(cases) * len(runs))] if score.failed else []
    if len(cases) < (available := sum(stratum.sampled for stratum in release.manifest.strata)):
        caveats.append(
            f"It was stopped after {len(cases):,} of {available:,} cases, and is weighted for those."
        )
    return {
        "runs": score.runs,
        "cases": len(cases),
        **estimates(score),
        "assumption": score.assumption,
        "caveats": caveats,
        "unweighted_f1": score.unweighted.f1,
        "non_answer_cases": {status: count / len(runs) for status, count in statuses.items()},
        "over_prediction": measures.over_prediction(cases, runs),
        "error_overlap": measures.error_overlap(cases, runs, reference_of(release, cases).flagged),
        "recall_by_typology": measures.recall_by_typology(cases, runs),
        "typology_confusion": measures.typology_confusion(cases, runs),
        "typology_concentration": measures.typology_concentration(cases, runs),
        "trace_length": measures.trace_length(written),
        "grounding": grounder.summarise(written),
        "hybrids": hybrids(release, runs, interval, cases),
    }
