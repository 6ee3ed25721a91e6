"""Test average precision with benign subsampling and with every row, on simulated datasets.

python -m benchmarks.subsampling [--rows N] [--datasets K] [--set KEY=VALUE]
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np

from aml_compact_pipeline.core.console import err, print_table
from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.pipeline.build import Build
from aml_compact_pipeline.pipeline.settings import load_settings
from aml_compact_pipeline.sources.simulated import simulate


def measure(home, subsample, overrides):
    """Benign training rows, test average precision and CPU seconds."""
    settings = load_settings(home, "sim", overrides=[*overrides, f"boosters.subsample={subsample}"])
    build = Build(home, "sim", settings)
    build.ensure("graph_features")
    start = time.process_time()
    summary = build.ensure("booster_scores").summary
    return summary["samples"][0]["benign"], summary["test_average_precision"], time.process_time() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--datasets", type=int, default=5)
    parser.add_argument("--set", action="append", default=[], dest="overrides")
    arguments = parser.parse_args()
    lines = {}
    for seed in range(1, arguments.datasets + 1):
        with tempfile.TemporaryDirectory() as folder:
            home = Home(Path(folder))
            simulate(home, "sim", arguments.rows, seed)
            sampled, whole = (measure(home, subsample, arguments.overrides) for subsample in (True, False))
        lines[seed] = (*sampled, *whole, sampled[1] - whole[1])
        err.print(f"Seed {seed}: {sampled[1]:.4f} subsampled, {whole[1]:.4f} on every row")
    lines["mean"] = np.mean(list(lines.values()), axis=0)
    formats = (",.0f", ".4f", ".1f") * 2 + ("+.4f",)
    print_table(
        ("Seed", "Sampled rows", "AP", "CPU s", "All rows", "AP", "CPU s", "Difference"),
        ((seed, *map(format, line, formats)) for seed, line in lines.items()),
    )


if __name__ == "__main__":
    main()
