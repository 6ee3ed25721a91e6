"""A file of a release's prompts, for users who run a model themselves."""

from pathlib import Path
from typing import Any

from aml_compact_pipeline.contexts import summarise_tokens, token_counter
from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.files import atomic
from aml_compact_pipeline.core.tables import read_table, write_csv
from aml_compact_pipeline.release.chat import conversations
from aml_compact_pipeline.release.order import handed_out
from aml_compact_pipeline.release.probe import probe_cases
from aml_compact_pipeline.release.read import Release
from aml_compact_pipeline.release.variants import render_variant

_CHAT = ["messages", "case_id", "ht_weight", "explanation"]


def export_prompts(
    release: Release,
    variant: str,
    path: Path,
    *,
    probe: bool = False,
    tokenizer: str | None = None,
    chat: bool = False,
) -> dict[str, Any]:
    """Write `case_id`, `prompt` and the case's `prompt_hash`, which `score` checks whatever the variant.

    With `chat`, write `messages` to train on in their place, with each case's weight.
    """
    path, kind = outside(release, path), path.suffix.lower()
    if chat and kind not in (".jsonl", ".parquet"):
        raise UserError(
            "Trainers read a chat export as JSON Lines or Parquet. End --out in .jsonl or .parquet."
        )
    if kind not in (".jsonl", ".parquet", ".csv"):
        raise UserError(f"Cannot tell a format from {path.name!r}. End --out in .jsonl, .parquet or .csv.")
    if path.exists() and not _holds_only_prompts(path):
        raise UserError(f"{path} exists and holds something else than prompts. Give --out another name.")
    count = token_counter(tokenizer)
    prompts = handed_out(release, render_variant(release, variant, probe_cases(release) if probe else None))
    table = prompts.merge(release.cases[["case_id", "ht_weight" if chat else "prompt_hash"]], on="case_id")
    if chat:
        table = table.assign(messages=conversations(release, prompts, variant), explanation="generated")[
            _CHAT
        ]
    with atomic(path, private=release.shows_real_ids) as scratch:
        if kind == ".jsonl":
            table.to_json(scratch, orient="records", lines=True)
        elif kind == ".parquet":
            table.to_parquet(scratch, index=False)
        else:
            write_csv(table, scratch)
    return {
        "file": str(path),
        "version": release.version,
        "split": release.split_name,
        "variant": variant,
        "prompts": len(prompts),
        **summarise_tokens(list(map(count, prompts["prompt"])), tokenizer),
    }


def _holds_only_prompts(path: Path) -> bool:
    try:
        return set(read_table(path).columns) in ({"case_id", "prompt", "prompt_hash"}, set(_CHAT))
    except UserError:
        return False


def outside(release: Release, path: Path) -> Path:
    """The absolute path of a file to write, unless it would spoil the release."""
    path = path.resolve()
    if path.is_relative_to(release.folder.resolve()):
        raise UserError(f"{path} is inside the release, which never changes. Give --out a path outside it.")
    return path
