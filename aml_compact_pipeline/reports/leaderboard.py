"""Predictors beside a release's baselines: their scores, and the differences between them."""

from typing import Any

import numpy as np

from aml_compact_pipeline.diagnosis.outcomes import Predictors, reference_of, run_of
from aml_compact_pipeline.release.read import Release
from aml_compact_pipeline.scoring.benchmark import Benchmark

_STAND_INS = ("lightgbm", "xgboost", "single_account_rules")


def leaderboard(release: Release, predictors: Predictors, interval: str | None) -> list[dict[str, Any]]:
    """By falling F1, each row being a score with its name, kind and description."""
    benchmark = Benchmark.of(release)
    rows = [
        {"name": name, "kind": "model", "description": "", "exact": None}
        | benchmark.score(list(runs), interval)
        for name, runs in predictors.items()
    ]
    rows += [
        baseline.model_dump() | benchmark.score(benchmark.baseline(baseline.name), interval)
        for baseline in release.manifest.baselines
    ]
    everything = benchmark.score([run_of(release.cases, np.ones(len(release.cases)))], interval)
    # The counts of the population give this score, so it has no sampling error.
    exact = {
        name: dict.fromkeys(("value", "low", "high"), x) for name, x in everything["flag_everything"].items()
    }
    rows.append(
        everything | exact | {"name": "flag everything", "kind": "floor", "description": "", "exact": None}
    )
    return sorted(rows, key=lambda row: -row["f1"]["value"])


def comparison(release: Release, predictors: Predictors, interval: str | None) -> dict[str, Any] | None:
    """Pairs among the predictors, the reference and the alerts. With no predictors, a few more baselines.

    The rest stay out, because every further pair widens the intervals of all.
    """
    benchmark = Benchmark.of(release)
    rivals = {name: list(runs) for name, runs in predictors.items()}
    wanted = {reference_of(release).name, *(() if predictors else _STAND_INS)}
    for baseline in release.manifest.baselines:
        if baseline.name in wanted or baseline.kind == "alert":
            name = f"{baseline.name} (baseline)" if baseline.name in predictors else baseline.name
            rivals[name] = benchmark.baseline(baseline.name)
    return benchmark.compare(rivals, interval) if len(rivals) > 1 else None
