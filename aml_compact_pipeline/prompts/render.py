"""The templates, and the zero-shot prompt that a release holds."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, TypedDict, cast

import pyarrow as pa

from aml_compact_pipeline.contexts import ContextSettings, PromptSettings, summarise_tokens, token_counter
from aml_compact_pipeline.core.ledger import SourceInfo
from aml_compact_pipeline.core.sheets.limits import MAX_LINE_BYTES, check_bytes
from aml_compact_pipeline.core.units import UNITS
from aml_compact_pipeline.prompts.typologies import explained

if TYPE_CHECKING:
    import jinja2

VARIANTS = ("zero-shot", "few-shot", "verification", "abstention", "typology-first", "graph-measures", "json")
AGENT_VARIANTS = ("investigate", "investigate-graph")
"""These give a model tools, and have no template."""


@cache
def environment() -> "jinja2.Environment":
    """Templates get passed around, so each runs in the sandbox and can load only ours."""
    import jinja2.sandbox

    return jinja2.sandbox.ImmutableSandboxedEnvironment(
        loader=jinja2.PackageLoader(__package__),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )


def bounded_prompt(template: "jinja2.Template", **values: Any) -> str:
    """What a user's template gives, unless it runs away."""
    parts, length = [], 0
    for part in template.generate(values):
        if (length := length + len(part)) > MAX_LINE_BYTES:
            check_bytes("A prompt", length, MAX_LINE_BYTES, "Look for a loop that repeats too much")
        parts.append(part)
    return "".join(parts)


def zero_shot_prompt(
    graph_text: str,
    unit: str,
    typologies: Sequence[str],
    one_in: int | None = None,
    conventions: Mapping[str, str] | None = None,
) -> str:
    template = environment().get_template("zero-shot.jinja")
    return template.render(
        graph_text=graph_text,
        unit=UNITS[unit],
        typologies=explained(typologies),
        stated=False,
        one_in=one_in,
        conventions=conventions or {},
    )


def zero_shot_prompts(graph_texts: Iterable[str], *wording: Any) -> list[str]:
    """`zero_shot_prompt` for many cases, with its other arguments."""
    # The wording is the same around every text, and a quoted name can hold no NUL.
    before, after = zero_shot_prompt("\0", *wording).split("\0")
    return [f"{before}{text}{after}" for text in graph_texts]


def answer_schema(typologies: Sequence[str], *, stated: bool = False) -> dict[str, Any]:
    """The JSON Schema of the `json` variant's answer. Strict modes want every key required, and no other."""
    properties = {
        "conclusion": {"type": "string", "enum": ["Suspicious", "Not Suspicious"]},
        "explanation": {"type": "string"},
        "pattern": {"type": "string", "enum": list(dict.fromkeys([*typologies, "none"]))},
    } | ({"probability": {"type": "number"}} if stated else {})
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


class PromptsSummary(TypedDict):
    prompts: int
    tokenizer: str
    total_tokens: int
    tokens_p50: int
    tokens_p90: int
    tokens_p99: int
    tokens_max: int
    token_budget: int | None


def build_prompts(
    contexts_cases: pa.Table,
    info: SourceInfo,
    context_settings: ContextSettings,
    prompt_settings: PromptSettings,
    one_in: int | None = None,
    conventions: Mapping[str, str] | None = None,
) -> tuple[list[str], PromptsSummary]:
    """Each case's zero-shot prompt, and their tokens."""
    texts = contexts_cases["graph_text"].to_pylist()
    prompts = zero_shot_prompts(texts, info.unit, info.typologies, one_in, conventions)
    counts = list(map(token_counter(prompt_settings.tokenizer), prompts))
    summary = summarise_tokens(counts, prompt_settings.tokenizer)
    whole = {"prompts": len(prompts), **summary, "token_budget": context_settings.token_budget}
    return prompts, cast(PromptsSummary, whole)
