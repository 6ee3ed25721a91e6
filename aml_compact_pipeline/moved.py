"""Modules that were released under one name and now live in another layer."""

import importlib
import sys
from collections.abc import Sequence
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

_MOVED = {"aml_compact_pipeline.estimation.predictions": "aml_compact_pipeline.scoring.predictions"}


class MovedModules(MetaPathFinder, Loader):
    """Answers an old name with the new module. A file at the old place would import against the layers."""

    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        return ModuleSpec(fullname, self) if fullname in _MOVED else None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = importlib.import_module(_MOVED[module.__name__])
