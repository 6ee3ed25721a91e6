import json
import shutil
import subprocess
import sys
import threading
import time
from collections import Counter

import pytest

from aml_compact_pipeline.evaluation.store import AnswerStore
from aml_compact_pipeline.scoring import saved_evaluations
from aml_compact_pipeline_tests.evaluation.small_release import f1_by_hand, small_release
from aml_compact_pipeline_tests.evaluation.stand_in import (
    HANG,
    LLAMA_TOO_LONG,
    MODEL,
    OPENAI_TOO_LONG,
    RATE_LIMIT,
    SERVER_ERROR,
    by_checksum,
    flags,
    tokens_of,
)


def arguments(server, *options):
    usual = {"--model": MODEL, "--base-url": server.url, "--max-retries": "0"}
    others = [word for pair in usual.items() if pair[0] not in options for word in pair]
    return ["eval", "small", *others, *map(str, options)]


def start(server, *options):
    command = [sys.executable, "-c", "from aml_compact_pipeline.cli import main; main()"]
    return subprocess.Popen([*command, *arguments(server, "--json", *options)], stdout=subprocess.PIPE)


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def lines(path):
    with open(path) as file:  # noqa: PTH123
        return [json.loads(line) for line in file]


@pytest.fixture
def evaluate(cli):
    def run(server, *options):
        code, out, err = cli(*arguments(server, "--json", *options))
        assert code == 0, err
        return json.loads(out)

    return run


def test_it_ends_with_the_score_and_asks_nothing_twice(small, home, serve, evaluate, cli):
    server = serve()
    result = evaluate(server)
    assert result["f1"]["value"] == f1_by_hand(small, flags)
    assert (result["partial"], result["asked"], result["input_tokens"]) == (
        False,
        12,
        sum(map(tokens_of, server.asked)),
    )
    assert result.items() >= json.loads(cli("score", "small", *result["files"], "--json")[1]).items()
    assert [str(path) for path in saved_evaluations(home, small)[result["name"]]] == result["files"]

    code, out, _ = cli(*arguments(server))
    assert code == 0 and "Asked 0 and reused 12" in out
    assert out.endswith(cli("score", "small", *result["files"])[1])
    assert server.asked == Counter(small.cases["prompt"])


def test_a_trial_is_never_an_estimate(small, home, serve, evaluate, cli):
    server = serve()
    trial = evaluate(server, "--limit", 5)
    assert trial["partial"] and "f1" not in trial
    assert set(server.asked) == set(small.cases["prompt"][:5])
    assert sum(group["flagged"] for group in trial["trial"]) == sum(map(flags, server.asked))
    assert saved_evaluations(home, small) == {}
    code, _, err = cli("score", "small", *trial["files"])
    assert code == 1 and "7 missing" in err
    assert "PARTIAL: 5 of 12" in cli(*arguments(server, "--limit", 5))[1]

    whole = evaluate(server)
    assert (whole["asked"], whole["reused"]) == (7, 5)
    assert not list(home.evaluations.rglob("partial-*"))


def test_the_probe_asks_its_own_cases(small, serve, evaluate, monkeypatch):
    monkeypatch.setattr("aml_compact_pipeline.release.probe.PER_GROUP", 1)
    groups = evaluate(serve(), "--probe")["trial"]
    assert {group["group"]: group["asked"] for group in groups} == dict.fromkeys(
        ["illicit, cycle", "illicit, fan-in", "benign"], 1
    )


def test_the_openai_provider_takes_a_server_of_one_s_own(small, serve, evaluate):
    server = serve()
    assert evaluate(server, "--model", "openai/mine", "--limit", 1)["asked"] == len(server.answered) == 1


def test_a_dry_run_counts_and_writes_nothing(small, home, serve, evaluate):
    server = serve()
    options = ("--runs", 2, "--max-tokens", 50)
    plan = evaluate(server, *options, "--dry-run")
    assert (plan["requests"], plan["max_output_tokens"]) == (24, 1200)
    assert 24 * 100 < plan["input_tokens"] <= 24 * plan["longest_prompt_tokens"]
    assert not server.asked and not home.evaluations.exists()
    evaluate(server, *options, "--limit", 1)
    assert evaluate(server, *options, "--dry-run")["requests"] == 22


def test_runs_have_their_own_seeds_and_settings_reach_the_server(small, serve, evaluate):
    server = serve()
    decoding = ("--seed", 7, "--temperature", 0.5, "--max-tokens", 9)
    result = evaluate(server, "--runs", 2, *decoding)
    assert result["runs"] == 2
    sent = Counter(
        (request["seed"], request["temperature"], request["max_tokens"]) for request in server.requests
    )
    assert sent == {(7, 0.5, 9): 12, (8, 0.5, 9): 12}


