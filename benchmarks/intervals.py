"""The tables of docs/methods/intervals.md: error, width and coverage, and compare's power.

python -m benchmarks.intervals [--placements 10] [--draws 200] [--only TABLE]
"""

import argparse

import numpy as np

from aml_compact_pipeline.estimation.intervals import FIXED_INTERVALS, estimate_counts
from aml_compact_pipeline_tests.estimation import population as world


def line(*cells):
    print("| " + " | ".join(cells) + " |", flush=True)


def points(fraction):
    return np.format_float_positional(100 * fraction, 3, unique=False, fractional=False, trim="-")


def accuracy(placements, draws):
    line(
        "Predictor", "True F1", "Design", "RMSE", "Over `paper`'s", *(f"`{name}`" for name in FIXED_INTERVALS)
    )
    line("---", "---:", "---", *["---:"] * 4)
    for name, (make, caught) in world.PREDICTORS.items():
        predictors = [make(seed) for seed in range(placements)]
        truth = np.repeat([world.true_f1(flags, caught) for flags in predictors], draws)
        rmse, cells = {}, {}
        for design in world.FIXED_DESIGNS:
            counts = [
                each
                for seed, flags in enumerate(predictors)
                for each in world.draw_counts(design, flags, caught, draws, seed)
            ]
            cells[design] = []
            for interval in FIXED_INTERVALS:
                f1 = (estimate_counts(each, interval).f1 for each in counts)
                low, high = np.array([(each.low, each.high) for each in f1]).T
                covered = np.mean((low <= truth) & (truth <= high))
                cells[design].append(f"{points(np.mean(high - low))}; {covered:.1%}")
            errors = [
                world.squared_errors(design, each, caught, 50 * draws, seed)
                for seed, each in enumerate(predictors)
            ]
            rmse[design] = np.sqrt(np.mean(errors))
        default, *others = cells["banded"]
        ratio = f"{rmse['banded'] / rmse['paper']:.2f}"
        line(
            name,
            points(truth.mean()),
            "**`banded`**",
            points(rmse["banded"]),
            ratio,
            f"**{default}**",
            *others,
        )
        line("", "", "`paper`", points(rmse["paper"]), "", *cells["paper"])


def changed(flags, share, seed):
    """Move `share` of a predictor's false positives to other rows, keeping their number."""
    random, moved, count = np.random.default_rng([seed, 3]), flags.copy(), int(share * flags.sum())
    moved[random.choice(np.flatnonzero(flags), count, replace=False)] = False
    moved[random.choice(np.flatnonzero(~flags), count, replace=False)] = True
    return moved


def pairs(seed):
    """By name, two predictors as (flags, illicit rows flagged). The first is no worse."""
    most, tenth, booster = world.at_random(0.8, seed), world.at_random(0.1, seed), world.booster_like(seed)
    unrelated = changed(most, 0.2, seed)
    alike = changed(most, 0.01, seed)
    # As many false positives, but most of them where the sample is thinnest.
    shy = booster & (world.RANKS > world.HARD)
    shy[-188:] = True
    return {
        "Flag-most, unrelated; equal": ((most, 1_001), (unrelated, 1_001)),
        "Flag-most, 98% alike; equal": ((most, 1_001), (alike, 1_001)),
        "Booster-like; equal": ((booster, 711), (world.booster_like(seed + 1_000), 711)),
        "Booster-like, one hiding its errors; equal": ((shy, 711), (booster, 711)),
        "Flag-most, unrelated; recall 80% and 72%": ((most, 1_001), (unrelated, 901)),
        "Flag-most, 98% alike; recall 80% and 78%": ((most, 1_001), (alike, 976)),
        "Flags 10% and 14%; recall 80%": ((tenth, 1_001), (world.at_random(0.14, seed + 1_000), 1_001)),
        "Booster-like and background 0.01": ((booster, 711), (booster | world.at_random(0.01, seed), 711)),
        "Booster-like; recall 57% and 42%": ((booster, 711), (world.booster_like(seed + 1_000), 525)),
    }


def power(placements, draws):
    line("Pair", "True difference", "Covered", "Established", "Separate intervals")
    line("---", *["---:"] * 4)
    tallies = {}
    for seed in range(placements):
        for name, (first, second) in pairs(seed).items():
            truth = world.true_f1(*first) - world.true_f1(*second)
            differences = world.draw_differences("banded", first, second, draws, seed=seed)
            alone = world.draw_pairs("banded", first, second, draws, seed)
            for paired, (_, *answers) in zip(differences, alone, strict=True):
                a, b = (estimate_counts(each.counts).f1 for each in answers)
                tallies.setdefault(name, []).append(
                    (
                        truth,
                        paired.low <= truth <= paired.high,
                        not paired.low <= 0 <= paired.high,
                        a.low > b.high or b.low > a.high,
                    )
                )
    for name, tally in tallies.items():
        truth, *shares = np.mean(tally, axis=0)
        line(name, points(truth), *(f"{share:.1%}" for share in shares))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--placements", type=int, default=10, help="seeds for where false positives lie")
    parser.add_argument(
        "--draws", type=int, default=200, help="for each placement; an RMSE takes 50 times as many"
    )
    parser.add_argument("--only", choices=["accuracy", "power"])
    options = parser.parse_args()
    if options.only != "power":
        accuracy(options.placements, options.draws)
        print()
    if options.only != "accuracy":
        power(options.placements, options.draws // 2)
