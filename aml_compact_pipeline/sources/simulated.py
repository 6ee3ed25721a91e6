"""Writing a simulated dataset into a home's `raw/` folder."""

import tempfile
from pathlib import Path

import numpy as np
from filelock import FileLock

from aml_compact_pipeline.core.console import progress
from aml_compact_pipeline.core.errors import UserError, some
from aml_compact_pipeline.core.files import atomic, sha256, write_json
from aml_compact_pipeline.core.home import Home, check_dataset_name
from aml_compact_pipeline.simulator import (
    BLOCK,
    HEADER,
    HIDING,
    MAPPING,
    Shape,
    Speller,
    make_hard,
    make_laundering,
    make_population,
    ordinary_rows,
    write_export,
)
from aml_compact_pipeline.sources.datasets import HARD, READY_MADE, files_in, is_in_use
from aml_compact_pipeline.sources.provenance import Marker, head_sha256, is_simulated, read_marker

VERSION = 1  # Raised whenever the same rows and seed would give other bytes.
DEMO_ROWS = 300_000
MIN_ROWS, MAX_ROWS = 1_000, 200_000_000
MIN_CUSTOMERS, MAX_CUSTOMERS = 300, 1_000_000
_CHUNK = 100_000


def simulate(home: Home, name: str, rows: int, seed: int = 0, hiding: float | None = None) -> None:
    """Write `NAME_Trans.csv`, `NAME_Patterns.txt` and their marker, replacing only an earlier simulation.

    With `hiding` it is a hard set, whose launderers hide that well.
    """
    _check(name, seed, "rows", rows, MIN_ROWS, MAX_ROWS)
    if hiding is not None and not 0 <= hiding <= 1:
        raise UserError(f"--hiding is {hiding:g}. Give a number from 0 to 1, such as {HIDING}.")
    if name == HARD and hiding is None:
        raise UserError(f"The name {HARD!r} is for a set without shortcuts. Add --hard, or choose another.")
    with lock(home, name):
        _write(home, name, rows, seed, hiding)


def simulate_export(home: Home, name: str, customers: int, seed: int = 0) -> Path:
    """Write a bank's export into `raw/NAME/`, with its mapping and marker. Nothing is replaced."""
    check_export(name, customers, seed)
    folder = home.raw / name
    with lock(home, name):
        refuse_used_name(home, name)
        home.raw.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=home.raw, prefix=".") as scratch:
            (draft := Path(scratch) / name).mkdir()
            write_export(draft, customers, seed)
            draft.rename(folder)
        head, checksums = head_sha256(min(folder.glob("bookings_*"))), map(sha256, sorted(folder.iterdir()))
        facts = Marker(rows=customers, seed=seed, version=VERSION, head_sha256=head, checksums=[*checksums])
        write_json(simulated_paths(home, name)[2], facts.model_dump(exclude={"quarters"}, exclude_none=True))
        # The mapping comes last, since it is what makes the files a dataset.
        with atomic(home.raw / f"{name}_Mapping.toml") as mapping:
            mapping.write_text(MAPPING.format(folder=name), encoding="utf-8")
    return folder


def check_export(name: str, customers: int, seed: int) -> None:
    _check(name, seed, "customers", customers, MIN_CUSTOMERS, MAX_CUSTOMERS)


def refuse_used_name(home: Home, name: str) -> None:
    if name in READY_MADE or (home.raw / name).exists() or files_in(home.raw, name):
        raise UserError(f"The name {name!r} is in use in {home.raw}. Choose another, or move its files away.")


def _check(name: str, seed: int, what: str, count: int, least: int, most: int) -> None:
    check_dataset_name(name)
    if not least <= count <= most:
        raise UserError(f"Cannot simulate {count:,} {what}. Give --{what} from {least:,} to {most:,}.")
    if seed < 0:
        raise UserError(f"The seed is {seed}. Give --seed a whole number from 0 up.")


def ensure_ready_made(home: Home, name: str) -> None:
    """Simulate `demo` or `hard` unless the name is in use. Of two callers at once, the second waits."""
    with lock(home, name):
        if not is_in_use(home, name):
            _write(home, name, DEMO_ROWS, 0, HIDING if name == HARD else None)


def simulated_paths(home: Home, name: str) -> tuple[Path, Path, Path]:
    """The transactions, the patterns and the marker."""
    raw = home.raw
    return raw / f"{name}_Trans.csv", raw / f"{name}_Patterns.txt", raw / f"{name}_Simulated.json"


def lock(home: Home, name: str) -> FileLock:
    return FileLock(home.work / ".locks" / f"simulate-{name}.lock")


def _write(home: Home, name: str, rows: int, seed: int, hiding: float | None) -> None:
    transactions, patterns, marker = simulated_paths(home, name)
    _refuse_users_files(home, name)
    # Leaving the block moves the patterns into place, and then the CSV. So a CSV is never seen unmarked.
    with atomic(transactions) as new_transactions, atomic(patterns) as new_patterns:
        _generate(Shape.of(rows), seed, hiding, new_transactions, new_patterns)
        _refuse_users_files(home, name)  # A large set takes minutes, in which a download can arrive.
        transactions.unlink(missing_ok=True)
        patterns.unlink(missing_ok=True)
        facts = Marker(
            rows=rows,
            seed=seed,
            version=VERSION,
            head_sha256=head_sha256(new_transactions),
            size=new_transactions.stat().st_size,
            patterns_sha256=sha256(new_patterns),
            checksums=[sha256(new_transactions)],
            hiding=hiding,
        )
        write_json(marker, facts.model_dump(exclude_unset=True, exclude_none=True))


def _refuse_users_files(home: Home, name: str) -> None:
    transactions, patterns, marker = simulated_paths(home, name)
    present = set(files_in(home.raw, name).values()) - {marker}
    present |= {path for path in (transactions, patterns) if path.exists()}
    if facts := read_marker(marker):
        files = {"transactions": transactions, "simulated": marker}
        if transactions in present and read_marker(marker, transactions) and is_simulated(files):
            present.remove(transactions)
        if patterns in present and sha256(patterns) == facts.patterns_sha256:
            present.remove(patterns)
    if present:
        raise UserError(
            f"{home.raw} holds {some(sorted(path.name for path in present))}, which the simulator did not "
            "write or which has changed since. Choose another name, or move that away first."
        )


def _generate(shape: Shape, seed: int, hiding: float | None, transactions: Path, patterns: Path) -> None:
    rng = np.random.default_rng(seed)
    population = make_population(shape, rng)
    if hiding is None:
        laundering = make_laundering(shape, population, rng)
    else:
        population, laundering = make_hard(shape, population, hiding, rng)
    speller = Speller(population, shape.days)
    patterns.write_bytes(speller.patterns(laundering.attempts))

    ordinary = shape.rows - len(laundering.rows)
    ends = shape.block_ends(ordinary)
    # The ordinary row before which each of the others goes.
    places = np.interp(laundering.written, BLOCK * np.arange(len(ends) + 1), np.append(0, ends)).astype(int)
    with transactions.open("wb") as file:
        file.write(HEADER)
        for start in progress(range(0, ordinary, _CHUNK), "Simulating"):
            stop = min(start + _CHUNK, ordinary)
            blocks = np.searchsorted(ends, np.arange(start, stop), side="right")
            rows = ordinary_rows(shape, population, blocks, rng)
            here = slice(*np.searchsorted(places, [start, stop]))
            file.write(speller.csv(np.insert(rows, places[here] - start, laundering.rows[here])))
