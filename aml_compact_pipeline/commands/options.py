"""Arguments and options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from aml_compact_pipeline.core.home import Home

if TYPE_CHECKING:
    from aml_compact_pipeline.pipeline import Build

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


def open_build(dataset: str, **options: Any) -> "Build":
    """The dataset under the settings that `preset`, `file` and `overrides` give."""
    from aml_compact_pipeline.pipeline import Build, load_settings

    home = Home.default()
    return Build(home, dataset, load_settings(home, dataset, **options))
