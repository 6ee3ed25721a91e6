"""A release's prompts under a variant: one of ours by name, or a user's own template."""

import re
from collections.abc import Iterable
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any, Protocol

import jinja2
import pandas as pd

from aml_compact_pipeline.contexts import graph_measures
from aml_compact_pipeline.core.errors import UserError, some
from aml_compact_pipeline.core.sheets.limits import check_bytes
from aml_compact_pipeline.prompts import (
    AGENT_VARIANTS,
    VARIANTS,
    bounded_prompt,
    environment,
    explained,
    written,
)
from aml_compact_pipeline.release.format import Manifest

_VARIABLES = "graph_text, unit, typologies, demonstrations, stated, one_in, conventions and measures()"
# For a user's template that words its own request, and leaves the probability out.
_ASKS = re.compile(r'^\W*probability"?:', re.IGNORECASE | re.MULTILINE)
_PROBABILITY = (
    "End with one more line:\n"
    "Probability: a number from 0 to 1, the chance that the TARGET is part of money laundering"
)


class Prompted(Protocol):
    """What a template is given of a `Release`."""

    @property
    def manifest(self) -> Manifest: ...
    @property
    def cases(self) -> pd.DataFrame: ...
    @property
    def demonstrations(self) -> pd.DataFrame: ...
    @property
    def transfers(self) -> pd.DataFrame: ...


def render_variant(
    release: Prompted, variant: str, case_ids: Iterable[str] | None = None, *, stated: bool = False
) -> pd.DataFrame:
    """`case_id` and `prompt` in the release's order. `variant` is a name or a template's path.

    With `stated`, each prompt also asks for a probability.
    """
    cases = (
        release.cases if case_ids is None else release.cases[release.cases["case_id"].isin(list(case_ids))]
    )
    name = variant.lower().replace("_", "-")
    if name == "zero-shot" and not stated:
        # As released, so that it matches `prompt_hash` whichever version of the templates made it.
        return cases[["case_id", "prompt"]].reset_index(drop=True)
    if name in AGENT_VARIANTS:
        raise UserError(
            f"{name} gives a model tools, so it has no fixed prompt. Run it with 'aml-compact eval', or see "
            "how a case opens with 'aml-compact show'."
        )
    if name == "few-shot" and release.demonstrations.empty:
        raise UserError(
            "This release has no demonstrations, so it has no few-shot prompt. Use another variant."
        )
    source = f'{{% extends "{name}.jinja" %}}' if name in VARIANTS else _read_template(variant)
    shared = {
        "unit": release.manifest.unit,
        "typologies": explained(release.manifest.typologies),
        "demonstrations": _demonstrations(release),
        "stated": stated,
        "one_in": release.manifest.one_in,
        "conventions": release.manifest.conventions,
    }
    lines = cache(lambda: release.transfers.groupby("case_id").indices)

    def measures(case_id: str) -> dict[str, int]:
        return graph_measures(release.transfers.iloc[lines().get(case_id, [])])

    try:
        template = environment().from_string(source)
        prompts = [
            bounded_prompt(
                template, **shared, graph_text=text, measures=lambda case_id=case_id: measures(case_id)
            )
            for case_id, text in zip(cases["case_id"], cases["graph_text"], strict=True)
        ]
    except Exception as error:  # a template's expressions can raise anything
        if name in VARIANTS:
            raise
        line = f" on line {error.lineno}" if isinstance(error, jinja2.TemplateSyntaxError) else ""
        raise UserError(
            f"The template {variant} fails{line}: {type(error).__name__}: {error}. "
            f"It is a Jinja template, and can use {_VARIABLES}."
        ) from error
    if len(set(prompts)) == 1 and cases["graph_text"].nunique() > 1:
        raise UserError(
            f"The template {variant} gives every case the same prompt. Put {{{{ graph_text }}}} in it."
        )
    if stated:
        prompts = [prompt if _ASKS.search(prompt) else f"{prompt}\n{_PROBABILITY}" for prompt in prompts]
    return pd.DataFrame({"case_id": cases["case_id"].to_numpy(), "prompt": prompts})


def template_text(variant: str) -> str:
    """A template's source, to keep beside its answers."""
    name = variant.lower().replace("_", "-")
    if name not in VARIANTS:
        return _read_template(variant)
    return files("aml_compact_pipeline.prompts").joinpath("templates", f"{name}.jinja").read_text("utf-8")


def _read_template(variant: str) -> str:
    path = Path(variant).expanduser()
    if not path.is_file():
        raise UserError(
            f"{variant!r} is neither a prompt variant nor a file. "
            f"Give one of {some(VARIANTS, len(VARIANTS))}, or the path of a Jinja template."
        )
    check_bytes(f"The template {variant}", path.stat().st_size, 1 << 20, "Shorten it.")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise UserError(f"The template {variant} is not UTF-8 text. Save it as UTF-8.") from error


def _demonstrations(release: Prompted) -> list[dict[str, Any]]:
    return [
        {
            "graph_text": each["graph_text"],
            "conclusion": "Suspicious" if each["label"] == 1 else "Not Suspicious",
            "pattern": written(each["typology"]) if each["typology"] else "none",
        }
        for each in release.demonstrations.fillna({"typology": ""}).to_dict("records")
    ]
