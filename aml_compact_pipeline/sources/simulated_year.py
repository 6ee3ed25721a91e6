"""Delivering a simulated bank's year into a home's `raw/` folder, a quarter at a time."""

import shlex
import tempfile
from itertools import islice
from pathlib import Path

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.files import atomic, sha256, write_json
from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.simulator import QUARTERS, YEAR, YEAR_MAPPING, Year
from aml_compact_pipeline.sources import simulated
from aml_compact_pipeline.sources.provenance import Marker, head_sha256, read_marker

CUSTOMERS = 2_000


def simulate_year(
    home: Home,
    name: str,
    quarters: int,
    customers: int | None = None,
    seed: int | None = None,
    shift_from: str | None = None,
) -> Marker:
    """Add the drops that `raw/NAME/` lacks, up to `quarters`. What is left out here stays as it began."""
    months, folder = list(YEAR.astype(str)), home.raw / name
    if not 1 <= quarters <= QUARTERS:
        raise UserError(f"Cannot simulate {quarters} quarters. Give --quarters from 1 to {QUARTERS}.")
    if shift_from not in (None, *months):
        raise UserError(f"Give --shift-from a month from {months[0]} to {months[-1]}.")
    size = CUSTOMERS if customers is None else customers
    simulated.check_export(name, size, seed or 0)
    with simulated.lock(home, name):
        path = simulated.simulated_paths(home, name)[2]
        marker = read_marker(path)
        if marker and marker.quarters and folder.is_dir():
            _refuse_changes(marker, name, quarters, customers, seed, shift_from)
        else:
            simulated.refuse_used_name(home, name)
            marker = Marker(rows=size, seed=seed or 0, version=simulated.VERSION, head_sha256="")
        delivered, marker.quarters, marker.shift_from = (
            marker.quarters,
            quarters,
            shift_from or marker.shift_from,
        )
        year = Year(marker.rows, marker.seed, months.index(marker.shift_from) if marker.shift_from else None)
        home.raw.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=home.raw, prefix=".") as scratch:
            for files in islice(year.drops(), delivered, quarters):
                for file, table in files.items():
                    table.to_csv(Path(scratch) / file, index=False, lineterminator="\n")
            written = sorted(Path(scratch).iterdir())
            if taken := [each.name for each in written if (folder / each.name).exists()]:
                raise UserError(
                    f"{folder} already has {taken[0]}, which this drop would replace. Move it away."
                )
            marker.checksums += map(sha256, written)
            marker.head_sha256 = marker.head_sha256 or head_sha256(min(Path(scratch).glob("POSTINGS_*")))
            folder.mkdir(exist_ok=True)
            for each in written:
                each.rename(folder / each.name)
        write_json(path, marker.model_dump())
        if not delivered:
            with atomic(home.raw / f"{name}_Mapping.toml") as mapping:
                mapping.write_text(YEAR_MAPPING.format(folder=name), encoding="utf-8")
    return marker


def _refuse_changes(
    marker: Marker, name: str, quarters: int, customers: int | None, seed: int | None, shift_from: str | None
) -> None:
    """Files that were delivered never change."""
    last = str(YEAR[3 * marker.quarters - 1])
    if customers not in (None, marker.rows) or seed not in (None, marker.seed):
        raise UserError(
            f"{name} began with --customers {marker.rows} and --seed {marker.seed}. Leave both out to go on, "
            "or choose another name."
        )
    if (
        shift_from not in (None, marker.shift_from)
        and min(filter(None, (shift_from, marker.shift_from))) <= last
    ):
        raise UserError(
            f"The files of {name} reach {last}, and that shift would change them. Choose another name"
            + ("." if marker.shift_from and marker.shift_from <= last else ", or a later month.")
        )
    if quarters <= marker.quarters:
        command = shlex.join(["aml-compact", "simulate", name, "--quarters", str(marker.quarters + 1)])
        remedy = (
            f"For the next quarter, run: {command}" if marker.quarters < QUARTERS else "The year is whole."
        )
        raise UserError(f"The files of {name} already reach {last}. {remedy}")
