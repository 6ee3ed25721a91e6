from typing import Annotated

import typer

from aml_compact_pipeline.core.console import out
from aml_compact_pipeline.core.home import Home


def command(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The dataset to write, as raw/NAME_Trans.csv.")],
    rows: Annotated[int, typer.Option(help="How many rows, from 1,000 to 200 million.")],
    seed: Annotated[int, typer.Option(help="The same rows and seed give the same files.")] = 0,
) -> None:
    """Write simulated transactions and laundering patterns in the shape of AMLworld's files."""
    from aml_compact_pipeline.sources.simulator.shape import Shape
    from aml_compact_pipeline.sources.simulator.write import simulate, simulated_paths

    home = Home.default()
    simulate(home, name, rows, seed)
    shape = Shape.of(rows)
    out.print(f"Simulated {rows:,} rows over {shape.days} days: {simulated_paths(home, name)[0]}")
    out.print(f"{shape.illicit:,} are illicit ({shape.illicit / rows:.2%}; the real HI-Small has 0.10%).")
    out.print(f"Next: aml-compact build {name}")
