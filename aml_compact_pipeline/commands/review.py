"""`aml-compact review`."""

import shlex
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from aml_compact_pipeline.commands.options import JsonOption, PresetOption, SetOption, SettingsOption
from aml_compact_pipeline.core.console import out, print_json, warn
from aml_compact_pipeline.core.home import Home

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
    json: JsonOption = False,
) -> None:
    """Draw unlabelled test cases by bands of score, record the draw, and write a sheet without scores."""
    from aml_compact_pipeline.pipeline import Build, draw_review, load_settings

    home = Home.default()
    build = Build(home, dataset, load_settings(home, dataset, preset=preset, file=file, overrides=overrides))
    drawn = draw_review(build, size, seed, sheet)
    if waiting := drawn.cases - drawn.new:
        warn(
            f"{waiting:,} cases were drawn before and have no label yet, so they are on this sheet again. "
            "A draw is recorded, and another seed does not replace it."
        )
    if json:
        print_json(asdict(drawn))
        return
    out.print(
        f"Wrote {drawn.cases:,} cases to {drawn.sheet}. In all, {drawn.drawn:,} are drawn of the "
        f"{drawn.population:,} test rows with neither a label nor an alert, as recorded in {drawn.record}.\n"
        "Fill in label with 1 (illicit), 0 or a word of the mapping's [labels]. Then run:\n"
        f"  aml-compact review import {shlex.quote(dataset)} {shlex.quote(drawn.sheet)}"
    )


@command.command("import")
def take_back(
    dataset: _Dataset,
    sheet: Annotated[Path, typer.Argument(metavar="SHEET", help="The sheet, with its labels filled in.")],
    json: JsonOption = False,
) -> None:
    """Keep a filled sheet's labels beside the raw files, for the next build."""
    from aml_compact_pipeline.pipeline import import_review

    taken = import_review(Home.default(), dataset, sheet)
    if taken.corrected:
        warn(f"{taken.corrected:,} labels differ from an earlier sheet's. Both are kept; the new count.")
    if taken.blank:
        warn(
            f"{taken.blank:,} drawn cases have no label. Estimates suppose that they are like the rest, "
            "which is false if the hard cases were skipped. The next `review draw` lists them again."
        )
    if json:
        print_json(asdict(taken))
        return
    out.print(
        f"Read {taken.labels:,} labels, {taken.illicit:,} of them illicit and {taken.new:,} new, into "
        f"{taken.record}. Keep that file. Build again, with the settings of the draw:\n"
        f"  aml-compact build {shlex.quote(dataset)}"
    )
