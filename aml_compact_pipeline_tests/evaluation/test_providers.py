"""Each provider's real client, against a stand-in for its protocol."""

import asyncio
import json
from contextlib import ExitStack

import jsonschema
import pytest

from aml_compact_pipeline.contexts.investigation.transcript import Transcript
from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.evaluation.api import evaluate
from aml_compact_pipeline_tests.evaluation.protocols import Said, provider_stand_in
from aml_compact_pipeline_tests.evaluation.small_release import small_release
from aml_compact_pipeline_tests.evaluation.test_server import VERDICT, rows
from aml_compact_pipeline_tests.release.with_ledger import released_with_ledger

CODEX, CLAUDE, GEMINI, GROQ = MODELS = (
    "openai/gpt-5-codex", "anthropic/claude-sonnet-4-5", "google/gemini-2.5-flash", "groq/llama",
)  # fmt: skip
LOOK = Said(calls=[("transfers", {"account": "A1", "limit": None, "direction": None})])
SUBMIT = Said(calls=[("submit", {"conclusion": "Suspicious", "pattern": None})])
MALFORMED = "MALFORMED_FUNCTION_CALL"
AGENT = {"variant": "investigate", "limit": 1}


@pytest.fixture
def ask(monkeypatch):
    for provider in ("OPENAI", "ANTHROPIC", "GOOGLE", "GROQ"):
        monkeypatch.setenv(f"{provider}_API_KEY", "a-made-up-key")
    monkeypatch.delenv("ANTHROPIC_AUTH_TOKEN", raising=False)

    def run(release, model, behaviour, **options):
        run.server = stack.enter_context(provider_stand_in(behaviour))
        return evaluate(release, model, base_url=run.server.url, **{"max_retries": 0, "name": "x"} | options)

    with ExitStack() as stack:
        yield run


@pytest.fixture
def with_ledger(built):
    return released_with_ledger(built)


@pytest.fixture
def waits(monkeypatch):
    waited, sleep = [], asyncio.sleep

    async def skip(seconds, *rest):
        waited.extend([seconds] * (seconds >= 1))
        await sleep(0)

    monkeypatch.setattr(asyncio, "sleep", skip)
    return waited


def in_turn(*replies):
    left = list(replies)
    return lambda request: left.pop(0) if len(left) > 1 else left[0]


def calls_of(row):
    return [(call.tool, call.ok) for call in Transcript.read(row["transcript"]).calls]


@pytest.mark.parametrize("model", MODELS)
def test_answers_endings_counts_and_the_served_name(small, ask, model):
    odd = Said(VERDICT, finish={CODEX: "cancelled", GEMINI: "OTHER"}.get(model, "abort"))
    replies = in_turn(Said(VERDICT), Said("Let me", cut=True), odd)
    whole, cut, unfinished = rows(ask(small, model, replies, limit=3, max_connections=1))
    assert (whole["prediction"], whole["served_model"]) == (1, "served-1")
    assert (whole["input_tokens"], whole["output_tokens"]) == (ask.server.requests[0].tokens, 7)
    assert (cut["status"], unfinished["status"]) == ("overrun", "error")
    assert ask.server.requests[0].path.endswith("/responses") is (model == CODEX)


@pytest.mark.parametrize("model", MODELS)
def test_a_null_is_allowed_and_means_not_given(with_ledger, ask, model):
    [row] = rows(ask(with_ledger, model, in_turn(LOOK, SUBMIT), **AGENT))
    assert (row["prediction"], calls_of(row)) == (1, [("transfers", True), ("submit", True)])
    tools = ask.server.requests[0].body["tools"]
    tools = [each.get("function", each) for each in tools[0].get("functionDeclarations", tools)]
    schemas = {
        tool["name"]: next(value for value in tool.values() if isinstance(value, dict)) for tool in tools
    }
    for name, given in LOOK.calls + SUBMIT.calls:
        jsonschema.validate(given, schemas[name])
    for given in ({"account": None}, {"account": "A1", "direction": "up"}):
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate(given, schemas["transfers"])
    assert not any(tool.get("strict") for tool in tools)


@pytest.mark.parametrize("model", MODELS)
def test_a_change_of_the_served_name_within_a_case_stops_the_run(with_ledger, ask, model):
    with pytest.raises(UserError, match="'served-1', and then as 'served-2'"):
        ask(with_ledger, model, in_turn(LOOK, Said(calls=SUBMIT.calls, served="served-2")), **AGENT)


def test_the_sum_of_gemini_s_retries_is_not_taken_for_one_prompt(with_ledger, ask):
    replies = in_turn(
        Said(finish=MALFORMED, read=1100),
        Said(calls=LOOK.calls, read=1200),
        Said(calls=SUBMIT.calls, read=1300),
    )
    [row] = rows(ask(with_ledger, GEMINI, replies, **AGENT))
    assert (row["prediction"], row["input_tokens"]) == (1, 3600)


def test_calls_that_gemini_keeps_finding_malformed_are_the_model_s(with_ledger, ask):
    [row] = rows(ask(with_ledger, GEMINI, lambda request: Said(finish=MALFORMED), max_calls=1, **AGENT))
    assert (row["status"], calls_of(row)) == ("overrun", [("unknown", False)] * 2)


