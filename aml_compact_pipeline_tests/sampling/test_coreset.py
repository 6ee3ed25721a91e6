from collections import Counter
from itertools import pairwise, permutations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare

from aml_compact_pipeline import draw_coreset
from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.shuffle import shuffle_keys
from aml_compact_pipeline.sampling import Banded, Paper, design_of, sampler_named
from aml_compact_pipeline.sampling.settings import CoresetSettings

FIXED_DESIGNS = ("banded", "paper")


@st.composite
def populations(draw):
    illicit, benign = draw(st.integers(1, 40)), draw(st.integers(1, 600))
    levels = draw(st.sampled_from([1, 2, 5, 10_000]))
    random = np.random.default_rng(draw(st.integers(0, 99)))
    labels = random.permutation(np.r_[np.ones(illicit, int), np.zeros(benign, int)])
    return labels, random.integers(levels, size=len(labels)) / levels


def population(illicit, benign, seed=0):
    return np.r_[np.ones(illicit), np.zeros(benign)], np.random.default_rng(seed).random(
        illicit + benign
    ) ** 8


@given(
    populations(),
    st.sampled_from(FIXED_DESIGNS),
    st.sampled_from([0.01, 0.2, 1, 2, 7.5, 1e4]),
    st.floats(0, 2),
)
def test_a_draw_spends_its_budget_and_stands_for_every_row(rows, design, ratio, threshold):
    labels, scores = rows
    cases = draw_coreset(labels, scores, threshold, design=design, benign_ratio=ratio)
    assert list(cases) == ["row", "label", "score", "stratum", "stratum_population", "ht_weight"]
    assert cases["row"].is_unique
    assert (labels[cases["row"]] == cases["label"]).all() and (scores[cases["row"]] == cases["score"]).all()
    assert cases["label"].sum() == labels.sum()
    assert (cases["label"] == 0).sum() == min(max(1, round(ratio * labels.sum())), (labels == 0).sum())
    assert cases["ht_weight"].sum() == pytest.approx(len(labels))
    by_stratum = cases.groupby("stratum")
    assert np.allclose(by_stratum["ht_weight"].sum(), by_stratum["stratum_population"].first())
    assert design_of(cases).name == design


@given(populations(), st.integers(0, 2**63 - 1))
def test_a_larger_banded_budget_keeps_every_case(rows, seed):
    strata, illicit = Banded().stratify(*rows, 0.5), rows[0].sum()
    budgets = [1, 2, 3, 5, 9, 30, 31, 200]
    draws = [set(Banded().draw(strata, budget / illicit, seed)["row"]) for budget in budgets]
    assert all(smaller <= larger for smaller, larger in pairwise(draws))


@pytest.mark.parametrize(("design", "budget"), [("banded", 1), ("banded", 3), ("paper", 2), ("paper", 4)])
def test_over_every_shuffle_each_row_counts_exactly_once(monkeypatch, design, budget):
    # Each row's expected weight is 1, so the weighted count of any set of rows is unbiased.
    strata = sampler_named(design).stratify([1] * 8 + [0] * 5, [0.9] * 8 + [0.8, 0.1, 0.1, 0.05, 0.01], 0.5)
    orders, total = list(permutations(range(5))), np.zeros(13)
    for order in orders:
        monkeypatch.setattr(
            "aml_compact_pipeline.sampling.designs.design.shuffle_keys",
            lambda rows, seed, order=order: np.r_[5:13, order],
        )
        cases = sampler_named(design).draw(strata, budget / 8, 0)
        total[cases["row"]] += cases["ht_weight"]
    assert len(cases) == 8 + budget
    assert total / len(orders) == pytest.approx(np.ones(13))


def test_the_shuffle_is_splitmix64_and_fair():
    # The reference implementation's first outputs from state 0.
    assert shuffle_keys(np.arange(3), 0).tolist() == [
        0xE220A8397B1DCDAF,
        0x6E789E6AA1B965F4,
        0x06C45D188009454F,
    ]
    orders = Counter(tuple(shuffle_keys(np.arange(4), seed).argsort()) for seed in range(4_800))
    assert len(orders) == 24 and chisquare(list(orders.values())).pvalue > 0.01


def test_the_seed_alone_changes_the_draw():
    rows = population(30, 3_000)
    pd.testing.assert_frame_equal(draw_coreset(*rows, 0.5), draw_coreset(*rows, 0.5, design="banded", seed=0))
    assert set(draw_coreset(*rows, 0.5)["row"]) != set(draw_coreset(*rows, 0.5, seed=1)["row"])