def test_every_kind_of_non_answer_keeps_its_status_and_only_errors_are_asked_again(small, serve, evaluate):
    odd = [
        (SERVER_ERROR, "error"),
        (RATE_LIMIT, "error"),
        ((400, {"message": "Unknown parameter"}), "error"),
        (OPENAI_TOO_LONG, "overrun"),
        (LLAMA_TOO_LONG, "overrun"),
        ({"content": "Let me think", "finish_reason": "length"}, "overrun"),
        ({"content": None, "reasoning_content": "Conclusion: Suspicious"}, "empty"),
        ("Conclusion: Uncertain", "abstained"),
        ("Hello \ud83d", "unparsed"),
    ]
    prompts = small.cases["prompt"].tolist()
    replies = {prompt: reply for prompt, (reply, _) in zip(prompts, odd, strict=False)}
    server = serve(lambda prompt, attempt: replies.get(prompt) or by_checksum(prompt, attempt))
    first = evaluate(server)
    rows = lines(first["files"][0])
    assert [row["status"] for row in rows] == [status for _, status in odd] + [None] * 3
    assert "Unknown parameter" in rows[2]["error"] and "context size" in rows[4]["error"]
    assert rows[6]["reasoning"] == "Conclusion: Suspicious"
    assert first["non_answers"]["count"] == 9

    server.behaviour = by_checksum
    server.asked.clear()
    assert evaluate(server)["non_answers"]["count"] == 6
    assert set(server.asked) == set(prompts[:3])
    evaluate(server, "--retry", "too-long")
    assert server.asked == Counter(prompts[:5])


def test_a_request_that_times_out_is_asked_again(small, serve, evaluate):
    server = serve()
    evaluate(server, "--limit", 1)
    server.behaviour = lambda prompt, attempt: HANG
    [run] = evaluate(server, "--limit", 2, "--timeout", 1)["files"]
    assert lines(run)[1]["status"] == "error" and "Timeout" in lines(run)[1]["error"]
    server.behaviour = by_checksum
    assert evaluate(server, "--limit", 2)["asked"] == 1
    assert [row["status"] for row in lines(run)] == [None, None]


def test_a_second_eval_waits_and_takes_over_from_a_killed_one(small, home, serve, evaluate, monkeypatch):
    prompts = small.cases["prompt"].tolist()
    killed = threading.Event()

    def behaviour(prompt, attempt):
        place = prompts.index(prompt)
        if place == 1:
            return LLAMA_TOO_LONG
        if place >= 6 and not killed.is_set():
            return HANG
        return (RATE_LIMIT, SERVER_ERROR)[place % 2] if attempt == 1 else by_checksum(prompt, attempt)

    server = serve(behaviour)
    record = home.evaluations / "small" / small.version / "x" / "replies.jsonl"

    def kill_the_first(message, **style):
        if "Waiting" in message:
            process.kill()
            process.wait()
            killed.set()
            with record.open("ab") as file:
                file.write(b'{"ending": "finished", "text": "Conclusion: Sus')

    with start(server, "--name", "x") as process:
        try:
            wait_for(lambda: record.exists() and record.read_bytes().count(b"\n") == 6)
            assert saved_evaluations(home, small) == {}
            monkeypatch.setattr("aml_compact_pipeline.core.console.err.print", kill_the_first)
            result = evaluate(server, "--name", "x")
        finally:
            process.kill()
    assert killed.is_set()
    assert (result["asked"], result["reused"], result["non_answers"]["by_status"]) == (6, 6, {"overrun": 1})
    assert server.answered == Counter(prompts[:1] + prompts[2:])
    assert server.asked[prompts[1]] == 1
    assert evaluate(server, "--name", "x")["asked"] == 0


@pytest.mark.slow
def test_two_evals_at_once_pay_once(small, serve, evaluate, monkeypatch):
    waiting = threading.Event()
    locked = AnswerStore.locked
    monkeypatch.setattr(AnswerStore, "locked", lambda store: waiting.set() or locked(store))
    server = serve(lambda prompt, attempt: waiting.wait(120) and by_checksum(prompt, attempt))
    with start(server) as process:
        wait_for(lambda: server.asked)
        second = evaluate(server)
        first = json.loads(process.communicate()[0])
    assert (first["asked"], second["asked"], first["f1"]) == (12, 0, second["f1"])
    assert server.asked == Counter(small.cases["prompt"])


def test_a_larger_budget_asks_only_new_cases(small, home, serve, evaluate):
    server = serve()
    evaluate(server)
    larger = small_release(home, benign_ratio=4)
    result = evaluate(server)
    assert (result["asked"], result["reused"], result["f1"]["value"]) == (8, 12, f1_by_hand(larger, flags))
    assert server.asked == Counter(larger.cases["prompt"])
    shutil.rmtree(home.evaluations / "small" / small.version)
    assert evaluate(server, "--dry-run")["requests"] == 0


