"""Which datasets a home holds, and the files of each."""

import glob
import re
from contextlib import suppress
from itertools import count, takewhile
from pathlib import Path

from aml_compact_pipeline.core.errors import UserError, some
from aml_compact_pipeline.core.files import require_file
from aml_compact_pipeline.core.home import GOLDEN_DATASET, Home, check_dataset_name, is_dataset_name
from aml_compact_pipeline.sources.provenance import read_marker

DEMO, HARD = "demo", "hard"
READY_MADE = (DEMO, HARD)  # Simulated on first use.
AMLWORLD_SETS = ("HI-Small", "LI-Small", "HI-Medium", "LI-Medium", "HI-Large", "LI-Large")

_TABLE = r"(?:\.(?:csv|tsv|txt))?\.(?:csv|tsv|txt|parquet|gz|bz2|xz|zst|zip)"
_ENDINGS = {
    "transactions": rf"_Trans{_TABLE}",
    "patterns": rf"_Patterns{_TABLE}",
    "mapping": r"_Mapping\.toml",
    "simulated": r"_Simulated\.json",
    "downloaded": r"_Downloaded\.txt",
    # Elliptic's files keep the names that they are published under.
    "nodes": rf"_txs_features{_TABLE}",
    "links": rf"_txs_edgelist{_TABLE}",
    "classes": rf"_txs_classes{_TABLE}",
}


def name_and_role(path: Path) -> tuple[str, str] | None:
    """The dataset that a file's name puts it in, and its role there."""
    for role, ending in _ENDINGS.items():
        if match := re.fullmatch(rf"([^.].*){ending}", path.name, re.IGNORECASE):
            return match[1], role
    return None


def _listing(folder: Path) -> list[tuple[str, str, Path]]:
    paths = sorted(folder.iterdir()) if folder.is_dir() else []
    return [(*found, path) for path in paths if (found := name_and_role(path)) and path.is_file()]


def _maps_bookings(mapping: Path) -> bool:
    """Without parsing it, so that a broken mapping is still a dataset, whose build names the fault."""
    with suppress(OSError):
        return bool(
            re.search(rb"(?m)^\W*bookings\W", mapping.read_bytes().replace(b"\0", b"").replace(b"#", b"x"))
        )
    return False


def _table_role(section: str, number: int) -> str:
    return f"{section}_table" + f"_{number:03}" * (number > 1)


def table_files(files: dict[str, Path], section: str) -> list[Path]:
    roles = (_table_role(section, number) for number in count(1))
    return [files[role] for role in takewhile(files.__contains__, roles)]


def booking_files(files: dict[str, Path]) -> list[Path]:
    return [path for role, path in files.items() if role.startswith("bookings_")]


def files_like(pattern: str, folder: Path) -> set[Path]:
    if (folder / pattern).is_file():
        return {folder / pattern}
    names = glob.glob(pattern, root_dir=folder)  # noqa: PTH207 (Path.glob takes no absolute pattern)
    # An open workbook leaves a lock file beside it.
    return {folder / name for name in names if not Path(name).name.startswith("~$")}


def _mapped_files(path: Path) -> dict[str, Path]:
    """The files that a mapping names, from its own folder. Roles enter the manifest, so they hold no name."""
    from aml_compact_pipeline.sources.mapping import load_mapping

    mapping, folder = load_mapping(path), path.parent

    def named(patterns: tuple[str, ...]) -> list[Path]:
        """In the order of the list, and within a pattern by name, with 9 before 10."""
        found: list[Path] = []
        for pattern in patterns:
            if not (matches := files_like(pattern, folder)):
                raise UserError(f"No file in {folder} is named like {pattern!r}, as {path.name} asks.")
            found += sorted(
                matches, key=lambda file: (re.sub(r"\d+", lambda n: n[0].zfill(20), str(file)), file)
            )
        return list(dict.fromkeys(found))

    bookings = sorted(named(mapping.bookings.files if mapping.bookings else ()))
    files = {f"bookings_{number:03}": file for number, file in enumerate(bookings, 1)}
    for name, table in mapping.side_tables().items():
        files |= {_table_role(name, number): file for number, file in enumerate(named(table.files), 1)}
    for file in files.values():
        require_file(file)
    return files


