"""The seconds of whole builds, beside those of another checkout, in turns.

    python -m benchmarks.beside --against CHECKOUT [first] [5m] [dense]

`first` is `build demo` just after an install, and `5m` a build of 5,078,345 simulated rows.
`dense` builds 20,000 random transfers among 60 accounts, and as many among 6,000. The fewer its `--days`, the
more transfers lie in the window of a cycle.
"""

import argparse
import os
import shutil
import tempfile
from pathlib import Path
from statistics import median
from unittest.mock import patch

import numpy as np
import pandas as pd

from benchmarks.commands import SAME, Side

ROWS, ACCOUNTS = 20_000, {"sparse": 6_000, "dense": 60}


def write(path, accounts, days):
    """In AMLworld's layout. Illicit transfers are larger and mostly ACH, which the boosters can learn."""
    rng = np.random.default_rng(0)
    illicit = rng.random(ROWS) < 0.02
    minutes = pd.to_timedelta(np.sort(rng.integers(0, round(days * 1440), ROWS)), "min")
    sender, receiver = np.char.mod("8%08X", rng.integers(0, accounts, (2, ROWS)))
    amount = rng.lognormal(6 + 2 * illicit, 1.5).round(2)
    formats = np.where(illicit & (rng.random(ROWS) < 0.8), "ACH", rng.choice(["ACH", "Cheque", "Wire"], ROWS))
    columns = [
        ("Timestamp", (pd.Timestamp("2022-09-01") + minutes).strftime("%Y/%m/%d %H:%M")),
        ("From Bank", "010"),
        ("Account", sender),
        ("To Bank", "010"),
        ("Account", receiver),
        ("Amount Received", amount),
        ("Receiving Currency", "US Dollar"),
        ("Amount Paid", amount),
        ("Payment Currency", "US Dollar"),
        ("Payment Format", formats),
        ("Is Laundering", illicit.astype(int)),
    ]
    names, values = zip(*columns, strict=True)
    pd.DataFrame(dict(enumerate(values))).to_csv(path, header=list(names), index=False)


def first_build(side):
    with tempfile.TemporaryDirectory() as kernels, patch.dict(os.environ, NUMBA_CACHE_DIR=kernels):
        home = side.home / "first"
        home.mkdir()
        seconds = Side(side.title, side.checkout, home).run("build", "demo", *side.settings)
        shutil.rmtree(home)
    return seconds


def build(side, name):
    seconds = side.run("build", name, *side.settings)
    side.run("clean", name)
    shutil.rmtree(side.home / "releases" / name)
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("work", nargs="*", default=["first", "5m", "dense"])
    parser.add_argument("--against", metavar="CHECKOUT", type=Path, required=True)
    parser.add_argument("--days", type=float, default=10)
    parser.add_argument("--rounds", type=int, default=3)
    given = parser.parse_args()
    here, theirs = Path(__file__).parents[1], given.against.resolve()
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        sides = [
            Side(theirs.name, theirs, home, SAME),
            Side("Same settings", here, home, SAME),
            Side("Today's defaults", here, home),
        ]
        (home / "raw").mkdir()
        for name, accounts in ACCOUNTS.items():
            write(home / "raw" / f"{name}_Trans.csv", accounts, given.days)
        if "5m" in given.work:
            sides[1].run("simulate", "5m", "--rows", "5078345")
        for side in sides:
            # Bytecode and kernels are compiled here, and so are not timed.
            build(side, "sparse")
        print(
            "| Seconds (CPU) |", " | ".join(side.title for side in sides), "|\n| --- | ---: | ---: | ---: |"
        )
        for name in [each for work in given.work for each in (ACCOUNTS if work == "dense" else [work])]:
            rounds = [
                [first_build(side) if name == "first" else build(side, name) for side in sides]
                for _ in range(given.rounds)
            ]
            times = [[median(each) for each in zip(*runs, strict=True)] for runs in zip(*rounds, strict=True)]
            cells = (f"{wall:.1f} ({cpu:.1f}), {wall / times[0][0]:.2f}×" for wall, cpu in times)
            print(f"| {name} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
