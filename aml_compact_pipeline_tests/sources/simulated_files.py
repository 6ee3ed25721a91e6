"""Reads and measures simulated files with pandas alone, apart from the project's own reader."""

import io

import numpy as np
import pandas as pd

COLUMNS = [
    "time", "from_bank", "from_number", "to_bank", "to_number",
    "received", "received_in", "paid", "paid_in", "format", "label",
]  # fmt: skip


def parse(text_or_path, skip):
    numbers = {"from_number": str, "to_number": str}
    rows = pd.read_csv(text_or_path, names=COLUMNS, skiprows=skip, dtype=numbers)
    rows["time"] = pd.to_datetime(rows["time"], format="%Y/%m/%d %H:%M")
    for end, side in (("source", "from"), ("target", "to")):
        codes, names = rows[f"{side}_number"].factorize()
        rows[end] = rows[f"{side}_bank"] * 2**36 + np.array([int(name, 16) for name in names])[codes]
    return rows.drop(columns=["from_number", "to_number"])


def read_simulated(home, name):
    """Every row, and the patterns file's rows with their attempt and typology."""
    blocks = [
        block.splitlines() for block in (home.raw / f"{name}_Patterns.txt").read_text().strip().split("\n\n")
    ]
    patterns = parse(io.StringIO("\n".join(line for block in blocks for line in block[1:-1])), 0)
    patterns["attempt"] = np.repeat(np.arange(len(blocks)), [len(block) - 2 for block in blocks])
    patterns["typology"] = np.array([block[-1].split(" - ")[1].lower() for block in blocks])[
        patterns["attempt"]
    ]
    return parse(home.raw / f"{name}_Trans.csv", 1), patterns


def measure_shape(rows, patterns):
    day = (rows["time"] - pd.Timestamp("2022-09-01")).dt.days.clip(upper=10)
    loop = rows["source"] == rows["target"]
    between = rows[~loop]
    first = between.groupby(["source", "target"])["time"].min()
    degree = pd.concat([rows["source"], between["target"]]).value_counts()
    hubs = rows[rows["from_bank"] == 70]
    largest = hubs[hubs["source"] == hubs["source"].mode()[0]]
    banks = (degree.index // 2**36).value_counts()
    converted = rows[loop & (rows["paid_in"] != rows["received_in"])]
    twins = pd.MultiIndex.from_frame(converted[["time", "source", "received"]])
    attempts = patterns.groupby(["typology", "attempt"])["time"].agg(
        rows="size", hours=lambda time: (time.max() - time.min()) / pd.Timedelta(hours=1)
    )
    return {
        "accounts": len(degree),
        "banks": len(banks),
        "median accounts a bank": banks.median(),
        "illicit": rows["label"].sum(),
        "illicit in the last fifth": rows["label"].iloc[int(0.8 * len(rows)) :].sum(),
        "illicit from hubs": hubs["label"].sum(),
        "attempts": len(attempts),
        "single-row attempts": (attempts["rows"] == 1).sum(),
        "pattern rows": len(patterns),
        "rows a day": day.value_counts().sort_index().tolist(),
        "illicit a day": rows["label"].groupby(day).sum().tolist(),
        "formats": rows["format"].value_counts().to_dict(),
        "illicit formats": rows["format"][rows["label"] == 1].value_counts().to_dict(),
        "dollar share": (rows["paid_in"] == "US Dollar").mean(),
        "euro share": (rows["paid_in"] == "Euro").mean(),
        "self-loops": loop.mean(),
        "cross-currency": (rows["paid_in"] != rows["received_in"]).mean(),
        "steps back in time": (rows["time"].diff() < pd.Timedelta(0)).mean(),
        "duplicates": rows.duplicated().sum(),
        "pairs": len(first),
        "first payments": len(first) / len(between),
        "rows an account, percentiles 50 90 99": degree.quantile([0.5, 0.9, 0.99]).tolist(),
        "sent by hubs": len(hubs),
        "largest hub's rows and receivers": (len(largest), largest["target"].nunique()),
        "most received": between["target"].value_counts().iloc[0],
        "amount quartiles": rows["paid"].quantile([0.25, 0.5, 0.75]).round().tolist(),
        "benign median in dollars": rows["paid"][
            (rows["paid_in"] == "US Dollar") & (rows["label"] == 0)
        ].median(),
        "pattern rows with a conversion": pd.MultiIndex.from_frame(patterns[["time", "source", "paid"]])
        .isin(twins)
        .mean(),
        "pattern rows on a new pair": (
            patterns.join(first.rename("first"), on=["source", "target"]).eval("time == first")
        ).mean(),
        "typologies": attempts.groupby("typology").agg(["median", "max"]).round().to_string(),
    }