def with_mapped_files(files: dict[str, Path]) -> dict[str, Path]:
    if "mapping" in files and files["mapping"].stat().st_size:
        files = files | _mapped_files(files["mapping"])
    if "transactions" in files and booking_files(files):
        # The mapping says which files hold the bookings, and this may be one of them.
        files = {role: path for role, path in files.items() if role not in ("transactions", "patterns")}
    # A marker outlives the simulated file that it was written for.
    main = [files["transactions"]] if "transactions" in files else booking_files(files)
    if "simulated" in files and not (main and read_marker(files["simulated"], main[0])):
        files = {role: path for role, path in files.items() if role != "simulated"}
    return files


def dataset_names(home: Home) -> list[str]:
    return sorted({*READY_MADE, *filter(is_dataset_name, _names_in_use(home))})


def is_in_use(home: Home, name: str) -> bool:
    return name in _names_in_use(home)


def _names_in_use(home: Home) -> set[str]:
    return {
        name
        for name, role, path in _listing(home.raw)
        if role in ("transactions", "nodes") or (role == "mapping" and _maps_bookings(path))
    }


def files_in(folder: Path, name: str, chosen: dict[str, Path] | None = None) -> dict[str, Path]:
    """A dataset's files by role. A role in `chosen` is not looked for."""
    files: dict[str, Path] = {}
    for owner, role, path in _listing(folder):
        if owner == name and role not in (chosen or {}):
            if role in files:
                raise UserError(
                    f"Both {files[role].name} and {path.name} could be the {role} of {name}. "
                    f"Move one out of {folder}."
                )
            files[role] = path
    return files | (chosen or {})


def refuse_reserved_name(name: str) -> None:
    if name.lower() == GOLDEN_DATASET:
        raise UserError(
            f"The name {name!r} belongs to the golden set. Run 'aml-compact golden' to build that, "
            "or give your files another name."
        )


def raw_files(home: Home, name: str) -> dict[str, Path]:
    files = with_mapped_files(files_in(home.raw, check_dataset_name(name)))
    if "transactions" in files or "nodes" in files or booking_files(files):
        return files
    if name in READY_MADE:
        raise UserError(f"The dataset {name!r} is simulated on first use. Run: aml-compact build {name}")
    remedy = f"Put its transactions in {home.raw / f'{name}_Trans.csv'}"
    if name in AMLWORLD_SETS:
        remedy += f", or run: aml-compact download {name}"
    raise UserError(f"There is no dataset {name!r}; this home has {some(dataset_names(home), 10)}. {remedy}")


def files_around(home: Home, file: Path, chosen: dict[str, Path]) -> tuple[str, dict[str, Path]]:
    """The name and files of the dataset that a file belongs to, wherever it lies, or of one given by name."""
    if not file.exists() and str(file) in dataset_names(home):
        if str(file) in READY_MADE and not is_in_use(home, str(file)):
            raw_files(home, str(file))
        return str(file), files_in(home.raw, str(file), chosen)
    for path in (file, *chosen.values()):
        require_file(path)
    name, role = name_and_role(file) or (file.name.partition(".")[0], "transactions")
    files = files_in(file.parent, name, {role: file} | chosen)
    # A shell has already made the file, empty, when the draft is being saved with `>`.
    if "mapping" in files and not files["mapping"].stat().st_size:
        del files["mapping"]
    bookings = "mapping" in files and _maps_bookings(files["mapping"])
    if not bookings and not files.keys() & {"transactions", "nodes", "links", "classes"}:
        raise UserError(f"{file.name} has no {name}_Trans.csv beside it. Give the file of transactions.")
    return name, files
