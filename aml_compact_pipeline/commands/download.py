from typing import Annotated

import typer

from aml_compact_pipeline.core.console import out
from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.sources import AMLWORLD_SETS
from aml_compact_pipeline.sources.download import download, set_named


def command(name: Annotated[str, typer.Argument(metavar="NAME", help=", ".join(AMLWORLD_SETS))]) -> None:
    """Download an AMLworld set from Kaggle into raw/."""
    name = set_named(name)
    for path, outcome in download(Home.default(), name).items():
        out.print(f"{path}: {outcome}")
    out.print(f"Next: aml-compact build {name}")
