"""The words that open a comparison."""

import numpy as np
import pytest

from aml_compact_pipeline.scoring.api import compare, score
from aml_compact_pipeline_tests.scoring.made_up import answer


@pytest.fixture
def made(home, partition):
    return partition.release(home)


def verdict(release, partition, baselines=(), **rates):
    runs = {name: answer(release.cases, partition.flags(*each)) for name, each in rates.items()}
    sentences = compare(release, runs, baselines=baselines).verdict
    return [each.removeprefix("Alone, ") for each in sentences if not each.startswith("Behind the gate, ")]


def test_a_clear_winner_needs_no_next_step(made, partition):
    opening, elsewhere, good, bad = verdict(made, partition, bad=(0.3, 0.9), good=(1, 0))
    assert opening.startswith("good has the highest F1, 100.0%") and "lead over bad is established" in opening
    assert elsewhere == "That also holds by attempt, and so on other data like this."
    assert good.startswith("good beats flagging everything and the best shortcut (sharp, ")
    assert bad.startswith("bad falls short of flagging everything and the best shortcut (sharp, ")


def test_an_open_question_ends_in_what_to_run(made, partition):
    sentences = verdict(made, partition, a=(0.9, 0.01), b=(0.88, 0.01))
    assert "not established as the best. It cannot be told apart from b." in sentences[0]
    assert sentences[-1].startswith("To decide between a and b alone") and "benign_ratio=40" in sentences[-1]
    assert sentences[-1].partition("aml-compact build made ")[2].startswith("--set contexts.wording=Euro")


def test_a_lead_within_the_noise_asks_for_runs_and_a_stopped_run_for_more_cases(home, partition):
    whole = partition.release(home, ratio=49)
    assert verdict(whole, partition, a=(0.9, 0.01), b=(0.88, 0.01, 1))[-1].endswith("give a and b 4 runs.")
    release = partition.release(home, design="sequential", ratio=20)
    first = release.cases[release.cases["order"] < 300]
    runs = {
        "a": answer(first, partition.flags(0.9, 0.01)),
        "b": answer(release.cases, partition.flags(0.8, 0.01)),
    }
    assert compare(release, runs).verdict[-1].endswith("ask a the other cases.")


def test_baselines_that_are_shown_change_no_interval(made, partition):
    runs = {name: answer(made.cases, partition.flags(0.8, 0.1, seed)) for seed, name in enumerate("ab")}

    def intervals(names, baselines):
        found = compare(made, {name: runs[name] for name in names}, baselines=baselines).differences
        return {(each.first, each.second): each.f1 for each in found}

    every = intervals("ab", ["ensemble", "sharp", "blunt"])
    assert (intervals("ab", []) | intervals("a", ["ensemble"])).items() <= every.items()
    assert every["ensemble", "sharp"] == intervals("", ["ensemble", "sharp"])["ensemble", "sharp"]


def test_without_parties_nothing_is_claimed_of_other_data(made, partition):
    cases = made.cases.drop(columns="party")
    runs = {"good": answer(cases, partition.flags(1, 0)), "bad": answer(cases, partition.flags(0.3, 0.9))}
    result = compare(cases, runs)
    assert "not claimed of other data" in result.verdict[1] and result.differences[0].by_attempt.f1 is None


def test_a_baseline_is_never_called_the_users_best(made, partition):
    opening, against, *_ = verdict(made, partition, ["ensemble", "sharp"], ours=(0.5, 0.3))
    assert opening.startswith("ours has an F1 of") and against.count("sharp") == 1
    assert against.partition("falls short of")[2].endswith("ensemble.")


def test_a_known_figure_is_what_a_difference_is_taken_from(made, partition):
    flags = partition.flags(0.7, 0.05)
    result = compare(made, {"ours": answer(made.cases, flags)}, baselines=["ensemble"])
    ensemble, ours = result.predictors
    exact = partition.figures(partition.score >= 0.5)["f1"]
    (pair,) = result.differences
    assert set(vars(ensemble.f1).values()) == {exact}
    assert pair.f1.value == pytest.approx(exact - ours.f1.value)
    assert 0 < pair.f1.low < exact - partition.figures(flags)["f1"] < pair.f1.high


def test_flagging_everything_does_not_beat_flagging_everything(made, partition):
    everything, shortcut = score(made, answer(made.cases, np.ones(len(partition.label), bool))).bars
    assert not everything.established and everything.f1.low <= 0 <= everything.f1.high
    assert shortcut.second == "sharp" and shortcut.f1.high < 0
