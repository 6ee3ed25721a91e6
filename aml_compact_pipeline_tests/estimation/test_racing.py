"""Whom a race asks, and whether its verdict holds wherever it stops."""

import numpy as np

from aml_compact_pipeline.estimation import next_round
from aml_compact_pipeline_tests.estimation.races import graded, is_wrong, race
from aml_compact_pipeline_tests.estimation.test_ranks import entrant, question


def test_the_hopeless_stop_first_and_no_round_puts_one_above_a_better():
    asked, qualities = question(), graded(4, (0.9, 0.05), (0.84, 0.06)) | {"poor": (0.2, 0.6)}
    trials = [race(asked, qualities, seed) for seed in range(8)]
    assert all(lengths["poor"] == asked.looks[0] < lengths["m01"] for lengths, _ in trials)
    assert not any(is_wrong(ranks, qualities) for _, seen in trials for ranks in seen)


def test_a_newcomer_catches_up_before_anyone_else_is_asked():
    asked = question()
    entrants = {name: entrant(asked, 0.9, 0.05, seed, asked.looks[1]) for seed, name in enumerate("ab")}
    most = dict.fromkeys("abc", asked.length)
    assert next_round(asked, entrants, most).lengths == {"c": asked.looks[0]}
    entrants["c"] = entrant(asked, 0.9, 0.05, 2, asked.looks[0])
    assert next_round(asked, entrants, most).lengths == {"c": asked.looks[1]}


def test_one_with_no_rival_is_asked_to_the_end_and_one_whose_rivals_stopped_is_not():
    asked = question()
    first, second = (entrant(asked, 0.9, 0.05, seed, asked.looks[0]) for seed in (1, 2))
    assert next_round(asked, {"a": first}, {"a": asked.length}).lengths == {"a": asked.looks[1]}
    assert not next_round(asked, {"a": first, "b": second}, {"a": asked.length}).lengths
    assert sum(race(asked, graded(1), 0)[0].values()) == asked.length == np.sum(asked.needed)


def test_those_out_of_the_first_places_are_not_put_in_order_unless_that_is_asked():
    asked, qualities = question(), graded(5, (0.98, 0.02), (0.5, 0.3))
    (few, seen), (every, _) = (race(asked, qualities, 0, places) for places in (1, 5))
    assert seen[-1].tiers[0] == ["m01"] and few["m04"] < every["m04"]