def test_answers_are_not_reused_for_another_prompt_or_predictor(small, home, serve, evaluate, tmp_path, cli):
    server = serve()
    template = tmp_path / "mine.jinja"
    template.write_text("Judge {{ graph_text }}")

    def reused(*options):
        return evaluate(server, "--dry-run", *options)["reused"]

    evaluate(server, "--limit", 2, "--name", "x")
    evaluate(server, "--limit", 2, "--variant", template)
    assert (reused("--name", "x"), reused("--variant", template)) == (2, 2)
    assert reused("--variant", shutil.copy(template, tmp_path / "moved.jinja")) == 2
    template.write_text("Assess {{ graph_text }}")
    assert reused("--variant", template) == reused("--variant", "abstention") == 0
    code, _, err = cli(*arguments(server, "--name", "x", "--temperature", 1))
    assert code == 1 and "another --name" in err

    small_release(home, benign_ratio=4)
    assert (reused("--name", "x"), reused("--name", "x", "--temperature", 1)) == (2, 0)
    small_release(home, currency="Yen")
    assert reused("--name", "x") == 0


def test_another_server_is_not_taken_for_the_same_model_unless_named(small, serve, evaluate, cli):
    name = evaluate(serve(), "--limit", 1)["name"]
    other = serve()
    code, _, err = cli(*arguments(other))
    assert code == 1 and f"--name {name}" in err and not other.asked
    assert evaluate(other, "--limit", 2, "--name", name)["asked"] == 1
    assert evaluate(other, "--limit", 2)["asked"] == 0


def test_two_names_for_one_model_are_two_predictors(small, serve, evaluate, cli):
    files = [evaluate(serve(), "--name", name)["files"][0] for name in ("base", "tuned")]
    assert "different predictors" in cli("score", "small", *files)[2]
    text = cli("compare", "small", *files, "--format", "csv")[1]
    assert "(base)" in text and "(tuned)" in text


def test_a_refused_key_stops_the_run_and_is_stored_nowhere(small, home, serve, cli, monkeypatch):
    from inspect_ai.log import read_eval_log

    key = "made-up-key-for-this-test"
    monkeypatch.setenv("LOCAL_API_KEY", key)
    server = serve(lambda prompt, attempt: (401, {"message": f"Incorrect API key: {key}"}))
    code, out, err = cli(*arguments(server, "--max-connections", 1, "--json"))
    assert (code, out, len(server.asked)) == (1, "", 8)
    assert "Incorrect API key" in err and server.keys == {f"Bearer {key}"}
    assert saved_evaluations(home, small) == {}
    server.behaviour = by_checksum
    assert cli(*arguments(server))[0] == 0

    logs = [read_eval_log(path).model_dump_json() for path in home.evaluations.rglob("*.eval")]
    texts = [path.read_text() for path in home.evaluations.rglob("*.json*")]
    assert len(logs) == 1 and not any(key in text for text in [err, *logs, *texts])


def test_asking_a_dead_server_again_and_again_completes_no_run(small, home, serve, evaluate, cli):
    server = serve()
    evaluate(server, "--limit", 2)
    server.behaviour = lambda prompt, attempt: SERVER_ERROR
    for _ in range(2):
        code, out, err = cli(*arguments(server, "--max-connections", 1, "--json"))
        assert (code, out) == (1, "") and "keep failing" in err
    assert len(server.asked) == 12 and saved_evaluations(home, small) == {}
    code, _, err = cli("score", "small", *home.evaluations.rglob("partial-run-1.jsonl"))
    assert code == 1 and "partial run: 10 of its 12" in err
    server.behaviour = by_checksum
    assert evaluate(server)["f1"]["value"] == f1_by_hand(small, flags)


def test_no_more_is_bought_once_the_disk_is_full(small, serve, cli, monkeypatch):
    def full(store, *records):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(AnswerStore, "add", full)
    server = serve()
    code, _, err = cli(*arguments(server, "--max-connections", 1))
    assert (code, len(server.asked)) == (1, 1) and "is full" in err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--model", "no-provider"], "PROVIDER/MODEL"),
        (["--model", MODEL, "--model", "stand-in/naive"], "--model is given twice"),
        (["--variant=json", "--variant", "few-shot"], "--variant is given twice"),
        (["--base-url", "127.0.0.1:8000"], "not a web address"),
        (["--variant", "zero-shoot"], "zero-shot"),
        (["--name", "../up"], "cannot name"),
        (["--reasoning-effort", "lots"], "medium"),
        (["--temperature", "inf"], "finite"),
        (["--set", "coreset.seed=1"], "already built"),
    ],
)
def test_mistakes_get_a_remedy(small, serve, cli, options, message):
    server = serve()
    code, out, err = cli(*arguments(server, *options))
    assert (code, out) == (1, "") and message in err and not server.asked


def test_a_missing_extra_gives_the_install_command(small, serve, cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "inspect_ai.model", None)
    assert 'pip install ".[eval]"' in cli(*arguments(serve()))[2]
    assert cli(*arguments(serve(), "--dry-run"))[0] == 0


def test_help_lists_each_option_once_under_its_purpose(cli):
    text = cli("eval", "--help")[1]
    assert text.index("When to stop:") < text.index("  --max-cost ") < text.index("The server:")
    assert text.count("  --json ") == text.count("  --seed ") == 1
