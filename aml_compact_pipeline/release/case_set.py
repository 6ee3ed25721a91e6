"""What asking a model, and finding its answers, need to know of a set of cases."""

from collections.abc import Mapping
from typing import Any, Protocol

import pandas as pd

from aml_compact_pipeline.sampling import Design


class CaseSet(Protocol):
    """A `Release` is one, and so is a plain table of cases. Answers are kept by the first three names."""

    @property
    def dataset(self) -> str: ...
    @property
    def version(self) -> str: ...
    @property
    def split_name(self) -> str: ...
    @property
    def cases(self) -> pd.DataFrame: ...
    @property
    def design(self) -> Design: ...
    @property
    def typologies(self) -> list[str]: ...
    @property
    def private(self) -> bool: ...

    def setting(self, key: str) -> Any:
        """The value of `section.key` with which the cases were built, or None."""

    def rebuilt_with(self, changes: Mapping[str, Any]) -> str | None:
        """The command that builds the same cases with these settings, where there is one."""
