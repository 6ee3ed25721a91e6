"""AML Compact's public API. Importing it loads neither Dagster nor a booster."""

import importlib
import sys
from typing import TYPE_CHECKING, Any

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.moved import MovedModules

if TYPE_CHECKING:
    from aml_compact_pipeline.estimation.estimate import estimate
    from aml_compact_pipeline.features.api import graph_features
    from aml_compact_pipeline.release.locate import load_release
    from aml_compact_pipeline.sampling.coreset import draw_coreset

__all__ = ["UserError", "draw_coreset", "estimate", "graph_features", "load_release"]

# Each is imported on first use, so that a command does not wait for numba or SciPy unless it needs them.
_MODULES = {
    "draw_coreset": "sampling.coreset",
    "estimate": "estimation.estimate",
    "graph_features": "features.api",
    "load_release": "release.locate",
}


sys.meta_path.append(MovedModules())


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)
