"""How often the interval by attempt covers a predictor's long-run recall, on fresh simulated datasets.

    python -m benchmarks.attempts

Recall rests on illicit rows alone, so each dataset is the simulator's laundering without its ordinary rows.
The test partition is the last fifth of the period. The long run is the pooled recall of other datasets.
"""

import argparse

import numpy as np
import pandas as pd
from scipy.stats import binomtest

from aml_compact_pipeline.estimation.clusters import Clusters
from aml_compact_pipeline.estimation.intervals import Metric
from aml_compact_pipeline.simulator.laundering import make_laundering
from aml_compact_pipeline.simulator.population import make_population
from aml_compact_pipeline.simulator.shape import ACH, DAY, Shape


def illicit_test_rows(rows, seed):
    rng, shape = np.random.default_rng(seed), Shape.of(rows)
    made = make_laundering(shape, make_population(shape, rng), rng)
    table = pd.DataFrame(made.rows).assign(written=made.written).query("label == 1")
    keys = list(made.rows.dtype.names)
    named = pd.concat(
        pd.DataFrame(each.rows).assign(attempt=number, title=each.title)
        for number, each in enumerate(made.attempts)
    )
    table = table.merge(named, how="left", on=keys).sort_values("minute")
    sender, receiver = (table[name].to_numpy() for name in keys[1:3])
    seen = pd.Series(np.c_[sender, receiver].ravel()).duplicated().to_numpy().reshape(-1, 2)
    return table.assign(
        by_amount=(table["format"] == ACH) & (table["dollars"] > 5000),
        by_history=seen.any(axis=1),
        by_typology=table["title"].str.contains("FAN|GATHER", na=False),
    )[table["written"] >= 0.8 * shape.days * DAY]


def measure(rows, datasets):
    drawn = [illicit_test_rows(rows, seed) for seed in range(2 * datasets)]
    grouped = ((table, Clusters.of(table, np.ones(len(table)))) for table in drawn[:datasets])
    fresh = [(table, groups) for table, groups in grouped if groups]
    attempts = np.median([groups.attempts for _, groups in fresh])
    for name in ("by_amount", "by_history", "by_typology"):
        truth, results = pd.concat(drawn[datasets:])[name].mean(), []
        for table, groups in fresh:
            found = table[name].to_numpy()
            interval = groups.metrics((found[None], 0))["recall"].around(Metric(*[found.mean()] * 3))
            low, high = binomtest(found.sum(), len(found)).proportion_ci()
            results.append(
                (interval.low <= truth <= interval.high, interval.high - interval.low, low <= truth <= high)
            )
        covered, width, naive = np.mean(results, axis=0)
        print(
            f"{rows:,} rows, {len(fresh)} datasets, median {attempts:.0f} attempts, {name} "
            f"(recall {truth:.3f}): covered {covered:.3f}, width {width:.3f}; by row, covered {naive:.3f}",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, nargs="+", default=[15_000, 80_000, 300_000])
    parser.add_argument("--datasets", type=int, default=200)
    options = parser.parse_args()
    for size in options.rows:
        measure(size, options.datasets)
