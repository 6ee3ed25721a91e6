"""What reviews below the line tell of the rules' recall, on an export whose _truth.csv gives the answers.

python -m benchmarks.reviews DATASET [--size 400] [--draws 1000] [--set KEY=VALUE]
"""

import argparse

import numpy as np
import pandas as pd

from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.core.ledger import Ledger
from aml_compact_pipeline.estimation import MAYBE, Lines
from aml_compact_pipeline.estimation.intervals import estimate_counts
from aml_compact_pipeline.estimation.sample import describe_sample
from aml_compact_pipeline.partitions.scores import SCORES, UNLABELLED
from aml_compact_pipeline.pipeline.build import Build
from aml_compact_pipeline.pipeline.settings import load_settings
from aml_compact_pipeline.review.bands import draw_for_review, review_bands
from aml_compact_pipeline.sources.identities import real_ids


def estimates(score, illicit, caught, size, draws):
    """For each seed, the estimate of rules that caught so many, and flagged none of these rows."""
    band = review_bands(score)
    rows, names = np.bincount(band), np.array([f"review_{each + 1:02}" for each in range(band.max() + 1)])
    for seed in range(draws):
        at = draw_for_review(band, np.zeros(len(band), bool), size, seed)
        cases = pd.DataFrame(
            {
                "label": np.r_[np.ones(caught), illicit[at]],
                "stratum": np.r_[["illicit"] * caught, names[band[at]]],
                "stratum_population": np.r_[[caught] * caught, rows[band[at]]],
                "ht_weight": np.r_[np.ones(caught), (rows / np.bincount(band[at]))[band[at]]],
            }
        )
        flags = np.arange(len(cases)) < caught
        sample = describe_sample(cases)
        quiet = Lines(np.where(sample.census.band > 0, 0, MAYBE))
        yield estimate_counts(sample.counts(flags[None], lines=quiet))


def measure(score, illicit, caught, size, draws):
    """True recall, coverage, the error of the number missed over a uniform sample's, and the mean ends."""
    found, missed = list(estimates(score, illicit, caught, size, draws)), illicit.sum()
    recall, rows = caught / (caught + missed), len(score)
    error = np.sqrt(np.mean([(each.missed.value - missed) ** 2 for each in found]))
    # The hypergeometric's standard deviation, scaled to the population.
    uniform = np.sqrt(missed * (rows - missed) * (rows - size) / (size * (rows - 1)))
    low, high = np.array([(each.recall.low, each.recall.high) for each in found]).T
    return recall, np.mean((low <= recall) & (recall <= high)), error / uniform, low.mean(), high.mean()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset")
    parser.add_argument("--size", type=int, default=400)
    parser.add_argument("--draws", type=int, default=1_000)
    parser.add_argument("--set", action="append", default=[], dest="overrides")
    options, home = parser.parse_args(), Home.default()
    build = Build(home, options.dataset, load_settings(home, options.dataset, overrides=options.overrides))
    folder = build.ensure("booster_scores").folder
    below, caught = pd.read_parquet(folder / UNLABELLED), pd.read_parquet(folder / SCORES)["label"].sum()
    ids = real_ids(Ledger.load(build.ensure("transactions").folder), below["row"].to_numpy())
    own = home.raw / options.dataset
    path = (own if own.is_dir() else home.raw) / "_truth.csv"
    truth = pd.MultiIndex.from_frame(pd.read_csv(path, dtype=str).iloc[:, :2])
    illicit = pd.MultiIndex.from_frame(ids).isin(truth)
    recall, covered, error, low, high = measure(
        below["score"].to_numpy(), illicit, int(caught), options.size, options.draws
    )
    print(
        f"{illicit.sum()} missed among {len(illicit):,} rows, so recall is {recall:.1%}. "
        f"Covered in {covered:.1%} of draws, on average from {low:.1%} to {high:.1%}. "
        f"Error over a uniform sample's: {error:.2f}."
    )
