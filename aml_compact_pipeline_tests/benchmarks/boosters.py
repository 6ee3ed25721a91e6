"""Time and peak memory of the three booster steps, on a dataset of the current home.

python -m aml_compact_pipeline_tests.benchmarks.boosters DATASET [--preset paper] [--set KEY=VALUE]
"""

import argparse
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from threading import Event, Thread

import psutil

from aml_compact_pipeline.boosters import steps
from aml_compact_pipeline.boosters.stages import BOOSTER_SCORES
from aml_compact_pipeline.home import Home
from aml_compact_pipeline.pipeline.build import Build
from aml_compact_pipeline.pipeline.outputs import feature_files, ledger_of, partition_of
from aml_compact_pipeline.pipeline.stage import Task
from aml_compact_pipeline.settings import load_settings


@contextmanager
def measured(name):
    done, sizes = Event(), [0]

    def watch():
        while not done.wait(0.05):
            sizes.append(psutil.Process().memory_info().rss)

    Thread(target=watch, daemon=True).start()
    wall, cpu = time.perf_counter(), time.process_time()
    yield
    done.set()
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    print(f"{name:8} {wall:7.1f} s {cpu:7.1f} CPU s {max(sizes) / 1e9:6.2f} GB")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset")
    parser.add_argument("--preset")
    parser.add_argument("--set", action="append", dest="overrides")
    arguments = parser.parse_args()
    home, dataset = Home.default(), arguments.dataset
    settings = load_settings(home, dataset, preset=arguments.preset, overrides=arguments.overrides)
    build = Build(home, dataset, settings)
    inputs = {name: build.ensure(name).folder for name in BOOSTER_SCORES.inputs}
    with tempfile.TemporaryDirectory() as folder:
        task = Task(home, dataset, settings, inputs, Path(folder))
        data = ledger_of(task), partition_of(task), feature_files(inputs["graph_features"])
        prepared, fitted = (Path(tempfile.mkdtemp(dir=folder)) for _ in range(2))
        names = steps.seed_names(settings.boosters)
        with measured("prepare"):
            steps.prepare(*data, settings.boosters, prepared)
        with measured("fit"):
            for name in names:
                steps.fit(prepared, name, settings.boosters, fitted)
        with measured("score"):
            summary = steps.score(*data, prepared, dict.fromkeys(names, fitted), settings.boosters, task.out)
    print("trees", *(model["trees"] for model in summary["models"]))
    for key in ("validation_average_precision", "test_average_precision", "test_f1"):
        print(key, f"{summary[key]:.4f}")


if __name__ == "__main__":
    main()
