"""`aml-compact prompts`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from aml_compact_pipeline.commands.options import JsonOption, ReleaseArgument, SplitOption
from aml_compact_pipeline.core import console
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
    json: JsonOption = False,
) -> None:
    """Write a release's prompts in one variant, without a rebuild."""
    from aml_compact_pipeline.release import export_prompts, load_release, probe_note

    opened = load_release(release).split(split)
    result = export_prompts(opened, variant, out, probe=probe, tokenizer=tokenizer, chat=form == "chat")
    if json:
        console.print_json(result)
        return
    console.out.print(
        "Wrote {prompts:,} {variant} prompts to {file}\n"
        "Tokens: {total_tokens:,} in all, median {tokens_p50:,}, longest {tokens_max:,} ({tokenizer})".format(
            **result
        )
    )
    if form == "chat":
        console.out.print(
            "The explanations are generated from each case's true transfers; no person wrote them."
        )
    if probe:
        console.out.print(probe_note(opened))
