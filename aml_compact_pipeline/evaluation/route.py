"""Where a model's requests really go, and the guard that keeps private ones on this machine.

The address is read from the HTTP client that will make the requests, since that has resolved the flag, the
environment, `.env` and the provider's default. A provider whose client cannot be seen is never local.
"""

import os
import re
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

import httpx2

from aml_compact_pipeline.evaluation.privacy import NotLocal, on_loopback
from aml_compact_pipeline.evaluation.wrapping import Send, wrap_requests

if TYPE_CHECKING:
    from inspect_ai.model import GenerateConfig, Model

IN_PROCESS = ("hf", "mockllm", "nnterp", "stand-in", "transformer_lens")
# These make their client at the first request.
_LATE = ("vllm", "vllm-completions")
_OWN_VLLM = "http://localhost"
# Ollama's tags for a model that its server on this machine passes on: `cloud`, or such as `120b-cloud`.
_CLOUD_TAG = re.compile(r":(?:[^:/]*-)?cloud$", re.IGNORECASE)


def provider_of(model: "Model") -> str:
    return str(model).partition("/")[0]


def address_of(model: "Model") -> str | None:
    api: Any = model.api
    if provider_of(model) in _LATE:
        # In the provider's own order. Given no server, it starts one here.
        named = api._server.base_url or api._init_base_url or os.environ.get("VLLM_BASE_URL")
        return named or _OWN_VLLM
    url = getattr(getattr(api, "client", None), "base_url", None) or api.base_url
    return str(url) if url else None


def without_secrets(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"


def why_not_local(model: "Model") -> str | None:
    """None if the model runs in this process, or its requests go straight to loopback."""
    provider = provider_of(model)
    if provider in IN_PROCESS:
        return None
    if provider == "litellm-proxy":
        return "a LiteLLM proxy passes requests on"
    if _CLOUD_TAG.search(str(model)):
        return "Ollama passes a cloud model's requests on"
    client = httpx2.AsyncClient() if provider in _LATE else _http_client(model)
    if client is None or (url := address_of(model)) is None:
        return "its provider does not show where requests go"
    return _why_not_direct(client, url) or _ollama_passes_on(model, url)


def keep_local(model: "Model", how: str) -> None:
    """Refuse a model that is not local. Then judge each request as it leaves, and each redirect."""
    name = str(model)
    if why := why_not_local(model):
        raise NotLocal(name, why, how)
    if provider_of(model) in IN_PROCESS:
        return

    async def judge(request: Any) -> None:
        if why := _why_not_direct(_http_client(model), str(request.url)):
            raise NotLocal(name, f"a request was diverted, and {why}", how)

    async def step(send: Send, messages: list[Any], config: "GenerateConfig") -> Any:
        api: Any = model.api
        if provider_of(model) in _LATE:
            await api._resolve_server_off_loop()
        # A provider makes a new client after an eval has closed the last.
        hooks = _http_client(model).event_hooks["request"]
        if judge not in hooks:
            hooks.append(judge)
        try:
            return await send(config)
        except Exception as error:
            # The client reports it as a lost connection, which Inspect would try again.
            if isinstance(error.__cause__, NotLocal):
                raise error.__cause__ from None
            raise

    wrap_requests(model, "guard", step)


def _http_client(model: "Model") -> Any:
    """The httpx client inside the OpenAI, Anthropic or Groq client that most providers hold."""
    client = getattr(getattr(model.api, "client", None), "_client", None)
    return client if hasattr(client, "_transport_for_url") else None


def _why_not_direct(client: Any, url: str) -> str | None:
    if not on_loopback(url):
        return f"its address is {without_secrets(url)}"
    # The client is asked, since libraries read NO_PROXY in different ways.
    if client._transport_for_url(client.build_request("GET", url).url) is not client._transport:
        return f"requests to {without_secrets(url)} go through a proxy, unless NO_PROXY names that host"
    return None


def _ollama_passes_on(model: "Model", url: str) -> str | None:
    """A cloud model may be copied under any name, but the server's list still gives its host.

    Every server is asked, since Ollama also answers the providers that speak OpenAI's or Anthropic's API.
    """
    if url == _OWN_VLLM:
        return None
    unknown = "its server did not say whether it is one of Ollama's cloud models"
    try:
        listing = httpx2.get(
            f"{without_secrets(url).removesuffix('/v1')}/api/tags", trust_env=False, timeout=30
        )
    except httpx2.ConnectError:
        return None  # Nothing listens there, as the first request will report.
    except httpx2.HTTPError:
        return unknown if provider_of(model) == "ollama" else None
    try:
        remote = {entry["name"].lower() for entry in listing.json()["models"] if entry.get("remote_host")}
    except (ValueError, LookupError, TypeError, AttributeError):
        # Any other server has no such list, and no cloud models.
        return unknown if provider_of(model) == "ollama" and listing.status_code == 500 else None
    # The name that is sent follows the provider's, and for some providers a service's.
    names = {f"/{each}".removesuffix(":latest") for each in remote}
    is_cloud = str(model).lower().removesuffix(":latest").endswith(tuple(names))
    return "Ollama lists it as a cloud model" if is_cloud else None
