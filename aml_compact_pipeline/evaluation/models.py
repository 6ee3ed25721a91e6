"""Reaching a model through Inspect's providers."""

import asyncio
import os
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from aml_compact_pipeline.core.console import warn
from aml_compact_pipeline.core.errors import UserError, require_extra
from aml_compact_pipeline.evaluation.connection import Connection
from aml_compact_pipeline.evaluation.endings import request
from aml_compact_pipeline.evaluation.in_process import adapt_in_process
from aml_compact_pipeline.evaluation.privacy import SETTING, NotLocal, on_loopback
from aml_compact_pipeline.evaluation.route import (
    IN_PROCESS,
    address_of,
    keep_local,
    provider_of,
    without_secrets,
)
from aml_compact_pipeline.evaluation.sent import record_sent
from aml_compact_pipeline.scoring import Reply

if TYPE_CHECKING:
    from inspect_ai.model import Model


def open_model(name: str, base_url: str | None = None, *, local_only: bool = False) -> "Model":
    """With `local_only`, a model that is not on this machine is refused, as is any request that strays."""
    get_model = require_extra("inspect_ai.model", "eval").get_model
    # Inspect reads `.env` as an eval starts, which is after the address and the key have been chosen.
    require_extra("inspect_ai._util.dotenv", "eval").init_dotenv()
    if base_url is not None:
        _check_url(base_url)
        # Some providers greet their server as they start, so this much is known before any does.
        if local_only and not on_loopback(base_url):
            raise NotLocal(name, f"its address is {without_secrets(base_url)}")
    try:
        model = get_model(name, base_url=base_url, memoize=False, **_options_for_own_server(name, base_url))
    except Exception as error:  # Each provider has its own errors for a missing key, package or model.
        reason = " ".join(re.sub(r"\[/?(?:bold|blue)\]|ERROR:", "", str(error)).split())
        raise UserError(
            f"Cannot use the model {name!r}. {reason}\nA name is PROVIDER/MODEL, as in Inspect. For a server "
            "of your own, give --model openai-api/local/MODEL --base-url URL."
        ) from error
    if local_only:
        keep_local(model, f"--set {SETTING}")
    _adapt(model)
    return model


def prepare_for_task(model: "Model", *, local_only: bool) -> None:
    """Do for a model that Inspect opened what `open_model` does for its own. Twice is as once."""
    if local_only:
        how = f"-T allow_remote_models=true, or {SETTING} in the dataset's settings"
        if re.match(r"(?!file:)\w+://", os.environ.get("INSPECT_LOG_DIR", "")):
            raise UserError(
                "These cases come from a private ledger, and INSPECT_LOG_DIR would put Inspect's log of "
                f"them on another machine. Set it to a local folder, or allow it with {how}."
            )
        keep_local(model, how)
    _adapt(model)


def _adapt(model: "Model") -> None:
    if provider_of(model) in IN_PROCESS:
        adapt_in_process(model)
    else:
        record_sent(model)


def _check_url(url: str) -> None:
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid:
        raise UserError("The base URL is not a web address. Write it like http://127.0.0.1:8000/v1.")


def _options_for_own_server(name: str, base_url: str | None) -> dict[str, Any]:
    provider, _, rest = name.partition("/")
    if provider not in ("openai", "openai-api"):
        return {}
    service = (rest.partition("/")[0] if provider == "openai-api" else provider).upper().replace("-", "_")
    url = base_url or os.environ.get(f"{service}_BASE_URL") or os.environ.get("INSPECT_EVAL_MODEL_BASE_URL")
    here = on_loopback(url or "")
    options: dict[str, Any] = {}
    # Inspect demands a key even for a server on this machine, which seldom has one.
    if here and not os.environ.get(f"{service}_API_KEY"):
        options["api_key"] = "no-key-needed"
    # Inspect would ask an unknown `openai/` model through the Responses API, which few other servers have.
    if provider == "openai" and (base_url or here):
        options["responses_api"] = False
    return options


def endpoint_of(model: "Model") -> str | None:
    """Where requests go, without the parts of a URL that may hold a key."""
    url = address_of(model)
    return url and without_secrets(url)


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
        reply, _ = await request(model, prompt, config)
        return reply

    async with model:
        first = await ask_one(prompts[0])
        if first.ending == "failed":
            raise UserError(f"{model} did not answer. Check its name, address and key. {first.text}")
        return [first, *await asyncio.gather(*map(ask_one, prompts[1:]))]
