"""Runs that stop by themselves."""

import json
import math
import re
from collections import Counter

import pandas as pd
import pytest

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.scoring.api import compare, score
from aml_compact_pipeline_tests.evaluation.small_release import sequential_release
from aml_compact_pipeline_tests.evaluation.stand_in import HANG, MODEL, tokens_of
from aml_compact_pipeline_tests.evaluation.test_eval import start, wait_for
from aml_compact_pipeline_tests.evaluation.test_server import ask, rows


def good(prompt, attempt=1):
    """It finds 50 of the 60 illicit rows, and flags no other."""
    row = int(re.search(r"(\d+)\.00 Euro", prompt)[1]) - 1000
    return "Conclusion: Suspicious" if row < 100 and row % 2 == 0 else "Conclusion: Not Suspicious"


TRUE_F1 = 100 / 110


@pytest.fixture
def release(home):
    return sequential_release(home)


def in_order(release):
    return release.cases.sort_values("order")["prompt"].tolist()


def width(result):
    return result.f1.high - result.f1.low


def test_it_stops_at_the_first_look_that_is_narrow_enough_and_is_extended_later(release, serve):
    server = serve(good)
    first = ask(release, server, until_width=0.3)
    cases = first.goal.cases
    assert first.goal.reached and server.asked == Counter(in_order(release)[:cases])
    assert width(first.score) == pytest.approx(first.goal.width) and first.goal.width <= 0.3
    assert first.score.f1.low <= TRUE_F1 <= first.score.f1.high + 1e-12
    assert width(score(release, pd.DataFrame(rows(first)[:-16]))) > 0.3

    second = ask(release, server, max_cases=cases + 21)
    assert (second.spending.asked, second.goal.stopped_by, second.score.cases) == (
        21,
        "max_cases",
        cases + 21,
    )
    assert ask(release, server, max_cases=cases).score.cases == cases + 21


def test_it_stops_when_compare_would_establish_the_difference(release, serve, tmp_path):
    cases = release.cases
    rival = cases[["case_id"]].assign(prediction=((cases["row"] < 60) & (cases["label"] == 1)).astype(int))
    rival.to_csv(path := tmp_path / "rival.csv", index=False)
    result = ask(release, serve(good), until_decided=path)
    [pair] = compare(release, {"ours": result, "rival": path}).differences
    assert result.goal.reached and pair.established and result.goal.cases < len(cases)
    assert result.goal.difference.low == pytest.approx(pair.f1.low)
    assert (
        not compare(release, {"ours": pd.DataFrame(rows(result)[:-16]), "rival": path})
        .differences[0]
        .established
    )


def test_a_goal_out_of_reach_is_said_early_with_what_it_would_take(release, serve, monkeypatch):
    monkeypatch.setattr("aml_compact_pipeline.evaluation.goal._LOOKS_A_FORECAST", 2)
    server = serve(good)
    goal = ask(release, server, until_width=0.05).goal
    assert (goal.reached, goal.stopped_by) == (False, "out_of_reach") and goal.cases < len(release.cases) / 2
    assert goal.cases_needed > len(release.cases) and f"about {goal.cases_needed:,} cases" in goal.statement
    assert ask(release, server, until_width=0.05).spending.asked == 0
    limited = ask(release, server, until_width=0.05, max_cases=goal.cases + 20)
    assert (limited.goal.stopped_by, limited.spending.asked) == ("max_cases", 20)


def test_a_rival_that_stopped_too_soon_is_named(release, serve, tmp_path, capsys):
    cases = release.cases[release.cases["order"] < 150]
    rival = cases[["case_id"]].assign(prediction=((cases["row"] < 60) & (cases["label"] == 1)).astype(int))
    rival.to_csv(path := tmp_path / "rival.csv", index=False)
    goal = ask(release, serve(good), until_decided=path, max_cases=155).goal
    assert not goal.reached and "has answered 150" in goal.statement
    assert "stopped at 150 cases" in capsys.readouterr().err


def test_the_limit_on_cost_holds_across_commands(release, serve):
    server = serve(good)
    each = (tokens_of(in_order(release)[0]) + 7 * 4) / 1e6
    with pytest.raises(UserError, match="ran out at 10 of the"):
        ask(release, server, max_cost=10.5 * each, input_price=1, output_price=4)
    result = ask(release, server, max_cost=190.5 * each)
    assert (len(server.requests), result.score.cases, result.goal.stopped_by) == (190, 190, "max_cost")
    assert result.score.cost.money == pytest.approx(190 * each)


@pytest.mark.slow
def test_a_killed_run_ends_as_an_undisturbed_one_and_buys_nothing_twice(release, home, serve):
    whole = ask(release, serve(good), until_width=0.3, name="whole")
    answered = set(in_order(release)[: whole.goal.cases - 21])
    server = serve(lambda prompt, attempt: good(prompt) if prompt in answered else HANG)
    record = whole.folder.with_name("killed") / "replies.jsonl"
    with start(server, "--until-width", 0.3, "--name", "killed") as process:
        try:
            wait_for(lambda: record.exists() and record.read_bytes().count(b"\n") == len(answered))
        finally:
            process.kill()
    server.behaviour = good
    with start(server, "--until-width", 0.3, "--name", "killed") as process:
        result = json.loads(process.communicate()[0])
    assert (result["f1"], result["goal"]) == (whole.to_dict()["f1"], whole.to_dict()["goal"])
    assert server.answered == Counter(in_order(release)[: whole.goal.cases])


@pytest.mark.slow
def test_the_inspect_task_scores_a_prefix(release, serve, tmp_path):
    import inspect_ai

    from aml_compact_pipeline.evaluation.inspect_task import cases
    from aml_compact_pipeline.evaluation.models import open_model

    server = serve(good)

    def run(limit=None, max_cases=None):
        model = open_model(MODEL, server.url)
        [log] = inspect_ai.eval(
            cases("small", max_cases=max_cases), model, limit=limit, display="none", ctl_server=False
        )
        return log, {name: metric.value for name, metric in log.results.scores[0].metrics.items()}

    assert math.isnan(run(5)[1]["f1"])
    log, figures = run(max_cases=190)
    expected = ask(release, server, max_cases=190).score.f1
    assert (figures["f1"], figures["f1_low"]) == pytest.approx((expected.value, expected.low))
    assert score(release, log.location).f1 == expected


def test_cases_that_always_fail_do_not_keep_a_run_from_being_extended(release, serve):
    refused = set(in_order(release)[10:70:5])
    server = serve(lambda prompt, attempt: (400, {"message": "No."}) if prompt in refused else good(prompt))
    first = ask(release, server, until_width=0.99)
    longer = ask(release, server, max_cases=first.goal.cases + 20)
    assert longer.score.cases == first.goal.cases + 20 and "failed: 12" in longer.run_warnings[0]
