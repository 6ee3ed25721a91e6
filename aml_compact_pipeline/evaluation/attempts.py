"""Each attempt at a request to a server. Only here does Inspect show what was sent, and the server's JSON."""

import asyncio
import json
import re
from typing import Any

from inspect_ai.model import ChatMessage, GenerateConfig, ModelOutput, ModelUsage

from aml_compact_pipeline.contexts import estimate_tokens
from aml_compact_pipeline.evaluation.connection import Connection
from aml_compact_pipeline.evaluation.endings import NoQuota, note, status_of
from aml_compact_pipeline.evaluation.privacy import NotLocal
from aml_compact_pipeline.evaluation.sent import settings_in

_MOST_WAITS = 8
_RETRY_DELAY = re.compile(r"retryDelay\W+(\d+(?:\.\d+)?)s")
_WANTS_RESPONSES = re.compile(r"/responses|responses (?:api|endpoint)", re.IGNORECASE)
# Inspect takes these states of the Responses API for a normal stop.
_UNFINISHED = ("failed", "cancelled", "in_progress", "queued")
_FINISH_REASON = re.compile(r'"finish_?reason": "(\w+)"', re.IGNORECASE)


async def attempt(
    api: Any, send: Any, input: list[ChatMessage], tools: list[Any], tool_choice: Any, config: GenerateConfig
) -> Any:
    """In place of `send`, a provider's `generate`, which may raise an error or return it beside the call."""
    waits = 0
    while True:
        as_chat = not getattr(api, "responses_api", True)
        try:
            result = await send(input, tools, tool_choice, config)
        except Exception as error:  # Each provider has its own errors.
            result = error
        output, call = result if isinstance(result, tuple) else (result, None)
        if not isinstance(output, Exception):
            break
        if isinstance(output.__cause__, NotLocal):
            raise output.__cause__  # The provider takes it for a lost connection, and would try again.
        if written := _refused_generation(output, input, bool(tools)):
            return written, call
        if as_chat and status_of(output) in (400, 404, 405) and _WANTS_RESPONSES.search(str(output)):
            api.responses_api = True
        elif (delay := _stated_delay(output)) and config.max_retries != 0:
            waits += 1
            if waits > _MOST_WAITS or delay > Connection.timeout:
                raise NoQuota(f"It asks for a wait of {delay:,.0f} s. {output}")
            await asyncio.sleep(delay)
        elif call is None:
            raise output
        else:
            return result
    if call is not None and output.choices:
        refusal, reason = (
            json.dumps(call.response) if call.error else None,
            (call.response or {}).get("status"),
        )
        if reason in _UNFINISHED:
            output.choices[0].stop_reason = "unknown"
        elif output.stop_reason == "unknown":
            reason = (_FINISH_REASON.findall(json.dumps(call.response)) or [None])[-1]
        note(output, sent=dict(settings_in(call.request)), refusal=refusal, finish_reason=reason)
        if tools and reason == "MALFORMED_FUNCTION_CALL":
            note(output, finish_reason="stop", bad_call="The call is malformed.")
    return result


def _stated_delay(error: Exception) -> float | None:
    """Inspect waits by its own schedule, which may end before the server's delay does."""
    if stated := _RETRY_DELAY.search(str(error)):
        return max(float(stated[1]), 1)
    header = getattr(getattr(error, "response", None), "headers", {}).get("retry-after", "")
    return float(header) if status_of(error) in (429, 503) and re.fullmatch(r"\d+(\.\d+)?", header) else None


def _refused_generation(error: Exception, input: list[ChatMessage], has_tools: bool) -> ModelOutput | None:
    """Groq answers with an error where the model's call, or its JSON, does not fit the schema."""
    body = getattr(error, "body", None)
    said = body.get("error", body) if isinstance(body, dict) else None
    said = said if isinstance(said, dict) else {}
    if "failed_generation" not in said and said.get("code") != "tool_use_failed":
        return None
    output = ModelOutput.from_content("", str(said.get("failed_generation") or ""))
    # It reports no usage, and the model did the work.
    read = sum(estimate_tokens(message.text) for message in input)
    written = estimate_tokens(output.completion)
    output.usage = ModelUsage(input_tokens=read, output_tokens=written, total_tokens=read + written)
    note(output, bad_call=str(said.get("message"))[:600] if has_tools else None)
    return output
