"""The sequential design and its interval: by enumeration, against the proof's wealth, and by simulation."""

from collections import defaultdict
from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aml_compact_pipeline import draw_coreset, estimate
from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.metrics import f1
from aml_compact_pipeline.estimation.anytime import AGAINST_EXCESS, AGAINST_FEWER, AGAINST_MORE, Schedule
from aml_compact_pipeline.estimation.paired import Answers, Pairing
from aml_compact_pipeline.estimation.sample import describe_sample, first_cases
from aml_compact_pipeline.sampling import Sequential
from aml_compact_pipeline.sampling.designs.schedule import turns
from aml_compact_pipeline_tests.estimation import population as world
from aml_compact_pipeline_tests.estimation import sequences
from aml_compact_pipeline_tests.estimation.watch import Watch, seen

ROWS = 60_000
LABELS = np.arange(ROWS) % 600 == 0
SCORES = np.random.default_rng(0).random(ROWS)
CERTAIN = 130


def draw(seed=0, ratio=40):
    return draw_coreset(LABELS, SCORES, 0.5, design="sequential", benign_ratio=ratio, seed=seed)


def predictor(recall, rate, seed=0):
    return np.random.default_rng([seed, 9]).random(ROWS) < np.where(LABELS, recall, rate)


@pytest.fixture(scope="module")
def drawn():
    return draw().sort_values("order", ignore_index=True)


def whole(sizes):
    return Schedule(0, np.array(sizes), turns(sizes, sum(sizes)))


def sparse(size, most):
    return [np.isin(np.arange(size), at) for k in range(most + 1) for at in combinations(range(size), k)]


@pytest.mark.parametrize(
    ("sizes", "orders", "bets", "least"),
    [
        ((2, 8), [list(product([0, 1], repeat=n)) for n in (2, 8)], AGAINST_MORE, 0),
        ((2, 8), [list(product([0, 1], repeat=n)) for n in (2, 8)], AGAINST_FEWER, 0),
        ((1, 30), [[(0,), (1,)], sparse(30, 2)], AGAINST_MORE, 0),
        ((1, 30), [[(0,), (1,)], [~each for each in sparse(30, 2)]], AGAINST_FEWER, 0),
        ((1, 6), [list(product([-1.5, 0, 1], repeat=n)) for n in (1, 6)], AGAINST_EXCESS, -1.5),
    ],
)
def test_over_every_order_of_a_tiny_population_a_bound_seldom_fails_at_any_length(sizes, orders, bets, least):
    # A large alpha, since at 5% so few rows would never show a failure, right or wrong.
    schedule, alpha, failures = whole(sizes), 0.5, defaultdict(list)
    for zones in product(*orders):
        values = np.empty(sum(sizes))
        for zone, own in enumerate(zones):
            values[schedule.zone == zone] = own
        bounds = schedule.most(values, values, bets, alpha, least=least, looks=np.arange(len(values)) + 1)
        assert bounds[-1] == pytest.approx(values.sum())
        failures[tuple(tuple(sorted(own)) for own in zones)].append(bounds.min() < values.sum() - 1e-9)
    assert 0.1 < max(map(np.mean, failures.values())) <= alpha


@given(st.integers(0, 10_000), st.sampled_from([AGAINST_MORE, AGAINST_FEWER, AGAINST_EXCESS]))
def test_the_truth_is_ruled_out_only_where_the_bettors_are_rich(seed, bets):
    random, schedule, alpha = np.random.default_rng(seed), whole((4, 12, 300)), 0.3
    # Large values come late, as in the unlucky draws that make a bound fail.
    chance = np.linspace(*np.sort(random.random(2) ** 2), 316)
    values = (random.random(316) < chance) * random.choice([1, 0.5], 316)
    to_come = np.array([values[t:][schedule.zone[t:] == zone].mean() for t, zone in enumerate(schedule.zone)])
    stake = schedule.pace[schedule.zone][:, None] * bets.size
    factors = (1 - stake * (values[:, None] - bets.centre)) / (1 - stake * (to_come[:, None] - bets.centre))
    rich = factors.cumprod(axis=0) @ bets.stake >= 1 / alpha
    bounds = schedule.most(values, values, bets, alpha, looks=np.arange(316) + 1)
    assert rich[bounds < values.sum() - 1e-9].all()


