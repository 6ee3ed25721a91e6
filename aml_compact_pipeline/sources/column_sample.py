"""A column's first rows, and what kind of thing they hold."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from aml_compact_pipeline.core.sheets.cells import FLAGS, Cells, are_numbers, plain_word
from aml_compact_pipeline.core.sheets.sheet import Sheet
from aml_compact_pipeline.sources.column_names import words_of
from aml_compact_pipeline.sources.directions import split_marks
from aml_compact_pipeline.sources.settings import SourceSettings
from aml_compact_pipeline.sources.times import WRITTEN, with_dashes

# A few bad cells are for the build to name. They do not change what a column is.
_NEARLY_ALL = 0.9
_CLOCK = r"\d\d?:\d\d"


@dataclass(frozen=True)
class ColumnSample:
    position: int
    cells: Cells

    @property
    def name(self) -> str:
        return self.cells.column

    @cached_property
    def words(self) -> frozenset[str]:
        return words_of(self.name)

    @cached_property
    def filled(self) -> Cells:
        return self.cells.where(~self.cells.blank())

    @cached_property
    def counts(self) -> np.ndarray:
        """How often each value stands, from the most common down."""
        return np.sort(self.filled.text.value_counts().field("counts").to_numpy())[::-1]

    def keywords(self, most: int) -> set[str]:
        """The values in their plain spelling, or none if there are more than `most`."""
        return (
            set(map(plain_word, self.filled.text.unique().to_pylist())) if len(self.counts) <= most else set()
        )

    def is_like(self, pattern: str) -> bool:
        return _nearly_all(self.filled.matches(pattern))

    def is_category(self, most: int) -> bool:
        """An empty column passes, since labels and their like may begin further down."""
        return bool(self.counts[:most].sum() >= _NEARLY_ALL * self.counts.sum()) and not self.has_fractions

    @cached_property
    def is_flag(self) -> bool:
        return len(self.counts) <= 6 and self.keywords(6) <= FLAGS.keys()

    @cached_property
    def is_number(self) -> bool:
        return _nearly_all(are_numbers(split_marks(self.filled)[0]))

    @cached_property
    def has_fractions(self) -> bool:
        return self.is_number and bool(self.filled.matches(r".*[.,](?:[1-9]|\d\d)\D*").any())

    @cached_property
    def has_both_signs(self) -> bool:
        negative = self.filled.matches(r"\W?[-−].*|.*-|\(.*\)")
        return self.is_number and bool(negative.any() and not negative.all())

    @cached_property
    def is_date(self) -> bool:
        """With or without a time of day."""
        dashed = with_dashes(self.filled)
        return _nearly_all(dashed.matches(WRITTEN)) and not _nearly_all(are_numbers(dashed))

    @cached_property
    def has_clock(self) -> bool:
        """Typed files give a date as that day's midnight, which is no time of day."""
        times = with_dashes(self.filled)
        midnight = times.matches(r"[^:]*[ T]0?0:00(?::00(?:\.0+)?)?Z?")
        return bool((times.matches(f".*{_CLOCK}.*") & ~midnight).any())

    @cached_property
    def is_clock(self) -> bool:
        return self.is_like(f"{_CLOCK}.*")


def _nearly_all(found: np.ndarray) -> bool:
    return bool(len(found) and found.mean() >= _NEARLY_ALL)


def sample_columns(sheet: Sheet[SourceSettings]) -> list[ColumnSample]:
    return [ColumnSample(position, cells) for position, cells in sheet.first_batch().items() if cells.column]
