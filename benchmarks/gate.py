"""The tables of docs/methods/gate.md.

python -m benchmarks.gate [--only TABLE] [--trials 200]

The table `power` needs a built demo.
"""

import argparse

import numpy as np

from aml_compact_pipeline import load_release
from aml_compact_pipeline.estimation import describe_sample, leader
from aml_compact_pipeline.release import question_of
from aml_compact_pipeline_tests.estimation import gates
from aml_compact_pipeline_tests.estimation import population as world
from benchmarks.intervals import line, points

DESIGNS = ("gated", "staged")


def width(_):
    line("Flags", *(f"`{name}`, {gates.question(name).length:,} cases asked" for name in DESIGNS))
    line("---:", *["---:"] * len(DESIGNS))
    for rate in (0.001, 0.01, 0.05, 0.1, 0.2, 0.5, 0.9):
        found = [gates.width_and_coverage(name, rate, recall=1) for name in DESIGNS]
        line(
            f"{100 * rate:g}%", *(f"{points(mean)}, {points(most)}; {held:.1%}" for mean, most, held in found)
        )


def error(_):
    """The RMSE of F1 alone, at the usual budget and at as many cases as the staged design then has."""
    whole = int(world.layout("staged")[2].sum())
    plans = [
        ("staged", world.BUDGET),
        *((name, n) for n in (world.BUDGET, whole) for name in ("banded", "sequential")),
    ]
    line("Predictor", *(f"`{name}`, {world.layout(name, n)[2].sum() + world.ILLICIT:,}" for name, n in plans))
    line("---", *["---:"] * len(plans))
    for name in ("Booster-like", "Tail of 100", "Noisy, σ 2", "Noisy, σ 3", "Background 0.001", "Flag-most"):
        make, caught = world.PREDICTORS[name]
        placed, random = [make(seed) for seed in range(10)], np.random.default_rng(0)
        cells = []
        for plan in plans:
            (codes, rows, cases), squares = world.layout(*plan), []
            for flags in placed:
                flagged = np.bincount(codes[flags], minlength=len(rows))
                seen = random.hypergeometric(flagged, rows - flagged, cases, (10_000, len(rows)))
                f1 = 2 * caught / (caught + world.ILLICIT + seen @ (rows / cases))
                squares.append((f1 - world.true_f1(flags, caught)) ** 2)
            cells.append(points(np.sqrt(np.mean(squares))))
        line(name, *cells)


def power(trials):
    """Two predictors whose errors behind demo's gate are independent, and whose F1 differs by ten points."""
    release = load_release("demo")
    cases, random = release.cases, np.random.default_rng(0)
    put = question_of(release, cases, describe_sample(cases, release.design), release.gate)
    illicit, benign = (np.flatnonzero(put.needed & (cases["label"] == each)) for each in (1, 0))
    total = int(cases["label"].sum())

    def predictor(f1, recall):
        caught, flags = round(recall * total), np.zeros(len(cases), bool)
        false = round(2 * caught / f1 - caught - total)
        flags[random.choice(illicit, caught, replace=False)] = flags[
            random.choice(benign, false, replace=False)
        ] = True
        return flags

    line("F1", "Recall", *(f"{length} cases" for length in put.looks))
    line("---", "---", *["---:"] * len(put.looks))
    looks = [put.at(length) for length in put.looks]
    for pair in (
        ((0.9, 0.85), (0.8, 0.85)), ((0.85, 0.8), (0.75, 0.65)), ((0.75, 0.75), (0.65, 0.65)),
        ((0.65, 0.6), (0.55, 0.55)), ((0.5, 0.45), (0.4, 0.35)), ((0.75, 0.75), (0.75, 0.75)),
    ):  # fmt: skip
        told = []
        for _ in range(trials):
            both = [predictor(*each) for each in pair]
            told.append([leader(look.difference(*map(look.answers, both))) != 0 for look in looks])
        shares = np.logical_or.accumulate(told, axis=1).mean(axis=0)
        line(
            *(f"{100 * a:g} and {100 * b:g}" for a, b in zip(*pair, strict=True)),
            *(f"{each:.0%}" for each in shares),
        )


if __name__ == "__main__":
    tables = {each.__name__: each for each in (width, error, power)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=tables)
    parser.add_argument("--trials", type=int, default=200)
    options = parser.parse_args()
    for table in [options.only] if options.only else tables:
        tables[table](options.trials)
        print()
