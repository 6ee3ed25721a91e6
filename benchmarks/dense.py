"""A build of a dense ledger beside that of a sparse one: 20,000 random transfers among 60 or 6,000 accounts.

    python -m benchmarks.dense --home /somewhere/empty [--days 10] [--against CHECKOUT] [--set KEY=VALUE]

The fewer the days, the more transfers lie in the window of a cycle.
"""

import argparse
import json
import os
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.build import timed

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


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--home", required=True, type=Path)
    parser.add_argument("--days", type=float, default=10)
    parser.add_argument("--set", action="append", default=[])
    parser.add_argument("--against", metavar="CHECKOUT", help="also time that folder's code")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    os.environ["AML_COMPACT_HOME"] = str(arguments.home.resolve())
    options = [word for setting in arguments.set for word in ("--set", setting)]
    (arguments.home / "raw").mkdir(parents=True, exist_ok=True)
    for name, accounts in ACCOUNTS.items():
        write(arguments.home / "raw" / f"{name}_Trans.csv", accounts, arguments.days)
    for folder in dict.fromkeys([arguments.against, None]):
        # The kernels are compiled first, and so are not timed.
        timed("build", "sparse", *options, cwd=folder)
        seconds = {name: [] for name in ACCOUNTS}
        for _ in range(arguments.rounds):
            for name, times in seconds.items():
                timed("clean", name)
                times.append(timed("build", name, *options, cwd=folder))
        ratio = round(np.median(seconds["dense"]) / np.median(seconds["sparse"]), 2)
        print(json.dumps({"code": folder or "this checkout", **seconds, "ratio": ratio}), flush=True)


if __name__ == "__main__":
    main()
