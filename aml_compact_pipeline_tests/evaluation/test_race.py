"""`eval --all`, and `eval --gate`, against a server that counts what it is asked."""

import json
import re
import shlex
import signal
import subprocess
from collections import Counter

import pytest

from aml_compact_pipeline_tests.evaluation.small_release import small_release, staged_release
from aml_compact_pipeline_tests.evaluation.stand_in import HANG, SERVER_ERROR, tokens_of
from aml_compact_pipeline_tests.evaluation.test_eval import wait_for
from aml_compact_pipeline_tests.evaluation.test_server import ask
from aml_compact_pipeline_tests.small import COMMAND

GATE, ILLICIT = 120, 62


def row_of(prompt):
    return int(re.search(r"(\d+)\.00 Euro", prompt)[1]) - 1000


def flagging(rule):
    return lambda prompt, attempt: f"Conclusion: {'' if rule(row_of(prompt)) else 'Not '}Suspicious"


RULES = {
    "best": lambda row: row < 124 and row % 2 == 0,
    "good": lambda row: row < 124 and row % 2 == 0 and row % 6 != 0,
    "poor": lambda row: row % 2 == 1 or row % 20 == 0,
}


@pytest.fixture
def release(home):
    return staged_release(home)


@pytest.fixture
def server(serve):
    server = serve()
    server.by_model = {name: flagging(rule) for name, rule in RULES.items()}
    return server


def write_models(home, server, names=RULES, shared="", **own):
    tables = (f'[models.{name}]\nmodel = "openai-api/local/{name}"\n{own.get(name, "")}\n' for name in names)
    home.raw.mkdir(parents=True, exist_ok=True)
    text = f'base_url = "{server.url}"\nmax_retries = 0\n{shared}\n{"".join(tables)}'
    (home.raw / "small_Models.toml").write_text(text)


def asked(server):
    return Counter(request["model"] for request in server.requests)


@pytest.fixture
def race(cli):
    def run(*options, code=0):
        found, out, err = cli("eval", "small", "--all", "--json", *options)
        assert found == code, err
        return json.loads(out)

    return run


def test_it_drops_the_settled_agrees_with_compare_and_asks_only_what_is_new(release, home, server, race, cli):
    write_models(home, server, ["best", "poor"], "input_price = 1\noutput_price = 4")
    plan = race("--dry-run")
    behind = release.cases[release.cases["row"] < GATE]
    assert (plan["requests"], plan["least_requests"]) == (2 * GATE, sum(release.cases["look"] == 0) * 2)
    assert plan["input_cost"] == pytest.approx(plan["input_tokens"] / 1e6)
    assert not server.requests and not home.evaluations.exists()

    first = race()
    assert first["tiers"] == [["best"], ["poor"]] and first["asked"] == plan["least_requests"]
    assert first["spent"] == pytest.approx(
        sum((tokens_of(p) + 28) * n for p, n in server.asked.items()) / 1e6
    )

    write_models(home, server)
    second = race()
    assert second["tiers"] == [["best"], ["good"], ["poor"]]
    assert asked(server)["poor"] < asked(server)["good"] == asked(server)["best"]
    assert set(server.asked) <= set(behind["prompt"]) and max(server.asked.values()) == 3
    compared = json.loads(cli("compare", "small", "--all", "--json")[1])
    assert (compared["tiers"], compared["verdict"]) == (second["tiers"], second["verdict"])

    total = len(server.requests)
    assert race("--dry-run")["requests"] == 0
    code, out, _ = cli("eval", "small", "--all")
    assert (code, len(server.requests)) == (0, total) and "Asked 0" in out


def test_an_evaluation_behind_a_narrower_gate_is_left_out_until_it_catches_up(
    release, home, server, race, cli
):
    model = ["--model", "openai-api/local/good", "--base-url", server.url]
    assert cli("eval", "small", *model, "--name", "narrow", "--gate", 0.01)[0] == 0
    write_models(home, server, ["best"], "max_cases = 45")
    assert race()["tiers"] == [["best"]]
    advice = cli("score", "small", "narrow")[2].partition("aml-compact ")[2]
    assert cli(*shlex.split(advice))[0] == 0
    assert sorted(name for tier in race()["tiers"] for name in tier) == ["best", "narrow"]


def test_a_failing_model_loses_no_other_answers_and_catches_up_later(release, home, server, race):
    write_models(home, server, ["best", "poor"], "max_cases = 45")
    poor, server.by_model["poor"] = server.by_model["poor"], lambda prompt, attempt: SERVER_ERROR
    first = race(code=1)
    assert (first["tiers"], first["failed_models"]) == ([["best"]], ["poor"])
    assert [each["stopped_by"] for each in first["models"]] == ["max_cases", "failed"]
    server.by_model["poor"], before = poor, asked(server)["best"]
    assert race()["tiers"] == [["best"], ["poor"]] and asked(server)["best"] == before


def test_a_limit_on_cost_holds_for_each_model_across_commands(release, home, server, race):
    each = (tokens_of(release.cases["prompt"][0]) + 28) / 1e6
    write_models(home, server, ["best"], f"input_price = 1\noutput_price = 4\nmax_cost = {50.5 * each}")
    assert [race()["models"][0]["stopped_by"] for _ in range(2)] == ["max_cost"] * 2
    assert len(server.requests) == 50