@pytest.mark.parametrize("model", [GROQ, "openai-api/groq/llama"])
def test_a_call_that_groq_refuses_is_counted_corrected_and_kept(with_ledger, ask, model):
    written = '<function=account>{"account": 5}</function>'
    refusal = (400, {"message": "expected string", "code": "tool_use_failed", "failed_generation": written})
    [row] = rows(ask(with_ledger, model, in_turn(refusal, LOOK, SUBMIT), **AGENT))
    assert (row["prediction"], calls_of(row)[0]) == (1, ("account", False))
    told = ask.server.requests[1].messages[-1]["content"]
    assert "expected string" in told and told.endswith("Calls left: 19.")
    assert row["input_tokens"] > sum(request.tokens for request in ask.server.requests[1:])
    for asked in (3, 0):
        [row] = rows(ask(with_ledger, model, lambda request: refusal, max_calls=2, name="y", **AGENT))
        assert (row["status"], len(ask.server.requests)) == ("overrun", asked)


def test_json_that_groq_refuses_is_the_model_s_answer(small, ask):
    refusal = (400, {"message": "Failed", "code": "json_validate_failed", "failed_generation": '{"a": 1}'})
    assert rows(ask(small, GROQ, lambda request: refusal, variant="json", limit=1))[0]["status"] == "unparsed"


@pytest.mark.parametrize("model", MODELS)
def test_a_stated_delay_is_waited_out(small, ask, waits, model):
    details = [{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "55s"}]
    error = {"code": 429, "message": "Quota exceeded", "status": "RESOURCE_EXHAUSTED"}
    busy = (429, error | {"details": details}) if model == GEMINI else (429, error, {"Retry-After": "55"})

    def behaviour(request):
        return busy if sum(waits) < 110 else Said(VERDICT)

    [row] = rows(ask(small, model, behaviour, limit=1, max_retries=1))
    assert (row["prediction"], waits, len(ask.server.requests)) == (1, [55, 55], 3)


@pytest.mark.parametrize(("delay", "requests"), [("30", 9), ("7200", 1)])
def test_a_quota_that_does_not_come_back_is_named(small, ask, waits, delay, requests):
    with pytest.raises(UserError, match=r"^Stopped\. The server limits the rate or the quota"):
        ask(small, GROQ, lambda request: (429, {}, {"Retry-After": delay}), limit=1, max_retries=3)
    assert len(ask.server.requests) == requests


@pytest.mark.parametrize("model", ["openai/deployment", "openai-api/gateway/gpt-5-codex"])
def test_a_server_that_demands_the_responses_api_gets_it(with_ledger, ask, model):
    def behaviour(request):
        if request.path.endswith("/chat/completions"):
            return 404, {"message": "This model is only supported in v1/responses."}
        return SUBMIT if request.turn else LOOK

    answers = rows(ask(with_ledger, model, behaviour, variant="investigate", limit=3))
    assert [row["prediction"] for row in answers] == [1] * 3


@pytest.mark.parametrize("model", ["openai/o3", CODEX, GROQ])
def test_an_error_for_running_out_of_tokens_is_an_overrun(small, ask, model):
    said = "max_tokens or model output limit was reached. Please try again with higher max_tokens."
    result = ask(small, model, lambda request: (400, {"message": said}), limit=2, max_tokens=5)
    assert [row["status"] for row in rows(result)] == ["overrun"] * 2
    assert "larger --max-tokens" in result.run_warnings[0] and "smaller" not in str(result.run_warnings)


def test_only_a_conversation_is_cached_and_writes_have_their_price(small, with_ledger, ask):
    written = {"input_tokens": 0, "cache_creation_input_tokens": 1000}
    prices = {"input_price": 3, "output_price": 15}
    each = (1000 * 3 * 1.25 + 7 * 15) / 1e6
    result = ask(
        small, CLAUDE, lambda request: Said(VERDICT, usage=written), limit=12, max_cost=0.02, **prices
    )
    assert len(ask.server.requests) == 0.02 // each and result.spending.spent == pytest.approx(5 * each)
    assert not any("cache_control" in json.dumps(request.body) for request in ask.server.requests)
    ask(with_ledger, CLAUDE, in_turn(LOOK, SUBMIT), **AGENT)
    assert "cache_control" in json.dumps(ask.server.requests[1].body)


@pytest.mark.parametrize(("model", "local"), [(CODEX, True), (CLAUDE, True), (GEMINI, False), (GROQ, False)])
def test_private_cases_go_only_through_our_client(home, ask, model, local, monkeypatch):
    private = small_release(home, private=True)
    with provider_stand_in(lambda request: Said(VERDICT)) as proxy:
        monkeypatch.setenv("ALL_PROXY", proxy.url)
        monkeypatch.setenv("NO_PROXY", "")
        monkeypatch.setenv("no_proxy", "")
        if local:
            assert rows(ask(private, model, lambda request: Said(VERDICT), limit=1))[0]["prediction"] == 1
        else:
            with pytest.raises(UserError, match="private ledger"):
                ask(private, model, lambda request: Said(VERDICT), limit=1)
    assert (len(ask.server.requests), proxy.requests) == (local, [])
