"""Whose text a reply is. It is the model's only if the server says that the model finished it."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from aml_compact_pipeline.answers import Ending, Reply
from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.evaluation.client import MOST_CHARACTERS, TOO_LARGE
from aml_compact_pipeline.evaluation.confidence import probability_of

if TYPE_CHECKING:
    from inspect_ai.model import ChatMessage, GenerateConfig, Model, ModelOutput

GOOD_ENDINGS: dict[str, Ending] = {
    # The last three are Text Generation Inference's and Anthropic's, which Inspect does not know.
    **dict.fromkeys(("stop", "tool_calls", "eos_token", "stop_sequence", "end_turn"), "finished"),
    "max_tokens": "cut_short",
    "model_length": "too_long",
    "content_filter": "filtered",
}
"""Any other ending is a failure, whatever text came with it."""

LIMIT_REFUSED = "The server refused the limit on output tokens."
RATE_LIMITED = "The server limits the rate or the quota. Give a smaller --max-connections, or try later."

_TOO_LONG = re.compile(
    r"context[ _](?:length|size|window|limit)|(?:prompt|input) is too long|input length", re.IGNORECASE
)
_LIMIT = re.compile(
    r"max[_ ]?(?:completion_|new_|output_?)?tokens|\b[1-9]\d* (?:output tokens|in the (?:completion|output))"
    r"|\b[1-9]\d* for the completion",
    re.IGNORECASE,
)
_RAN_OUT = re.compile(
    r"limit was reached|(?:higher|larger|increase) (?:the )?`?max\w*[_ ]tokens", re.IGNORECASE
)
_CONTEXT_SIZE = re.compile(r"(?:context length (?:is|of)|<=|>) (\d+)")
_PROMPT_SIZE = re.compile(
    r"(\d+) (?:\+ \d|in the messages|in your prompt|input tokens|`inputs` tokens|of text input|tokens from)"
)
# Inspect takes any refused request that says "blocked" for a filter's work, a blocked account included.
_ABOUT_CONTENT = re.compile(r"content|policy|safety|filter|moderat|guardrail|prompt", re.IGNORECASE)
_NOTES = "aml_compact"


class NoQuota(Exception):
    """Inspect does not know this error, and so does not try again."""

    status_code = 429


def note(output: "ModelOutput", **facts: Any) -> None:
    """Keep with an output what Inspect would drop."""
    output.metadata = (output.metadata or {}) | {_NOTES: notes(output) | facts}


def notes(output: "ModelOutput") -> dict[str, Any]:
    return (output.metadata or {}).get(_NOTES, {})


async def request(
    model: "Model", input: "str | list[ChatMessage]", config: "GenerateConfig", tools: Sequence[Any] = ()
) -> "tuple[Reply, ModelOutput | None]":
    """Every request goes through here. The output comes back only where the model spoke."""
    from inspect_ai.util import LimitExceededError

    if not tools:
        # Writing to a provider's cache costs extra, and only a conversation is sent again.
        config = config.model_copy(update={"cache_prompt": False})
    output = None
    try:
        output = await model.generate(input, tools=list(tools), config=config)
    except UserError:
        raise
    except LimitExceededError as error:
        reply = Reply(ending="over_limit", text=str(error))
    except Exception as error:  # Each provider has its own errors.
        root = _root(error)
        reply = _refusal(f"{type(root).__name__}: {root}".removesuffix(": ")[:5000], status_of(root))
    else:
        reply = reply_of(output)
    if reply.from_model:
        if output and config.logprobs:
            reply.probability, given = probability_of(output), output.choices[0].logprobs
            reply.fault = "no_logprobs" if reply.text.strip() and not (given and given.content) else None
        return reply, output
    key = model.api.api_key
    # Some servers quote the key that they refuse. A very short one is a placeholder, found in any text.
    text = reply.text.replace(key, "[key]") if key and len(key) >= 8 else reply.text
    return reply.model_copy(update={"text": text[:600]}), None


def reply_of(output: "ModelOutput") -> Reply:
    noted = notes(output)
    if output.empty:
        return _refusal(output.error or "The server sent no reply.")
    refused = noted.get("refusal")
    if refused and output.stop_reason == "model_length":
        return _refusal(output.completion, 400, otherwise="too_long")
    if refused and not _ABOUT_CONTENT.search(f"{output.completion} {refused}"):
        return _refusal(output.completion)
    facts: dict[str, Any] = {"sent": noted.get("sent")}
    if usage := output.usage:
        # Inspect counts tokens that the provider had cached apart from the rest of the prompt.
        written, thought = usage.input_tokens_cache_write or 0, usage.reasoning_tokens or 0
        read = usage.input_tokens + (usage.input_tokens_cache_read or 0) + written
        # Some providers leave reasoning out of the output's count, though it is billed and in the total.
        apart = usage.total_tokens == read + usage.output_tokens + thought
        facts |= {
            "input_tokens": read,
            "output_tokens": usage.output_tokens + thought * apart,
            "reasoning_tokens": usage.reasoning_tokens,
            "cache_write_tokens": written or None,
        }
    reason = output.stop_reason if output.stop_reason != "unknown" else noted.get("finish_reason")
    if (ending := GOOD_ENDINGS.get(str(reason).lower())) is None:
        how = f"ended it with {reason!r}" if reason else "did not say how it ended"
        return Reply(ending="failed", text=f"The reply is not finished: the server {how}.", **facts)
    content = output.message.content
    thoughts = [] if isinstance(content, str) else [part for part in content if part.type == "reasoning"]
    reasoning = "\n".join((part.summary or "") if part.redacted else part.reasoning for part in thoughts)
    calls = (f"{call.function}{call.arguments}{call.parse_error}" for call in output.message.tool_calls or [])
    if sum(map(len, [output.completion, reasoning, *calls])) > MOST_CHARACTERS:
        return Reply(ending="over_limit", text=TOO_LARGE, **facts)
    reply = Reply(ending=ending, text=output.completion, reasoning=reasoning or None, **facts)
    # Where a provider makes the output itself, it gives the name that was asked for.
    reply.served = (output.model or None) if reply.from_model else None
    return reply


def status_of(error: BaseException) -> int | None:
    status = getattr(error, "status_code", None) or getattr(error, "code", None)
    return status if isinstance(status, int) else None


def _root(error: BaseException) -> BaseException:
    # Inspect wraps the provider's error in one that quotes the whole request, and copies its status.
    while error.__cause__ and (hasattr(error, "provider_message") or not status_of(error)):
        error = error.__cause__
    return error


def _refusal(text: str, status: int | None = None, otherwise: Ending = "failed") -> Reply:
    """A prompt is too long only if it would not fit with no output at all."""
    if TOO_LARGE in text:
        return Reply(ending="over_limit", text=TOO_LARGE)
    if status == 429:
        return Reply(ending="failed", text=f"{RATE_LIMITED} {text}")
    # A rate limit or a crash may speak of tokens too, and says nothing about this prompt.
    about_size = status in (400, 413, 422)
    if about_size and _LIMIT.search(text):
        if _RAN_OUT.search(text):
            return Reply(ending="cut_short")
        context, prompt = _CONTEXT_SIZE.search(text), _PROMPT_SIZE.search(text)
        if context and prompt and int(prompt[1]) >= int(context[1]):
            return Reply(ending="too_long", text=text)
        size = "larger" if re.search("below minimum|must be greater", text) else "smaller"
        return Reply(ending="failed", text=f"{LIMIT_REFUSED} Give a {size} --max-tokens. {text}")
    return Reply(ending="too_long" if about_size and _TOO_LONG.search(text) else otherwise, text=text)
