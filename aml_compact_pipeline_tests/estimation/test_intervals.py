"""Coverage by enumeration on small populations, and by simulation on a large one."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import comb
from scipy.stats import hypergeom

from aml_compact_pipeline.estimation.counts import Bounds, Counts, Curve
from aml_compact_pipeline.estimation.envelope import envelope_bounds
from aml_compact_pipeline.estimation.guaranteed import guaranteed_bounds
from aml_compact_pipeline.estimation.intervals import FIXED_INTERVALS, estimate_counts
from aml_compact_pipeline.estimation.paired import Answers, Pairing
from aml_compact_pipeline_tests.estimation import population as world


def counts_of(population, sampled, flagged, caught=7, illicit=10):
    return Counts(
        np.array(population), np.array(sampled), np.atleast_2d(flagged), np.atleast_1d(caught), illicit
    )


def splits(total, step=1):
    """Every way to share `total` among four kinds of row, in multiples of `step`."""
    parts = product(range(0, total + 1, step), repeat=3)
    return np.array([(*three, total - sum(three)) for three in parts if sum(three) <= total])


def chances(populations, samples):
    """Populations × samples multivariate hypergeometric probabilities."""
    return comb(populations[:, None], samples).prod(axis=2) / comb(populations[0].sum(), samples[0].sum())


@pytest.mark.parametrize(
    ("population", "sampled", "chernoff"),
    [((20, 50, 120), (8, 7, 6), True), ((60, 60, 60), (6, 6, 6), True), ((5, 9, 30), (5, 6, 9), False)],
)
def test_guaranteed_covers_every_spread_of_false_positives(population, sampled, chernoff):
    outcomes = [counts_of(population, sampled, x) for x in product(*(range(n + 1) for n in sampled))]
    f1 = [estimate_counts(outcome).f1 for outcome in outcomes]
    assert (f1 != [estimate_counts(outcome, "envelope").f1 for outcome in outcomes]) == chernoff
    low, high = np.array([(each.low, each.high) for each in f1]).T.reshape(2, *np.add(sampled, 1))
    mass = [
        hypergeom.pmf(np.arange(n + 1), size, np.arange(size + 1)[:, None], n)
        for size, n in zip(population, sampled, strict=True)
    ]
    totals, least = np.indices(np.add(population, 1)).sum(axis=0), 1
    for total in range(sum(population) + 1):
        covered = (low <= 14 / (17 + total)) & (14 / (17 + total) <= high)
        coverage = np.einsum("xyz,ix,jy,kz->ijk", covered.astype(float), *mass, optimize=True)
        least = min(least, coverage[totals == total].min())
    assert 0.95 <= least < 0.995


def test_guaranteed_covers_the_mean_of_runs_however_they_overlap():
    kinds, caught = np.array([[1, 1, 0, 0], [1, 0, 1, 0]]), np.array([9, 4])
    samples, populations = splits(5), splits(60, step=6)
    outcomes = [counts_of((60, 60), (5, 5), kinds @ np.c_[a, b], caught) for a in samples for b in samples]
    assert guaranteed_bounds(outcomes[0], 0.05).mean_high < 100
    low, high = np.array([(f1.low, f1.high) for f1 in (estimate_counts(each).f1 for each in outcomes)]).T
    mass, flagged = chances(populations, samples), populations @ kinds.T
    truth = (2 * caught / (caught + 10 + flagged[:, None] + flagged)).mean(axis=2)
    for first, row in zip(mass, truth, strict=True):
        covered = ((low <= row[:, None] + 1e-12) & (row[:, None] - 1e-12 <= high)).reshape(
            len(row), len(first), -1
        )
        assert (first @ covered * mass).sum(axis=1).min() >= 0.95


def test_a_paired_interval_covers_every_pair_of_predictors():
    kinds, caught = np.array([[1, 1, 0, 0], [1, 0, 1, 0]]), np.array([70, 55])
    samples, populations, intervals = splits(16), splits(160, step=8), []
    for sample in samples:
        first, second = (
            Answers(counts_of([160], [16], flags @ sample, hits, 80), flags[None])
            for flags, hits in zip(kinds, caught, strict=True)
        )
        f1 = Pairing(np.zeros(4, int), sample, "guaranteed").difference("f1", first, second)
        intervals.append((f1.low, f1.high))
    low, high = np.transpose(intervals)
    truth = (2 * caught / (caught + 80 + populations @ kinds.T) @ [1, -1])[:, None]
    coverage = (chances(populations, samples) * ((low <= truth + 1e-12) & (truth - 1e-12 <= high))).sum(
        axis=1
    )
    assert 0.95 <= coverage.min() < 0.999
    assert (low > 0).any() and (high < 0).any()


@given(st.integers(2, 3_000), st.floats(0, 1), st.floats(0, 1))
def test_the_envelope_inverts_scipys_hypergeometric(size, fraction, rate):
    n = 1 + int(fraction * (size - 2))
    seen, marked, tail = int(rate * n), np.arange(size + 1), 0.0251
    kept = marked[
        (hypergeom.cdf(seen, size, marked, n) >= tail) & (hypergeom.sf(seen - 1, size, marked, n) >= tail)
    ]
    bounds = envelope_bounds(counts_of([size], [n], [seen]), 2 * tail)
    assert (bounds.low[0], bounds.high[0]) == (kept.min(), kept.max())


@given(st.integers(0, 10_000))
def test_the_extremes_of_a_mean_metric_bracket_a_grid_search(seed):
    random = np.random.default_rng(seed)
    caught, low, costs = random.integers(0, 9, 3), random.random(3) * 20, random.random(3) + 0.1
    curve, bounds = Curve(2.0 * caught, caught + 10.0), Bounds(low, low + random.random(3) * 20)
    grid = np.array(list(product(*np.linspace(bounds.low, bounds.high, 21).T)))
    values, total = curve.by_run(grid).mean(axis=1), np.quantile(grid @ costs, [random.random()])
    assert 0 <= values[grid @ costs <= total].min() - curve.least(bounds, costs, total)[0] + 1e-12 < 0.01
    assert values[grid @ costs >= total].max() <= curve.most(bounds, costs, total)[0] + 1e-12


@given(
    st.integers(0, 10_000),
    st.sampled_from(FIXED_INTERVALS),
    st.integers(1, 3),
    st.sampled_from([0, 0.02, 0.5, 1]),
)
def test_an_interval_holds_its_estimate_and_stays_between_0_and_1(seed, interval, runs, rate):
    random = np.random.default_rng(seed)
    sampled = random.integers(1, 40, random.integers(1, 7))
    population = sampled * random.choice([1, 2, 50, 10_000], len(sampled))
    flagged = random.binomial(sampled, rate, (runs, len(sampled)))
    result = estimate_counts(
        counts_of(population, sampled, flagged, random.choice([0, 1, 10], runs)), interval
    )
    for metric in (result.precision, result.recall, result.f1):
        assert 0 <= metric.low <= metric.value <= metric.high <= 1


def width_and_coverage(design, name, interval, draws=100):
    flags, caught = world.predictor(name)
    f1 = [estimate_counts(each, interval).f1 for each in world.draw_counts(design, flags, caught, draws)]
    truth = world.true_f1(flags, caught)
    return np.mean([each.high - each.low for each in f1]), np.mean(
        [each.low <= truth <= each.high for each in f1]
    )


@pytest.mark.parametrize(
    ("name", "limit"),
    [
        ("Booster-like", 0.5),
        ("Exponent 1.2", 0.6),
        ("Noisy, σ 2", 0.6),
        ("Noisy, σ 3", 0.6),
        ("Flag-most", 1.25),
    ],
)
def test_the_banded_designs_error_against_the_papers(name, limit):
    banded, paper = (
        world.squared_errors(design, *world.predictor(name), 20_000).mean() for design in world.FIXED_DESIGNS
    )
    assert np.sqrt(banded / paper) <= limit


@pytest.mark.parametrize(("design", "widest"), [("banded", 0.36), ("paper", 0.29)])
def test_the_guaranteed_interval_is_narrower_than_the_envelope(design, widest):
    assert width_and_coverage(design, "Booster-like", "guaranteed")[0] <= widest
    for name in ("Booster-like", "Flag-most"):
        guaranteed, envelope = (
            width_and_coverage(design, name, each)[0] for each in ("guaranteed", "envelope")
        )
        assert guaranteed <= 0.75 * envelope


@pytest.mark.parametrize("design", world.FIXED_DESIGNS)
@pytest.mark.parametrize("name", ["Noisy, σ 3", "Flag-most", "Background 0.001", "Hidden"])
def test_the_guaranteed_interval_covers_awkward_predictors(design, name):
    assert width_and_coverage(design, name, "guaranteed", 1_000)[1] >= 0.95


def test_pairing_finds_a_lead_that_separate_intervals_miss():
    flags, caught = world.predictor("Flag-most")
    alike = flags ^ world.at_random(0.01, seed=1)
    assert (
        np.mean([f1.low > 0 for f1 in world.draw_differences("banded", (flags, caught), (alike, 960), 50)])
        > 0.9
    )
    _, first, second = next(world.draw_pairs("banded", (flags, caught), (alike, 960), 1))
    assert estimate_counts(first.counts).f1.low < estimate_counts(second.counts).f1.high


def test_a_paired_interval_covers_unlike_runs():
    first = np.array([world.at_random(0.3, 1), world.at_random(0.05, 2)]), [900, 300]
    second = (
        np.array([world.at_random(0.3, 1), world.at_random(0.2, 3), world.at_random(0.1, 4)]),
        [800, 0, 700],
    )
    truth = world.true_f1(*first) - world.true_f1(*second)
    f1 = list(world.draw_differences("banded", first, second, 200))
    assert np.mean([each.low <= truth <= each.high for each in f1]) >= 0.95
