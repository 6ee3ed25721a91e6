"""The cases of a private ledger stay on this machine unless the user says otherwise."""

import ipaddress
from collections.abc import Sequence
from urllib.parse import urlsplit

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.core.settings import Section
from aml_compact_pipeline.core.settings_files import (
    combine_layers,
    dataset_settings_file,
    override_layer,
    read_layer,
)
from aml_compact_pipeline.release import CaseSet, PrivacySettings

SETTING = "privacy.allow_remote_models=true"


class _Consent(Section):
    privacy: PrivacySettings = PrivacySettings()


def remote_allowed(home: Home, release: CaseSet, overrides: Sequence[str] = ()) -> bool:
    """Today's setting, from `--set` or the dataset's settings file. A release carries no consent."""
    if others := [override for override in overrides if not override.strip().startswith("privacy.")]:
        raise UserError(
            f"--set {others[0]} would change nothing, since the release is already built. "
            "Give it to `aml-compact build`; only privacy settings apply here."
        )
    own = dataset_settings_file(home, release.dataset)
    saved = {"privacy": read_layer(own).get("privacy", {})} if own.exists() else {}
    return combine_layers(_Consent, [saved, *map(override_layer, overrides)]).privacy.allow_remote_models


def on_loopback(url: str) -> bool:
    """Whether `url` names this machine. No name is resolved, so only `localhost` counts."""
    try:
        host = urlsplit(url).hostname or ""
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def without_secrets(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"


class NotLocal(UserError):
    """Private cases were about to leave this machine, and were not sent."""

    def __init__(self, model: str, why: str, how: str) -> None:
        super().__init__(
            f"These cases come from a private ledger, or from a plain table, which may hold one. "
            f"{model} is not known to run on this machine: {why}. "
            f"Use an hf/ model, or openai-api/local/MODEL with a base URL on loopback, "
            f"or allow it with {how}."
        )
