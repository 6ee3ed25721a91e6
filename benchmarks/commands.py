"""The seconds that short commands take on `demo`, beside those of another checkout.

    python -m benchmarks.commands --against CHECKOUT [--homes FOLDER]

Each side builds its own release in its own home. They run in turns, and each side's median is given.
"Same settings" are those that were the defaults in version 0.1. Homes that are already built are reused.
"""

import argparse
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import numpy as np

from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.release import load_release

SAME = ("--set", "coreset.design=banded", "--set", "contexts.format=valued")
PREDICTORS = 30
MAIN = "from aml_compact_pipeline.cli import main; main()"


@dataclass(frozen=True)
class Side:
    title: str
    checkout: Path
    home: Path
    settings: tuple[str, ...] = ()

    def run(self, *arguments):
        """The command's wall time and its CPU time."""
        environment = os.environ | {"PYTHONPATH": str(self.checkout), "AML_COMPACT_HOME": str(self.home)}
        environment.pop("PYTHONDONTWRITEBYTECODE", None)
        began, before = time.perf_counter(), _cpu_of_children()
        done = subprocess.run(
            [sys.executable, "-c", MAIN, *arguments], cwd=self.home, env=environment, capture_output=True
        )
        assert done.returncode == 0, done.stderr.decode()
        return time.perf_counter() - began, _cpu_of_children() - before

    def prepare(self):
        """Build the release, and write the answers of predictors that range from good to poor."""
        self.home.mkdir(parents=True, exist_ok=True)
        self.run("build", "demo", *self.settings)
        cases = load_release("demo", Home(self.home)).cases
        for number, skill in enumerate(np.linspace(1, 0, PREDICTORS)):
            chance = np.where(cases["label"], 0.55 + 0.4 * skill, 0.3 - 0.29 * skill)
            flagged = np.random.default_rng(number).random(len(cases)) < chance
            answers = cases[["case_id"]].assign(prediction=flagged.astype(int))
            answers.to_csv(self.home / f"p{number}.csv", index=False)

    def commands(self):
        compare = ["compare", "demo", *(f"p{number}=p{number}.csv" for number in range(PREDICTORS))]
        return {
            "A build with nothing changed": ["build", "demo", *self.settings],
            "`score` of one predictor": ["score", "demo", "p5.csv"],
            "`--help`": ["--help"],
            f"`compare` of {PREDICTORS} predictors": compare,
            "The same with `--json`": [*compare, "--json"],
        }


def _cpu_of_children():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def measure(sides, row, rounds):
    """Each side's medians. The first run writes bytecode and is not counted, unless it is long."""
    first = {side: side.run(*side.commands()[row]) for side in sides}
    runs = {side: [] for side in sides if first[side][1] < 6}
    for _ in range(rounds):
        for side in runs:
            runs[side].append(side.run(*side.commands()[row]))
    return [[median(each) for each in zip(*runs.get(side, [first[side]]), strict=True)] for side in sides]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--against", metavar="CHECKOUT", type=Path, required=True)
    parser.add_argument("--homes", type=Path, default=Path(tempfile.gettempdir()) / "aml-compact-commands")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--cpu", action="store_true", help="give CPU time, as on a busy machine")
    given = parser.parse_args()
    here, homes = Path(__file__).parents[1], given.homes.resolve()
    theirs, same, defaults = sides = [
        Side(given.against.resolve().name, given.against.resolve(), homes / "theirs", SAME),
        Side("Same settings", here, homes / "same", SAME),
        Side("Today's defaults", here, homes / "defaults"),
    ]
    theirs.prepare()
    same.prepare()
    if not defaults.home.exists():
        # The features and the boosters are the same under both.
        shutil.copytree(same.home, defaults.home)
    defaults.prepare()
    print("| Seconds |", " | ".join(side.title for side in sides), "|\n| --- | ---: | ---: | ---: |")
    for row in same.commands():
        other, *ours = (each[given.cpu] for each in measure(sides, row, given.rounds))
        cells = (f"{seconds:.2f} ({seconds / other:.2f}×)" for seconds in ours)
        print(f"| {row} | {other:.2f} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
