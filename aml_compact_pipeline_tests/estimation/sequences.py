"""Sequential draws from the simulated partition of `population`, with the interval at many looks at once."""

from functools import cache

import numpy as np

from aml_compact_pipeline.estimation.anytime import Schedule, Trail
from aml_compact_pipeline.estimation.counts import Bounds, Counts
from aml_compact_pipeline.estimation.guaranteed import UPPER_SHARE
from aml_compact_pipeline.estimation.intervals import ALPHA
from aml_compact_pipeline.estimation.paired import Pairing, least_difference
from aml_compact_pipeline.estimation.sample import describe_sample
from aml_compact_pipeline.sampling.coreset import draw_coreset
from aml_compact_pipeline_tests.estimation import population as world
from aml_compact_pipeline_tests.estimation.watch import Watch

RATIO = 40


@cache
def cases():
    drawn = draw_coreset(*world.labels_and_scores(), world.THRESHOLD, design="sequential", benign_ratio=RATIO)
    return drawn.sort_values("order", ignore_index=True)


@cache
def schedule() -> Schedule:
    return describe_sample(cases()).schedule


@cache
def watch():
    return Watch(cases())


def draw_rows(seed):
    """The benign rows of one draw, in their order. Rows are numbered by rank, so a zone is a range."""
    plan, random = schedule(), np.random.default_rng([seed, 4])
    rows = np.empty(len(plan.zone), int)
    for zone, (size, end) in enumerate(
        zip(plan.population, plan.certain + plan.population.cumsum(), strict=True)
    ):
        own = plan.zone == zone
        rows[own] = end - 1 - random.choice(size, own.sum(), replace=False)
    return np.r_[np.arange(plan.certain), rows]


def seen(flags, caught, n):
    """The answers to the first `n` cases, from those to the benign ones."""
    illicit = cases()["label"].to_numpy()[:n] == 1
    answers = np.empty(n, bool)
    answers[illicit], answers[~illicit] = np.arange(world.ILLICIT) < caught, flags[: n - world.ILLICIT]
    return (answers,)


def f1(caught, false_positives):
    return 2 * caught / (caught + world.ILLICIT + false_positives)


def bounds(flags, looks, alpha=ALPHA):
    """On the false positives after each of `looks` cases. `Watch.look` stretches them to the estimate."""
    trail, benign = Trail(schedule(), flags[None], flags[None]), looks - world.ILLICIT
    return trail.fewest(0, (1 - UPPER_SHARE) * alpha, benign), trail.most(
        slice(None), UPPER_SHARE * alpha, benign
    )


def first_narrow(flags, caught, looks, widths, wanted):
    """The first look at which the product's own interval is no wider than `wanted`."""
    close = looks[widths <= wanted]
    return next((n for n in close if watch().look(seen(flags, caught, n)).width <= wanted), np.inf)


def first_leading(first, second, looks):
    """The first look at which one (flags, caught) predictor is shown to lead another."""
    pairing = Pairing(np.zeros(0), np.zeros(0), "anytime")
    (low, high), (rival_low, rival_high) = (
        bounds(flags, looks, pairing.own_alpha) for flags, _ in (first, second)
    )
    trail, rival = (Trail(schedule(), flags[None], flags[None]) for flags, _ in (first, second))
    costs, rival_costs = (np.array([1 / caught]) for _, caught in (first, second))
    excess = trail.excess(costs, rival, rival_costs, pairing.excess_alpha, looks - world.ILLICIT)
    counts = [
        Counts(*[np.ones(1)] * 2, np.zeros((1, 1)), np.array([c]), world.ILLICIT) for _, c in (first, second)
    ]

    # Two totals that the bounds allow. Where they show no such lead, the full search need not run.
    rival_total = np.clip((costs * high - excess) / rival_costs, rival_low, rival_high)
    lead = np.minimum(
        *(
            f1(first[1], np.clip((rival_costs * total + excess) / costs, low, high)) - f1(second[1], total)
            for total in (rival_total, rival_low)
        )
    )
    for at in np.flatnonzero(lead > 0):
        own = (Bounds(a[[at]], b[[at]]) for a, b in ((low, high), (rival_low, rival_high)))
        if least_difference("f1", *counts, *own, excess[at]) > 1e-14:
            return looks[at]
    return np.inf
