from typing import Annotated

import typer

from aml_compact_pipeline.core.console import out
from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.home import Home

_TRUTH = "_truth.csv there lists who launders, so that you can answer a review. No build reads it."


def command(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The dataset to write, as raw/NAME_Trans.csv.")],
    rows: Annotated[int | None, typer.Option(help="How many rows, from 1,000 to 200 million.")] = None,
    customers: Annotated[
        int | None, typer.Option(help="Write a bank's export of this many customers instead, in raw/NAME/.")
    ] = None,
    quarters: Annotated[
        int | None, typer.Option(help="Write a bank's year up to this quarter. Raise it for the next drop.")
    ] = None,
    shift_from: Annotated[
        str | None, typer.Option(metavar="MONTH", help="With --quarters, plant a shift, as from 2025-08.")
    ] = None,
    seed: Annotated[
        int | None, typer.Option(help="The same rows and seed give the same files.", show_default="0")
    ] = None,
    hard: Annotated[
        bool, typer.Option("--hard", help="With --rows, write a set that no shortcut can pass.")
    ] = False,
    hiding: Annotated[
        float | None,
        typer.Option(help="With --hard, how well launderers hide, from 0 to 1.", show_default="0.25"),
    ] = None,
) -> None:
    """Write simulated transactions in the shape of AMLworld's files, or a bank's export."""
    from aml_compact_pipeline.simulator import HIDING, Shape
    from aml_compact_pipeline.sources import simulate, simulate_export, simulate_year, simulated_paths

    home = Home.default()
    if hiding is not None and not hard:
        raise UserError("--hiding says how well the launderers of a hard set hide. Add --hard.")
    if hard and rows is None:
        raise UserError(
            f"--hard writes a file of transfers: aml-compact simulate {name} --rows 300000 --hard"
        )
    if shift_from and quarters is None:
        raise UserError("--shift-from plants a shift in a bank's year. Give --quarters too.")
    if quarters is not None and rows is None:
        year = simulate_year(home, name, quarters, customers, seed, shift_from)
        out.print(
            f"Simulated a bank of {year.rows:,} customers up to quarter {quarters} of 2025: {home.raw / name}"
        )
        out.print(_TRUTH)
    elif customers is not None and rows is None:
        folder = simulate_export(home, name, customers, seed or 0)
        out.print(
            f"Simulated six months of bookings, alerts and scores for {customers:,} customers: {folder}"
        )
        out.print(_TRUTH)
    elif rows is not None and customers is None:
        simulate(home, name, rows, seed or 0, HIDING if hard and hiding is None else hiding)
        shape = Shape.of(rows)
        out.print(f"Simulated {rows:,} rows over {shape.days} days: {simulated_paths(home, name)[0]}")
        out.print(f"{shape.illicit:,} are illicit ({shape.illicit / rows:.2%}; the real HI-Small has 0.10%).")
    else:
        raise UserError(
            "Give either --rows for a file of transfers, or --quarters or --customers for a bank's export."
        )
    out.print(f"Next: aml-compact build {name}")
