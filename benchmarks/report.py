"""The CPU time and the peak memory of a report of three made-up predictors.

python -m benchmarks.report RELEASE [FOLDER]
"""

import os
import subprocess
import sys
import tempfile
from multiprocessing import get_context
from pathlib import Path

PREDICTORS = {"careful": (0.62, 0.002, 900), "middling": (0.75, 0.03, 250), "eager": (0.97, 0.8, 60)}
"""Recall, the rate of false alarms, and output tokens."""


def write_predictions(name, folder):
    import numpy as np

    from aml_compact_pipeline.release.locate import load_release
    from aml_compact_pipeline_tests.diagnosis.made_up import made_up_run, saved

    release = load_release(name)
    for seed, (predictor, (recall, false_alarms, tokens)) in enumerate(PREDICTORS.items()):
        run, draw = made_up_run(release, seed, recall, false_alarms), np.random.default_rng(seed + 9)
        doubt = draw.beta(1, 2 + 2 * release.cases["label"].to_numpy()) / 2
        run["probability"] = np.where(run["prediction"].fillna(0) == 1, 1 - doubt, doubt**2)
        run = run.assign(input_tokens=1400, output_tokens=tokens, cost=(1400 + 5 * tokens) / 1e6)
        saved(run, folder / f"{predictor}.jsonl")


def main(name, folder):
    # A child starts with its parent's peak memory, so this process loads nothing.
    writer = get_context("spawn").Process(target=write_predictions, args=(name, folder))
    writer.start()
    writer.join()
    files = [str(folder / f"{predictor}.jsonl") for predictor in PREDICTORS]
    command = [sys.executable, "-m", "aml_compact_pipeline", "report", name, *files]
    *_, usage = os.wait4(subprocess.Popen([*command, "--out", str(folder / "report.html")]).pid, 0)
    print(f"{usage.ru_utime + usage.ru_stime:.1f} s of CPU, {usage.ru_maxrss / 1024:,.0f} MB at the peak")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1], Path(sys.argv[2] if sys.argv[2:] else scratch))
