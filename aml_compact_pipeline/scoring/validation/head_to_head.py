"""Champion against challenger. Only the cases on which two models differ can tell between them."""

import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import Self

import numpy as np

from aml_compact_pipeline.core.display import Figure, TextTable
from aml_compact_pipeline.estimation import MAYBE, Metric, Rows
from aml_compact_pipeline.release import census
from aml_compact_pipeline.scoring.figures.base import Subject
from aml_compact_pipeline.scoring.validation.cells import counted
from aml_compact_pipeline.scoring.validation.findings import Cell, Finding, Measurer
from aml_compact_pipeline.scoring.validation.futures import can_plan

# The largest draw that is advised at once.
_MOST = 400
# Among more, the first is the champion, and meets each of the others.
_MOST_MODELS = 3


@dataclass(frozen=True)
class Lead:
    """Of the rows of one label that only one of the two flags."""

    only_first: Metric
    only_second: Metric
    share: Finding | None
    """The first's part of them."""
    more: str | None
    """The one that flags more of them among these rows, if that is established."""
    lasts: bool
    """Whether it is established for periods like these too."""

    @classmethod
    def of(cls, measurer: Measurer, rows: Rows, names: tuple[str, str]) -> Self:
        cells = [Cell(flagged, rows, measurer.chosen) for flagged in (True, False)]
        first, second = map(measurer.rows, cells)
        share = measurer.share(*cells)
        side, later = _side(share), _side(share.alike if share else None)
        return cls(first, second, share, (None, *names)[side], bool(later))

    @property
    def is_level(self) -> bool:
        return self.only_first.low == self.only_first.high == self.only_second.low == self.only_second.high


@dataclass(frozen=True)
class HeadToHead(Figure):
    first: str
    second: str
    both: int
    only_first: int
    only_second: int
    """Flags, counted over all test rows."""
    laundering: Lead
    false_alerts: Lead
    unreviewed: int
    """Those that only one flags, and that a draw could still reach."""
    command: str | None
    """The draw that would tell more, where a lead is not established."""

    @classmethod
    def of(cls, first: Subject, second: Subject) -> Self:
        a, b, whole = first.tally, second.tally, first.tally.sample.census
        own, rival = (np.broadcast_to(each.lines.flagged == 1, whole.rows.shape) for each in (a, b))
        measurer, names = (
            Measurer(a.narrowed(1.0 * (own != rival)), a.flags[0] != b.flags[0]),
            (first.name, second.name),
        )
        laundering, false = Lead.of(measurer, "illicit", names), Lead.of(measurer, "benign", names)
        below = whole.table["label"].isna() & ~census.flags_by_name(whole.table).get("alert", np.False_)
        left = round(whole.rows @ ((own != rival) & below & ~whole.table["drawn"]))
        command = None
        if (
            left
            and first.release
            and not (laundering.lasts and false.lasts)
            and can_plan(first)
            and can_plan(second)
        ):
            waiting = whole.rows @ (whole.table["drawn"] & ~whole.table["answered"])
            draw = ["review", "draw", first.release.dataset, "--between", *names]
            size = min(left, _MOST) + round(waiting)
            command = shlex.join(["aml-compact", *draw, "--size", str(size), "--out", "between.xlsx"])
        both, alone, rival_alone = (
            round(whole.rows @ each) for each in (own & rival, own > rival, rival > own)
        )
        return cls(*names, both, alone, rival_alone, laundering, false, left, command)

    def tables(self) -> list[TextTable]:
        rows = [
            [
                name,
                f"{getattr(self, key):,}",
                *(counted(getattr(each, key)) for each in (self.laundering, self.false_alerts)),
            ]
            for name, key in ((self.first, "only_first"), (self.second, "only_second"))
        ]
        title = f"Where {self.first} and {self.second} differ (both flag another {self.both:,})"
        return [TextTable(["Flagged only by", "Flags", "Laundering", "False alerts"], rows, title)]

    def sentences(self) -> Iterator[str]:
        if not self.only_first + self.only_second:
            yield f"{self.first} and {self.second} flag the very same rows."
            return
        found = self._said(self.laundering, "finds", "laundering")
        yield f"{found} {self._said(self.false_alerts, 'raises', 'false alerts')}"
        if self.command:
            left = f"{self.unreviewed:,} rows that only one of them flags have no review."
            yield f"{left} To tell more, run: {self.command}"

    def _said(self, lead: Lead, verb: str, what: str) -> str:
        if lead.more is None:
            if lead.is_level:
                return f"In these rows, neither of {self.first} and {self.second} {verb} more {what}."
            return f"It is not established whether {self.first} or {self.second} {verb} more {what}."
        other = self.second if lead.more == self.first else self.first
        later = "and that is" if lead.lasts else "but that is not"
        return f"{lead.more} {verb} more {what} than {other}, {later} established for periods like these."


def head_to_head(subjects: Mapping[str, Subject]) -> list[HeadToHead]:
    """Each pair of a bank's predictors that have an answer for every row."""
    known = [
        each
        for each in subjects.values()
        if each.validated
        and each.alone
        and len(each.tally.flags) == 1
        and not np.any(each.tally.lines.flagged == MAYBE)
    ]
    pairs = combinations(known, 2) if len(known) <= _MOST_MODELS else ((known[0], each) for each in known[1:])
    return [HeadToHead.of(a, b) for a, b in pairs if len(a.tally.cases) == len(b.tally.cases)]


def _side(share: Metric | None) -> int:
    return 0 if share is None else 1 if share.low > 0.5 else 2 * (share.high < 0.5)
