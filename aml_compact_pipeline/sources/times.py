"""Times as people and programs write them, read into microseconds since the epoch."""

import zoneinfo
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.sheets.cells import Cells, mask
from aml_compact_pipeline.sources.settings import SourceSettings

SECOND = 1_000_000
DAY = 86_400 * SECOND
_NANOSECONDS = {
    "nanoseconds": 1, "microseconds": 10**3, "milliseconds": 10**6, "seconds": 10**9,
    "minutes": 60 * 10**9, "hours": 3_600 * 10**9, "days": 1_000 * DAY,
}  # fmt: skip
_SPREADSHEET_EPOCH = 25_569  # the serial day of 1970-01-01
_USUAL_SECONDS = (315_532_800, 4_102_444_800)  # 1980 to 2100: narrow enough to tell the epoch units apart
_DIGITS_OF_A_DATE = r"^\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])([01]\d|2[0-3])[0-5]\d$"
_MONTHS = pa.array(["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"])
WRITTEN = (
    r"(?i)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(?P<first>\d{1,4}|[a-z]{3,9})[-/. ]+(?P<second>\d{1,2}|[a-z]{3,9})[-/., ]+(?P<third>\d{1,4})"
    r"(?:[T ,]+(?P<hour>\d{1,2}):(?P<minute>\d\d)(?::(?P<seconds>\d\d)(?:[.,](?P<fraction>\d+))?)?"
    r"[\s\x{a0}\x{202f}]*(?P<half>[ap]m)?)?"
    r" *(?P<zone>Z|UTC|GMT|(?:UTC|GMT)?[-+]\d\d?(?::?\d\d)?|[a-z]+/[a-z_/-]+)?$"
)
_ENDS_IN_A_CLOCK = r".*[T ](?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d"
# No epoch time from 1980 to 2100 has eight or fourteen digits, and no other order of a date fits this.
COMPACT = r"((?:19|20)\d\d)(0[1-9]|1[0-2])([0-3]\d)"
_UNREADABLE = (
    "is not a time that can be read. Write it as 2024-03-01 14:05:00+01:00, give its form in "
    "source.time_format, or remove the row if it is no transfer."
)
_ORDER_REMEDY = "Add --set source.date_order=day-first or --set source.date_order=month-first."


def _whole(text: pa.Array) -> np.ndarray:
    """Digits as numbers, and anything else as 0."""
    return pc.if_else(pc.ascii_is_decimal(text), text, "0").cast(pa.int64()).to_numpy()


def _month_named(text: pa.Array) -> np.ndarray:
    names = pc.utf8_slice_codeunits(pc.ascii_lower(text), 0, 3)
    return pc.index_in(names, _MONTHS).fill_null(-1).to_numpy() + 1


def _parts(cells: Cells) -> dict[str, pa.Array]:
    found = pc.extract_regex(cells.text, WRITTEN)
    cells.refuse_unreadable(mask(found.is_null()), _UNREADABLE)
    return {part.name: found.field(part.name) for part in found.type}


def with_dashes(cells: Cells) -> Cells:
    """20250331 as 2025-03-31, and 20250331T140500 or 20250331140500 as 2025-03-31 14:05:00."""
    if not mask(pc.ascii_is_decimal(pc.utf8_slice_codeunits(cells.text, 0, 8))).any():
        return cells
    clock = r"[T ]?(\d\d)(\d\d)(\d\d)"
    text = pc.replace_substring_regex(cells.text, rf"^{COMPACT}{clock}($|\D)", r"\1-\2-\3 \4:\5:\6\7")
    return replace(cells, text=pc.replace_substring_regex(text, rf"^{COMPACT}($|[T ])", r"\1-\2-\3\4"))


def _needs_order(parts: dict[str, pa.Array]) -> np.ndarray:
    first, second = parts["first"], parts["second"]
    short = mask(pc.binary_length(first)) <= 2
    return short & mask(pc.ascii_is_decimal(second))


def local_days(times: np.ndarray, zone: str | None) -> np.ndarray:
    """Counted from 1970."""
    return local_times(times, zone).asi8 // DAY


def local_times(times: np.ndarray, zone: str | None) -> pd.DatetimeIndex:
    """What the bank's clocks showed."""
    return pd.DatetimeIndex(times.astype("datetime64[us]"), tz="UTC").tz_convert(zone).tz_localize(None)


def find_date_order(column: Iterable[Cells]) -> str:
    """Day or month first, from the first date that only one order explains, however far down it is."""
    doubtful: Cells | None = None
    for batch in column:
        cells = batch.distinct()[0]
        cells = cells.where(cells.matches(r"\D*\d\d?[-/. ]+\d\d?[-/., ].*"))
        parts = _parts(cells)
        cells.refuse(
            _needs_order(parts) & (mask(pc.binary_length(parts["third"])) < 4),
            "has a two-digit year, which may be first or last. Add --set source.date_order=day-first, "
            "month-first or year-first.",
        )
        first, second = _whole(parts["first"]), _whole(parts["second"])
        if (telling := _needs_order(parts) & (np.maximum(first, second) > 12)).any():
            return "day-first" if first[telling.argmax()] > 12 else "month-first"
        if doubtful is None and (unclear := _needs_order(parts) & (first != second)).any():
            doubtful = cells.where(unclear)
    if doubtful is not None:
        doubtful.fail(0, f"may have the day or the month first, and no other date tells. {_ORDER_REMEDY}")
    return "day-first"


