"""What is recorded as sent is what the stand-in received."""

import asyncio

import pytest
from inspect_ai.model import GenerateConfig

from aml_compact_pipeline.evaluation.endings import request
from aml_compact_pipeline.evaluation.models import open_model
from aml_compact_pipeline.evaluation.sent import decoding_warnings, settings_in
from aml_compact_pipeline_tests.evaluation.stand_in import MODEL

ASKED = {"temperature": 0.0, "top_p": 0.9, "seed": 3}


@pytest.fixture
def ask(serve, monkeypatch):
    monkeypatch.setenv("TOGETHER_API_KEY", "made-up")

    def run(name, **asked):
        server = serve()
        model = open_model(name, server.url)
        sent = asyncio.run(request(model, "a", GenerateConfig(**asked)))[0].sent
        return sent, server.requests[0], list(decoding_warnings(asked, sent))

    return run


def test_settings_that_are_sent_draw_no_warning(ask):
    sent, request, warnings = ask(MODEL, **ASKED, max_tokens=9)
    assert sent == ASKED | {"max_tokens": 9} and sent.items() <= request.items() and not warnings


def test_a_reasoning_model_loses_its_temperature(ask):
    sent, request, warnings = ask("openai/o3", **ASKED, max_tokens=9)
    assert "temperature" not in request and request["max_completion_tokens"] == 9
    # Whether top_p is left out too depends on Inspect's version.
    assert sent == {name: request[name] for name in ASKED if name in request} | {"max_tokens": 9}
    dropped = [f"--{name.replace('_', '-')} {value}" for name, value in ASKED.items() if name not in request]
    assert [text.partition(" was not sent")[0] for text in warnings] == dropped


def test_the_limit_that_inspect_adds_is_recorded(ask):
    sent, request, [warning] = ask("together/a/b")
    assert sent == {"max_tokens": request["max_tokens"]} and "2,048 tokens" in warning


def test_an_effort_that_is_changed_or_dropped(ask):
    sent, request, [warning] = ask("ollama/m", reasoning_effort="max")
    assert sent["reasoning_effort"] == request["reasoning"]["effort"] == "high" and "sent as high" in warning
    sent, request, [warning] = ask("openai/gpt-4o", reasoning_effort="low")
    assert "reasoning_effort" not in sent | request and "--reasoning-effort low was not sent" in warning


@pytest.mark.parametrize(
    ("request_", "expected"),
    [
        ({"generation_config": {"topP": 0.5, "maxOutputTokens": 7}}, {"top_p": 0.5, "max_tokens": 7}),
        ({"inferenceConfig": {"maxTokens": 7}, "seed": None}, {"max_tokens": 7}),
        ({"max_tokens": 9, "thinking": {"budget_tokens": 4}}, {"max_tokens": 9, "reasoning_tokens": 4}),
        ({"max_tokens": 9, "reasoning": {"max_tokens": 4}}, {"max_tokens": 9, "reasoning_tokens": 4}),
        ({"random_seed": 1, "response_format": {"temperature": "a field"}}, {"seed": 1}),
    ],
)
def test_other_providers_spellings(request_, expected):
    assert dict(settings_in(request_)) == expected
