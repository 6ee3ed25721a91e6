"""The versions of the libraries that enter a stage's key."""

from collections.abc import Iterable
from functools import cache
from importlib import metadata

# Each call would parse the library's whole description again.
version = cache(metadata.version)


def library_versions(names: Iterable[str]) -> dict[str, str]:
    return {name: _version(name) for name in sorted(names)}


def _version(library: str) -> str:
    """XGBoost is one library under two distribution names."""
    try:
        return version(library)
    except ModuleNotFoundError:
        return version("xgboost-cpu") if library == "xgboost" else "absent"
