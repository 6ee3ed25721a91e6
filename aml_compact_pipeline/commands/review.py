import shlex
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from aml_compact_pipeline.commands.options import (
    JsonOption,
    PresetOption,
    SetOption,
    SettingsOption,
    open_build,
)
from aml_compact_pipeline.core.console import print_result, warn

command = typer.Typer(
    help="Have people review a sample of what was never alerted, to bound what is missed.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

_Dataset = Annotated[str, typer.Argument(metavar="DATASET", help="The dataset's name, as for build.")]


@command.command("draw")
def draw(
    dataset: _Dataset,
    sheet: Annotated[Path, typer.Option("--out", help="The CSV sheet to write. It holds real ids.")],
    size: Annotated[int, typer.Option(min=1, help="Cases on the sheet, earlier blank ones included.")] = 400,
    seed: Annotated[int, typer.Option(min=0, max=2**63 - 1, help="The seed of the new cases.")] = 0,
    preset: PresetOption = None,
    file: SettingsOption = None,
    overrides: SetOption = None,
    as_json: JsonOption = False,
) -> None:
    """Draw unlabelled test cases by bands of score, record the draw, and write a sheet without scores."""
    from aml_compact_pipeline.pipeline import draw_review

    drawn = draw_review(open_build(dataset, preset=preset, file=file, overrides=overrides), size, seed, sheet)
    if waiting := drawn.cases - drawn.new:
        warn(
            f"{waiting:,} cases were drawn before and have no label yet, so they are on this sheet again. "
            "A draw is recorded, and another seed does not replace it."
        )
    print_result(
        as_json,
        asdict(drawn),
        f"Wrote {drawn.cases:,} cases to {drawn.sheet}. In all, {drawn.drawn:,} are drawn of the "
        f"{drawn.population:,} test rows below the line, as recorded in {drawn.record}.\n"
        "Fill in label with 1 (illicit), 0 or a word of the mapping's [labels]. Then run:\n"
        f"  aml-compact review import {shlex.quote(dataset)} {shlex.quote(drawn.sheet)}",
    )


@command.command("import")
def take_back(
    dataset: _Dataset,
    sheet: Annotated[Path, typer.Argument(metavar="SHEET", help="The sheet, with its labels filled in.")],
    as_json: JsonOption = False,
) -> None:
    """Check a filled sheet against its draw, and keep its labels beside the raw files for the next build."""
    from aml_compact_pipeline.pipeline import import_review

    taken = import_review(open_build(dataset), sheet)
    if taken.corrected:
        warn(f"{taken.corrected:,} labels differ from an earlier sheet's. Both are kept; the new count.")
    if taken.blank:
        warn(
            f"{taken.blank:,} drawn cases have no label. Intervals allow for either outcome of each, and so "
            "are wider. The next `review draw` lists them again."
        )
    print_result(
        as_json,
        asdict(taken),
        f"Read {taken.labels:,} labels, {taken.illicit:,} of them illicit and {taken.new:,} new, into "
        f"{taken.record}. Keep that file. They count from the next build of {dataset}.",
    )


@command.command("set-aside")
def set_aside(
    dataset: _Dataset,
    preset: PresetOption = None,
    file: SettingsOption = None,
    overrides: SetOption = None,
    as_json: JsonOption = False,
) -> None:
    """Let builds go on without the reviews for which a build was refused. Every score states them."""
    from aml_compact_pipeline.pipeline import set_reviews_aside

    cases = set_reviews_aside(open_build(dataset, preset=preset, file=file, overrides=overrides))
    text = f"Reviews set aside: {len(cases):,}. They stay on record, and count whenever a build can use them."
    print_result(as_json, {"set_aside": cases}, text)
