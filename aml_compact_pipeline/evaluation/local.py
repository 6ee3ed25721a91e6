"""A model for private cases: one in this process, or one that is given a `LoopbackClient` and no other."""

import os
import re
from typing import Any

import httpx2

from aml_compact_pipeline.evaluation.client import LoopbackClient
from aml_compact_pipeline.evaluation.privacy import NotLocal, on_loopback, without_secrets

IN_PROCESS = ("hf/", "mockllm/", "nnterp/", "stand-in/", "transformer_lens/")
_GENERAL = ("openai-api", "openai-api-completions")
_TAKE_A_CLIENT = (*_GENERAL, "openai", "anthropic")
# These make a client of their own, so `openai-api`, which speaks the same protocol, stands in for them.
_SPEAK_OPENAI = (
    "vllm", "vllm-completions", "sglang", "ollama", "llama-cpp-python",
    "together", "fireworks", "sambanova", "openrouter", "deepseek", "moonshot",
)  # fmt: skip
_USUAL = {"OLLAMA": "http://localhost:11434/v1", "LLAMA_CPP_PYTHON": "http://localhost:8000/v1"}
# Ollama's tags for a model that its server on this machine passes on: `cloud`, or such as `120b-cloud`.
_CLOUD_TAG = re.compile(r":(?:[^:/]*-)?cloud$", re.IGNORECASE)


def service_of(name: str) -> str:
    """What the variables for a model's address and key start with."""
    provider, _, rest = name.partition("/")
    service = rest.partition("/")[0] if provider in _GENERAL else provider.removesuffix("-completions")
    return service.upper().replace("-", "_")


def address_of(name: str, base_url: str | None) -> str | None:
    """In Inspect's order. None where the provider chooses."""
    named = os.environ.get(f"{service_of(name)}_BASE_URL") or os.environ.get("INSPECT_EVAL_MODEL_BASE_URL")
    return base_url or named or _USUAL.get(service_of(name))


def local_arguments(name: str, base_url: str | None, how: str) -> dict[str, Any]:
    """The arguments of `get_model` for a server on loopback. Any other is refused, with the remedy `how`."""
    provider, _, rest = name.partition("/")
    url = address_of(name, base_url)
    if url and not on_loopback(url):
        raise NotLocal(name, f"its address is {without_secrets(url)}", how)
    if provider not in _TAKE_A_CLIENT + _SPEAK_OPENAI:
        raise NotLocal(name, "its provider chooses where requests go", how)
    if not url:
        raise NotLocal(name, "no address was given for its server", how)
    if why := _ollama_passes_on(name, url):
        raise NotLocal(name, why, how)
    general = _GENERAL[provider.endswith("-completions")]
    model = (
        name if provider in _TAKE_A_CLIENT else f"{general}/{provider.removesuffix('-completions')}/{rest}"
    )
    return {"model": model, "base_url": url, "http_client": LoopbackClient(name, how)}


def _ollama_passes_on(name: str, url: str) -> str | None:
    """A cloud model may be copied under any name, but the server's list still gives its host.

    Every server is asked, since Ollama also answers the providers that speak OpenAI's or Anthropic's API.
    """
    if _CLOUD_TAG.search(name):
        return "Ollama passes a cloud model's requests on"
    try:
        listing = httpx2.get(
            f"{without_secrets(url).removesuffix('/v1')}/api/tags", trust_env=False, timeout=30
        )
        if listing.status_code == 500:
            listing.raise_for_status()
        remote = {entry["name"].lower() for entry in listing.json()["models"] if entry.get("remote_host")}
    except (httpx2.ConnectError, ValueError, LookupError, TypeError, AttributeError):
        return None  # Nothing listens there, or a server with no such list, and so no cloud models.
    except httpx2.HTTPError:
        return "Ollama did not say whether it is a cloud model" if service_of(name) == "OLLAMA" else None
    # The name that is sent follows the provider's, and for some providers a service's.
    names = {f"/{each}".removesuffix(":latest") for each in remote}
    is_cloud = name.lower().removesuffix(":latest").endswith(tuple(names))
    return "Ollama lists it as a cloud model" if is_cloud else None
