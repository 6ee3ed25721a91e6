"""What a figure of a score is, and what it is computed from.

To add one, subclass `ScoreFigure` in a file of this folder, and give `results.Performance` a field of that
type. `cost.py` is a short example.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import nan
from typing import Any, ClassVar, Self, TypeVar

import pandas as pd

from aml_compact_pipeline.core.display import Block, Figure, percent
from aml_compact_pipeline.estimation import Entrant, Estimate, Metric, estimate_counts
from aml_compact_pipeline.release import Manifest, Release
from aml_compact_pipeline.scoring.gating import Gating
from aml_compact_pipeline.scoring.tally import Tally
from aml_compact_pipeline.scoring.withholding import Withholds
from aml_compact_pipeline.scoring.wording import UNNAMED, ends

METRICS = ("precision", "recall", "f1")
MOST_GROUPS = 50

_F = TypeVar("_F", bound="ScoreFigure")


@dataclass(frozen=True)
class Subject:
    """One predictor's runs, and all else that its figures may be computed from."""

    tally: Tally
    interval: str
    name: str = UNNAMED
    release: Release | None = None
    rules: Tally | None = None
    """The ledger's own alerts, if it has any."""
    grouping: pd.Series | None = None
    """With `--by`, each case's value by its id."""
    brief: bool = False
    """Whether to leave out the figures that are slow to compute."""
    among_many: bool = False
    """Whether to leave out its bars and its typologies by attempt, which a long comparison does not show."""
    gating: Gating | None = None
    entrant: Entrant | None = None
    """Its answers on the whole table of cases. Behind the gate, they may go further than `tally`."""
    _figures: dict[type, Any] = field(default_factory=dict, init=False)

    def figure(self, kind: type[_F]) -> _F | None:
        """Each is computed once, so one figure may build on another."""
        if kind not in self._figures:
            self._figures[kind] = kind.of(self) if self.alone or not kind.needs_all_cases else None
        return self._figures[kind]

    @cached_property
    def estimate(self) -> Estimate:
        return estimate_counts(self.tally.counts, self.interval, self.tally.sample.design.name)

    @property
    def metrics(self) -> dict[str, Metric]:
        """Where a baseline's figures on the whole test partition are known, they are its score."""
        exact = self.tally.exact
        if not self.alone:
            return {name: replace(getattr(self.estimate, name), value=nan) for name in METRICS}
        return {
            name: Metric(*[exact[name]] * 3) if exact else getattr(self.estimate, name) for name in METRICS
        }

    @property
    def alone(self) -> bool:
        """False if it has answered only behind the gate."""
        return self.tally.unasked is None

    @property
    def failed(self) -> int:
        failed, unasked = self.tally.failed, self.tally.unasked
        return int((failed if unasked is None else failed[:, ~unasked]).sum())

    @property
    def validated(self) -> Manifest | None:
        """The manifest, if these cases get a bank's validation."""
        return self.release.manifest if self.release and self.release.is_validated else None

    @property
    def period(self) -> str | None:
        """`month` or `week`. With None, counts are for the whole partition."""
        period = self.validated.source.period if self.validated else None
        return None if period == "all" else period

    @property
    def periods(self) -> int:
        return max(len(self.validated.periods), 1) if self.validated else 1

    @property
    def validated_by(self) -> list[str]:
        """The columns for whose groups a validation gives figures: those with few values."""
        cases = self.tally.cases
        columns = dict.fromkeys([*self.validated.case_columns, "typology"] if self.validated else [])
        return [name for name in columns if name in cases and 1 <= cases[name].nunique() <= MOST_GROUPS]


@dataclass(frozen=True)
class ScoreFigure(Figure, Withholds):
    """Its fields are its JSON, and a score shows its `tables` and `sentences`. Only `of` is required."""

    needs_all_cases: ClassVar[bool] = True
    """Whether it is left out for a predictor that has answered only behind the gate."""

    @classmethod
    def of(cls, subject: Subject) -> Self | None:
        """None where it does not apply."""
        raise NotImplementedError

    @property
    def heading(self) -> str:
        """Of its own section in the report. A figure with none is left out there and in comparisons."""
        return ""

    def rows(self) -> Iterable[list[str]]:
        """For a score's first table: a title, then precision, recall and F1."""
        return ()

    def caveats(self) -> Iterable[str]:
        """Sentences that belong wherever the score stands."""
        return ()

    def cells(self) -> dict[str, str]:
        """For a comparison's table of how each predictor answered."""
        return {}

    def columns(self) -> dict[str, Any]:
        """For the predictor's line in a comparison's CSV."""
        return {}

    @classmethod
    def beside(cls, figures: Mapping[str, Self]) -> Iterable[Block]:
        """How a comparison shows those of its predictors, by their names."""
        shown = {name: each for name, each in figures.items() if each.heading}
        said = {name: list(each.sentences()) for name, each in shown.items()}
        for name, each in shown.items():
            yield from (
                replace(table, title=f"{name}: {table.title}" if table.title else name)
                for table in each.tables()
            )
        # What holds for all is said once.
        yield from dict.fromkeys(
            sentence if all(sentence in other for other in said.values()) else f"{name}: {sentence}"
            for name, own in said.items()
            for sentence in own
        )


@dataclass(frozen=True)
class Rates:
    precision: float
    recall: float
    f1: float

    def row(self, title: str) -> list[str]:
        return [title, *(percent(getattr(self, name)) for name in METRICS)]


@dataclass(frozen=True)
class Intervals(Withholds):
    precision: Metric
    recall: Metric
    f1: Metric

    fragile: ClassVar[tuple[str, ...]] = ("precision", "f1")

    @staticmethod
    def of_estimate(estimate: Estimate) -> "Intervals":
        return Intervals(estimate.precision, estimate.recall, estimate.f1)

    def row(self, title: str) -> list[str]:
        return [title, *(percent(getattr(self, name).value) for name in METRICS)]

    def ends_row(self, failed: int) -> list[str]:
        return ["  95% interval", *(ends(getattr(self, name), failed) for name in METRICS)]


def csv_columns(**metrics: Metric | None) -> dict[str, float]:
    return {
        key: value
        for name, each in metrics.items()
        if each
        for key, value in ((name, each.value), (f"{name}_low", each.low), (f"{name}_high", each.high))
    }


def whole_if_so(number: float) -> float:
    return int(number) if float(number).is_integer() else float(number)
