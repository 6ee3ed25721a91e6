"""The one small contract that every stage keeps."""

import threading
import uuid
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, TypeVar

from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.core.settings import Declared
from aml_compact_pipeline.core.units import load_part

T = TypeVar("T")
_making = threading.RLock()

# JSON facts for people. The Dagster UI shows each one; a list of dicts becomes a table.
# Sentences under `warnings` are shown by every build that uses the output, whether made or reused.
Summary = Mapping[str, Any]


@dataclass(frozen=True)
class Task:
    """What a stage is given. It writes its files into `out`, and the UI shows each PNG among them."""

    home: Home
    dataset: str
    settings: Declared
    inputs: Mapping[str, Path]
    """The output folder of each stage that this one reads."""
    out: Path
    files: Mapping[str, Path] = field(default_factory=dict)
    """The stage's `outside` files, as they were hashed."""
    parts: Mapping[str, Mapping[str, Path]] = field(default_factory=dict)
    """The folders of the parts that earlier steps of this stage made, by step and part."""
    on_cluster: bool = False
    run_id: str = field(default_factory=lambda: uuid.uuid4().hex)
    """The same for all the parts of one run of a stage."""

    def once(self, make: Callable[..., T], *arguments: Hashable) -> T:
        """`make(self, *arguments)`, which is kept for the stage's other parts that this process runs."""
        with _making:
            made, key = _made_once(self.run_id), (make, *arguments)
            if key not in made:
                made[key] = make(self, *arguments)
            return made[key]


# A worker may serve two builds in turn, and is not told when one is killed.
@lru_cache(maxsize=2)
def _made_once(run_id: str) -> dict[Hashable, Any]:
    return {}


def forget_shared() -> None:
    """Let go of what `Task.once` has kept."""
    _made_once.cache_clear()


@dataclass(frozen=True)
class Step:
    """Work within a stage, in parts that are saved one by one and can run on different machines."""

    name: str
    run: Callable[[Task, str], Summary]
    parts: Callable[[Task], list[str]] = lambda task: ["all"]
    small: Callable[[Task], bool] = lambda task: False
    """Whether the parts fit in memory together, so that one machine can run them side by side."""
    in_forks: bool = False
    """Whether the parts are small and of pure Python, so that one machine runs them in forks."""
    before_forks: Callable[[Task], object] = lambda task: None
    """Opens what they all need."""


def deferred(name: str) -> Callable[..., Any]:
    """The function `module:member`, imported when it is called, so that declaring a stage loads little."""
    return partial(_call, name)


def _call(name: str, *arguments: Any) -> Any:
    return load_part(name)(*arguments)


@dataclass(frozen=True)
class NotApplicable:
    """What a check gives where it has nothing to judge, so that this is not shown as a plain pass."""

    reason: str


# Given the finished task, a check says what is wrong, if anything. Its docstring says what should hold.
Check = Callable[[Task], str | NotApplicable | None]


@dataclass(frozen=True)
class Stage:
    """Work whose output depends only on what is declared here, and so can be reused."""

    name: str
    version: int
    """Raised whenever the same inputs and settings would give another output."""
    description: str
    run: Callable[[Task], Summary]
    inputs: tuple[str, ...] = ()
    settings: tuple[str, ...] = ()
    """Sections (`coreset`) or single keys (`coreset.design`). The stage can read no other."""
    libraries: tuple[str, ...] = ()
    """Distributions that can change the output, besides numpy, pandas, pyarrow and scipy."""
    chosen_libraries: Callable[[Declared], Iterable[str]] = lambda settings: ()
    """Those that only some settings call for."""
    outside: Callable[[Home, str, Declared], Mapping[str, Path]] | None = None
    """The users' files that the stage reads, by role. Their content enters the key."""
    steps: tuple[Step, ...] = ()
    """Run in order, before `run`."""
    checks: Mapping[str, Check] = field(default_factory=dict)
    """A failure blocks later stages."""
    records_provenance: bool = False
    """Whether the output tells how its inputs were made, so that their content alone cannot key it."""
