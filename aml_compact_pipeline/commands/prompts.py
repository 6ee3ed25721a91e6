from pathlib import Path
from typing import Annotated, Literal

import typer

from aml_compact_pipeline.commands.options import JsonOption, ReleaseArgument, SplitOption
from aml_compact_pipeline.core.console import print_result
from aml_compact_pipeline.prompts import VARIANTS

VariantOption = Annotated[
    str, typer.Option(metavar="NAME", help=f"One of {', '.join(VARIANTS)}, or the path of a Jinja template.")
]


def command(
    release: ReleaseArgument,
    out: Annotated[Path, typer.Option(metavar="FILE", help="A .jsonl, .parquet or .csv file to write.")],
    variant: VariantOption = "zero-shot",
    split: SplitOption = "test",
    form: Annotated[
        Literal["prompts", "chat"],
        typer.Option("--format", case_sensitive=False, help="'chat' adds right answers, to fine-tune on."),
    ] = "prompts",
    probe: Annotated[
        bool, typer.Option("--probe", help="Only 22 cases of each typology and 22 benign.")
    ] = False,
    tokenizer: Annotated[
        str | None, typer.Option(metavar="NAME", help="Count tokens with this Hub model or tokenizer.json.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Write a release's prompts in one variant, without a rebuild."""
    from aml_compact_pipeline.release import export_prompts, load_release, probe_note

    opened = load_release(release).split(split)
    result = export_prompts(opened, variant, out, probe=probe, tokenizer=tokenizer, chat=form == "chat")
    lines = [
        "Wrote {prompts:,} {variant} prompts to {file}",
        "Tokens: {total_tokens:,} in all, median {tokens_p50:,}, longest {tokens_max:,} ({tokenizer})",
    ]
    lines = [line.format(**result) for line in lines]
    if form == "chat":
        lines.append("The explanations are generated from each case's true transfers; no person wrote them.")
    print_result(as_json, result, *lines, *([probe_note(opened)] if probe else []))
