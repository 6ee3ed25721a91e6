"""Whose text a reply is. It is the model's only if the server says that the model finished it."""

import json
import re
from collections.abc import Awaitable, Sequence
from typing import TYPE_CHECKING, Any

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.evaluation.sent import sent_decoding
from aml_compact_pipeline.evaluation.wrapping import Send, wrap_requests
from aml_compact_pipeline.scoring import Ending, Reply

if TYPE_CHECKING:
    from inspect_ai.model import ChatMessage, GenerateConfig, Model, ModelOutput

GOOD_ENDINGS: dict[str, Ending] = {
    # Inspect's names, to which it brings each provider's own.
    "stop": "finished",
    "tool_calls": "finished",
    "max_tokens": "cut_short",
    "model_length": "too_long",
    "content_filter": "filtered",
    # Text Generation Inference's and Anthropic's, which Inspect does not know from an OpenAI-style server.
    "eos_token": "finished",
    "stop_sequence": "finished",
    "end_turn": "finished",
}
"""Any other ending is a failure, whatever text came with it."""

LIMIT_REFUSED = "The server refused the limit on output tokens. Give a smaller --max-tokens."

_TOO_LONG = re.compile(
    r"context[ _](?:length|size|window|limit)|(?:prompt|input) is too long|input length", re.IGNORECASE
)
_LIMIT = re.compile(
    r"max[_ ]?(?:completion_|new_|output_?)?tokens|\b[1-9]\d* (?:output tokens|in the (?:completion|output))"
    r"|\b[1-9]\d* for the completion",
    re.IGNORECASE,
)
_CONTEXT_SIZE = re.compile(r"(?:context length (?:is|of)|<=|>) (\d+)")
_PROMPT_SIZE = re.compile(
    r"(\d+) (?:\+ \d|in the messages|in your prompt|input tokens|`inputs` tokens|of text input|tokens from)"
)
# Inspect takes any refused request that says "blocked" for a filter's work, a blocked account included.
_ABOUT_CONTENT = re.compile(r"content|policy|safety|filter|moderat|guardrail|prompt", re.IGNORECASE)
_RESPONSE = "server_response"


class ServerSaid(Exception):
    """An error that came under the status 200."""


async def request(
    model: "Model", input: "str | list[ChatMessage]", config: "GenerateConfig", tools: Sequence[Any] = ()
) -> "tuple[Reply, ModelOutput | None]":
    """One request. The output comes back only where the model spoke."""
    return await hear(model.generate(input, tools=list(tools), config=config), model)


async def hear(generation: "Awaitable[ModelOutput]", model: "Model") -> "tuple[Reply, ModelOutput | None]":
    from inspect_ai.util import LimitExceededError

    wrap_requests(model, _RESPONSE, _note_response)
    output = None
    try:
        output = await generation
    except UserError:
        raise
    except LimitExceededError as error:
        reply = Reply(ending="over_limit", text=str(error))
    except ServerSaid as error:
        reply = _refusal(str(error), False)
    except Exception as error:  # Each provider has its own errors.
        reply = _refusal(_describe(error), _may_be_size(error))
    else:
        reply = reply_of(output)
    if reply.from_model:
        return reply, output
    key = model.api.api_key
    # Some servers quote the key that they refuse. A very short one is a placeholder, found in any text.
    text = reply.text.replace(key, "[key]") if key and len(key) >= 8 else reply.text
    return reply.model_copy(update={"text": text[:600]}), None


