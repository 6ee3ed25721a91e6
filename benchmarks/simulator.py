"""The simulator's speed, and the shape of what it writes, measured from the files.

python -m benchmarks.simulator [ROWS]
"""

import resource
import sys
import tempfile
import time
from pathlib import Path

from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.sources.simulated import simulate
from aml_compact_pipeline_tests.sources.simulated_files import measure_shape, read_simulated


def main(rows: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        home = Home(Path(folder))
        wall, cpu = time.perf_counter(), time.process_time()
        simulate(home, "sim", rows)
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(f"{rows:,} rows in {wall:.1f} s ({cpu:.1f} s of CPU), peak {peak:,.0f} MB")
        if rows <= 10_000_000:  # The measuring holds the whole file in memory.
            for name, value in measure_shape(*read_simulated(home, "sim")).items():
                print(f"{name}: {value}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 5_078_345)
