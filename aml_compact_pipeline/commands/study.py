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
from aml_compact_pipeline.core.console import print_json


def command(
    name: Annotated[
        str | None,
        typer.Argument(
            metavar="[NAME]",
            help="budget, naive, samplers, deviation, held-out, predictors or evidence. The default is all.",
        ),
    ] = None,
    dataset: Annotated[str, typer.Option(help="The NAME of raw/NAME_Trans.csv.")] = "demo",
    folder: Annotated[
        Path | None, typer.Option("--out", help="Copy the tables and plots into this folder.")
    ] = None,
    preset: PresetOption = None,
    file: SettingsOption = None,
    overrides: SetOption = None,
    as_json: JsonOption = False,
) -> None:
    """Measure the sampling designs on a dataset's test partition, where the true answer is known."""
    from aml_compact_pipeline.pipeline import run_studies
    from aml_compact_pipeline.studies import print_study

    build = open_build(dataset, preset=preset, file=file, overrides=overrides)
    results = {}
    for study, result in run_studies(build, name, folder):
        results[study] = result
        if not as_json:
            print_study(study, dataset, result)
    if as_json:
        print_json({"dataset": dataset, "studies": results})
