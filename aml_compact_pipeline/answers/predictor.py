"""What makes two answers come from the same predictor: everything that shaped them."""

import math
import re
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, SerializerFunctionWrapHandler, model_serializer

from aml_compact_pipeline.core.errors import UserError, some
from aml_compact_pipeline.core.files import digest, sha256
from aml_compact_pipeline.prompts import AGENT_VARIANTS, VARIANTS

OUTSIDE_AGENT = "outside-agent"
"""The model of the answers that `serve` keeps."""

_EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")


class Predictor(BaseModel):
    model_config = ConfigDict(frozen=True)

    model: str
    variant: str
    decoding: dict[str, Any] = {}
    """Only the settings that were given, by Inspect's names; the provider chooses the rest."""
    setup: dict[str, Any] = {}
    """All else that shaped the answers, such as a request for a probability, a system message or tools."""

    @model_serializer(mode="wrap")
    def _without_empty_setup(self, serialize: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """Default names are hashes of this, and saved answers are found by them."""
        return {name: value for name, value in serialize(self).items() if name != "setup" or value}

    def __str__(self) -> str:
        settings = (
            f"{name}={value}" for name, value in [*sorted(self.decoding.items()), *sorted(self.setup.items())]
        )
        return " ".join([self.model, self.variant, *settings])

    def default_name(self) -> str:
        """The model's own name, and a hash that keeps its other variants and settings apart."""
        stem = re.sub(r"[^A-Za-z0-9]+", "-", self.model.rpartition("/")[2])[:60].strip("-") or "model"
        return f"{stem}-{digest(self.model_dump())[:6]}"

    def decoding_of_run(self, run: int) -> dict[str, Any]:
        """With one seed for all, repeated runs would be copies and would hide the model's variance."""
        return self.decoding | ({"seed": self.decoding["seed"] + run - 1} if "seed" in self.decoding else {})


def decoding_settings(
    temperature: float | None, top_p: float | None, **others: int | str | None
) -> dict[str, Any]:
    # As the command gives them, since 0 and 0.0 would name two predictors.
    shares = {"temperature": temperature, "top_p": top_p}
    settings: dict[str, Any] = {name: float(value) for name, value in shares.items() if value is not None}
    settings |= {name: value for name, value in others.items() if value is not None}
    if settings.get("reasoning_effort", "low") not in _EFFORTS:
        raise UserError(f"--reasoning-effort must be one of {some(_EFFORTS, len(_EFFORTS))}.")
    if not all(math.isfinite(value) for value in settings.values() if isinstance(value, float)):
        raise UserError("--temperature and --top-p must be finite numbers.")
    return settings


def variant_label(variant: str) -> str:
    """A built-in variant's name. A template is known by its content, wherever the file lies."""
    name = variant.lower().replace("_", "-")
    return (
        name if name in VARIANTS + AGENT_VARIANTS else f"template-{sha256(Path(variant).expanduser())[:12]}"
    )