def reply_of(output: "ModelOutput") -> Reply:
    response = (output.metadata or {}).get(_RESPONSE, {})
    refused, error = response.get("refusal"), response.get("error")
    if output.empty:
        return _refusal(error or output.error or "The server sent no reply.", False)
    if refused and output.stop_reason == "model_length":
        return _refusal(output.completion, True, otherwise="too_long")
    if refused and not _ABOUT_CONTENT.search(f"{output.completion} {refused}"):
        return _refusal(output.completion, False)
    facts: dict[str, Any] = {"sent": sent_decoding(output)}
    if usage := output.usage:
        # Inspect counts tokens that the provider had cached apart from the rest of the prompt.
        read = (
            usage.input_tokens + (usage.input_tokens_cache_read or 0) + (usage.input_tokens_cache_write or 0)
        )
        # Some providers leave reasoning out of the output's count, though it is billed and in the total.
        apart = (
            usage.reasoning_tokens
            and usage.total_tokens == read + usage.output_tokens + usage.reasoning_tokens
        )
        facts |= {
            "input_tokens": read,
            "output_tokens": usage.total_tokens - read if apart else usage.output_tokens,
            "reasoning_tokens": usage.reasoning_tokens,
        }
    reason = output.stop_reason if output.stop_reason != "unknown" else response.get("finish_reason")
    if error or (ending := GOOD_ENDINGS.get(str(reason).lower())) is None:
        how = f"ended it with {reason!r}" if reason else "did not say how it ended"
        return Reply(ending="failed", text=error or f"The reply is not finished: the server {how}.", **facts)
    content = output.message.content
    thoughts = [] if isinstance(content, str) else [part for part in content if part.type == "reasoning"]
    reasoning = "\n".join((part.summary or "") if part.redacted else part.reasoning for part in thoughts)
    return Reply(ending=ending, text=output.completion, reasoning=reasoning or None, **facts)


async def _note_response(send: Send, messages: list[Any], config: "GenerateConfig") -> Any:
    """Inspect's outputs and errors drop what it does not know, so that is taken from the server's JSON."""
    from inspect_ai.log._samples import active_model_event_call

    try:
        result = await send(config)
    except (TypeError, AttributeError, IndexError, KeyError, ValueError):
        # Inspect has tried to read an error as a completion.
        if error := _error_in(getattr(active_model_event_call(), "response", None)):
            raise ServerSaid(error) from None
        raise
    if isinstance(result, tuple) and not isinstance(result[0], Exception):
        output, call = result
        output.metadata = (output.metadata or {}) | {
            _RESPONSE: {
                "refusal": json.dumps(call.response) if call.error else None,
                "error": None if call.error else _error_in(call.response),
                "finish_reason": _choice(call.response).get("finish_reason"),
            }
        }
    return result


def _choice(response: Any) -> dict[str, Any]:
    choices = response.get("choices") if isinstance(response, dict) else None
    return choices[0] if isinstance(choices, list) and choices and isinstance(choices[0], dict) else {}


def _error_in(response: Any) -> str | None:
    """An error that came in place of a completion, or inside one, under the status 200."""
    if not isinstance(response, dict) or "choices" not in response:
        return None
    error = response.get("error") or _choice(response).get("error")
    if not error and not response["choices"]:
        error = {name: value for name, value in response.items() if value} or "nothing"
    if isinstance(error, dict):
        error = error.get("message") or json.dumps(error)
    return f"The server said: {error}" if error else None


def _root(error: BaseException) -> BaseException:
    # Inspect wraps the provider's error in one that quotes the whole request, and copies its status.
    while error.__cause__ and (hasattr(error, "provider_message") or not hasattr(error, "status_code")):
        error = error.__cause__
    return error


def _describe(error: BaseException) -> str:
    root = _root(error)
    return f"{type(root).__name__}: {root}".removesuffix(": ")


def _may_be_size(error: BaseException) -> bool:
    """A rate limit or a crash may speak of tokens too, and says nothing about this prompt."""
    return getattr(_root(error), "status_code", None) in (400, 413, 422)


def _refusal(text: str, about_size: bool, otherwise: Ending = "failed") -> Reply:
    """A prompt is too long only if it would not fit with no output at all."""
    if about_size and _LIMIT.search(text):
        context, prompt = _CONTEXT_SIZE.search(text), _PROMPT_SIZE.search(text)
        if context and prompt and int(prompt[1]) >= int(context[1]):
            return Reply(ending="too_long", text=text)
        return Reply(ending="failed", text=f"{LIMIT_REFUSED} {text}")
    return Reply(ending="too_long" if about_size and _TOO_LONG.search(text) else otherwise, text=text)
