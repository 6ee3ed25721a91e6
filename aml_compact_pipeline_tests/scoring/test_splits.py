"""Scores on the validation split, thresholds chosen there, and who sees what."""

import json
import shlex
from dataclasses import replace

import numpy as np
import pytest
from sklearn import metrics

from aml_compact_pipeline import UserError
from aml_compact_pipeline.scoring.api import compare, score
from aml_compact_pipeline_tests.scoring.made_up import save_evaluation


def flags_most(cases, **columns):
    """Calls every case suspicious, but ranks them well."""
    probability = 0.5 + (cases["score"] / cases["score"].max()).round(2) / 2
    return cases[["case_id", "prompt_hash"]].assign(prediction=1, probability=probability, **columns)


def weighted_f1(cases, flags):
    return metrics.f1_score(cases["label"], flags, sample_weight=cases["ht_weight"])


@pytest.fixture
def splits(release):
    return release.cases, release.split("validation").cases


def test_the_validation_split_has_its_own_score(cli, small, release, splits, save):
    _, cases = splits
    run = cases[["case_id", "prompt_hash"]].assign(prediction=(cases["score"] > 0.1).astype(int))
    code, _, refusal = cli("score", "small", save(run, "run.csv"))
    command = shlex.split(refusal.partition("run: aml-compact")[2])
    result = json.loads(cli(*command, "--by", "payment_format", "--json")[1])
    assert (code, result["split"], result["population"]) == (1, "validation", round(cases["ht_weight"].sum()))
    assert result["f1"]["value"] == pytest.approx(weighted_f1(cases, run["prediction"]))
    assert sum(group["cases"] for group in result["by"]["groups"]) == len(cases)
    assert "report those of the test split" in cli(*command)[1]
    assert (
        "only the test split" in cli("score", "small", "--split", "validation", "--baseline", "ensemble")[2]
    )


def test_the_threshold_is_the_best_on_validation_and_is_applied_to_the_test_cases(release, splits):
    test, validation = splits
    run, tuning = flags_most(test), flags_most(validation)
    result = score(release, run, threshold="f1", validation=tuning)
    best = max(weighted_f1(validation, tuning["probability"] >= cut) for cut in set(tuning["probability"]))
    cut = result.threshold.value
    assert weighted_f1(validation, tuning["probability"] >= cut) == pytest.approx(best)
    assert result.threshold.validation_f1 == pytest.approx(best)
    assert result.f1.value == pytest.approx(weighted_f1(test, run["probability"] >= cut))
    assert result.f1.value > 2 * score(release, run).f1.value and "validation cases" in result.caveats[0]
    reversed_test = run.assign(probability=1.5 - run["probability"])
    assert score(release, reversed_test, validation=tuning).threshold == result.threshold


def test_a_budget_is_kept_and_spent(release, splits):
    test, validation = splits
    tuning, weights = flags_most(validation), validation["ht_weight"]
    chosen = score(release, flags_most(test), threshold="5%", validation=tuning).threshold
    following = tuning["probability"][tuning["probability"] < chosen.value].max()
    shares = [np.average(tuning["probability"] >= cut, weights=weights) for cut in (chosen.value, following)]
    assert chosen.validation_flagged == pytest.approx(shares[0]) and shares[0] <= 0.05 < shares[1]


def test_a_saved_evaluation_brings_its_own_validation_answers(cli, small, release, splits, save):
    test, validation = splits
    save_evaluation(small, release, "tuned", flags_most(test))
    rule = save(flags_most(test).drop(columns="probability"), "rule.csv")
    assert "--split validation" in cli("score", "small", "tuned", "--threshold", "f1")[2]
    save_evaluation(small, release, "tuned/validation", flags_most(validation))
    result = json.loads(cli("compare", "small", "tuned", rule, "--threshold", "f1", "--json")[1])
    expected = score(release, flags_most(test), validation=flags_most(validation))
    assert (
        result["predictors"][0]["f1"] == expected.to_dict()["f1"]
        and "threshold" not in result["predictors"][1]
    )
    assert score("small", "tuned", split="validation").cases == len(validation)


def test_a_threshold_that_could_mislead_is_refused(release, splits):
    test, validation = splits
    run, tuning = flags_most(test, predictor="a"), flags_most(validation, predictor="a")
    for options, message in [
        ({"validation": run}, "unknown"),
        ({"validation": tuning.assign(predictor="b")}, "different predictors"),
        ({"validation": tuning, "split": "validation"}, "too high"),
        ({"validation": tuning, "threshold": 50}, "such as 0.01"),
        ({"validation": tuning.assign(probability=1), "threshold": 0.01}, "share the highest probability"),
        ({"validation": tuning.drop(columns="probability")}, "--confidence"),
    ]:
        with pytest.raises(UserError, match=message):
            score(release, run, **options)


def test_a_comparison_says_who_sees_what_and_warns_where_it_crosses(release):
    ours = {"ours": flags_most(release.cases)}
    result = compare(release, ours, baselines=["ensemble", "reader"])
    assert {each.name: tuple(vars(each.access).values()) for each in result.predictors} == {
        "ensemble": (False, True),
        "reader": (True, True),
        "ours": (True, None),
    }
    assert "ensemble only the past" in result.warnings[0] and "ours is not marked" in result.warnings[1]
    assert "the reader (" in result.verdict[1]
    assert not compare(release, ours, baselines="reader", trained="ours").warnings
    settings = release.manifest.settings | {"contexts": {"past_only": True}}
    past = replace(release, manifest=release.manifest.model_copy(update={"settings": settings}))
    assert not compare(past, ours, baselines="ensemble", trained="ours").warnings
