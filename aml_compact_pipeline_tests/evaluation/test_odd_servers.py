"""OpenAI-compatible servers that stray from the protocol, and replies of any size."""

import json
import math
from contextlib import ExitStack

import pytest

from aml_compact_pipeline.contexts.investigation.transcript import Transcript
from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.evaluation.api import evaluate
from aml_compact_pipeline.evaluation.client import MOST_CHARACTERS
from aml_compact_pipeline_tests.evaluation.agent_stand_in import agent_stand_in, calls
from aml_compact_pipeline_tests.evaluation.stand_in import MODEL, by_checksum, tokens_of
from aml_compact_pipeline_tests.evaluation.test_server import VERDICT, ask, rows
from aml_compact_pipeline_tests.release.with_ledger import released_with_ledger

STEPS = [
    ("account", {"account": "A1"}),
    ("transfers", {"account": "A1"}),
    ("submit", {"conclusion": "Suspicious"}),
]


@pytest.fixture
def investigate(built):
    def run(behaviour, model=MODEL, **options):
        run.server = stack.enter_context(agent_stand_in(behaviour))
        options = {"variant": "investigate", "max_retries": 0, "name": "x", "limit": 1} | options
        return evaluate(release, model, base_url=run.server.url, **options)

    release = released_with_ledger(built)
    with ExitStack() as stack:
        yield run


def step(turn):
    return STEPS[min(turn.number, 2)]


def sound(turn):
    return calls(step(turn))


def with_logprobs(chosen, **others):
    top = [{"token": f" {text}", "logprob": logprob} for text, logprob in others.items()]
    tokens = [
        {"token": "Conclusion:", "logprob": 0, "top_logprobs": []},
        {"token": " Suspicious", "logprob": chosen, "top_logprobs": top},
    ]
    return {"content": VERDICT, "logprobs": {"content": tokens}}


@pytest.mark.parametrize(
    ("reply", "probability"),
    [
        (with_logprobs(0), None),
        (with_logprobs(0, Suspicious=0), None),
        (with_logprobs(0, Not=0), None),
        (with_logprobs(-0.1, Not=-0.2), None),
        (with_logprobs(12.5, Not=9), None),
        (with_logprobs(0.01, Not=-9), None),
        (with_logprobs(0, Not=-20), 1 / (1 + math.exp(-20))),
    ],
)
def test_log_probabilities_that_cannot_be_true_give_none(small, serve, reply, probability):
    fair = with_logprobs(math.log(0.6), Not=math.log(0.2))
    server = serve(lambda prompt, attempt: reply if prompt == small.cases["prompt"][0] else fair)
    result = ask(small, server, confidence="logprobs", limit=3)
    assert [row["probability"] for row in rows(result)] == pytest.approx([probability, 0.75, 0.75], abs=1e-12)
    assert ("cannot be true" in str(result.run_warnings)) is (probability is None)


@pytest.mark.parametrize(("limit", "good", "asked"), [(None, 0, 8), (2, 0, 2), (None, 3, 11)])
def test_a_server_without_log_probabilities_stops_the_run(small, serve, limit, good, asked):
    fair = with_logprobs(math.log(0.6), Not=math.log(0.2))
    server = serve(lambda prompt, attempt: fair if len(server.requests) <= good else VERDICT)
    with pytest.raises(UserError, match=r"no log-probabilities.*--confidence stated"):
        ask(small, server, confidence="logprobs", max_connections=1, limit=limit)
    assert len(server.requests) == asked
    server.behaviour = lambda prompt, attempt: fair
    result = ask(small, server, confidence="logprobs")
    assert result.spending.reused == good and all(row["probability"] for row in rows(result))


def test_a_change_of_the_served_name_stops_the_run_also_between_commands(small, home, serve):
    def served(name):
        return lambda prompt, attempt: {"content": by_checksum(prompt, attempt), "model": name}

    server = serve(served("model-a"))
    ask(small, server, limit=5)
    server.behaviour = served("model-b")
    for _ in range(2):
        with pytest.raises(UserError, match="'model-a', and then as 'model-b'"):
            ask(small, server, max_connections=1)
    assert len(server.requests) == 7
    assert not any("model-b" in run.read_text() for run in home.evaluations.rglob("*run-1.jsonl"))
    assert "model-b" in next(home.evaluations.rglob("replies.jsonl")).read_text()
    server.behaviour = served("model-a")
    assert [row["served_model"] for row in rows(ask(small, server))] == ["model-a"] * 12


@pytest.mark.parametrize(
    "thought",
    [
        {"type": "thinking", "thinking": VERDICT},
        {"type": "thinking", "thinking": [{"type": "text", "text": VERDICT}]},
        {"type": "reasoning", "text": VERDICT},
    ],
)
def test_the_text_parts_are_the_answer(small, serve, thought):
    texts = [{"type": "text", "text": "Conclusion: Not"}, {"type": "text", "text": " Suspicious"}]
    parts = iter([[*texts, thought], [thought]])
    server = serve(lambda prompt, attempt: {"content": next(parts)})
    both, alone = rows(ask(small, server, limit=2, max_connections=1))
    assert (both["prediction"], both["reasoning"], alone["status"]) == (0, VERDICT, "empty")


