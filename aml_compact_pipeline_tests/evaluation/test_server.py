"""What a server really did, against what it is scored as."""

import json
import random
from collections import Counter

import pytest

from aml_compact_pipeline.answers import replies
from aml_compact_pipeline.answers.parser import PARSER_VERSION
from aml_compact_pipeline.answers.replies import Reply
from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.evaluation.api import evaluate
from aml_compact_pipeline.evaluation.server_check import ServerCheck
from aml_compact_pipeline_tests.evaluation.small_release import f1_by_hand, small_release
from aml_compact_pipeline_tests.evaluation.stand_in import (
    LLAMA_TOO_LONG,
    MODEL,
    by_checksum,
    flags,
    tokens_of,
)

VERDICT = "Conclusion: Suspicious"
CONTEXT = "This model's maximum context length is 4096 tokens. However, you requested"


def ask(release, server, **options):
    return evaluate(release, MODEL, base_url=server.url, max_retries=0, **options)


def rows(evaluation):
    return [json.loads(line) for line in evaluation.paths[0].read_text().splitlines()]


ODD = [
    ({"content": "", "finish_reason": "error"}, "error", "'error'"),
    ({"content": VERDICT, "finish_reason": "abort"}, "error", "'abort'"),
    ({"content": "Conc", "finish_reason": "insufficient_system_resource"}, "error", "insufficient"),
    ({"content": VERDICT, "finish_reason": "never_seen_before"}, "error", "never_seen_before"),
    ({"content": VERDICT, "finish_reason": None}, "error", "did not say"),
    ({"content": VERDICT, "finish_reason": "eos_token"}, None, ""),
    ({"content": VERDICT, "finish_reason": "STOP"}, None, ""),
    ({"content": "", "finish_reason": "content_filter"}, "abstained", ""),
    ((200, {"message": "credit used up"}), "error", "The server said: credit used up"),
    ((200, "model is loading"), "error", "The server said: model is loading"),
    ((400, {"message": "Your account is blocked", "type": "invalid_request_error"}), "error", "account"),
    ((400, {"message": "Refused", "code": "content_policy_violation"}), "abstained", ""),
    ((429, {"message": "Too many tokens for this context window, wait"}), "error", "wait"),
    (
        (400, {"message": "max_tokens is too large: 9000. The context window is 8192"}),
        "error",
        "--max-tokens",
    ),
    (
        (
            400,
            {
                "message": f"{CONTEXT} 9200 tokens (200 in the messages, 9000 in the completion).",
                "code": "context_length_exceeded",
            },
        ),
        "error",
        "--max-tokens",
    ),
    (
        (400, {"message": f"{CONTEXT} 5100 tokens (5000 in the messages, 100 in the completion)."}),
        "overrun",
        "5000",
    ),
    (
        (400, {"message": "input length and `max_tokens` exceed context limit: 200 + 9000 > 4096"}),
        "error",
        "--max-tokens",
    ),
    (
        (422, {"message": "`inputs` tokens + `max_new_tokens` must be <= 4096. Given: 5000 `inputs` tokens"}),
        "overrun",
        "",
    ),
]


def test_only_a_known_ending_is_an_answer_and_only_failures_are_asked_again(home, serve):
    release = small_release(home, benign_ratio=9)
    prompts = release.cases["prompt"].tolist()
    odd = {prompt: reply for prompt, (reply, _, _) in zip(prompts, ODD, strict=False)}
    server = serve(lambda prompt, attempt: odd.get(prompt) or by_checksum(prompt, attempt))
    for row, (reply, status, said) in zip(rows(ask(release, server)), ODD, strict=False):
        assert row["status"] == status and said in (row["error"] or ""), reply
    server.behaviour = by_checksum
    server.asked.clear()
    assert not ask(release, server).score.failed
    assert server.asked == Counter(
        prompt for prompt, each in zip(prompts, ODD, strict=False) if each[1] == "error"
    )


