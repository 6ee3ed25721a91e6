"""How often a limit that truly fails is passed, where outcomes are withheld so as to flatter the predictor.

python -m benchmarks.unknown --trials 500
"""

import argparse
import tempfile
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from aml_compact_pipeline import draw_coreset
from aml_compact_pipeline.core.ledger import SourceInfo
from aml_compact_pipeline.release.case_tables import stratum_sizes
from aml_compact_pipeline.release.census import FLAG, GROUP
from aml_compact_pipeline.release.format import Baseline, Manifest
from aml_compact_pipeline.release.read import Release
from aml_compact_pipeline.sampling.unknown import answered_cases
from aml_compact_pipeline.scoring.benchmark import Benchmark
from aml_compact_pipeline.scoring.validation.committee import Committee

MONTHS = ["2025-04", "2025-05", "2025-06"]


class Scheme(NamedTuple):
    hidden: float
    """The share of the predictor's errors whose alert stays open, or whose review stays blank."""
    months: int = 3
    """Those from which reviews are drawn."""
    rounds: tuple[int, ...] = (200,)
    """The reviews of each band so far. A limit counts as passed if it passes after any round."""


SCHEMES = {
    "Every error is withheld": Scheme(1),
    "A third of the errors are withheld": Scheme(1 / 3),
    "A third are withheld, and June has no reviews": Scheme(1 / 3, months=2),
    "A twentieth are withheld, and a limit may pass after either of two rounds": Scheme(
        1 / 20, rounds=(150, 600)
    ),
}


def bank(random, rows=6_000, illicit=300):
    """A row for each customer-month, with its true label. The model `vendor` flags scores above a half."""
    label = random.permutation(rows) < illicit
    score = np.where(label, random.beta(5, 2, rows), random.beta(1, 5, rows))
    return pd.DataFrame(
        {
            "row": np.arange(rows),
            "label": label.astype(int),
            "score": score,
            "vendor": score > 0.5,
            "alert": random.random(rows) < np.where(label, 0.7, 0.15),
            "period": np.array(MONTHS)[np.arange(rows) % len(MONTHS)],
            "turn": random.permutation(rows),
        }
    )


def counted(rows, months=None):
    """The true figures of `vendor`."""
    illicit, flag, alert, months = rows["label"] == 1, rows["vendor"], rows["alert"], months or len(MONTHS)
    return {
        "min_recall": flag[illicit].mean(),
        "min_precision": illicit[flag].mean(),
        "max_alerts_per_period": flag.sum() / months,
        "max_missed_per_period": (illicit & ~flag).sum() / months,
        "min_false_alerts_closed": (~flag)[alert & ~illicit].mean(),
        "max_true_alerts_lost": (~flag)[alert & illicit].mean(),
    }


def release_of(folder, rows, withheld, reviews, limits, months=MONTHS, seed=0):
    """Alerts have labels, and `reviews` rows of each of two bands do, but for those `withheld`."""
    closed, below = rows[rows["alert"] & ~withheld], rows[~rows["alert"] & rows["period"].isin(months)]
    drawn = draw_coreset(closed["label"].to_numpy(), closed["score"].to_numpy(), 0.5, seed=seed)
    stratum = pd.Series(np.where(below["score"] > 0.3, "review_01", "review_02"), below.index)
    chosen = below.groupby(stratum)["turn"].rank() <= reviews
    strata = below[["row"]].assign(
        stratum=stratum, drawn=chosen, label=below["label"].where(chosen & ~withheld[below.index])
    )
    labelled = drawn.drop(columns="score").assign(row=closed["row"].to_numpy()[drawn["row"]])
    cases = pd.concat([labelled, answered_cases(strata)]).merge(rows.drop(columns="label"), on="row")
    cases = cases.assign(case_id=[f"c{row:015x}" for row in cases["row"]], party=cases["row"].astype(str))
    flags = rows[["vendor", "alert"]].assign(ensemble=rows["vendor"])
    census = pd.concat([rows[["row", "score"]], flags.add_prefix(FLAG)], axis=1).assign(
        rows=1,
        label=closed["label"],
        stratum=stratum,
        drawn=chosen.reindex(rows.index, fill_value=False),
        answered=strata["label"].reindex(rows.index).notna(),
        **{GROUP + name: rows[name] for name in ("period", "typology") if name in rows},
    )
    answers = cases[["case_id", "vendor", "alert"]].assign(ensemble=cases["vendor"])
    (folder / "data").mkdir(parents=True, exist_ok=True)
    for name, table in {"test": cases, "baselines": answers, "census": census}.items():
        table.to_parquet(folder / "data" / f"{name}.parquet")
    manifest = Manifest(
        dataset="bank",
        unit="customer",
        design="banded",
        source=SourceInfo(layout="bookings", unit="customer", period="month"),
        typologies=[],
        strata=stratum_sizes(cases),
        periods=MONTHS,
        baselines=[
            Baseline(name=name, kind="alert" if name == "alert" else "booster", description=name)
            for name in flags
        ],
        settings={"limits": limits},
        stages={},
        files={f"data/{name}.parquet": "" for name in ("test", "baselines", "census")},
    )
    return Release(folder, manifest)


def passes(scheme, seeds):
    """By kind of predictor and limit, the trials that pass it, and those whose narrower interval would.

    Each limit lies just beyond the true figure, so it truly fails.
    """
    passed, narrowly = Counter(), Counter()
    with tempfile.TemporaryDirectory() as folder:
        for seed in seeds:
            rows = bank(random := np.random.default_rng(seed))
            withheld = (rows["vendor"] != rows["label"]) & (random.random(len(rows)) < scheme.hidden)
            limits = {name: true + (1e-9 if "min" in name else -1e-9) for name, true in counted(rows).items()}
            judged = []
            for reviews in scheme.rounds:
                months = MONTHS[: scheme.months]
                judged += _judged(release_of(Path(folder), rows, withheld, reviews, limits, months, seed))
            passed.update({(kind, each.name) for kind, each in judged if each.outcome == "pass"})
            narrowly.update({(kind, each.name) for kind, each in judged if _clears(each)})
    return passed, narrowly


def _judged(release):
    """The limits of `vendor` as a baseline, known on every row, and as a model known on the cases."""
    benchmark = Benchmark.of(release)
    subjects = {
        "baseline": benchmark.baseline_subject("vendor", "guaranteed"),
        "model": benchmark.subject(benchmark.baseline("vendor"), "guaranteed", "model"),
    }
    return [(kind, each) for kind, own in subjects.items() for each in Committee.of(own).overall.limits]


def _clears(limit):
    found = limit.finding
    return found and (found.low >= limit.limit if "min" in limit.name else found.high <= limit.limit)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=500)
    trials = parser.parse_args().trials
    print("| Outcomes | Trials | Passed | The interval for these rows would pass |\n|---|---:|---:|---:|")
    for first, (title, scheme) in enumerate(SCHEMES.items()):
        seeds = range(first, trials, len(SCHEMES))
        worst = (str(max(each.values(), default=0)) for each in passes(scheme, seeds))
        print(f"| {title} | {len(seeds)} | {' | '.join(worst)} |", flush=True)
