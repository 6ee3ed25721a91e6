"""The arithmetic of a pair, which is written out so that a score need not load SciPy, against SciPy."""

import math

import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.special import logsumexp
from scipy.stats import norm

from aml_compact_pipeline.estimation.counts import Bounds, Counts, Curve
from aml_compact_pipeline.estimation.noise import Losses, Verdicts, answer_margin
from aml_compact_pipeline.estimation.paired import least_ruled_out


@pytest.mark.parametrize("seed", range(40))
def test_the_least_total_that_bets_rule_out_is_the_root_that_brent_finds(seed):
    random = np.random.default_rng(seed)
    n, alpha = int(10 ** random.uniform(0, 4)), 10 ** random.uniform(-6, -1)
    values = random.choice([-1, 0, 1], n, p=random.dirichlet([1, 4, 1]))
    bets = np.geomspace(0.9, min(0.9, n**-0.5), 5)
    winnings = np.log1p(-bets[:, None] * values).sum(axis=1)

    def evidence(total):
        return logsumexp(winnings - n * np.log1p(-bets * total / n), b=alpha / 5)

    expected = brentq(evidence, values.sum(), n, xtol=1e-14) if evidence(n) > 0 else math.inf
    assert least_ruled_out(list(bets), list(winnings), n, alpha, n) == pytest.approx(expected, 1e-12, 1e-12)


@pytest.mark.parametrize("alpha", [0.05, 1e-5])
def test_the_margin_in_recall_counts_the_illicit_cases_on_which_they_differ_and_one_more(alpha):
    illicit, ones = np.arange(80) < 50, np.ones(80)

    def losses(missed):
        wrong = np.isin(np.arange(80), missed)[None]
        counts = Counts(np.array([30.0]), np.array([30]), np.zeros((1, 1)), 50 - wrong.sum(axis=1), 50)
        return Losses.of("recall", counts, Verdicts(wrong, wrong, illicit, ones, ones, 0 * ones))

    margin = answer_margin(losses(range(10)), losses(range(7, 12)), alpha)
    assert margin == pytest.approx(norm.isf(alpha / 2) * math.sqrt(7 + 2 + 1) / 50, abs=1e-12)


def test_one_run_has_the_least_that_two_equal_runs_have_and_the_most_on_its_curve():
    def of(runs):
        same = np.ones(runs)
        return Curve(80 * same, 90 * same), Bounds(10 * same, 200 * same), same / 40 / runs

    totals, (curve, bounds, costs) = np.linspace(0, 6, 25), of(1)
    expected = 80 / (90 + np.clip(40 * totals, 10, 200))
    assert curve.least(bounds, costs, totals) == pytest.approx(expected)
    assert curve.most(bounds, costs, totals) == pytest.approx(expected)
    twice, *both = of(2)
    assert twice.least(*both, totals) == pytest.approx(expected)
