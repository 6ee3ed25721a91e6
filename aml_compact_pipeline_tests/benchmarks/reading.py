"""The time and peak memory of reading simulated files, each in a fresh process.

python -m aml_compact_pipeline_tests.benchmarks.reading [ROWS]...
"""

import multiprocessing
import resource
import sys
import tempfile
import time
from pathlib import Path

from aml_compact_pipeline.home import Home
from aml_compact_pipeline.sources.datasets import raw_files
from aml_compact_pipeline.sources.read import read_dataset
from aml_compact_pipeline.sources.settings import SourceSettings
from aml_compact_pipeline.sources.simulator.write import simulate


def measure(home: Home) -> str:
    wall, cpu = time.perf_counter(), time.process_time()
    rows = read_dataset(raw_files(home, "sim"), SourceSettings()).transactions.num_rows
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return f"{rows:,} rows in {wall:.1f} s ({cpu:.1f} s of CPU), peak {peak:,.0f} MB"


def main(sizes: list[int]) -> None:
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for rows in sizes:
            with tempfile.TemporaryDirectory() as folder:
                home = Home(Path(folder))
                pool.apply(simulate, (home, "sim", rows))
                print(pool.apply(measure, (home,)), flush=True)


if __name__ == "__main__":
    main([int(rows) for rows in sys.argv[1:]] or [500_000, 5_000_000, 32_000_000])
