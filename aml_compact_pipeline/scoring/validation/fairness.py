"""Whether a predictor flags one group's innocent parties more often than the others'."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from math import hypot
from typing import Literal, Self

import numpy as np
import pandas as pd

from aml_compact_pipeline.core.display import Block, TextTable, percent
from aml_compact_pipeline.estimation import ALPHA, MAYBE, Metric, Spread, spread_of_share
from aml_compact_pipeline.release import history_of
from aml_compact_pipeline.scoring.figures.base import ScoreFigure, Subject
from aml_compact_pipeline.scoring.tally import Tally
from aml_compact_pipeline.scoring.validation.cells import brief
from aml_compact_pipeline.scoring.validation.drift import groups_in, segment_columns
from aml_compact_pipeline.scoring.validation.findings import Finding
from aml_compact_pipeline.scoring.validation.outcomes import mostly_unseen
from aml_compact_pipeline.scoring.wording import listed

LOOKS = 4
"""In a year."""


@dataclass(frozen=True)
class GroupRate:
    column: str
    group: str
    rows: int
    flag_rate: float
    """Counted, whatever the outcomes."""
    false_positive_rate: Finding
    """The share of its benign rows that are flagged."""
    others: Finding
    """The same for all other rows."""
    established: Literal["higher", "lower"] | None


@dataclass(frozen=True)
class Fairness(ScoreFigure):
    groups: list[GroupRate]
    name: str = field(repr=False)
    parties: str = field(repr=False)

    @classmethod
    def of(cls, subject: Subject) -> Self | None:
        """For a predictor that has an answer for every row."""
        tally, manifest = subject.tally, subject.validated
        if subject.brief or not (subject.release and manifest) or np.any(tally.lines.flagged == MAYBE):
            return None
        lines = tally.sample.census.table
        if not segment_columns(lines) or (history := history_of(subject.release)) is None:
            return None
        party = pd.factorize(history["party"].to_numpy()[lines["row"]])[0]
        return cls(list(group_rates(tally, party)), subject.name, f"{manifest.unit}s")

    def tables(self) -> list[TextTable]:
        rows = [
            [
                f"{each.column}: {each.group}",
                f"{each.rows:,}",
                percent(each.flag_rate),
                brief("", each.false_positive_rate),
                each.established or "not established",
            ]
            for each in self.groups
        ]
        return [TextTable(["Group", "Rows", "Flagged", "Of the innocent", "Against the others"], rows)]

    def sentences(self) -> list[str]:
        return self.findings({self.name: self})

    @classmethod
    def beside(cls, figures: Mapping[str, Self]) -> list[Block]:
        tables = (
            replace(each.tables()[0], title=f"{name}: false positives by group")
            for name, each in figures.items()
        )
        return [*tables, *cls.findings(figures)]

    @classmethod
    def findings(cls, figures: Mapping[str, Self]) -> list[str]:
        said = [sentence for name, each in figures.items() for sentence in each._differences(name)]
        if level := [name for name, each in figures.items() if not each.differs]:
            said.append(
                f"For {listed(level)}, no difference between groups' false-positive rates is established, "
                "which does not show that there is none."
            )
        return said

    @property
    def differs(self) -> bool:
        return any(each.established for each in self.groups)

    def _differences(self, name: str) -> Iterator[str]:
        """A lower rate is not said where another group's higher one accounts for it."""
        higher = {each.column for each in self.groups if each.established == "higher"}
        for each in self.groups:
            if each.established == "higher" or (each.established and each.column not in higher):
                yield (
                    f"{name} flags innocent {self.parties} {'more' if each.column in higher else 'less'} "
                    f"often where {each.column} is {each.group}: {brief('', each.false_positive_rate)}, "
                    f"against {brief('', each.others)} elsewhere."
                )


def group_rates(tally: Tally, party: np.ndarray) -> Iterator[GroupRate]:
    """`party` is by line of the census. A year's comparisons share one chance of a false finding."""
    lines = tally.sample.census.table
    groupings = {column: groups_in(lines, column) for column in segment_columns(lines)}
    strict = ALPHA / LOOKS / sum(len(names) if len(names) > 2 else 1 for _, names in groupings.values())
    for column, (codes, names) in groupings.items():
        of_cases = pd.Series(codes, lines["row"])[tally.cases["row"]].to_numpy()
        for code, name in enumerate(names):
            own, rest = (
                _Side(tally, party, (codes == code) == inside, (of_cases == code) == inside)
                for inside in (True, False)
            )
            a, b = own.rate(strict), rest.rate(strict)
            yield GroupRate(
                column,
                name,
                rows=int(own.lines.sum()),
                flag_rate=float(own.flagged.sum() / own.lines.sum()),
                false_positive_rate=own.finding(),
                others=rest.finding(),
                established="higher" if _above(a, b) else "lower" if _above(b, a) else None,
            )


def _above(a: tuple[Metric, Spread], b: tuple[Metric, Spread]) -> bool:
    """Unknown outcomes count in full, and the two groups' chance errors add in squares."""
    return a[0].low - b[0].high > hypot(a[1].below, b[1].above)


@dataclass(frozen=True)
class _Side:
    tally: Tally
    party: np.ndarray
    lines: np.ndarray
    cases: np.ndarray

    @property
    def flagged(self) -> np.ndarray:
        return self.lines & (self.tally.lines.flagged == 1)

    def finding(self) -> Finding:
        rows, spread = self.rate(ALPHA)
        partial = mostly_unseen(self.tally.narrowed(1.0 * self.lines)) or None
        return Finding(rows.value, rows.low, rows.high, spread.around(rows, additive=True), partial)

    def rate(self, alpha: float) -> tuple[Metric, Spread]:
        """The flags are counted, so only the laundering among them and among the rest is estimated."""
        tally, flags, rows = self.tally.narrowed(1.0 * self.lines), self.flagged.sum(), self.lines.sum()
        found, missed = (tally.total(each, "illicit", self.cases, alpha / 2) for each in (True, False))

        def share(among_flags: float, among_rest: float) -> float:
            false = max(flags - among_flags, 0)
            return float(false / (false + max(rows - flags - among_rest, 0))) if false else 0.0

        low, high = share(found.high, missed.low), share(found.low, missed.high)
        value = min(max(share(found.value, missed.value), low), high)
        unsure = tally.sample.census.table["label"].ne(1).to_numpy(bool, na_value=True)
        repeats = np.bincount(self.party[self.flagged & unsure])
        # A small group may by chance show none of the parties that are flagged again and again.
        everywhere = np.bincount(self.party[(tally.lines.flagged == 1) & unsure])
        effect = max(1.0, *(float(each @ each / max(each.sum(), 1)) for each in (repeats, everywhere)))
        innocent = max(rows - found.value - missed.value, 1)
        return Metric(value, low, high), spread_of_share(low, high, innocent, effect, alpha)
