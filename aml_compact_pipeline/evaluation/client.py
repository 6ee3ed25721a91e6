"""The HTTP client that a provider is given. It bounds a reply, and mends a chat completion."""

import json
from contextlib import aclosing, suppress
from typing import Any
from uuid import uuid4

import httpx2

from aml_compact_pipeline.evaluation.privacy import NotLocal, on_loopback, without_secrets

MOST_CHARACTERS = 1_000_000
"""Of a reply's text, reasoning and calls together."""
# Log-probabilities take hundreds of times the room of their text.
MOST_BYTES = 100_000_000
TOO_LARGE = f"The reply is past the limit of {MOST_CHARACTERS:,} characters, and was not read."
# No client tries this status again.
_FAILED = 424
_JSON = {"content-type": "application/json"}
_THINKING = ("thinking", "redacted_thinking", "reasoning", "reasoning_text")


class Client(httpx2.AsyncClient):
    def __init__(self, **options: Any) -> None:
        super().__init__(follow_redirects=True, limits=httpx2.Limits(max_connections=None), **options)

    async def send(self, request: httpx2.Request, *, stream: bool = False, **options: Any) -> httpx2.Response:
        response = await super().send(request, stream=True, **options)
        if stream:
            return response
        status, content = response.status_code, bytearray()
        async with aclosing(response):
            async for chunk in response.aiter_bytes():
                content += chunk
                if len(content) > MOST_BYTES:
                    return httpx2.Response(_FAILED, json={"error": {"message": TOO_LARGE}}, request=request)
        if status == 200 and request.url.path.endswith("/chat/completions"):
            status, body = _mended(content)
            return httpx2.Response(status, content=json.dumps(body), headers=_JSON, request=request)
        headers = {name: value for name, value in response.headers.items() if name != "content-encoding"}
        return httpx2.Response(status, content=bytes(content), headers=headers, request=request)


class LoopbackClient(Client):
    """It knows no proxy, and sends nothing to another machine, even when it is redirected."""

    def __init__(self, model: str, how: str) -> None:
        async def check(request: httpx2.Request) -> None:
            if not on_loopback(url := str(request.url)):
                raise NotLocal(model, f"a request was diverted to {without_secrets(url)}", how)

        # With a transport of its own, httpx reads no proxy from the environment.
        direct = httpx2.AsyncHTTPTransport(limits=httpx2.Limits(max_connections=None))
        super().__init__(transport=direct, event_hooks={"request": [check]})


def _mended(content: bytearray) -> tuple[int, Any]:
    """An error that came under the status 200 gets a status that says so."""
    try:
        body = json.loads(content)
        error = body.get("error") or body["choices"][0].get("error")
        if not error:
            _mend_message(body["choices"][0]["message"])
            return 200, body | {"model": body.get("model") or ""}
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        error = content[:600].decode(errors="replace") or "nothing"
    error = error if isinstance(error, dict) else {"message": error}
    status = error["code"] if error.get("code") in range(400, 600) else _FAILED
    return status, {"error": error | {"message": f"The server said: {error.get('message') or error}"}}


def _mend_message(message: dict[str, Any]) -> None:
    if isinstance(parts := message.get("content"), list):
        thoughts = [part for part in parts if isinstance(part, dict) and part.get("type") in _THINKING]
        message["content"] = _text([part for part in parts if part not in thoughts])
        message["reasoning_content"] = message.get("reasoning_content") or _text(thoughts) or None
    for call in message.get("tool_calls") or []:
        call |= {"id": str(call.get("id") or uuid4().hex[:9]), "type": "function"}
        arguments = call["function"].get("arguments") or ""
        if not isinstance(arguments, str):
            arguments = json.dumps(arguments)
        elif arguments.lstrip().startswith('"'):
            with suppress(ValueError):
                arguments = json.loads(arguments)
        call["function"] |= {"name": call["function"].get("name") or "", "arguments": arguments}


def _text(part: Any) -> str:
    if isinstance(part, list):
        return "".join(map(_text, part))
    if isinstance(part, dict):
        return _text(part.get("text") or part.get(part.get("type")))
    return part if isinstance(part, str) else ""
