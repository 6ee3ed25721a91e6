from typing import Annotated

import typer

from aml_compact_pipeline.core.console import out
from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.home import Home


def command(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The dataset to write, as raw/NAME_Trans.csv.")],
    rows: Annotated[int | None, typer.Option(help="How many rows, from 1,000 to 200 million.")] = None,
    customers: Annotated[
        int | None, typer.Option(help="Write a bank's export of this many customers instead, in raw/NAME/.")
    ] = None,
    seed: Annotated[int, typer.Option(help="The same rows and seed give the same files.")] = 0,
) -> None:
    """Write simulated transactions in the shape of AMLworld's files, or a bank's export."""
    from aml_compact_pipeline.simulator import Shape
    from aml_compact_pipeline.sources import simulate, simulate_export, simulated_paths

    home = Home.default()
    if customers is not None and rows is None:
        folder = simulate_export(home, name, customers, seed)
        out.print(
            f"Simulated six months of bookings, alerts and scores for {customers:,} customers: {folder}"
        )
        out.print("_truth.csv there lists who launders, so that you can answer a review. No build reads it.")
    elif rows is not None and customers is None:
        simulate(home, name, rows, seed)
        shape = Shape.of(rows)
        out.print(f"Simulated {rows:,} rows over {shape.days} days: {simulated_paths(home, name)[0]}")
        out.print(f"{shape.illicit:,} are illicit ({shape.illicit / rows:.2%}; the real HI-Small has 0.10%).")
    else:
        raise UserError("Give either --rows for a file of transfers, or --customers for a bank's export.")
    out.print(f"Next: aml-compact build {name}")
