"""The months or weeks that cases cover, and the period that a side table's cell names."""

import calendar
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.ledger import Period
from aml_compact_pipeline.core.sheets.cells import Cells
from aml_compact_pipeline.sources.settings import SourceSettings
from aml_compact_pipeline.sources.times import (
    DAY,
    Clock,
    find_date_order,
    local_days,
    local_times,
    with_dashes,
)

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
# 2025.1 is left out: a spreadsheet makes that of 2025.10.
_MONTH_FORMS = (
    r"(?P<year>\d{4})(?:[-/ ]m?|m)(?P<month>\d\d?)",
    r"(?P<year>\d{4})\.?(?P<month>\d\d)",
    r"(?P<month>\d\d?)[-/. ](?P<year>\d{4})",
    rf"(?P<month>{'|'.join(_MONTHS)})[a-z]*[-/. ]*(?P<year>\d\d|\d{{4}})",
)
_GAP_DAYS = 130
_EPOCH = date(1970, 1, 1)
_ZONE = r" *(?:Z|UTC|GMT|[-+]\d\d(?::?\d\d)?|[A-Za-z]+/[\w/-]+)$"


@dataclass(frozen=True)
class Periods:
    kind: Period
    names: list[str]
    days: np.ndarray
    """Each period's first local day, counted from 1970, and then the day after the last."""
    bounds: np.ndarray
    """The same moments, in microseconds of UTC."""

    @classmethod
    def over(cls, times: np.ndarray, kind: Period, zone: str | None) -> "Periods":
        """A month begins at midnight where the bank is."""
        first, last = local_times(np.array([times.min(), times.max()]), zone)
        spans = pd.period_range(first.date(), last.date(), freq={"month": "M", "week": "W", "all": "D"}[kind])
        starts = spans.append(spans[-1:] + 1).to_timestamp()
        starts = starts[[0, -1]] if kind == "all" else starts
        form = {"month": "%Y-%m", "week": "%G-W%V", "all": "all"}[kind]
        bounds = starts.tz_localize(zone or "UTC", np.ones(len(starts), bool), "shift_forward")
        days = starts.as_unit("us").asi8 // DAY
        return cls(kind, [start.strftime(form) for start in starts[:-1]], days, bounds.as_unit("us").asi8)

    def of_times(self, times: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.bounds, times, side="right") - 1

    def named_in(self, column: Cells, settings: SourceSettings) -> np.ndarray:
        """Each cell's period, or -1 outside the data. A cell names a month, a week or a day."""
        cells, positions = column.distinct()
        start, end = (np.searchsorted(self.days, day, "right") - 1 for day in self._days_of(cells, settings))
        cells.refuse(
            (start != end) & (self.kind != "all"),
            f"spans more than one {self.kind}. Set cases.period to what the table has, or to all.",
        )
        inside = (end >= 0) & (start < len(self.names))
        return np.where(inside, start.clip(0), -1)[positions]

    def touched(self, first: np.ndarray, last: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each span of days once for each period that it touches, and that period, or once with -1."""
        start, end = (np.searchsorted(self.days, day, "right") - 1 for day in (first, last))
        start, end = start.clip(0), end.clip(max=len(self.names) - 1)
        counts = (end - start + 1).clip(1)
        at = np.repeat(np.arange(len(first)), counts)
        period = np.arange(len(at)) + (start - counts.cumsum() + counts)[at]
        return at, np.where((end >= start)[at], period, -1)

    def days_named(self, column: Cells, settings: SourceSettings, *beside: Cells) -> np.ndarray:
        """A row for each cell, with the first and the last day that it names.

        The file's dates `beside` it help to tell whether the day or the month comes first.
        """
        cells, positions = column.distinct()
        return np.column_stack(self._days_of(cells, settings, *beside))[positions]

    def far_from(self, first: np.ndarray) -> np.ndarray:
        """The days beyond a long gap, as with a mistyped year. A longer history has no such gap."""
        start, end = self.days[0], self.days[-1]
        days = np.unique(np.r_[first, start, end])
        stretch = np.r_[0, np.cumsum((np.diff(days) > _GAP_DAYS) & ((days[:-1] < start) | (days[1:] > end)))]
        return stretch[days.searchsorted(first)] != stretch[days.searchsorted(start)]

    def _days_of(
        self, cells: Cells, settings: SourceSettings, *beside: Cells
    ) -> tuple[np.ndarray, np.ndarray]:
        """The first and the last day that each cell names."""
        cells.refuse(cells.blank(), "is no period. Write it as 2025-03, 2025-W10 or a date.")
        texts = [text.lower() for text in cells.text.to_pylist()]
        if self.kind == "all" and set(texts) == {"all"}:
            return self.days[:1].repeat(len(texts)), self.days[:1].repeat(len(texts))
        first, length = np.array([_span(text) for text in texts]).T
        if (dated := length == 0).any():
            first[dated], length[dated] = _local_days(cells.where(dated), settings, *beside), 1
            # A spreadsheet turns a month into its first day.
            days = first[dated].astype("datetime64[D]")
            if len(days) > 1 and (days == days.astype("datetime64[M]")).all():
                length[dated] = 28
        return first, first + length - 1


def _local_days(cells: Cells, settings: SourceSettings, *beside: Cells) -> np.ndarray:
    """The bank's day of each date or time. The form of the payments' times applies if it fits."""
    # A day's first or last second names that day in any zone. So does any time, if the bank has no zone.
    ends = r"0?0:00(?::00(?:\.0+)?)?|23:59:59(?:\.9+)?" if settings.time_zone else r"[\d:.]+"
    text = pc.replace_substring_regex(cells.text, rf"(\d)[T ](?:{ends})(?:{_ZONE}|$)", r"\1")
    dates, local = with_dashes(replace(cells, text=text)), {"time_zone": settings.time_zone or "UTC"}

    def read(cells: Cells, **changes: None) -> np.ndarray:
        clock = Clock(settings.model_copy(update=local | changes), lambda: find_date_order([cells, *beside]))
        return local_days(clock.read(cells), settings.time_zone)

    if settings.time_format and "%z" not in settings.time_format.lower():
        with suppress(UserError):
            return read(cells)
    return read(dates, time_format=None)


def _span(text: str) -> tuple[int, int]:
    """The first day and the number of days of a month or a week, or zeros for any other text."""
    with suppress(ValueError):
        if week := re.fullmatch(r"(\d{4})[- ]?w(\d\d?)", text):
            return (date.fromisocalendar(int(week[1]), int(week[2]), 1) - _EPOCH).days, 7
        for form in _MONTH_FORMS:
            if found := re.fullmatch(form, text):
                year = int(found["year"]) + 2000 * (len(found["year"]) == 2)
                month = int(found["month"]) if found["month"].isdigit() else _MONTHS.index(found["month"]) + 1
                return (date(year, month, 1) - _EPOCH).days, calendar.monthrange(year, month)[1]
    return 0, 0
