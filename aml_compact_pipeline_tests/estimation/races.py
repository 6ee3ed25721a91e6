"""A race between predictors that answer at random, with no server."""

from itertools import permutations

import numpy as np

from aml_compact_pipeline.estimation import PLACES, Entrant, next_round


def graded(count=12, best=(0.98, 0.02), worst=(0.32, 0.68)):
    """By name, best first: the chance of flagging an illicit case, and a benign one."""
    return {f"m{at + 1:02}": tuple(rates) for at, rates in enumerate(np.linspace(best, worst, count))}


def race(question, qualities, seed, places=PLACES):
    """The requests that it makes, and its ranks at every round."""
    random, illicit = np.random.default_rng(seed), question.whole.illicit
    flags = {
        name: random.random((1, len(illicit))) < np.where(illicit, *each) for name, each in qualities.items()
    }
    lengths, most, seen = dict.fromkeys(flags, 0), dict.fromkeys(flags, question.length), []
    while True:
        answered = {name: np.isin(np.arange(len(illicit)), question.order[:n]) for name, n in lengths.items()}
        entrants = {name: Entrant(own, np.zeros_like(own), answered[name]) for name, own in flags.items()}
        turn = next_round(question, entrants, most, places)
        seen += [turn.ranks] * bool(turn.ranks.tiers)
        if not turn.lengths:
            return lengths, seen
        lengths |= turn.lengths


def is_wrong(ranks, qualities):
    """Whether any predictor is put above one that is no worse in either rate."""
    return any(
        second in ranks.above[first] and a[0] <= b[0] and a[1] >= b[1]
        for (first, a), (second, b) in permutations(qualities.items(), 2)
    )
