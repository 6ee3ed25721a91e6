"""AML Compact's public API. `__init__.pyi` lists it, and each name is imported when it is first used."""

import sys

import lazy_loader

from aml_compact_pipeline.moved import MovedModules

sys.meta_path.append(MovedModules())
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
