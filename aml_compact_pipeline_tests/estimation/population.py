"""A simulated test partition with HI-Small's counts, and predictors whose true scores on it are known."""

from functools import cache

import numpy as np
import pandas as pd
from scipy.special import expit

from aml_compact_pipeline.estimation.counts import Counts
from aml_compact_pipeline.estimation.paired import Answers, Pairing
from aml_compact_pipeline.sampling import sampler_named

FIXED_DESIGNS = ("banded", "paper")
BENIGN, ILLICIT, BUDGET, HARD, CAUGHT = 1_014_418, 1_251, 2_502, 309, 711
THRESHOLD = 0.5
RANKS = np.arange(1, BENIGN + 1)
SLOPE = 1.3
# Benign rows are in rank order. Exactly HARD of them score at least half the threshold.
LOG_ODDS = SLOPE * np.log((HARD + 0.5) / RANKS) - np.log(3)


def booster_like(seed=0, exponent=1.7, tail=30):
    """188 false positives among the highest scores, and `tail` more that thin out as a power of rank."""
    random, flags = np.random.default_rng(seed), np.zeros(BENIGN, bool)
    chance = RANKS[HARD:] ** -exponent
    flags[random.choice(HARD, 188, replace=False)] = True
    flags[HARD + random.choice(BENIGN - HARD, tail, replace=False, p=chance / chance.sum())] = True
    return flags


def noisy(sigma, seed=0):
    return LOG_ODDS + np.random.default_rng(seed).normal(0, sigma, BENIGN) >= 0


def at_random(rate, seed=0):
    return np.random.default_rng([seed, 1]).random(BENIGN) < rate


def hidden(seed=0):
    flags = booster_like(seed)
    flags[BENIGN // 2 + np.random.default_rng(seed).choice(BENIGN // 2, 1_500, replace=False)] = True
    return flags


# By name: from a seed, the flags on benign rows; and the illicit rows flagged.
PREDICTORS = {
    "Booster-like": (booster_like, CAUGHT),
    "Exponent 1.2": (lambda seed: booster_like(seed, exponent=1.2), CAUGHT),
    "Exponent 2.2": (lambda seed: booster_like(seed, exponent=2.2), CAUGHT),
    "Tail of 15": (lambda seed: booster_like(seed, tail=15), CAUGHT),
    "Tail of 100": (lambda seed: booster_like(seed, tail=100), CAUGHT),
    **{f"Noisy, σ {sigma}": (lambda seed, sigma=sigma: noisy(sigma, seed), CAUGHT) for sigma in (1, 2, 3)},
    "Flag-most": (lambda seed: at_random(0.8, seed), 1_001),
    **{
        f"Background {rate:g}": (lambda seed, rate=rate: booster_like(seed) | at_random(rate, seed), CAUGHT)
        for rate in (1e-4, 1e-3, 1e-2)
    },
    "Hidden": (hidden, CAUGHT),
}


@cache
def predictor(name):
    make, caught = PREDICTORS[name]
    return make(0), caught


def labels_and_scores():
    return np.r_[np.zeros(BENIGN), np.ones(ILLICIT)], np.r_[expit(LOG_ODDS), np.full(ILLICIT, 0.9)]


@cache
def layout(design, budget=BUDGET):
    """Each benign row's stratum, and each stratum's size and sample size."""
    sampler = sampler_named(design)
    strata = sampler.stratify(*labels_and_scores(), THRESHOLD)
    sizes = sampler.populations(strata)
    codes = pd.Index(sizes).get_indexer(strata["stratum"][:BENIGN])
    sampled = [quota.sampled for quota in sampler.quotas(sizes, ILLICIT, budget)]
    return codes, np.array(list(sizes.values())), np.array(sampled)


def true_f1(flags, caught):
    """The mean over runs, if `flags` holds several."""
    return np.mean(2 * np.asarray(caught) / (np.asarray(caught) + ILLICIT + flags.sum(axis=-1)))


def draw_kinds(design, flags, draws, seed):
    """Group benign rows by which of the runs in `flags` flag them, and sample each stratum's groups.

    The numbers drawn from the groups of a stratum are multivariate hypergeometric, just as in `draw_coreset`.
    Gives runs × kinds flags, and draws × strata × kinds cases.
    """
    codes, population, sampled = layout(design)
    bits = 2 ** np.arange(len(flags))
    kinds = 2 ** len(flags)
    rows = np.bincount(codes * kinds + bits @ flags, minlength=len(population) * kinds).reshape(-1, kinds)
    random = np.random.default_rng([seed, 2])
    drawn = [
        random.multivariate_hypergeometric(each, n, draws) for each, n in zip(rows, sampled, strict=True)
    ]
    return (np.arange(kinds) & bits[:, None] > 0).astype(int), np.stack(drawn, axis=1)


def draw_counts(design, flags, caught, draws, seed=0):
    _, population, sampled = layout(design)
    kinds, drawn = draw_kinds(design, np.atleast_2d(flags), draws, seed)
    return [Counts(population, sampled, kinds @ cases.T, np.atleast_1d(caught), ILLICIT) for cases in drawn]


def squared_errors(design, flags, caught, draws, seed=0):
    """Of the F1 estimate. Without intervals, many more draws are cheap."""
    _, population, sampled = layout(design)
    false_positives = draw_kinds(design, flags[None], draws, seed)[1][:, :, 1] @ (population / sampled)
    return (2 * caught / (caught + ILLICIT + false_positives) - true_f1(flags, caught)) ** 2


def draw_pairs(design, first, second, draws, seed=0):
    """In each of many draws, the sizes of the groups and the answers of two (flags, caught) predictors."""
    _, population, sampled = layout(design)
    runs = len(np.atleast_2d(first[0]))
    kinds, drawn = draw_kinds(design, np.vstack([first[0], second[0]]), draws, seed)
    for cases in drawn:
        a, b = (
            Answers(
                Counts(population, sampled, own @ cases.T, np.atleast_1d(caught), ILLICIT),
                np.tile(own, len(population)),
            )
            for own, caught in ((kinds[:runs], first[1]), (kinds[runs:], second[1]))
        )
        yield cases, a, b


def draw_differences(design, first, second, draws, interval="guaranteed", seed=0):
    for cases, a, b in draw_pairs(design, first, second, draws, seed):
        strata = np.repeat(np.arange(len(cases)), cases.shape[1])
        yield Pairing(strata, cases.ravel(), interval).difference("f1", a, b)
