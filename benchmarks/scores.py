"""The memory of `score` and `compare` on long answers, and what failed requests do to their intervals.

python -m benchmarks.scores memory --cases 40000 --trace 20000
python -m benchmarks.scores failures --draws 1000
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.scoring.figures.base import Subject
from aml_compact_pipeline.scoring.figures.differences import Differences, Tallies
from aml_compact_pipeline.scoring.tally import Tally
from aml_compact_pipeline_tests.scoring.made_up import Partition, answer
from aml_compact_pipeline_tests.small import COMMAND

# A child's peak counts what it inherits at the fork, so a bare interpreter starts and measures it.
MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(f"{used.ru_maxrss / 1024:.0f} MB, {used.ru_utime + used.ru_stime:.1f} CPU seconds")
"""


def memory(cases, trace):
    """Prompts have about 1,500 tokens. `trace` is the characters of reasoning in each answer."""
    partition = Partition(rows=1_000_000, illicit=1000)
    with tempfile.TemporaryDirectory() as folder:
        wording = "Euro\n" + "T2 A3 -> A4 10.00 Euro\n" * 180
        release = partition.release(Home(Path(folder)), wording, design="sequential", ratio=cases // 1000 - 1)
        path = Path(folder) / "run.jsonl"
        run = answer(release.cases, partition.flags(0.8, 0.01), probability=release.cases["score"])
        with path.open("w") as file:
            for row in json.loads(run.to_json(orient="records")):
                file.write(json.dumps(row | {"reasoning": "x" * trace}) + "\n")
        print(f"{len(run):,} cases; a run file of {path.stat().st_size / 1e9:.1f} GB")
        for arguments in (["score", path], ["compare", f"a={path}", f"b={path}", "--baseline", "ensemble"]):
            print(arguments[0], end=": ", flush=True)
            command = [*COMMAND, arguments[0], release.folder, *arguments[1:]]
            subprocess.run([sys.executable, "-c", MEASURE, *command], check=True)


def failures(draws):
    """Two fifths of the requests fail at random. The rival is the same answers, whole."""
    partition = Partition(rows=20_000, illicit=200)
    for recall, rate in ((0.8, 0.002), (0.8, 0.3)):
        flags, covered, established = partition.flags(recall, rate), 0, 0
        truth = partition.figures(flags)["f1"]
        for seed in range(draws):
            cases = partition.cases(seed=seed).drop(columns="attempt")
            failed = np.random.default_rng(seed).random(len(cases)) < 0.4
            tallies = {
                name: Tally.of(cases, [answer(cases, flags, lost)])
                for name, lost in (("whole", False), ("holed", failed))
            }
            f1, gap = (
                Subject(tallies["holed"], "guaranteed").estimate.f1,
                Differences(Tallies.of(tallies, "guaranteed"))[0].f1,
            )
            covered += f1.low <= truth <= f1.high
            established += not gap.low <= 0 <= gap.high
        print(
            f"True F1 {truth:.1%}: covered in {covered} of {draws} draws, called different in {established}"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("study", choices=["memory", "failures"])
    parser.add_argument("--cases", type=int, default=40_000)
    parser.add_argument("--trace", type=int, default=20_000)
    parser.add_argument("--draws", type=int, default=200)
    options = parser.parse_args()
    if options.study == "memory":
        memory(options.cases, options.trace)
    else:
        failures(options.draws)