ODD_CALLS = {
    "no id": lambda call: call.pop("id"),
    "an empty id": lambda call: call.update(id=""),
    "no type": lambda call: call.pop("type"),
    "an object": lambda call: call["function"].update(arguments=json.loads(call["function"]["arguments"])),
    "encoded twice": lambda call: call["function"].update(
        arguments=json.dumps(call["function"]["arguments"])
    ),
    "a channel": lambda call: call["function"].update(
        name=call["function"]["name"] + "<|channel|>commentary"
    ),
    "a namespace": lambda call: call["function"].update(name="functions." + call["function"]["name"]),
}


@pytest.mark.parametrize(
    ("habit", "model"),
    [*((habit, MODEL) for habit in ODD_CALLS), ("no id", "ollama/m"), ("an object", "openai/m")],
)
def test_a_call_in_an_odd_form_is_run(investigate, habit, model):
    def behaviour(turn):
        ODD_CALLS[habit]((reply := sound(turn))["tool_calls"][0])
        return reply

    [row] = rows(investigate(behaviour, model))
    made = Transcript.read(row["transcript"]).calls
    assert [(call.tool, call.arguments, call.ok) for call in made] == [(*each, True) for each in STEPS]
    _, asked, told, *_ = investigate.server.requests[-1]["messages"]
    assert asked["tool_calls"][0]["id"] == told["tool_call_id"] != ""


@pytest.mark.parametrize(
    "form",
    [
        '<tool_call>\n{{"name": "{}", "arguments": {}}}\n</tool_call>',
        '{{"name": "{}", "parameters": {}}}',
        "<function={}>{}</function>",
        "[TOOL_CALLS]{}[ARGS]{}",
    ],
)
def test_calls_left_in_the_text_stop_the_run_and_none_is_scored(investigate, form):
    with pytest.raises(UserError, match=r"tool calls in the text\. It needs a tool parser"):
        investigate(
            lambda turn: form.format(step(turn)[0], json.dumps(step(turn)[1])), limit=10, max_connections=1
        )
    assert len(investigate.server.requests) == 8 * 3
    assert investigate(sound, limit=8).spending.reused == 0


def test_one_call_in_the_text_is_the_model_s_bad_call(investigate):
    [row] = rows(investigate(lambda turn: sound(turn) if turn.number else '<function=account>{"acc'))
    assert [call.ok for call in Transcript.read(row["transcript"]).calls] == [False, True, True]


def test_counts_of_the_last_message_alone_name_the_remedy_and_make_no_overrun(investigate):
    def behaviour(turn):
        # The first case looks nothing up, and so shows that a prompt can fit.
        reply = calls(STEPS[2]) if len(investigate.server.requests) == 1 else sound(turn)
        return reply | {"usage": {"prompt_tokens": tokens_of(json.dumps(turn.messages[-1]))}}

    with pytest.raises(UserError, match="--ignore-token-counts"):
        investigate(behaviour, limit=3, max_connections=1)
    assert [row["prediction"] for row in rows(investigate(behaviour, limit=3, ignore_token_counts=True))] == [
        1
    ] * 3


@pytest.mark.parametrize(("conclusion", "status", "kept"), [("Suspicious", None, 1), ("?", "overrun", 45)])
def test_thousands_of_submissions_end_the_case_at_once(investigate, conclusion, status, kept):
    [row] = rows(investigate(lambda turn: calls(*[("submit", {"conclusion": conclusion})] * 3000)))
    assert (row["status"], len(Transcript.read(row["transcript"]).calls)) == (status, kept)
    assert len(investigate.server.requests) == 1


@pytest.mark.parametrize("place", ["content", "reasoning_content", "explanation", "name", "body"])
def test_a_reply_past_the_limit_is_an_overrun_and_is_not_kept(investigate, place, monkeypatch):
    long = "word " * (MOST_CHARACTERS // 5 + 1)
    reply = {
        "explanation": calls(("submit", STEPS[2][1] | {"explanation": long})),
        "name": calls((long, {})),
    }.get(place, {"content": VERDICT} | {place: long})
    if place == "body":
        monkeypatch.setattr("aml_compact_pipeline.evaluation.client.MOST_BYTES", MOST_CHARACTERS)
    result = investigate(lambda turn: reply)
    assert rows(result)[0]["status"] == "overrun" and "1,000,000 characters" in str(result.run_warnings)
    assert sum(path.stat().st_size for path in result.folder.rglob("*")) < 50_000
    assert investigate(lambda turn: reply).spending.asked == 0