@dataclass
class Clock:
    """Reads one time column, batch after batch."""

    settings: SourceSettings
    date_order: Callable[[], str]
    """Called only if a date needs it, since finding it may take a pass over the file."""
    seen: Counter[str] = field(default_factory=Counter)
    midnights: set[int] = field(default_factory=set)
    """The days, from 1970, whose start lies between some time as it is written and as it is in UTC."""

    def read(self, batch: Cells) -> np.ndarray:
        cells, positions = batch.distinct()
        cells.refuse(cells.blank(), "is no time. Fill it in, or remove the row.")
        if self.settings.time_format:
            return self._formatted(cells, self.settings.time_format)[positions]
        cells = with_dashes(cells) if self.settings.time_unit == "auto" else cells
        counted = cells.matches(r"\d{1,19}(?:[.,]\d+)?")
        if counted.all():
            return self._counted(cells)[positions]
        cells.refuse(counted, "is a number among written times. Write every time in one way.")
        return self._written(cells)[positions]

    def notes(self) -> list[str]:
        notes = {
            "zoned": "Times were converted to UTC.",
            "day-first": "Dates were read with the day first.",
            "month-first": "Dates were read with the month first.",
            "repeated": "Some local times fall in the hour that repeats when clocks go back. "
            "They were read as the earlier of the two.",
        }
        return [note for kind, note in notes.items() if self.seen[kind]]

    def _counted(self, cells: Cells) -> np.ndarray:
        text = pc.replace_substring(cells.text, ",", ".")
        values = text.cast(pa.float64()).to_numpy()
        unit = self.settings.time_unit
        if unit == "spreadsheet":
            # A serial day holds a time only to within a rounding error.
            nanoseconds, values = 10**9, np.round((values - _SPREADSHEET_EPOCH) * 86_400)
        elif unit == "auto":
            epoch_units = (10**9, 10**6, 10**3, 1)
            nanoseconds = next((n for n in epoch_units if values[0] * n < _USUAL_SECONDS[1] * 1e9), 1)
            seconds = values * nanoseconds / 1e9
            cells.refuse(
                (seconds < _USUAL_SECONDS[0]) | (seconds >= _USUAL_SECONDS[1]),
                "is a number but no epoch time. Say what it counts, as in --set source.time_unit=seconds "
                "(or hours, days, spreadsheet), or give its form, as in --set source.time_format=%d%m%Y.",
            )
            # 2401131000 is 13 January 2024 at ten, or a second in 2046. True epoch times soon break the form.
            if nanoseconds == 10**9 and mask(pc.match_substring_regex(text, _DIGITS_OF_A_DATE)).all():
                cells.refuse(
                    seconds >= 2e9,
                    "could be epoch seconds after 2033, or a date and time run together. Add --set "
                    "source.time_unit=seconds, or --set source.time_format=%y%m%d%H%M.",
                )
        else:
            nanoseconds = _NANOSECONDS[unit]
        cells.refuse(values * nanoseconds > 9e18, "is too far in the future. Check source.time_unit.")
        if unit == "spreadsheet":
            return self._in_utc(cells, values.astype(np.int64) * SECOND, pa.repeat("", len(values)))
        if nanoseconds == 1:  # more digits than a float holds
            return _whole(pc.replace_substring_regex(text, r"\..*", "")) // 1_000
        return np.round(values * (nanoseconds // 1_000)).astype(np.int64)

    def _formatted(self, cells: Cells, form: str) -> np.ndarray:
        try:
            times = pd.to_datetime(cells.text.to_pandas(), format=form, errors="coerce", utc=True)
        except ValueError as error:
            raise UserError(f"source.time_format is not a strptime format: {error}.") from None
        cells.refuse(times.isna().to_numpy(), f"does not fit source.time_format, {form!r}. Correct either.")
        zone = "Z" if "%z" in form.lower() else ""
        return self._in_utc(cells, times.dt.as_unit("us").array.asi8, pa.repeat(zone, len(times)))

    def _written(self, cells: Cells) -> np.ndarray:
        if cells.matches(_ENDS_IN_A_CLOCK).all():
            return self._by_date(cells)
        parts = _parts(cells)
        hour, minute, seconds = (_whole(parts[name]) for name in ("hour", "minute", "seconds"))
        half = pc.ascii_lower(parts["half"])
        twelve_hour = mask(pc.not_equal(half, ""))
        impossible = (hour > np.where(twelve_hour, 12, 23)) | (minute > 59) | (seconds > 60)
        cells.refuse(impossible, "is not a time of day. Correct it.")
        hour = np.where(twelve_hour, hour % 12 + 12 * mask(pc.equal(half, "pm")), hour)
        fraction = _whole(pc.utf8_slice_codeunits(pc.utf8_rpad(parts["fraction"], 6, "0"), 0, 6))
        local = self._days(cells, parts) * DAY + ((hour * 60 + minute) * 60 + seconds) * SECOND + fraction
        return self._in_utc(cells, local, parts["zone"])

    def _by_date(self, cells: Cells) -> np.ndarray:
        """Times to the second nearly all differ, but their dates are few, and each is read once."""
        date = pc.utf8_slice_codeunits(cells.text, 0, -8).dictionary_encode().indices.to_numpy()
        firsts = cells.where(~pd.Index(date).duplicated())
        clock = pc.replace_substring(pc.utf8_slice_codeunits(cells.text, -8), ":", "")
        hour, rest = np.divmod(_whole(clock), 10_000)
        seconds = hour * 3_600 + rest // 100 * 60 + rest % 100
        local = self._days(firsts, _parts(firsts))[date] * DAY + seconds * SECOND
        return self._in_utc(cells, local, pa.repeat("", len(local)))

    def _days(self, cells: Cells, parts: dict[str, pa.Array]) -> np.ndarray:
        first, second, third = (_whole(parts[name]) for name in ("first", "second", "third"))
        named_first, named_second = _month_named(parts["first"]), _month_named(parts["second"])
        unclear, order = _needs_order(parts), str(self.settings.date_order)
        if unclear.any() and order == "auto":
            order = self.date_order()
        self.seen[order] += int(unclear.any())
        year_first = (first > 99) | ((order == "year-first") & (third < 100) & (named_first == 0))
        month_first = (named_first > 0) | (unclear & (order == "month-first"))
        year = np.where(year_first, first, third)
        year = np.where(year < 100, 1969 + (year - 69) % 100, year)  # POSIX's rule for two digits
        month = np.where(month_first, first + named_first, second + named_second)
        day = np.select([year_first, month_first], [third, second], first)
        months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
        dates = months.astype("datetime64[D]") + (day - 1)
        bad = (month < 1) | (month > 12) | (dates.astype("datetime64[M]") != months)
        bad |= unclear & (order == "year-first") & ~year_first
        cells.refuse(bad & unclear, f"is not a date when read {order}. Correct it, or set source.date_order.")
        cells.refuse(bad, "is not a date. Correct it.")
        cells.refuse((year < 1900) | (year > 2200), "is outside the years 1900 to 2200. Correct it.")
        return dates.astype(np.int64)

    def _in_utc(self, cells: Cells, local: np.ndarray, zones: pa.Array) -> np.ndarray:
        distinct, positions = replace(cells, text=zones).distinct()
        times = local.copy()
        for position, written in enumerate(distinct.text.to_pylist()):
            chosen = positions == position
            zone = written or self.settings.time_zone
            self.seen["zoned" if zone else "plain"] += 1
            if self.seen["zoned"] and self.seen["plain"]:
                cells.refuse(
                    chosen,
                    f"has {'a' if zone else 'no'} time zone, unlike earlier times. Name the zone of those "
                    "that have none, as in --set source.time_zone=Europe/London (or UTC).",
                )
            if zone:
                times[chosen] = self._from_zone(cells.where(chosen), local[chosen], zone, bool(written))
        self.midnights.update(
            np.unique(np.maximum(times, local)[times // DAY != local // DAY] // DAY).tolist()
        )
        return times

    def _from_zone(self, cells: Cells, local: np.ndarray, zone: str, written: bool) -> np.ndarray:
        if written and "/" not in zone:
            offset = zone.upper().lstrip("ZUTCGM")
            if offset[1:].isdigit() and len(offset) == 4:
                cells.fail(0, "has an offset that may be hours or minutes. Write it as in -04:00.")
            digits = offset[1:].replace(":", "") or "0"
            hours, minutes = divmod(int(digits), 100) if len(digits) > 2 else (int(digits), 0)
            if hours > 14 or minutes > 59:
                cells.fail(0, "has an impossible offset from UTC. Correct it.")
            return local - (-1 if offset[:1] == "-" else 1) * (hours * 60 + minutes) * 60 * SECOND
        try:
            rules = zoneinfo.ZoneInfo(zone)
        except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
            cells.fail(0, "has an unknown time zone. Write it as in Europe/London or +01:00.")
        index = pd.DatetimeIndex(local.astype("datetime64[us]"))
        summer, winter = (
            index.tz_localize(rules, np.full(len(index), choice), "shift_forward") for choice in (True, False)
        )
        # A date alone stands for its day's first moment, also where clocks skip midnight.
        skipped = (summer.tz_localize(None) != index) & (local % DAY != 0)
        cells.refuse(skipped, f"does not exist in {zone}, where clocks skip it. Check the time zone.")
        self.seen["repeated"] += (summer != winter).any()
        return np.minimum(summer.asi8, winter.asi8)
