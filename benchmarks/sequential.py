"""The tables of docs/methods/comparisons.md on stopping: width, coverage and time to a decision.

python -m benchmarks.sequential [--placements 10] [--draws 100] [--only TABLE]
"""

import argparse

import numpy as np

from aml_compact_pipeline.estimation.intervals import estimate_counts
from aml_compact_pipeline_tests.estimation import population as world
from aml_compact_pipeline_tests.estimation import sequences
from benchmarks.intervals import line, pairs, points

DEFAULT_SIZE, WIDTH, SOON = world.ILLICIT + world.BUDGET, 0.05, 15_000


def looks():
    """At the first sampled case, and then at every hundredth case."""
    watch = sequences.watch()
    return np.r_[watch.least, np.arange(watch.least // 100 * 100 + 100, watch.total, 100)]


def median(lengths):
    middle = np.quantile(lengths, 0.5, method="higher")
    return f"{middle:,.0f}" if np.isfinite(middle) else "Not reached"


def widths(placements, draws):
    line(
        "Predictor",
        "Covered at every look",
        f"Width at {DEFAULT_SIZE:,}",
        "Over `banded`'s",
        "Width at 30,000",
        "Cases to 5 points",
    )
    line("---", *["---:"] * 5)
    at, tallies = looks(), {}
    for seed in range(placements):
        drawn = [sequences.draw_rows(seed * draws + draw) for draw in range(draws)]
        for name, (make, caught) in world.PREDICTORS.items():
            everywhere = make(seed)
            banded = world.draw_counts("banded", everywhere, caught, draws, seed)
            for rows, counts in zip(drawn, banded, strict=True):
                flags, fixed = everywhere[rows], estimate_counts(counts, "guaranteed").f1
                low, high = sequences.bounds(flags, at)
                width = sequences.f1(caught, low) - sequences.f1(caught, high)
                tallies.setdefault(name, []).append(
                    (
                        low.max() <= everywhere.sum() <= high.min(),
                        sequences.watch().look(sequences.seen(flags, caught, DEFAULT_SIZE)).width,
                        fixed.high - fixed.low,
                        width[at == 30_000][0],
                        sequences.first_narrow(flags, caught, at, width, WIDTH),
                    )
                )
    for name, tally in tallies.items():
        covered, early, fixed, late, _ = np.mean(tally, axis=0)
        line(
            name,
            f"{covered:.1%}",
            points(early),
            f"{early / fixed:.2f}",
            points(late),
            median(np.array(tally)[:, -1]),
        )


def decisions(placements, draws):
    line("Pair", "Wrongly decided", f"Decided by {SOON:,}", "Cases to decide")
    line("---", *["---:"] * 3)
    at, tallies = looks(), {}
    for seed in range(placements):
        drawn = [sequences.draw_rows(seed * draws + draw) for draw in range(draws)]
        for name, pair in pairs(seed).items():
            for rows in drawn:
                first, second = ((flags[rows], caught) for flags, caught in pair)
                ahead, behind = (
                    sequences.first_leading(*each, at) for each in ((first, second), (second, first))
                )
                wrong = min(ahead, behind) if name.endswith("equal") else behind
                tallies.setdefault(name, []).append((np.isfinite(wrong), min(ahead, behind)))
    for name, tally in tallies.items():
        wrong, lengths = np.transpose(tally)
        line(name, f"{wrong.mean():.1%}", f"{np.mean(lengths <= SOON):.1%}", median(lengths))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--placements", type=int, default=10, help="seeds for where false positives lie")
    parser.add_argument("--draws", type=int, default=100, help="for each placement")
    parser.add_argument("--only", choices=["widths", "decisions"])
    options = parser.parse_args()
    if options.only != "decisions":
        widths(options.placements, options.draws)
        print()
    if options.only != "widths":
        decisions(options.placements, options.draws)