def test_the_order_begins_with_the_certain_rows_and_a_larger_budget_continues_it(drawn):
    assert drawn["order"].tolist() == list(range(4_100))
    assert set(drawn["stratum"][:CERTAIN]) == {"illicit", "top_scores"}
    assert set(drawn["row"][:CERTAIN]) == set(draw(seed=1).query("order < @CERTAIN")["row"])
    assert set(drawn["stratum"][CERTAIN:]) == {"zone_01", "zone_02", "zone_03"}
    assert drawn["ht_weight"].sum() == pytest.approx(ROWS)
    for ratio, size in ((0.01, CERTAIN + 3), (7, 800)):
        assert draw(ratio=ratio).sort_values("order")["row"].tolist() == drawn["row"][:size].tolist()


def test_published_releases_can_rely_on_the_order(drawn):
    assert (
        "".join(name[-1] for name in drawn["stratum"][CERTAIN : CERTAIN + 30])
        == "321333333333333213333333333333"
    )
    assert drawn["row"][[0, 1, 200, 4_099]].tolist() == [5448, 52200, 30962, 33299]


def test_a_prefix_has_the_weights_of_a_draw_of_its_size(drawn):
    small = draw(ratio=7).sort_values("order", ignore_index=True)
    assert np.allclose(first_cases(drawn, 800)["ht_weight"], small["ht_weight"])
    for n in range(CERTAIN + 1, CERTAIN + 5):
        assert first_cases(drawn, n)["ht_weight"].sum() == pytest.approx(ROWS)


def test_prefixes_are_unbiased_and_cover_together():
    flags = predictor(0.7, 0.02 + 0.5 * SCORES**200)
    false_positives, covered = [], []
    strata = Sequential().stratify(LABELS, SCORES, 0.5)
    for seed in range(40):
        cases = Sequential().draw(strata, 12, seed)
        prefixes = [first_cases(cases, n) for n in (CERTAIN + 1, 300, 700, 1_300)]
        found = [estimate(each, flags[each["row"]]).f1 for each in prefixes]
        covered.append(all(each.low <= f1(LABELS, flags) <= each.high for each in found))
        false_positives.append(prefixes[2]["ht_weight"] @ (flags & ~LABELS)[prefixes[2]["row"]])
    assert np.mean(covered) >= 0.95
    error = np.mean(false_positives) - (flags & ~LABELS).sum()
    assert abs(error) < 3 * np.std(false_positives) / np.sqrt(40)


@pytest.mark.parametrize("benign", [1, 2, 5, 400])
def test_a_run_through_every_row_is_exact(benign):
    labels, scores = np.r_[np.ones(9), np.zeros(benign)], np.zeros(9 + benign)
    cases = draw_coreset(labels, scores, 0.5, design="sequential", benign_ratio=1e6)
    flags = np.arange(9 + benign) % 3 == 0
    result = estimate(cases, flags).f1
    assert result.low == result.high == pytest.approx(f1(labels, flags))


def test_row_order_and_stale_weights_change_nothing(drawn):
    flags = pd.Series(predictor(0.7, 0.05)).rename_axis("row")
    prefix = drawn[drawn["order"] < 900]
    result = estimate(prefix, flags.to_numpy()[prefix["row"]])
    assert (result.design, result.interval, result.assumption) == ("sequential", "anytime", None)
    assert estimate(prefix.sample(frac=1, random_state=0), flags) == result
    assert estimate(first_cases(drawn, 900), flags) == result


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda cases: cases[:CERTAIN], "first 131 cases"),
        (lambda cases: cases[:50], "first 131 cases"),
        (lambda cases: cases.drop(500), "break it at 500"),
        (lambda cases: cases.assign(order=cases["order"].where(cases["order"] != 7)), "break it at 7"),
        (lambda cases: cases.drop(5).assign(order=range(4_099)), "do not follow"),
        (lambda cases: cases.sort_values("score").assign(order=range(4_100)), "do not follow"),
        (lambda cases: cases[cases["stratum"] != "zone_01"].assign(order=lambda c: range(len(c))), "do not"),
        (lambda cases: cases[:900].drop(columns="order"), "filtered or altered"),
        (lambda cases: cases.drop(columns="stratum_population"), "stratum_population"),
    ],
)
def test_what_is_no_prefix_is_refused(drawn, change, message):
    cases = change(drawn)
    with pytest.raises(UserError, match=message):
        estimate(cases, np.zeros(len(cases)))


