"""The one small contract that every stage keeps."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from aml_compact_pipeline.home import Home

if TYPE_CHECKING:
    from aml_compact_pipeline.settings import Settings

# JSON facts for people. The Dagster UI shows each one; a list of dicts becomes a table.
Summary = dict[str, Any]


@dataclass(frozen=True)
class Task:
    """What a stage is given. It writes its files into `out`, and the UI shows each PNG among them."""

    home: Home
    dataset: str
    settings: "Settings"
    inputs: Mapping[str, Path]
    """The output folder of each stage that this one reads."""
    out: Path


@dataclass(frozen=True)
class Stage:
    """A step whose output depends only on what is declared here, and so can be reused."""

    name: str
    version: int
    """Raised whenever the same inputs and settings would give another output."""
    description: str
    run: Callable[[Task], Summary]
    inputs: tuple[str, ...] = ()
    settings: tuple[str, ...] = ()
    """Sections (`coreset`) or single keys (`coreset.design`)."""
    libraries: tuple[str, ...] = ()
    """Distributions that can change the output, besides numpy and pyarrow."""
    outside: Callable[[Home, str, "Settings"], Mapping[str, Path]] | None = None
    """The users' files that the stage reads, by role. Their content enters the key."""
