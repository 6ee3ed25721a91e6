"""Tiers, against the F1 of populations that are known whole."""

from bisect import bisect_left

import numpy as np
import pytest

from aml_compact_pipeline import draw_coreset
from aml_compact_pipeline.estimation import Behind, Contest, Entrant, Question, Ranks, describe_sample
from aml_compact_pipeline_tests.estimation.races import is_wrong

ROWS, ILLICIT, GATE = 20_000, 600, 0.1
LABEL = np.arange(ROWS) < ILLICIT
SCORE = np.random.default_rng(0).normal(2.5 * LABEL)


def question(design="staged", seed=0):
    cases = draw_coreset(LABEL, SCORE, 2, design=design, seed=seed, gate=GATE if design == "staged" else None)
    sample = describe_sample(cases)
    return Question(cases, sample, Behind.top(cases, sample, GATE))


def entrant(asked, recall, rate, seed, length=None, failing=0.0):
    random, label = np.random.default_rng(seed), asked.cases["label"].to_numpy() == 1
    flags = random.random((1, len(label))) < np.where(label, recall, rate)
    answered = np.isin(np.arange(len(label)), asked.order[:length])
    return Entrant(flags, random.random(flags.shape) < failing, answered)


def ranks(asked, **entrants):
    return Ranks.of(Contest.on(asked, entrants))


def test_groups_of_equals_make_the_tiers_whatever_their_order():
    asked, qualities = question(), {"c": (0.3, 0.6), "a": (0.95, 0.02), "b": (0.7, 0.2)}
    found = ranks(
        asked, **{f"{name}{k}": entrant(asked, *each, k) for k in (1, 2) for name, each in qualities.items()}
    )
    assert [*map(sorted, found.tiers)] == [["a1", "a2"], ["b1", "b2"], ["c1", "c2"]]
    assert [found.span(name) for name in ("a2", "b1", "c2")] == [(1, 2), (3, 4), (5, 6)]


def test_one_that_cannot_be_placed_joins_the_tiers_and_leaves_the_ranks():
    asked = question()
    good, bad = entrant(asked, 0.9, 0.05, 1), entrant(asked, 0.6, 0.2, 2)
    assert ranks(asked, good=good, bad=bad).tiers == [["good"], ["bad"]]
    found = ranks(asked, good=good, lost=entrant(asked, 0.8, 0.1, 3, failing=0.6), bad=bad)
    assert found.tiers == [["good", "lost", "bad"]]
    assert [found.span(name) for name in ("good", "lost", "bad")] == [(1, 2), (1, 3), (2, 3)]


def test_only_those_whose_place_is_open_are_asked_on():
    asked = question()
    first = asked.looks[0]
    qualities = {"a": (0.95, 0.02), "b": (0.85, 0.04), "poor": (0.1, 0.8)}
    early = {name: entrant(asked, *each, seed, first) for seed, (name, each) in enumerate(qualities.items())}
    assert ranks(asked, **early).settled == ["poor"]
    on = {name: entrant(asked, *qualities[name], seed) for seed, name in enumerate("ab")}
    found = ranks(asked, **early | on)
    assert found.tiers == [["a"], ["b"], ["poor"]] and len(found.settled) == 3


def test_many_get_a_cut_that_no_single_pair_would_give_and_their_ranks_follow_it():
    asked, rng = question(), np.random.default_rng(0)
    label = asked.cases["label"].to_numpy() == 1
    flags, none = label & (rng.random(len(label)) < 0.8), np.zeros((1, len(label)), bool)
    found = np.flatnonzero(flags & asked.needed)

    def field(lost):
        worse = flags & ~np.isin(np.arange(len(label)), found[:lost])
        return {f"{k}": Entrant((worse if k > 5 else flags)[None], none, ~none[0]) for k in range(12)}

    def is_cut(lost):
        return len(ranks(asked, **field(lost)).tiers) == 2

    lost = bisect_left(range(100), True, key=is_cut)
    contest = Contest.on(asked, field(lost))
    assert contest.pair("0", "6", contest.lengths).lead.low <= 0 < contest.pair("0", "6").lead.low
    assert [Ranks.of(contest).span(name) for name in "06"] == [(1, 6), (7, 12)]


@pytest.mark.parametrize("design", ["staged", "sequential"])
def test_no_model_is_put_above_its_copy_or_a_better_one_wherever_each_stopped(design):
    qualities = dict(zip("abcd", [(0.9, 0.05), (0.4, 0.4)] * 2, strict=True))
    for seed in range(8):
        asked = question(design, seed)
        lengths = np.random.default_rng(seed).choice(asked.looks[len(asked.looks) // 3 :], 4)
        own = zip(qualities.items(), lengths, strict=True)
        found = ranks(
            asked, **{name: entrant(asked, *each, [seed, ord(name)], n, 0.002) for (name, each), n in own}
        )
        assert not is_wrong(found, qualities) and found.above["a"] + found.above["c"]
