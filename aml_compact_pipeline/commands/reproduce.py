from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from aml_compact_pipeline.commands.options import JsonOption, ReleaseArgument, SetOption
from aml_compact_pipeline.core.console import out, print_json
from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.home import Home


def command(
    reference: ReleaseArgument,
    raw: Annotated[
        Path | None,
        typer.Option(exists=True, file_okay=False, help="The folder of raw files, if not the home's."),
    ] = None,
    overrides: SetOption = None,
    as_json: JsonOption = False,
) -> None:
    """Rebuild a release in a fresh folder, and compare the bytes."""
    from aml_compact_pipeline.pipeline.reproduce import reproduce
    from aml_compact_pipeline.release import load_release

    home, release = Home.default(), load_release(reference)
    result = reproduce(release, home, raw or home.raw, overrides or ())
    if as_json:
        print_json({"version": release.version, **asdict(result)})
    if not result.reproduced:
        raise UserError(
            f"{release.title} was not reproduced. {result.cause} Its manifest lists the inputs and the "
            "versions to restore."
        )
    if not as_json:
        same = f"every data file, though not {' and '.join(result.files)}" if result.files else "every file"
        out.print(" ".join([f"{release.title} is reproduced byte for byte: {same}.", *result.environment]))
        if result.moved:
            out.print(f"Since changed or moved, and read as they were then: {', '.join(result.moved)}.")