def test_a_private_release_goes_to_no_model_elsewhere(home, server, race):
    staged_release(home, private=True)
    write_models(
        home, server, ["best", "far"], "max_cases = 45", far='base_url = "https://models.invalid/v1"'
    )
    result = race(code=1)
    assert result["tiers"] == [["best"]] and "private ledger" in result["models"][1]["error"]


def test_a_predictor_that_got_worse_fails_the_command(release, home, server, cli):
    write_models(home, server, ["best", "poor"], poor='not_worse = "best"')
    code, out, err = cli("eval", "small", "--all")
    assert code == 3 and "poor is established to be worse" in err and "Tier" in out


def test_a_name_that_holds_another_model_stops_everything(release, home, server, race, cli):
    write_models(home, server, ["best"])
    assert race("--limit", 3)["tiers"] == []
    write_models(home, server, ["poor", "best"], best="temperature = 1")
    code, _, err = cli("eval", "small", "--all")
    assert (code, len(server.requests)) == (1, 3) and "its table another name" in err


def test_an_older_release_is_ranked_alone_in_one_round(home, server, race):
    release = small_release(home)
    write_models(home, server, ["best", "poor"])
    result = race()
    assert (result["ranked_by"], result["gate"], result["asked"]) == ("alone", None, 2 * len(release.cases))
    write_models(home, server, ["best", "good"], good=f"max_cases = {len(release.cases) - 1}")
    assert [each["stopped_by"] for each in race()["models"]] == ["all_cases", "own_rule"]


def test_too_few_cases_for_a_score_alone_give_one_behind_the_gate(release, server):
    result = ask(release, server, max_cases=50)
    assert result.score.gated and len(server.requests) == sum(release.cases["look"] == 0)
    assert "behind the gate" in result.run_warnings[0]


def test_a_gate_asks_only_its_cases_and_the_rest_can_follow(release, server, cli):
    server.behaviour = server.by_model["good"]
    narrow = ask(release, server, gate=0.04, name="good")
    assert sorted(map(row_of, server.asked)) == list(range(60))
    assert narrow.score.gated.f1.value == pytest.approx(2 * 20 / (20 + ILLICIT))
    # A trial must not turn that run back into one that cannot be scored.
    assert ask(release, server, limit=1, name="good").paths[0].name == "run-1.jsonl"
    whole = json.loads(cli("eval", "small", "--name", "good", "--json")[1])
    assert server.asked == Counter(release.cases["prompt"])
    assert whole["f1"]["value"] == pytest.approx(2 * 41 / (41 + ILLICIT))
    assert whole["gated"]["f1"]["value"] == pytest.approx(2 * 40 / (40 + ILLICIT))


def test_a_goal_behind_the_gate_stops_where_compare_decides(release, server, cli):
    server.behaviour = server.by_model["poor"]
    ask(release, server, gate=0.08, name="poor")
    with pytest.raises(Exception, match="aml-compact eval small --name poor"):
        ask(release, server, until_decided="poor", name="best")
    server.behaviour = server.by_model["best"]
    goal = ask(release, server, gate=0.08, until_decided="poor", name="best").goal
    [pair] = json.loads(cli("compare", "small", "best", "poor", "--json")[1])["gated"]["differences"]
    assert goal.reached and goal.cases < GATE and pair["established"]
    assert goal.difference.low == pytest.approx(pair["f1"]["low"])


def test_advice_to_ask_the_other_further_works_when_pasted(release, server, cli):
    server.by_model["stand-in"] = server.by_model["good"]
    ask(release, server, name="good", max_cases=45)
    options = ["--model", "openai-api/local/best", "--base-url", server.url, "--name", "best", "--json"]
    goal = json.loads(cli("eval", "small", *options, "--gate", "8%", "--until-decided", "good")[1])["goal"]
    assert (goal["reached"], goal["stopped_by"]) == (False, "other_stopped")
    assert json.loads(cli(*shlex.split(goal["command"])[1:], "--json")[1])["goal"]["reached"]


@pytest.mark.slow
def test_ctrl_c_loses_nothing_and_the_race_goes_on(release, home, server, race):
    write_models(home, server)
    good = server.by_model["good"]
    server.by_model["good"] = lambda prompt, attempt: HANG if row_of(prompt) % 7 == 0 else good(prompt, 1)
    record = home.evaluations / "small" / release.version / "good" / "replies.jsonl"
    with subprocess.Popen([*COMMAND, "eval", "small", "--all"], stderr=subprocess.PIPE, text=True) as process:
        first = release.cases[(release.cases["look"] == 0) & (release.cases["row"] % 7 > 0)]
        wait_for(lambda: record.exists() and record.read_bytes().count(b"\n") == len(first))
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.communicate()[1] and process.returncode
    server.by_model["good"] = good
    result = race()
    assert result["tiers"] == [["best"], ["good"], ["poor"]]
    assert sum(server.answered.values()) == sum(each["cases"] for each in result["models"])
