"""When each limit was set, and what could have been known by then, as far as a home's journal tells."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from aml_compact_pipeline.release import JournalEntry
from aml_compact_pipeline.scoring.validation.cells import number
from aml_compact_pipeline.scoring.validation.outcomes import limit_title
from aml_compact_pipeline.scoring.wording import listed


@dataclass(frozen=True)
class LimitOrigin:
    """Of a limit, or of a model's threshold."""

    title: str
    value: str
    since: str
    """The time of the first build that had this value."""
    beforehand: bool | None
    """Whether no earlier build had results for any of these test periods. None where that is not known."""
    seen: str
    others: list[str]
    """The other values that builds have had."""


def origins(entries: Sequence[JournalEntry], period: str | None) -> Iterator[LimitOrigin]:
    """Of each limit that any build had, since dropping one that fails is the easiest way to pass."""
    for name in dict.fromkeys(name for each in reversed(entries) for name in each.limits):
        values = [each.limits.get(name) for each in entries]
        yield _origin(entries, limit_title(name, period), values, partial(number, name))


def threshold_origins(entries: Sequence[JournalEntry], models: Sequence[str]) -> Iterator[LimitOrigin]:
    """Only of those that have moved. A threshold that is fitted to the results flatters them too."""
    for name in (name for name in models if name in entries[-1].thresholds):
        values = [each.thresholds.get(name) for each in entries]
        if (found := _origin(entries, f"The threshold of {name}", values, "{:,.10g}".format)).others:
            yield found


def _origin(
    entries: Sequence[JournalEntry], title: str, values: list[float | None], shown: Callable[[float], str]
) -> LimitOrigin:
    value, tested = values[-1], entries[-1].periods
    dropped = max(at for at, each in enumerate(values) if each is not None) + 1
    first = entries[at := dropped if value is None else values.index(value)]
    others = [shown(each) for each in dict.fromkeys(values) if each is not None and each != value]
    # Releases that were only found in the home may have come in any order.
    earlier = entries[:at] if first.built else [each for each in entries if not each.built]
    bearing = [each for each in earlier if not (tested and each.periods) or {*tested} & {*each.periods}]
    beforehand: bool | None
    if not first.built:
        beforehand, seen = None, "Not known. It was set before the record began."
    elif bearing:
        periods = [name for name in tested if any(name in each.periods for each in bearing)]
        which = f" for {span_of(periods)}" if periods else ""
        beforehand, seen = False, f"Yes. Results{which} had been built, and may have been seen."
    elif first.reviewed:
        beforehand, seen = None, f"No result had been built, but {first.reviewed:,} reviews had come in."
    else:
        beforehand, seen = True, "Not here: none had been built."
    since = f"{first.built:%Y-%m-%d %H:%M} UTC" if first.built else "not known"
    return LimitOrigin(title, "(dropped)" if value is None else shown(value), since, beforehand, seen, others)


def span_of(periods: Sequence[str]) -> str:
    return " to ".join(dict.fromkeys([periods[0], periods[-1]]))


def summary(found: Sequence[LimitOrigin]) -> str:
    """For the first page."""
    if late := [each.title.partition(",")[0] for each in found if each.beforehand is False]:
        names = listed([each[0].lower() + each[1:] for each in late])
        return f"Set, changed or dropped after results had been built, which may have been seen: {names}."
    if not found or any(each.beforehand is None for each in found):
        return "The record cannot show that the limits were set before any result was seen."
    when = max(each.since for each in found)[:10]
    return f"The limits were on record by {when}, before any result of the test had been built here."
