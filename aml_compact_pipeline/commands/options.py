"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

ReleaseArgument = Annotated[
    str,
    typer.Argument(
        metavar="RELEASE",
        help="A release folder, a dataset's name (its latest release), or OWNER/NAME:DATASET[@VERSION].",
    ),
]
DatasetArgument = Annotated[str, typer.Argument(metavar="[DATASET]", help="The NAME of raw/NAME_Trans.csv.")]
SplitOption = Annotated[str, typer.Option(metavar="NAME", help="test, validation or train.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]
PresetOption = Annotated[str | None, typer.Option(help="'paper' follows the paper's method.")]
SettingsOption = Annotated[Path | None, typer.Option("--settings", help="A TOML file of settings.")]
SetOption = Annotated[
    list[str] | None, typer.Option("--set", metavar="SECTION.KEY=VALUE", help="Change one setting.")
]
