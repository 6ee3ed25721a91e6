"""Groups of settings, and the view of them that a stage gets."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from pydantic import BaseModel, ConfigDict

S = TypeVar("S", bound="Section")


class UndeclaredSettingError(RuntimeError):
    """A stage read a setting that is not in its cache key. It could be served another value's output."""


class Section(BaseModel):
    """Immutable, and strict about names, so that a misspelt setting is refused and not ignored."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    if not TYPE_CHECKING:  # A type checker would take every misspelt name for a setting.

        def __getattr__(self, name: str) -> Any:
            if name in type(self).model_fields:
                raise UndeclaredSettingError(f"The stage does not declare {name} of {type(self).__name__}.")
            return super().__getattr__(name)


class Declared:
    """The sections (`coreset`) and keys (`coreset.design`) that a stage declares. No other can be read."""

    def __init__(self, settings: Section, names: Iterable[str]) -> None:
        keys: dict[str, set[str]] = {}
        for name in names:
            section, _, key = name.partition(".")
            fields = type(getattr(settings, section)).model_fields
            if key and key not in fields:
                raise AttributeError(f"There is no setting {name} to declare.")
            keys.setdefault(section, set()).update([key] if key else fields)
        self._sections = {name: _only(getattr(settings, name), kept) for name, kept in keys.items()}

    def __getitem__(self, kind: type[S]) -> S:
        for section in self._sections.values():
            if type(section) is kind:
                return section
        raise UndeclaredSettingError(f"The stage declares nothing of {kind.__name__}.")

    def as_json(self) -> dict[str, Any]:
        """A file is given by its name, never its path."""
        return {
            name: section.model_dump(mode="json", include=set(vars(section)), warnings=False)
            | {key: value.name for key, value in section if isinstance(value, Path)}
            for name, section in self._sections.items()
        }


def _only(section: Section, keys: set[str]) -> Section:
    copy = section.model_copy()
    for key in set(vars(copy)) - keys:
        del vars(copy)[key]
    return copy
