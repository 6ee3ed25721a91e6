import math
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
from aml_compact_pipeline.core.errors import UserError

command = typer.Typer(
    help="Have people review a sample of what was never alerted, to bound what is missed.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

_Dataset = Annotated[str, typer.Argument(metavar="DATASET", help="The dataset's name, as for build.")]
_Out = Annotated[Path, typer.Option("--out", help="The sheet to write, .xlsx or .csv. It holds real ids.")]


@command.command("draw")
def draw(
    dataset: _Dataset,
    sheet: _Out,
    size: Annotated[int, typer.Option(min=1, help="Cases on the sheet, earlier blank ones included.")] = 400,
    baseline: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The model whose limits are to be settled. Default: the first."),
    ] = None,
    between: Annotated[
        tuple[str, str] | None,
        typer.Option(metavar="NAME NAME", help="Draw only cases that one of two models flags alone."),
    ] = None,
    second: Annotated[
        float, typer.Option(min=0, max=1, help="The share of cases that also go to a second reviewer.")
    ] = 0,
    seed: Annotated[int, typer.Option(min=0, max=2**63 - 1, help="The seed of the new cases.")] = 0,
    preset: PresetOption = None,
    file: SettingsOption = None,
    overrides: SetOption = None,
    as_json: JsonOption = False,
) -> None:
    """Draw the unlabelled test cases that settle most, record the draw, and write a sheet without scores."""
    from aml_compact_pipeline.pipeline import draw_review

    if baseline and between:
        raise UserError("--baseline and --between ask for different draws. Give one of them.")
    if math.isnan(second):
        raise UserError("Give --second a share from 0 to 1, such as 0.2.")
    build = open_build(dataset, preset=preset, file=file, overrides=overrides)
    drawn = draw_review(build, size, seed, sheet, between or ([baseline] if baseline else []), second)
    if waiting := drawn.cases - drawn.new:
        warn(
            f"{waiting:,} cases were drawn before and have no label yet, so they are on this sheet again. "
            "A draw is recorded, and another seed does not replace it."
        )
    _warn_of_conflicts(dataset, drawn.conflicts)
    lines = [
        f"Wrote {drawn.cases:,} cases to {drawn.sheet}. In all, {drawn.drawn:,} are drawn of the "
        f"{drawn.population:,} test rows below the line, as recorded in {drawn.record}."
    ]
    if between and drawn.cases < size:
        lines.append(f"There are no more that only one of {between[0]} and {between[1]} flags.")
    elif not between:
        lines.append(
            f"{drawn.models[0]} flags {drawn.flagged:,} of these cases. The sheet does not say which."
        )
    if drawn.second_sheet:
        lines.append(
            f"{drawn.second_cases:,} of them are also in {drawn.second_sheet}, for a second reviewer."
        )
    lines.append("Once the column label is filled in, run:")
    lines += [f"  {_import(dataset, each)}" for each in (drawn.sheet, drawn.second_sheet) if each]
    print_result(as_json, asdict(drawn), "\n".join(lines))


@command.command("import")
def take_back(
    dataset: _Dataset,
    sheet: Annotated[Path, typer.Argument(metavar="SHEET", help="The sheet, with its labels filled in.")],
    reviewer: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Who filled it in. Where two reviewers differ, the case is open."),
    ] = None,
    settle: Annotated[
        bool, typer.Option("--settle", help="Its labels are the last word on cases where reviewers differ.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Check a filled sheet against its draw, and keep its labels beside the raw files for the next build."""
    from aml_compact_pipeline.pipeline import import_review

    taken = import_review(open_build(dataset), sheet, reviewer, settle=settle)
    if taken.corrected:
        warn(f"{taken.corrected:,} labels differ from an earlier sheet's. Both are kept; the new count.")
    if taken.blank:
        warn(
            f"{taken.blank:,} drawn cases have no label. Intervals allow for either outcome of each, and so "
            "are wider. The next `review draw` lists them again."
        )
    agreement = taken.agreement
    _warn_of_conflicts(dataset, agreement.open_conflicts if agreement else 0)
    print_result(
        as_json,
        asdict(taken) | {"agreement": agreement and agreement.model_dump()},
        f"Read {taken.labels:,} labels, {taken.illicit:,} of them illicit and {taken.new:,} new, into "
        f"{taken.record}. Keep that file. They count from the next build of {dataset}.",
        *(agreement.sentences() if agreement else ()),
    )


@command.command("conflicts")
def conflicts(
    dataset: _Dataset,
    sheet: _Out,
    preset: PresetOption = None,
    file: SettingsOption = None,
    overrides: SetOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write a sheet of the cases on which reviewers differ. Importing it settles them."""
    from aml_compact_pipeline.pipeline import conflicts_of

    cases = conflicts_of(open_build(dataset, preset=preset, file=file, overrides=overrides), sheet)
    text = (
        f"Wrote {cases:,} cases to {sheet}, with what each reviewer said. Once whoever has the last word has "
        f"filled in label, run:\n  {_import(dataset, str(sheet))}"
    )
    found = {"sheet": str(sheet) if cases else None, "cases": cases}
    print_result(as_json, found, text if cases else "No conflict is open, so no sheet was written.")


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


def _import(dataset: str, sheet: str) -> str:
    return shlex.join(["aml-compact", "review", "import", dataset, sheet])


def _warn_of_conflicts(dataset: str, count: int) -> None:
    if count:
        warn(
            f"Reviewers differ on {count:,} cases, which have no label until someone settles them: "
            f"aml-compact review conflicts {shlex.quote(dataset)} --out conflicts.xlsx"
        )
