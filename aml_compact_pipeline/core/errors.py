"""The error for mistakes that a user can mend."""

import importlib
from collections.abc import Iterable
from types import ModuleType


class UserError(ValueError):
    """Its message names the cause and the remedy. The command line prints it without a traceback."""


def some(names: Iterable[object], limit: int = 5) -> str:
    """Quote the first few names for a message, and count the rest."""
    listed = [repr(str(name)) for name in names]
    rest = f" and {len(listed) - limit:,} more" if len(listed) > limit else ""
    return ", ".join(listed[:limit]) + rest


def disk_full(place: object) -> UserError:
    return UserError(
        f"The disk that holds {place} is full. Nothing already built is lost. Free some space "
        "('aml-compact clean' empties work/), then run the same command again."
    )


def require_extra(module: str, extra: str) -> ModuleType:
    """Import a module that only an optional extra installs."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise UserError(
            f"This needs {error.name}, from the '{extra}' extra. "
            f'In the project\'s folder, run: pip install ".[{extra}]"'
        ) from error
