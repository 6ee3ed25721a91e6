"""The folder that holds a user's raw files, cache, releases and answers."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from aml_compact_pipeline.core.errors import UserError

GOLDEN_DATASET = "golden"
# Beside a dataset's releases, this file names the one that was last built.
LATEST = ".latest"

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,79}")


def is_dataset_name(name: str) -> bool:
    """A name becomes a folder, a Dagster partition key and part of a git tag, so it must suit all three."""
    return bool(_NAME.fullmatch(name)) and ".." not in name


def check_dataset_name(name: str) -> str:
    if not is_dataset_name(name):
        raise UserError(
            f"{name!r} cannot name a dataset. Use up to 80 letters, digits, '-', '_' and '.', "
            "starting with a letter or digit."
        )
    return name


def user_path(text: str | Path) -> Path:
    """An absolute path from one that a user typed. `Path.expanduser` would raise on an unknown `~name`."""
    return Path(os.path.abspath(os.path.expanduser(text)))  # noqa: PTH100, PTH111


@dataclass(frozen=True)
class Home:
    root: Path

    @classmethod
    def default(cls) -> "Home":
        return cls(user_path(os.environ.get("AML_COMPACT_HOME") or "data"))

    @property
    def raw(self) -> Path:
        return self.root / "raw"

    @property
    def work(self) -> Path:
        return self.root / "work"

    @property
    def releases(self) -> Path:
        return self.root / "releases"

    @property
    def evaluations(self) -> Path:
        return self.root / "evaluations"

    @property
    def audit(self) -> Path:
        return self.root / "audit"

    @property
    def dagster_pointer(self) -> Path:
        """The file that names the folder of the Dagster instance that last ran here."""
        return self.root / ".dagster_home"
