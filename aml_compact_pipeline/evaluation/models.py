"""Reaching a model through Inspect's providers."""

import asyncio
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from aml_compact_pipeline.answers import Reply
from aml_compact_pipeline.core.console import warn
from aml_compact_pipeline.core.errors import UserError, require_extra
from aml_compact_pipeline.evaluation.client import Client, LoopbackClient
from aml_compact_pipeline.evaluation.connection import Connection
from aml_compact_pipeline.evaluation.endings import request
from aml_compact_pipeline.evaluation.in_process import in_process
from aml_compact_pipeline.evaluation.local import IN_PROCESS, address_of, local_arguments, service_of
from aml_compact_pipeline.evaluation.privacy import SETTING, NotLocal, on_loopback, without_secrets

if TYPE_CHECKING:
    from inspect_ai.model import Model

_ONLY_RESPONSES = re.compile(r"openai/(?:.*codex|(?:gpt-|o)\d[\w.]*-pro|.*deep-research)")


def open_model(name: str, base_url: str | None = None, *, local_only: bool = False) -> "Model":
    """With `local_only`, a model that is not on this machine is refused, as is any request that strays."""
    require_extra("inspect_ai.model", "eval")
    _load_dotenv()
    if base_url is not None:
        _check_url(base_url)
    if local_only and not name.startswith(IN_PROCESS):
        return _adapted(_get_model(name, local_arguments(name, base_url, f"--set {SETTING}")))
    return _adapted(_with_client(_get_model(name, {"model": name, "base_url": base_url})))


def is_local(name: str, base_url: str | None) -> bool:
    """Whether `open_model` would take it with `local_only`."""
    _load_dotenv()
    try:
        return name.startswith(IN_PROCESS) or bool(local_arguments(name, base_url, ""))
    except NotLocal:
        return False


def _load_dotenv() -> None:
    dotenv = require_extra("dotenv", "eval")
    dotenv.load_dotenv(dotenv.find_dotenv(usecwd=True))


def prepare_for_task(model: "Model", *, local_only: bool) -> None:
    """Do for a model that Inspect opened what `open_model` does for its own."""
    name, how = str(model), f"-T allow_remote_models=true, or {SETTING} in the dataset's settings"
    if local_only and re.match(r"(?!file:)\w+://", os.environ.get("INSPECT_LOG_DIR", "")):
        raise UserError(
            "These cases come from a private ledger, and INSPECT_LOG_DIR would put Inspect's log of "
            f"them on another machine. Set it to a local folder, or allow it with {how}."
        )
    if local_only and not name.startswith(IN_PROCESS):
        arguments = local_arguments(name, model.explicit_base_url, how)
        own = model.model_args if arguments["model"] == name else {}
        # Any solver then asks through the client that was made here.
        model.api = _get_model(name, own | {"api_key": model.api.api_key} | arguments).api
    elif not isinstance(getattr(model.api, "http_client", None), LoopbackClient):  # a private task's
        _with_client(model)
    _adapted(model)


def _get_model(name: str, arguments: dict[str, Any]) -> "Model":
    from inspect_ai.model import get_model

    provider, url = arguments["model"].partition("/")[0], address_of(name, arguments["base_url"])
    # Inspect demands a key even for a server on this machine, which seldom has one.
    if provider.startswith("openai") and on_loopback(url or "") and not arguments.get("api_key"):
        arguments["api_key"] = os.environ.get(f"{service_of(name)}_API_KEY") or "no-key-needed"
    # Inspect would ask an unknown `openai/` model through the Responses API, which few other servers have.
    if provider == "openai" and (arguments["base_url"] or on_loopback(url or "")):
        arguments.setdefault("responses_api", bool(_ONLY_RESPONSES.match(name)))
    if provider == "anthropic":
        arguments.setdefault("cache_ttl", "5m")  # A longer one is dearer to write than `Prices` reckons.
    if provider == "vllm" and url:
        arguments["lazy_init"] = False  # Its client must be there to be replaced.
    try:
        return get_model(memoize=False, **arguments)
    except Exception as error:  # Each provider has its own errors for a missing key, package or model.
        reason = " ".join(re.sub(r"\[/?(?:bold|blue)\]|ERROR:", "", str(error)).split())
        raise UserError(
            f"Cannot use the model {name!r}. {reason}\nA name is PROVIDER/MODEL, as in Inspect. For a server "
            "of your own, give --model openai-api/local/MODEL --base-url URL."
        ) from error


def _adapted(model: "Model") -> "Model":
    """Twice is as once."""
    from aml_compact_pipeline.evaluation.attempts import attempt

    api: Any = model.api
    if "generate" not in vars(api):
        step = in_process(model) if str(model).startswith(IN_PROCESS) else attempt
        api.generate = partial(step, api, api.generate)
    # Inspect would declare tools strict, and a strict tool may have no optional argument.
    if hasattr(api, "strict_tools"):
        api.strict_tools = False
    return model


def _with_client(model: "Model") -> "Model":
    """Few of the providers that are built on OpenAI's client take ours as an argument."""
    api: Any = model.api
    if hasattr(api, "http_client"):
        api.client = api.client.with_options(http_client=Client())
    return model


def _check_url(url: str) -> None:
    with suppress(ValueError):
        if (parts := urlsplit(url)).scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return
    raise UserError("The base URL is not a web address. Write it like http://127.0.0.1:8000/v1.")


def endpoint_of(model: "Model") -> str | None:
    """Where requests go, without the parts of a URL that may hold a key."""
    url = getattr(getattr(model.api, "client", None), "base_url", None) or model.api.base_url
    if not url and service_of(str(model)) == "VLLM":
        url = address_of(str(model), model.explicit_base_url) or "http://localhost"  # on any free port
    return without_secrets(str(url)) if url else None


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
    if unanswered := [reply for reply in replies if not reply.from_model]:
        warn(f"{model} did not answer {len(unanswered):,} of {len(replies):,} prompts: {unanswered[0].text}")
    return [reply.text if reply.from_model else "" for reply in replies]


async def _ask_all(model: "Model", prompts: Sequence[str]) -> list[Reply]:
    from inspect_ai.model import GenerateConfig

    config = GenerateConfig(**Connection().for_inspect())
    async with model:
        first, _ = await request(model, prompts[0], config)
        if first.ending == "failed":
            raise UserError(f"{model} did not answer. Check its name, address and key. {first.text}")
        rest = await asyncio.gather(*(request(model, prompt, config) for prompt in prompts[1:]))
        return [first, *(reply for reply, _ in rest)]