def test_the_paper_design_gives_the_published_strata():
    scores = np.r_[np.full(1_251 + 363, 0.25), np.linspace(0, 0.2, 1_014_055)]
    cases = draw_coreset(np.arange(len(scores)) < 1_251, scores, 0.5, design="paper")
    sizes = cases.groupby("stratum")["stratum_population"].agg(["first", "size"])
    assert sizes.T.to_dict("list") == {
        "illicit": [1_251, 1_251],
        "hard_negative": [363, 363],
        "tercile_1": [334_638, 713],
        "tercile_2": [344_779, 713],
        "tercile_3": [334_638, 713],
    }


@pytest.mark.parametrize(
    ("sizes", "budget", "expected"),
    [
        ((900, 500, 500, 500), 101, [30, 23, 24, 24]),
        ((900, 5, 500, 500), 100, [30, 5, 32, 33]),
        ((900, 5, 5, 5), 100, [85, 5, 5, 5]),
    ],
)
def test_the_paper_design_caps_hard_negatives_and_passes_on_unused_slots(sizes, budget, expected):
    named = dict(zip(["hard_negative", "tercile_3", "tercile_2", "tercile_1"], sizes, strict=True))
    assert [quota.sampled for quota in Paper().allocate(named, budget)] == expected


@pytest.mark.parametrize("design", FIXED_DESIGNS)
def test_elliptics_counts_give_3249_cases(design):
    assert len(draw_coreset(*population(1_083, 15_587), 0.5, design=design)) == 3_249


def test_bands_follow_rank_on_any_scale_below_a_census_of_the_top():
    labels, scores = population(100, 50_000)
    cases = draw_coreset(labels, scores, 0.5)
    assert set(100 + np.argsort(-scores[100:])[:30]) == set(cases["row"][cases["stratum"] == "top_scores"])
    assert draw_coreset(labels, 1_000 * np.log(scores), -7)["row"].equals(cases["row"])
    strata = Banded().stratify(labels, scores, 0.5)
    ranges = strata.groupby("stratum")["score"].agg(["min", "max"]).loc[list(Banded().populations(strata))]
    assert len(ranges) == 11 and (ranges["min"].to_numpy()[:-1] > ranges["max"].to_numpy()[1:]).all()


@pytest.mark.parametrize(
    ("labels", "scores", "options", "message"),
    [
        ([0, 0], [0.1, 0.2], {}, "No row is illicit"),
        ([1, 2], [0.1, 0.2], {}, "Row 1 has the label 2"),
        ([1, 0], [0.1, np.nan], {}, "Row 1 has the score nan"),
        ([1, 0], [0.1], {}, "one of each per row"),
        (["yes", "no"], [0.1, 0.2], {}, "must be numbers"),
        ([1, 0], [5, 3], {"design": "paper"}, "coreset.design=banded"),
        ([1, 0], [0.1, 0.2], {"design": "uniform"}, "no design 'uniform'"),
        ([1, 0], [0.1, 0.2], {"benign_ratio": 0}, "above 0"),
        ([1, 0], [0.1, 0.2], {"seed": -1}, "seed is -1"),
    ],
)
def test_mistakes_are_refused(labels, scores, options, message):
    with pytest.raises(UserError, match=message):
        draw_coreset(labels, scores, 0.5, **options)


def test_series_in_different_orders_are_not_paired_by_position():
    labels, scores = map(pd.Series, population(5, 50))
    with pytest.raises(UserError, match="different indexes"):
        draw_coreset(labels, scores.sort_values(), 0.5)
    assert len(draw_coreset(labels[::-1], scores[::-1], 0.5)) == 15


@pytest.mark.parametrize("wrong", [None, "2"])
def test_a_ratio_or_threshold_that_is_no_number_is_refused(wrong):
    with pytest.raises(UserError, match="benign_ratio"):
        draw_coreset(*population(5, 50), 0.5, benign_ratio=wrong)
    with pytest.raises(UserError, match="finite threshold"):
        draw_coreset(*population(5, 50), wrong, design="paper")


@pytest.mark.parametrize(
    ("stated", "illicit", "benign", "drawn"),
    [
        ({}, 4, 596, 500),
        ({}, 3, 90, 90),
        ({}, 60, 9_000, 540),
        ({"design": "sequential"}, 4, 596, 500),
        ({}, 250, 9_000, 500),
        ({}, 357, 9_000, 714),
        ({"benign_ratio": 2}, 4, 596, 8),
        ({"design": "paper"}, 4, 596, 8),
    ],
)
def test_a_small_ledger_gets_enough_benign_cases_unless_its_ratio_is_stated(stated, illicit, benign, drawn):
    settings = CoresetSettings(**{"design": "banded"} | stated)
    ratio = settings.ratio_for(illicit)
    cases = draw_coreset(*population(illicit, benign), 0.5, design=settings.design, benign_ratio=ratio)
    assert (cases["label"] == 0).sum() == drawn