@pytest.mark.parametrize(
    ("reply", "cause"),
    [({"content": None}, "are empty"), ({"content": None, "reasoning_content": VERDICT}, "reasoning field")],
)
def test_replies_with_no_answer_get_a_warning_and_can_be_asked_again(small, serve, capsys, reply, cause):
    server = serve(lambda prompt, attempt: reply)
    assert cause in ask(small, server).run_warnings[0]
    assert capsys.readouterr().err.count(cause) == 1
    server.behaviour = by_checksum
    assert ask(small, server, retry="unparsed").spending.asked == 0
    again = ask(small, server, retry=["Empty"])
    assert (again.score.f1.value, again.run_warnings) == (f1_by_hand(small, flags), [])


def test_a_server_that_reads_a_fraction_of_the_prompt_stops_the_run(small, serve):
    server = serve(lambda prompt, attempt: {"content": VERDICT, "usage": {"prompt_tokens": 32}})
    with pytest.raises(UserError, match=r"cuts the prompts: it read 32 tokens.*longer context"):
        ask(small, server, max_connections=2)
    assert len(server.asked) <= 3
    assert ask(small, server, name="miscounted", ignore_token_counts=True).score
    server.behaviour = by_checksum
    assert ask(small, server).score.f1.value == f1_by_hand(small, flags)


def test_a_slight_cut_shows_as_a_level_count_and_voids_the_trial_before_it(small, serve, tmp_path):
    template = tmp_path / "uneven.jinja"
    template.write_text("{{ graph_text }}{{ ' 12345' * (100 + graph_text.split()[-2] | int % 41) }}")
    server = serve(lambda prompt, attempt: {"content": VERDICT, "usage": {"prompt_tokens": 200}})
    ask(small, server, variant=template, limit=3)
    with pytest.raises(UserError, match="cuts the prompts: it read 200 tokens"):
        ask(small, server, variant=template, max_connections=1)
    assert len(server.asked) < 9
    server.behaviour = by_checksum
    assert ask(small, server, variant=template).spending.asked == 12


def test_honest_counts_never_look_like_a_cut():
    draw = random.Random(0)
    for _ in range(20):
        check = ServerCheck()
        for key in range(300):
            words = min(draw.randint(50, 400), 250 + draw.randint(0, 8))
            reply = Reply(input_tokens=2 * words + draw.randint(0, 12))
            check.note(key, reply, "A17 " * words)
        assert check.stop is None


def test_a_context_shorter_than_every_prompt_is_named_and_leaves_no_score(small, serve):
    server = serve(lambda prompt, attempt: LLAMA_TOO_LONG)
    for options in ({"limit": 2}, {}):
        with pytest.raises(UserError, match="too long for the model's context"):
            ask(small, server, **options)
    server.behaviour = by_checksum
    assert ask(small, server).score.f1.value == f1_by_hand(small, flags)


def test_a_refused_output_limit_is_named_and_the_name_is_free_for_another(small, serve):
    server = serve(lambda prompt, attempt: ODD[13][0])
    with pytest.raises(UserError, match=r"^Stopped\. The server refused the limit.*--max-tokens"):
        ask(small, server, name="mine", max_tokens=9000)
    server.behaviour = by_checksum
    assert ask(small, server, name="mine", max_tokens=90).spending.asked == 12
    assert ask(small, server, name="mine", max_tokens=90).sent == {"max_tokens": 90}


def test_a_setting_that_was_not_sent_is_not_claimed(small, serve):
    server = serve()
    result = evaluate(small, "openai/o3", base_url=server.url, temperature=0.5, seed=3, limit=1)
    assert "temperature" not in server.requests[0] and result.sent == {"seed": 3}
    assert "--temperature 0.5 was not sent" in result.run_warnings[0]
    assert rows(result)[0]["predictor"].endswith("(not sent: temperature)")


