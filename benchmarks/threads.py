"""Whether commands keep to one thread when told to, and what two builds at once cost. Needs idle cores.

python -m benchmarks.threads commands HI-Slice
python -m benchmarks.threads pair HI-Slice

The dataset's raw files are taken from the home, and built in temporary ones.
"""

import argparse
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from aml_compact_pipeline import load_release
from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.core.threads import VARIABLE, process_environment
from aml_compact_pipeline.sources.datasets import raw_files
from aml_compact_pipeline_tests.small import COMMAND


def fresh_home(folder, dataset):
    home = Home(Path(tempfile.mkdtemp(dir=folder)))
    home.raw.mkdir()
    for path in raw_files(Home.default(), dataset).values():
        shutil.copy(path, home.raw)
    return home


def timed(homes, arguments, **variables):
    """Wall and CPU seconds of one command in each home at once, with no thread setting but those given."""
    environment = {name: value for name, value in os.environ.items() if name not in process_environment(1)}
    began, cpu = time.perf_counter(), 0.0
    with tempfile.TemporaryFile("w+") as log:
        processes = [
            subprocess.Popen(
                [*COMMAND, *map(str, arguments)],
                env=environment | variables | {"AML_COMPACT_HOME": str(home.root)},
                stdout=subprocess.DEVNULL,
                stderr=log,
            )
            for home in homes
        ]
        for process in processes:
            _, status, usage = os.wait4(process.pid, 0)
            log.seek(0)
            assert status == 0, log.read()
            cpu += usage.ru_utime + usage.ru_stime
    return time.perf_counter() - began, cpu


def commands(folder, dataset):
    home = fresh_home(folder, dataset)
    answers, ratios = home.root / "answers.csv", []

    def measure(*arguments):
        wall, cpu = timed([home], arguments, **{VARIABLE: "1"})
        ratios.append(cpu / wall)
        print(f"{arguments[0]:<10}{wall:6.1f} s{ratios[-1]:6.2f} CPU seconds a second", flush=True)

    measure("build", dataset)
    baselines = load_release(dataset, home).baselines
    baselines[["case_id"]].assign(prediction=baselines["lightgbm"]).to_csv(answers, index=False)
    measure("--help")
    measure("simulate", "made-up", "--rows", 100_000)
    measure("inspect", dataset)
    measure("verify", dataset)
    measure("score", dataset, answers)
    measure("plan", dataset, answers, "--width", 0.05)
    measure("compare", dataset, f"mine={answers}", "--baseline", "reader")
    measure("eval", dataset, "--model", "stand-in/rules", "--limit", 1000)
    measure("diagnose", dataset, f"mine={answers}")
    measure("report", dataset, f"mine={answers}", "--out", home.root / "report.html")
    measure("study", "naive", "--dataset", dataset)
    measure("tune", dataset, "--trials", 1)
    print(f"At most {max(ratios):.2f}; the target is 1.10.")


def pair(folder, dataset):
    seconds = []
    for count in (1, 2):
        wall, cpu = timed([fresh_home(folder, dataset) for _ in range(count)], ["build", dataset])
        seconds.append(wall)
        print(f"{count} at once: {wall:.1f} s, and {cpu:.1f} CPU seconds", flush=True)
    print(f"Two take {seconds[1] / seconds[0]:.2f} times as long as one; the target is 2.30.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["commands", "pair"])
    parser.add_argument("dataset")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        {"commands": commands, "pair": pair}[given.what](scratch, given.dataset)
