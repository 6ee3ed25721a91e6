import shlex
from pathlib import Path
from typing import Annotated

import typer

from aml_compact_pipeline.commands.options import (
    DatasetArgument,
    JsonOption,
    PresetOption,
    SetOption,
    SettingsOption,
    open_build,
)
from aml_compact_pipeline.core.console import print_result
from aml_compact_pipeline.core.errors import UserError


def command(
    dataset: DatasetArgument = "demo",
    minutes: Annotated[
        float, typer.Option(help="No trial starts after this much time spent searching.")
    ] = 10,
    trials: Annotated[int | None, typer.Option(min=1, help="Stop sooner, after this many trials.")] = None,
    path: Annotated[
        Path | None, typer.Option("--out", help="The file to write. The default is raw/NAME_Tuned.toml.")
    ] = None,
    preset: PresetOption = None,
    file: SettingsOption = None,
    overrides: SetOption = None,
    as_json: JsonOption = False,
) -> None:
    """Search for better booster settings on validation rows, and save them for `build --settings`."""
    from aml_compact_pipeline.pipeline import tune_dataset

    if not minutes > 0:
        raise UserError(f"--minutes is {minutes:g}. Give a time above 0, such as 10.")
    build = open_build(dataset, preset=preset, file=file, overrides=overrides)
    path = (path or build.home.raw / f"{dataset}_Tuned.toml").resolve()
    tuned = tune_dataset(build, 60 * minutes, trials, path)
    precision = {"untuned": tuned.before, "tuned": tuned.after}
    facts = {"settings": str(path), "trials": tuned.trials, "validation_average_precision": precision}
    print_result(
        as_json,
        facts | {"boosters": tuned.values},
        f"Trials: {tuned.trials}. Validation average precision: {tuned.before:.4f} untuned, "
        f"{tuned.after:.4f} at best.\nThe best of many trials is flattered by luck, so expect a smaller gain "
        f"on the test partition.\n\nNext:\n  aml-compact build {dataset} --settings {shlex.quote(str(path))}",
    )