def test_a_reply_is_parsed_once_by_each_version_of_the_parser(small, serve, monkeypatch):
    calls, parse = [], replies.parse_answer
    monkeypatch.setattr(
        replies, "parse_answer", lambda *given, **named: calls.append(1) or parse(*given, **named)
    )
    server = serve(lambda prompt, attempt: VERDICT if flags(prompt) else "This transfer is not suspicious.")
    for _ in range(2):
        result = ask(small, server)
    assert len(calls) == 12
    assert {row["parser_version"] for row in rows(result)} == {PARSER_VERSION}
    assert [row["guessed"] for row in rows(result)] == [not flags(each) for each in small.cases["prompt"]]
    monkeypatch.setattr(replies, "PARSER_VERSION", PARSER_VERSION + 1)
    for _ in range(2):
        ask(small, server)
    assert (len(calls), len(server.requests)) == (24, 12)


def test_the_template_is_saved_beside_the_answers(small, serve, tmp_path):
    (template := tmp_path / "mine.jinja").write_text("Judge {{ graph_text }}")
    result = ask(small, serve(), variant=template, limit=1)
    assert (result.folder / "template.jinja").read_text() == "Judge {{ graph_text }}"


def test_the_json_variant_asks_for_structured_output(small, serve):
    server = serve(
        lambda prompt, attempt: '{"conclusion": "Suspicious", "pattern": "cycle", "probability": 0.7}'
    )
    [row] = rows(ask(small, server, variant="json", confidence="stated", limit=1))
    assert (row["prediction"], row["typology"], row["probability"], row["guessed"]) == (
        1,
        "cycle",
        0.7,
        False,
    )
    asked = server.requests[0]["response_format"]["json_schema"]
    assert asked["strict"] and asked["schema"]["additionalProperties"] is False
    assert {"conclusion", "pattern", "probability"} <= set(asked["schema"]["required"])
    assert rows(ask(small, server, variant="json", limit=1))[0]["probability"] is None


def test_tokens_and_money_add_up_with_reasoning_counted_either_way(small, serve):
    def behaviour(prompt, attempt):
        usage = {
            "completion_tokens_details": {"reasoning_tokens": 20},
            "total_tokens": tokens_of(prompt) + 27,
        }
        return {"content": VERDICT, "usage": usage | {"completion_tokens": 27 if flags(prompt) else 7}}

    server = serve(behaviour)
    ask(small, server, limit=4, input_price=2, output_price=10)
    plan = ask(small, server, dry_run=True).dry_run
    assert (plan.expected_output_tokens, plan.expected_reasoning_tokens) == (8 * 27, 8 * 20)
    assert plan.expected_cost == pytest.approx((2 * plan.input_tokens + 10 * 8 * 27) / 1e6)
    result = ask(small, server)
    costs = [(2 * tokens_of(prompt) + 10 * 27) / 1e6 for prompt in small.cases["prompt"]]
    assert [row["cost"] for row in rows(result)] == pytest.approx(costs)
    assert (result.spending.spent, result.spending.reasoning_tokens) == (pytest.approx(sum(costs[4:])), 160)


def test_every_prompt_that_was_cut_to_the_same_count_is_void():
    check = ServerCheck()
    for key, (words, read) in enumerate([(200, 600), (400, 960), (9000, 960), (500, 960), (100, 300)]):
        check.note(key, Reply(input_tokens=read), "A17 " * words)
    assert set(check.void) == {1, 2, 3} and "read 960 tokens" in check.stop


def test_an_answer_to_a_cut_prompt_is_not_borrowed_back(home, small, serve, tmp_path):
    template = tmp_path / "uneven.jinja"
    template.write_text("{{ graph_text }}{{ ' 12345' * (100 + graph_text.split()[-2] | int % 41) }}")
    server = serve(lambda prompt, attempt: {"content": VERDICT, "usage": {"prompt_tokens": 200}})
    ask(small, server, variant=template, limit=4)
    larger = small_release(home, benign_ratio=4)
    assert ask(larger, server, variant=template, dry_run=True).dry_run.reused
    with pytest.raises(UserError, match="cuts the prompts"):
        ask(larger, server, variant=template, max_connections=1)
    assert ask(larger, server, variant=template, dry_run=True).dry_run.reused == 0
