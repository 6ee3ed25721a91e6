"""Keeping the garbage collector off the libraries' own objects, which live as long as the process."""

import atexit
import gc
from collections.abc import Iterator
from contextlib import contextmanager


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
def own_process() -> Iterator[None]:
    """For a whole command. Python would otherwise walk every object several times over as it exits."""
    atexit.register(gc.freeze)
    try:
        yield
    finally:
        gc.unfreeze()
