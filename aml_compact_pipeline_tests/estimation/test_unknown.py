"""Bounds where outcomes are unknown, against enumeration on small populations."""

from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from scipy.stats import hypergeom

from aml_compact_pipeline import draw_coreset
from aml_compact_pipeline.estimation.census import MAYBE, Lines
from aml_compact_pipeline.estimation.curves import rank
from aml_compact_pipeline.estimation.intervals import estimate_counts
from aml_compact_pipeline.estimation.paired import Answers, Pairing
from aml_compact_pipeline.estimation.sample import describe_sample, first_cases
from aml_compact_pipeline.estimation.totals import total
from aml_compact_pipeline.sampling.unknown import answered_cases

METRICS = ("precision", "recall", "f1")


def figures(label, flags):
    label, flags = np.asarray(label, bool), np.asarray(flags, bool)
    found = (label & flags).sum()
    return np.array(
        [found / max(flags.sum(), 1), found / label.sum(), 2 * found / (label.sum() + flags.sum())]
    )


def census(label, stratum=None, drawn=False, answered=False):
    return pd.DataFrame({"rows": 1, "label": label, "stratum": stratum, "drawn": drawn, "answered": answered})


def all_cases(label):
    return pd.DataFrame({"label": label, "stratum": np.where(label, "illicit", "rest"), "ht_weight": 1.0})


def ends(estimate):
    return np.array([(getattr(estimate, name).low, getattr(estimate, name).high) for name in METRICS])


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("answered", [True, False])
def test_with_no_sampling_the_bounds_are_the_extremes_over_every_outcome_and_answer(seed, answered):
    random = np.random.default_rng(seed)
    label, flags = np.r_[1, 0, random.integers(0, 2, 5)], np.r_[True, random.random(9) < 0.5]
    sample = describe_sample(all_cases(label)).with_census(census(np.r_[label, [np.nan] * 3]))
    lines = Lines(flags if answered else np.r_[flags[:7], [MAYBE] * 3])
    answers = [flags[7:]] if answered else list(product((0, 1), repeat=3))
    worlds = [
        (np.r_[label, own], np.r_[flags[:7], said]) for own in product((0, 1), repeat=3) for said in answers
    ]
    possible = np.array([figures(*world) for world in worlds])
    found = ends(estimate_counts(sample.counts(flags[None, :7], lines=lines)))
    assert found == pytest.approx(np.c_[possible.min(axis=0), possible.max(axis=0)])
    for rows, flagged in product(("all", "illicit", "benign"), (True, False)):
        counts = [
            ((said == flagged) & ((own == (rows == "illicit")) | (rows == "all"))).sum()
            for own, said in worlds
        ]
        bounded = total(sample.cells(flags[None, :7], lines=lines), rows, flagged)
        assert (bounded.low, bounded.high) == (min(counts), max(counts))


def reviewed(label, drawn, answered):
    """The first four rows have labels, and the others are one band under review."""
    band = np.arange(len(label)) >= 4
    strata = pd.DataFrame(
        {"stratum": "review_01", "drawn": drawn, "label": np.where(answered, label, np.nan)}
    )
    cases = pd.concat([all_cases(label[:4]).assign(stratum_population=2), answered_cases(strata[band])])
    table = census(np.where(band, np.nan, label), np.where(band, "review_01", None), drawn, answered)
    return describe_sample(cases).with_census(table), cases.index


@pytest.mark.parametrize("blank_if", [0, 1])
def test_over_every_draw_the_bounds_cover_whichever_reviews_stay_blank(blank_if):
    label, flags = (np.array(list(each), int) for each in ("11001101001", "10101001100"))
    truth = figures(label, flags)
    for chosen in combinations(range(4, 11), 5):
        drawn = np.isin(np.arange(11), chosen)
        sample, at = reviewed(label, drawn, drawn & (label != blank_if))
        for lines in (Lines(flags), Lines()):
            low, high = ends(estimate_counts(sample.counts(flags[None, at] == 1, lines=lines))).T
            assert ((low - 1e-9 <= truth) & (truth <= high + 1e-9)).all()


def test_blank_reviews_count_as_none_and_as_all_in_the_hypergeometric_bounds():
    # Of 500 rows, 100 were drawn: 6 were found illicit, and 10 stayed blank.
    row = np.arange(504)
    label = ((row < 2) | ((row >= 4) & (row < 10))).astype(int)
    sample, at = reviewed(label, (row >= 4) & (row < 104), (row >= 4) & (row < 94))
    missed = total(sample.cells((row < 4)[None, at], lines=Lines(row < 4)), "illicit", False)
    illicit = np.arange(501)
    assert missed.low == illicit[hypergeom.sf(5, 500, illicit, 100) >= 0.025].min()
    assert missed.high == illicit[hypergeom.cdf(16, 500, illicit, 100) >= 0.025].max()


@pytest.mark.parametrize("seed", range(4))
def test_differences_and_curves_hold_for_every_outcome(seed):
    random = np.random.default_rng(seed)
    label, scores = np.arange(36) < 12, random.random(40) + (np.arange(40) < 12) / 2
    flags = [scores > 0.7, random.random(40) < 0.5]
    sample = describe_sample(all_cases(label.astype(int))).with_census(census(np.r_[label, [np.nan] * 4]))
    answers = [Answers.of(sample, each[None, :36]) for each in flags]
    leads = [Pairing.of(sample, None, answers).difference(name, *answers) for name in METRICS]
    curves = [rank(sample, scores[None, :36] / 2, "guaranteed", by_line=each) for each in (None, scores / 2)]
    for outcome in product((False, True), repeat=4):
        truth, order = np.r_[label, outcome], np.argsort(-scores)
        for lead, true in zip(leads, figures(truth, flags[0]) - figures(truth, flags[1]), strict=True):
            assert lead.low - 1e-9 <= true <= lead.high + 1e-9
        area = np.mean((truth[order].cumsum() / np.arange(1, 41))[truth[order]])
        for curve in curves:
            assert curve.average_precision.low <= area <= curve.average_precision.high
            for budget in curve.budgets:
                true = truth[order[: budget.alerts]].sum() / truth.sum()
                assert budget.recall.low - 1e-9 <= true <= budget.recall.high + 1e-9


def test_sequential_runs_of_different_lengths_allow_for_unknown_rows():
    random, label = np.random.default_rng(0), np.arange(3_020) < 100
    good, poor = (random.random(3_020) < np.where(label, *rates) for rates in ((0.9, 0.01), (0.3, 0.3)))
    drawn = draw_coreset(label[:3_000], random.random(3_000), 0.5, design="sequential", benign_ratio=15)
    truth, table, answers = (
        label | (np.arange(3_020) >= 3_000),
        census(np.r_[label[:3_000], [np.nan] * 20]),
        [],
    )
    for cases, flags in ((drawn, good), (first_cases(drawn, 900), poor)):
        sample = describe_sample(cases).with_census(table)
        answers.append(Answers.of(sample, flags[None, cases["row"]]))
        estimate = estimate_counts(answers[-1].counts)
        low, high = ends(estimate).T
        assert (
            estimate.interval == "anytime"
            and ((low <= figures(truth, flags)) & (figures(truth, flags) <= high)).all()
        )
    lead = Pairing.of(sample, None, answers).difference("f1", *answers)
    assert 0 < lead.low <= (figures(truth, good) - figures(truth, poor))[2] <= lead.high