def test_an_interval_for_a_fixed_length_says_so_and_anytime_needs_its_design(drawn, cases):
    assert "fixed before" in estimate(drawn[:900], np.ones(900), interval="guaranteed").assumption
    with pytest.raises(UserError, match=r"coreset\.design=sequential"):
        estimate(cases, np.ones(len(cases)), interval="anytime")


def test_runs_of_different_lengths_are_compared_on_all_that_each_has(drawn):
    good, poor = (predictor(*rates)[drawn["row"]] for rates in ((0.9, 0.001), (0.5, 0.05, 1)))
    long, short = describe_sample(drawn), describe_sample(drawn[:1_500])
    answers = [Answers.of(long, good[None]), Answers.of(short, poor[None, :1_500])]
    lead = Pairing.of(long, None, answers).difference("f1", *answers)
    watch = Watch(drawn.sample(frac=1, random_state=0))
    look = watch.look(seen(good), seen(poor[:1_500]))
    assert look.decided and look.difference == lead and look.estimate == estimate(drawn, good)
    assert lead.low > watch.look(seen(good[:1_500]), seen(poor[:1_500])).difference.low
    with pytest.raises(UserError, match="different lengths"):
        Pairing.of(long, "guaranteed", answers)


def test_the_mean_of_unlike_runs_and_their_lead_are_covered(drawn):
    covered = []
    for seed in range(40):
        runs = np.array([predictor(0.9, 0.2, seed), predictor(0.3, 0.004, seed + 100)])
        rival = predictor(0.6, 0.01, seed + 200)
        truth = np.mean([f1(LABELS, run) for run in runs])
        look = Watch(drawn).look(seen(runs[:, drawn["row"]]), seen(rival[drawn["row"]]))
        covered.append(look.estimate.f1.low <= truth <= look.estimate.f1.high)
        covered.append(look.difference.low <= truth - f1(LABELS, rival) <= look.difference.high)
    assert np.mean(covered) >= 0.95


def test_an_outlook_forecasts_where_a_run_stops(drawn):
    watch, flags = Watch(drawn), predictor(0.8, 0.05)[drawn["row"]]
    stop = next(n for n in range(600, 4_100, 50) if watch.look(seen(flags[:n])).width <= 0.03)
    outlook = watch.outlook(seen(flags[:600]), width=0.03)
    assert outlook.within(4_100) and outlook.soonest <= outlook.cases == pytest.approx(stop, rel=0.4)
    far = watch.outlook(seen(flags[:600]), width=0.004)
    assert not far.within(4_100) and far.cases > 4_100
    assert not watch.outlook(seen(flags[:600]), width=0.03).within(700)
    assert watch.outlook(seen(flags[:600]), rival=seen(flags)).soonest is None


def test_on_hi_smalls_counts_a_good_predictor_is_pinned_down_and_told_from_its_rival():
    (booster, caught), rival = world.predictor("Booster-like"), world.booster_like(1_000)
    watch, at = sequences.watch(), np.arange(10_000, 15_001, 1_000)
    narrow, decided = [], []
    for seed in range(10):
        rows = sequences.draw_rows(seed)
        first, second = (booster[rows], caught), (rival[rows], 525)
        narrow.append(watch.look(sequences.seen(*first, 30_000)).width <= 0.05)
        decided.append(sequences.first_leading(first, second, at))
    assert np.mean(narrow) > 0.5 and np.mean(np.isfinite(decided)) >= 0.8
    # The benchmark's many looks at once agree with the product's one at a time.
    looks = [watch.look(sequences.seen(*first, n), sequences.seen(*second, n)).decided for n in at]
    assert looks.index(True) == list(at).index(decided[-1]) > 0
