"""Fetching an AMLworld set from Kaggle."""

import os
import shutil
import sys
from contextlib import redirect_stdout
from pathlib import Path
from unittest.mock import patch

from aml_compact_pipeline.core.errors import UserError, require_extra, some
from aml_compact_pipeline.core.files import atomic, sha256
from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.sources.checksums import ORIGINALS
from aml_compact_pipeline.sources.datasets import AMLWORLD_SETS, files_in

HANDLE = "ealtman2019/ibm-transactions-for-anti-money-laundering-aml"
_NO_SHARED_CACHE = {"DISABLE_KAGGLE_CACHE": "1", "DISABLE_COLAB_CACHE": "1"}
_ENDINGS = {"patterns": "_Patterns.txt", "transactions": "_Trans.csv"}


def set_named(name: str) -> str:
    for known in AMLWORLD_SETS:
        if name.lower().replace("_", "-") == known.lower():
            return known
    raise UserError(f"{name!r} is not an AMLworld set. Choose from {some(AMLWORLD_SETS, 6)}.")


def download(home: Home, name: str) -> dict[Path, str]:
    """Put the set's files in raw/, and say what became of each. A file that is there is never replaced."""
    present, checksums = files_in(home.raw, name), ORIGINALS.get(name, {})
    for role, path in present.items():
        if role in checksums and sha256(path) != checksums[role]:
            raise UserError(
                f"{path} is there already and is not the original. Move it away to download that."
            )
    arrived = {
        role: _fetch(home, name, name + ending, checksums.get(role))
        for role, ending in _ENDINGS.items()
        if role not in present
    }
    checked = "its checksum matches the original" if checksums else "no checksum is known for it"
    outcomes = {present[role]: f"already there; {checked}" for role in _ENDINGS if role in present}
    if "transactions" in arrived and not checksums:
        with atomic(home.raw / f"{name}_Downloaded.txt") as record:
            record.write_text(f"{sha256(arrived['transactions'])}  {name}_Trans.csv\n", encoding="ascii")
    # The transactions go last, since a sensor starts a build as soon as it sees them.
    for fetched in arrived.values():
        with atomic(home.raw / fetched.name) as scratch:
            shutil.move(fetched, scratch)
        outcomes[home.raw / fetched.name] = f"downloaded; {checked}"
    shutil.rmtree(_folder(home, name) / "datasets", ignore_errors=True)
    return outcomes


def _folder(home: Home, name: str) -> Path:
    return home.work / name / "download"


def _fetch(home: Home, name: str, file: str, checksum: str | None) -> Path:
    by_hand = (
        f"To place the files by hand, get {name}_Trans.csv and {name}_Patterns.txt from "
        f"https://www.kaggle.com/datasets/{HANDLE} and put them in {home.raw}"
    )
    folder = _folder(home, name)
    with redirect_stdout(sys.stderr):
        try:
            kagglehub = require_extra("kagglehub", "download")
        except UserError as error:
            raise UserError(f"{error}\n{by_hand}") from error
        try:
            # kagglehub resumes only in its cache. Ours is on raw/'s disk, so nothing is kept twice.
            with patch.dict(os.environ, _NO_SHARED_CACHE, KAGGLEHUB_CACHE=str(folder)):
                path = Path(kagglehub.dataset_download(HANDLE, path=file))
        except Exception as error:  # kagglehub lets the errors of several libraries through
            cause = " ".join(str(error).split())[:300]
            raise UserError(f"Could not download {file}: {cause}\n{by_hand}") from error
    if checksum is not None and sha256(path) != checksum:
        shutil.rmtree(folder / "datasets")
        raise UserError(
            f"{file} arrived with another checksum than the original's, and was deleted.\n{by_hand}"
        )
    return path
