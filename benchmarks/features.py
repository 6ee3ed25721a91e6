"""Graph features in rows a second, beside snapml's Graph Feature Preprocessor if asked.

    python -m benchmarks.features DATASET [--snapml]

DATASET is in the home's `raw/`. Reading it and compiling the kernels are not timed.
"""

import argparse
import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa

from aml_compact_pipeline.core.console import print_table
from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.core.ledger import Ledger, microseconds
from aml_compact_pipeline.core.threads import threads
from aml_compact_pipeline.features.api import graph_features
from aml_compact_pipeline.features.settings import FeatureSettings
from aml_compact_pipeline.features.slices import plan_slices, write_slice
from aml_compact_pipeline.sources.datasets import raw_files
from aml_compact_pipeline.sources.read import read_dataset
from aml_compact_pipeline.sources.settings import SourceSettings
from aml_compact_pipeline.sources.sorting import save_ledger

HOUR = 3600
PEER_BATCH = 128


def timed(run, repeats=1):
    """The median wall and CPU seconds."""
    spans = []
    for _ in range(repeats):
        wall, cpu = time.perf_counter(), time.process_time()
        run()
        spans.append((time.perf_counter() - wall, time.process_time() - cpu))
    return np.median(spans, axis=0)


def stage(ledger):
    """Of every row, where a build would leave out those that are not in the pool."""
    settings, wanted, counts = FeatureSettings(), np.ones(len(ledger.transactions), bool), []
    with tempfile.TemporaryDirectory() as folder:
        for index, span in enumerate(plan_slices(ledger, settings, wanted)):
            Path(folder, str(index)).mkdir()
            counts.append(write_slice(ledger, settings, wanted, span, Path(folder, str(index))))
        size = sum(path.stat().st_size for path in Path(folder).glob("*/*"))
    over = sum(each["rows_over_cycle_budget"] for each in counts)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(f"Stage: {len(counts)} slices, {size / 1e9:.2f} GB on disk, {over:,} rows over the cycle budget.")
    print(f"Peak memory so far, reading included: {peak / 1e9:.2f} GB.")


def peer(transactions):
    """A function that runs snapml with the same windows and bins on time-sorted rows."""
    from snapml import GraphFeaturePreprocessor

    seconds = microseconds(transactions) / 1e6
    columns = [transactions[name].to_numpy() for name in ("source", "target", "amount_paid")]
    edges = np.column_stack([np.arange(len(seconds)), *columns[:2], seconds - seconds.min(), columns[2]])
    edges = edges[np.argsort(seconds, kind="stable")]
    parameters = {
        "num_threads": threads(),
        "time_window": 24 * HOUR,
        "vertex_stats": True,
        "vertex_stats_tw": 24 * HOUR,
        "vertex_stats_cols": [3, 4],
        "vertex_stats_feats": [0, 1, 2, 3, 4, 8, 9, 10],
        "lc-cycle_len": 10,
    }
    for family in ("fan", "degree", "scatter-gather", "temp-cycle", "lc-cycle"):
        parameters[family] = True
        parameters[f"{family}_tw"] = (6 if family == "scatter-gather" else 24) * HOUR
        parameters[f"{family}_bins"] = list(range(2, 11)) if family == "lc-cycle" else [2, 3]

    def run():
        preprocessor = GraphFeaturePreprocessor()
        preprocessor.set_params(parameters)
        for start in range(0, len(edges), PEER_BATCH):
            assert preprocessor.transform(edges[start : start + PEER_BATCH]).shape[1] == 5 + 73

    return run


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("dataset")
    parser.add_argument("--snapml", action="store_true", help="also time snapml, which must be installed")
    parser.add_argument("--stage-only", action="store_true", help="skip the runs that hold every row at once")
    arguments = parser.parse_args()

    ledger = read_dataset(raw_files(Home.default(), arguments.dataset), SourceSettings())
    table = ledger.transactions
    transfers = pa.table(
        {"amount": table["amount_paid"], **{n: table[n] for n in ("source", "target", "timestamp")}}
    )
    hub = np.bincount(table["source"].to_numpy()).max()
    origin = "simulated" if ledger.info.simulated else "not simulated"
    print(
        f"{arguments.dataset} ({origin}): {len(table):,} rows, largest sender {hub:,}, {threads()} threads."
    )
    graph_features(transfers[:100], feature_set="extended")

    with tempfile.TemporaryDirectory() as folder:
        save_ledger(ledger, Path(folder))
        results = {"every row, Parquet included": timed(lambda: stage(Ledger.load(Path(folder))))}
    if not arguments.stage_only:
        repeats = 5 if len(table) < 1_000_000 else 3
        results["extended, in memory"] = timed(
            lambda: graph_features(transfers, feature_set="extended"), repeats
        )
        results["paper, in memory"] = timed(lambda: graph_features(transfers), repeats)
    if arguments.snapml:
        results["snapml, paper"] = timed(peer(table))
    header = ["Run", "Seconds", "CPU seconds", "Rows a second"]
    rows = [
        [run, f"{wall:.3f}", f"{cpu:.3f}", f"{len(table) / wall:,.0f}"]
        for run, (wall, cpu) in results.items()
    ]
    print_table(header, rows)
    if arguments.snapml and not arguments.stage_only:
        wall, cpu = results["snapml, paper"] / results["paper, in memory"]
        print(f"The paper set runs at {wall:.1f}× snapml's speed ({cpu:.1f}× by CPU time).")


if __name__ == "__main__":
    main()
