import json

import numpy as np
import pytest

from aml_compact_pipeline import draw_coreset, estimate
from aml_compact_pipeline.sampling import Banded
from aml_compact_pipeline.scoring.benchmark import Benchmark
from aml_compact_pipeline.scoring.plan import make_forecast


@pytest.fixture
def plan(cli, table):
    def run(*arguments, cases=table):
        code, out, err = cli("plan", cases, *arguments, "--json")
        assert code == 0, err
        return json.loads(out)

    return run


def test_coresets_of_the_planned_size_meet_the_goal_and_smaller_ones_do_not(plan):
    needed = plan("--flag-rate", 0.1, "--recall", 0.8, "--width", 0.02)["needed"]
    rows = np.arange(20_100)
    labels = rows % 201 == 0
    flags = np.where(labels, rows < 16_080, rows % 10 == 0)
    strata = Banded().stratify(labels, np.random.default_rng(0).random(20_100) ** 20, 0.5)

    def share_narrow_enough(ratio):
        draws = (Banded().draw(strata, ratio, seed) for seed in range(20))
        f1 = (estimate(cases, flags[cases["row"]]).f1 for cases in draws)
        return np.mean([each.high - each.low <= 0.02 for each in f1])

    assert len(Banded().draw(strata, needed["benign_ratio"], 0)) == needed["cases"]
    assert share_narrow_enough(needed["benign_ratio"]) >= 0.6
    assert share_narrow_enough(0.7 * needed["benign_ratio"]) <= 0.2


def test_predictors_that_err_alike_need_fewer_cases(plan, cases):
    goal = ("--flag-rate", 0.3, "--difference", 0.005, "--correlation", 0.9)
    alike = plan(*goal)["needed"]
    forecast = make_forecast(Benchmark(cases), [], 0.3, None, None)
    sampled = forecast.sampled(alike["benign_ratio"])
    assert forecast.power(sampled, 0.005, correlation=0) < 0.3 and 0.8 <= alike["power"] < 1


def test_a_partial_trial_gives_the_rates_and_prompts_the_tokens(plan, cases, answers, save):
    trial = answers(0.7, 0.5).sample(100, random_state=0)
    result = plan(
        save(trial, "trial.csv"), "--width", 0.004, cases=save(cases.assign(prompt="word " * 50), "c.parquet")
    )
    assert result["forecast"]["recall"] == trial["prediction"][cases["label"] == 1].mean()
    assert result["forecast"]["flag_rate"] == pytest.approx(0.5, abs=0.2)
    per_case = result["current"]["prompt_tokens"] / 300
    assert result["needed"]["prompt_tokens"] == per_case * result["needed"]["cases"] > 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--flag-rate 0.1", "Give one goal"),
        ("--flag-rate 0.1 --width 5", "0.05 is 5 points"),
        ("--flag-rate 80 --width 0.1", "0.8 is 80%"),
        ("--width 0.1", "a trial's predictions, or a guess"),
        ("--flag-rate 0.8 --difference 0.5", "cannot lead another by 0.5"),
    ],
)
def test_mistakes_are_refused(cli, table, arguments, message):
    code, _, err = cli("plan", table, *arguments.split())
    assert code == 1 and message in err


def test_a_trial_that_caught_nothing_plans_nothing(cli, table, answers, save):
    code, _, err = cli("plan", table, save(answers(recall=0), "trial.csv"), "--width", "0.05")
    assert code and "flags no illicit case" in err


def test_a_tiny_trial_draws_a_warning(plan, cases, answers, save):
    whole = answers(1, 0.5)
    tiny = whole.drop(whole.index[cases["label"] == 1][2:])
    assert plan(save(whole, "whole.csv"), "--width", 0.05)["warnings"] == []
    (warning,) = plan(save(tiny, "tiny.csv"), "--width", 0.05)["warnings"]
    assert "illicit cases number only 2" in warning


def test_a_sequential_release_is_planned_from_runs_of_different_lengths(plan, cli, save):
    rows = np.arange(20_100)
    labels, random = rows % 201 == 0, np.random.default_rng(0)
    scores, flags = random.random(20_100), random.random(20_100) < np.where(labels, 0.8, 0.1)

    def cases_at(ratio, seed=0):
        cases = draw_coreset(labels, scores, 0.5, design="sequential", benign_ratio=ratio, seed=seed)
        return cases.assign(
            case_id="c" + cases["row"].astype(str), prediction=flags[cases["row"]].astype(int)
        )

    cases = cases_at(8)
    runs = [save(cases[cases["order"] < n][["case_id", "prediction"]], f"{n}.csv") for n in (400, 700)]
    table = save(cases.drop(columns="prediction"), "sequential.parquet")
    result = plan(*runs, "--width", 0.02, cases=table)
    assert result["interval"] == "anytime" and result["goal"]["difference"] is None
    draws = [cases_at(result["needed"]["benign_ratio"], seed) for seed in range(10)]
    f1 = [estimate(each, each["prediction"].to_numpy()).f1 for each in draws]
    assert len(draws[0]) == result["needed"]["cases"] > len(cases)
    assert np.mean([each.high - each.low for each in f1]) == pytest.approx(0.019, rel=0.25)
    assert "--until-decided" in cli("plan", table, runs[0], "--difference", 0.03)[1]


def test_failed_requests_are_left_out_of_a_trial(plan, cases, answers, save):
    trial = answers(1, 0.5).assign(status=np.where(np.arange(300) % 2, "error", None))
    trial["prediction"] = trial["prediction"].astype("Int8").mask(trial["status"].notna())
    assert plan(save(trial, "trial.csv"), "--width", 0.05)["forecast"]["recall"] == 1


def test_a_plan_behind_a_gate_counts_only_the_cases_that_pass_it(plan, save):
    rows = np.arange(40_000)
    labels, scores = rows % 400 == 0, np.random.default_rng(0).random(40_000)
    scores[labels] += np.where(np.arange(100) < 80, 1, -1)
    flags = np.where(labels, rows % 1600 > 0, rows % 10 == 1)

    def cases_at(ratio, seed=0):
        cases = draw_coreset(labels, scores, 0.5, design="staged", benign_ratio=ratio, seed=seed, gate=0.05)
        return cases.assign(case_id="c" + cases["row"].astype(str))

    guess = ("--flag-rate", 0.1, "--recall", 0.75, "--width", 0.06, "--gate", "5%")
    result = plan(*guess, cases=save(cases_at(2), "staged.parquet"))
    assert result["forecast"]["f1"] == pytest.approx(2 * 60 / (60 + 100 + 192))
    draws = [cases_at(result["needed"]["benign_ratio"], seed) for seed in range(10)]
    assert (draws[0]["score_rank"] < 2_000).sum() == result["needed"]["cases"] > result["current"]["cases"]
    f1 = [estimate(each, flags[each["row"]], gate=0.05).f1 for each in draws]
    assert np.mean([each.high - each.low for each in f1]) == pytest.approx(0.058, rel=0.1)
