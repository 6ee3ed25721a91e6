"""`aml-compact compare`."""

from typing import Annotated, Literal

import typer

from aml_compact_pipeline.commands.options import JsonOption, SplitOption
from aml_compact_pipeline.commands.score import (
    ByOption,
    CasesArgument,
    GateOption,
    IntervalOption,
    ThresholdOption,
)
from aml_compact_pipeline.core.console import err, print_json, print_text, warn
from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.loading import loading

AllOption = Annotated[
    bool,
    typer.Option("--all", help="Add every saved evaluation; of a release on the Hub, its results there."),
]
# An error exits with 1, and a wrong option with 2.
GOT_WORSE = 3


def command(
    release: CasesArgument,
    predictors: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="NAME=FILE[,FILE]...",
            help="Each predictor, with a file for each of its runs; or a saved evaluation's NAME[@VERSION].",
        ),
    ] = None,
    all_saved: AllOption = False,
    gate: GateOption = None,
    interval: IntervalOption = None,
    baseline: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Add one of the release's baselines.")
    ] = None,
    by: ByOption = None,
    ablation: Annotated[
        list[str] | None,
        typer.Option(
            metavar="RELEASE",
            help="A release with the same cases that some files answered, if it is not in the home.",
        ),
    ] = None,
    split: SplitOption = "test",
    threshold: ThresholdOption = None,
    validation: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=FILE", help="A predictor's validation answers, if eval did not save them."
        ),
    ] = None,
    trained: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Mark a predictor as trained on labels.")
    ] = None,
    not_worse: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=SAVED",
            help=f"Exit with {GOT_WORSE} if NAME is established as worse than SAVED, a file or saved name.",
        ),
    ] = None,
    form: Annotated[
        Literal["text", "json", "csv", "latex", "markdown"], typer.Option("--format", help="What to print.")
    ] = "text",
    json: JsonOption = False,
) -> None:
    """Put predictors in tiers, behind the gate and alone."""
    with loading():
        from aml_compact_pipeline.core.display import print_blocks
        from aml_compact_pipeline.scoring import compare

    if json and form not in ("text", "json"):
        raise UserError(f"--json and --format {form} ask for different output. Give one of them.")
    result = compare(
        release,
        predictors or (),
        baselines=baseline or (),
        interval=interval,
        by=by,
        ablations=ablation or (),
        split=split,
        threshold=threshold,
        validation=_by_name("--validation", validation),
        trained=trained or (),
        gate=gate,
        all_saved=all_saved,
        not_worse=_by_name("--not-worse", not_worse),
    )
    for message in result.warnings:
        if json or form != "text" or message not in result.caveats:
            warn(message)
    if json or form == "json":
        print_json(result.to_dict())
    elif form == "csv":
        print_text(result.to_csv())
    elif form == "latex":
        print_text(result.to_latex())
    elif form == "markdown":
        print_text(result.to_markdown())
    else:
        print_blocks(result.blocks())
    if worse := [each.sentence for each in result.regressions or () if each.worse]:
        err.print("\n".join(f"Failed: {each}" for each in worse))
        raise typer.Exit(GOT_WORSE)


def _by_name(option: str, given: list[str] | None) -> dict[str, str]:
    named = {name.strip(): files for name, _, files in (each.partition("=") for each in given or ())}
    if len(named) < len(given or ()) or not all(name and files.strip() for name, files in named.items()):
        raise UserError(f"{option} takes NAME=FILE or NAME=FILE,FILE, once for each predictor.")
    return named
