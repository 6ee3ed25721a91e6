"""Reaching a model through Inspect's providers."""

import asyncio
import os
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from aml_compact_pipeline.core.console import warn
from aml_compact_pipeline.core.errors import UserError, require_extra
from aml_compact_pipeline.evaluation.connection import Connection
from aml_compact_pipeline.evaluation.privacy import on_loopback, refusal
from aml_compact_pipeline.scoring.answers.replies import Ending, Reply

if TYPE_CHECKING:
    from inspect_ai.model import Model, ModelOutput

_IN_PROCESS = ("hf", "mockllm", "nnterp", "transformer_lens")
_ENDINGS: dict[str, Ending] = {
    "max_tokens": "cut_short",
    "model_length": "too_long",
    "content_filter": "filtered",
}
# Inspect knows OpenAI's code for a prompt that is too long, but not how llama.cpp, vLLM and others say it.
_TOO_LONG = re.compile(r"context[ _](?:length|size|window)|(?:prompt|input) is too long", re.IGNORECASE)


def open_model(name: str, base_url: str | None = None, *, local_only: bool = False) -> "Model":
    get_model = require_extra("inspect_ai.model", "eval").get_model
    if base_url is not None:
        _check_url(base_url)
        # Some providers greet their server as they start, so this much is known before any does.
        if local_only and not on_loopback(base_url):
            raise refusal(name)
    # Inspect would ask an unknown `openai/` model through the Responses API, which few other servers have.
    options = {"responses_api": False} if base_url and name.startswith("openai/") else {}
    key = _placeholder_key(name, base_url)
    try:
        model = get_model(name, base_url=base_url, api_key=key, memoize=False, **options)
    except Exception as error:  # Each provider has its own errors for a missing key, package or model.
        reason = " ".join(re.sub(r"\[/?(?:bold|blue)\]|ERROR:", "", str(error)).split())
        raise UserError(
            f"Cannot use the model {name!r}. {reason}\nA name is PROVIDER/MODEL, as in Inspect. For a server "
            "of your own, give --model openai-api/local/MODEL --base-url URL."
        ) from error
    if local_only and not is_local(model):
        raise refusal(name)
    return model


def _check_url(url: str) -> None:
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid:
        raise UserError("The base URL is not a web address. Write it like http://127.0.0.1:8000/v1.")


def _placeholder_key(name: str, base_url: str | None) -> str | None:
    """Inspect demands a key even for a server on this machine, which seldom has one."""
    provider, _, rest = name.partition("/")
    service = rest.partition("/")[0] if provider == "openai-api" else provider
    variable = f"{service.upper().replace('-', '_')}_API_KEY"
    keyless = provider in ("openai", "openai-api") and not os.environ.get(variable)
    return "no-key-needed" if keyless and base_url and on_loopback(base_url) else None


def _url_of(model: "Model") -> str | None:
    # The client has the last word: it has resolved the environment and the provider's default.
    url = getattr(getattr(model.api, "client", None), "base_url", None) or model.api.base_url
    if not url and str(model).startswith("vllm/"):
        # This provider makes its client late. Given no server, it starts one here.
        url = model.explicit_base_url or os.environ.get("VLLM_BASE_URL") or "http://localhost"
    return str(url) if url else None


def is_local(model: "Model") -> bool:
    url = _url_of(model)
    return str(model).partition("/")[0] in _IN_PROCESS or (url is not None and on_loopback(url))


def endpoint_of(model: "Model") -> str | None:
    """Where requests go, without the parts of a URL that may hold a key."""
    if not (url := _url_of(model)):
        return None
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"


def secret_of(model: "Model") -> str | None:
    """The API key, unless it is a placeholder so short that ordinary text would hold it."""
    key = model.api.api_key
    return key if key and len(key) >= 8 else None


def reply_of(output: "ModelOutput") -> Reply:
    if output.empty:
        return Reply(ending="failed", text=output.error or "The model gave no reply.")
    content = output.message.content
    thoughts = [] if isinstance(content, str) else [part for part in content if part.type == "reasoning"]
    tokens = {}
    if usage := output.usage:
        # Inspect counts tokens that the provider had cached apart from the rest of the prompt.
        cached = (usage.input_tokens_cache_read or 0) + (usage.input_tokens_cache_write or 0)
        tokens = {"input_tokens": usage.input_tokens + cached, "output_tokens": usage.output_tokens}
    return Reply(
        ending=_ENDINGS.get(output.stop_reason, "finished"),
        text=output.completion,
        reasoning="\n".join((part.summary or "") if part.redacted else part.reasoning for part in thoughts)
        or None,
        **tokens,
    )


def reply_of_error(error: BaseException, model: "Model") -> Reply:
    # Inspect wraps the provider's error in one that quotes the whole request, and copies its status.
    while error.__cause__ and (hasattr(error, "provider_message") or not hasattr(error, "status_code")):
        error = error.__cause__
    text = f"{type(error).__name__}: {error}".removesuffix(": ")
    if key := secret_of(model):
        text = text.replace(key, "[key]")
    refused = getattr(error, "status_code", None) in (400, 413, 422)
    return Reply(ending="too_long" if refused and _TOO_LONG.search(text) else "failed", text=text[:500])


def ask(
    model: str,
    prompts: Sequence[str],
    *,
    base_url: str | None = None,
    private: bool = False,
    allow_remote: bool = False,
) -> list[str]:
    """A model's answer to each prompt, or "" where the request failed. Nothing is stored."""
    opened = open_model(model, base_url, local_only=private and not allow_remote)
    replies = asyncio.run(_ask_all(opened, prompts)) if prompts else []
    unanswered = [reply for reply in replies if reply.ending not in ("finished", "cut_short")]
    if unanswered:
        warn(f"{model} did not answer {len(unanswered):,} of {len(replies):,} prompts: {unanswered[0].text}")
    return ["" if reply in unanswered else reply.text for reply in replies]


async def _ask_all(model: "Model", prompts: Sequence[str]) -> list[Reply]:
    from inspect_ai.model import GenerateConfig

    config = GenerateConfig(**Connection().for_inspect())

    async def ask_one(prompt: str) -> Reply:
        try:
            return reply_of(await model.generate(prompt, config=config))
        except Exception as error:  # One failure must not lose the answers that were paid for.
            return reply_of_error(error, model)

    async with model:
        first = await ask_one(prompts[0])
        if first.ending == "failed":
            raise UserError(f"{model} did not answer. Check its name, address and key. {first.text}")
        return [first, *await asyncio.gather(*map(ask_one, prompts[1:]))]
