"""Sparing a command the costs of libraries: loading them, and searching their objects for garbage."""

import atexit
import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def loading() -> Iterator[None]:
    """For a command's imports. No collection runs during them, and no later one walks what they made."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


@contextmanager
def uncollected() -> Iterator[None]:
    """For work that makes many small objects, for which the collector would walk all the libraries' own."""
    if pauses := gc.isenabled():
        gc.disable()
    try:
        yield
    finally:
        if pauses:
            gc.enable()


@contextmanager
def own_process() -> Iterator[None]:
    """For a whole command. Python would otherwise walk every object several times over as it exits."""
    atexit.register(gc.freeze)
    try:
        yield
    finally:
        gc.unfreeze()


@contextmanager
def without(library: str) -> Iterator[None]:
    """As if it were not installed, unless it is loaded already. That is what None in `sys.modules` means."""
    modules: dict[str, Any] = sys.modules
    modules.setdefault(library, None)
    try:
        yield
    finally:
        if modules[library] is None:
            del modules[library]
