"""Which datasets a home holds, and the files of each."""

import re
from pathlib import Path

from aml_compact_pipeline.core.errors import UserError, some
from aml_compact_pipeline.core.files import require_file
from aml_compact_pipeline.core.home import GOLDEN_DATASET, Home, check_dataset_name, is_dataset_name
from aml_compact_pipeline.sources.simulator.marker import marks

DEMO = "demo"
AMLWORLD_SETS = ("HI-Small", "LI-Small", "HI-Medium", "LI-Medium", "HI-Large", "LI-Large")

_TABLE = r"(?:\.(?:csv|tsv|txt))?\.(?:csv|tsv|txt|parquet|gz|bz2|xz|zst|zip)"
_ENDINGS = {
    "transactions": rf"_Trans{_TABLE}",
    "patterns": rf"_Patterns{_TABLE}",
    "mapping": r"_Mapping\.toml",
    "simulated": r"_Simulated\.json",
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


def dataset_names(home: Home) -> list[str]:
    found = {name for name, role, _ in _listing(home.raw) if role in ("transactions", "nodes")}
    return sorted({DEMO, *filter(is_dataset_name, found)})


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
    files |= chosen or {}
    # A marker outlives the simulated file that it was written for.
    if "simulated" in files and not (
        "transactions" in files and marks(files["simulated"], files["transactions"])
    ):
        del files["simulated"]
    return files


def refuse_reserved_name(name: str) -> None:
    if name.lower() == GOLDEN_DATASET:
        raise UserError(
            f"The name {name!r} belongs to the golden set. Run 'aml-compact golden' to build that, "
            "or give your files another name."
        )


def raw_files(home: Home, name: str) -> dict[str, Path]:
    files = files_in(home.raw, check_dataset_name(name))
    if "transactions" in files or "nodes" in files:
        return files
    if name == DEMO:
        raise UserError("The demo is simulated on first use. Run: aml-compact build demo")
    remedy = f"Put its transactions in {home.raw / f'{name}_Trans.csv'}"
    if name in AMLWORLD_SETS:
        remedy += f", or run: aml-compact download {name}"
    raise UserError(f"There is no dataset {name!r}; this home has {some(dataset_names(home), 10)}. {remedy}")


def files_around(home: Home, file: Path, chosen: dict[str, Path]) -> tuple[str, dict[str, Path]]:
    """The name and files of the dataset that a file belongs to, wherever it lies, or of one given by name."""
    if not file.exists() and str(file) in dataset_names(home):
        return str(file), raw_files(home, str(file)) | chosen
    for path in (file, *chosen.values()):
        require_file(path)
    name, role = name_and_role(file) or (file.name.partition(".")[0], "transactions")
    files = files_in(file.parent, name, {role: file} | chosen)
    # A shell has already made the file, empty, when the draft is being saved with `>`.
    if "mapping" in files and not files["mapping"].stat().st_size:
        del files["mapping"]
    if not files.keys() & {"transactions", "nodes", "links", "classes"}:
        raise UserError(f"{file.name} has no {name}_Trans.csv beside it. Give the file of transactions.")
    return name, files
