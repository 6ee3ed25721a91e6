"""Predictors side by side: by falling F1, with the difference of each pair."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import pandas as pd

from aml_compact_pipeline.core.display import NOTHING, Block, TextTable, Title, as_latex, percent
from aml_compact_pipeline.core.tables import write_csv
from aml_compact_pipeline.golden.discriminability import Discriminability
from aml_compact_pipeline.scoring.figures.base import METRICS, ScoreFigure, csv_columns
from aml_compact_pipeline.scoring.figures.differences import Difference
from aml_compact_pipeline.scoring.predictions.inputs import Ablation
from aml_compact_pipeline.scoring.results import FIGURES, Basis, Performance
from aml_compact_pipeline.scoring.withholding import unsteady_note
from aml_compact_pipeline.scoring.wording import ends, listed, point_ends, points


@dataclass(frozen=True, kw_only=True)
class Standing(Performance):
    """A predictor in a comparison."""

    name: str
    kind: str
    """`model` for the user's own, and otherwise the baseline's kind."""
    ablation: Ablation | None = None

    @property
    def f1_ends(self) -> str:
        """Only a baseline is known to give the same answers again."""
        interval = ends(self.f1, self.failed)
        return interval + " for these answers" * (interval == "exact" and self.description is None)


@dataclass(frozen=True)
class Correction:
    method: str
    comparisons: int


@dataclass(frozen=True, kw_only=True)
class Comparison(Basis):
    """Predictors by falling F1, and each pair's difference."""

    verdict: list[str]
    correction: Correction
    predictors: list[Standing]
    differences: list[Difference]
    discriminability: Discriminability | None

    def stated(self) -> Self:
        """As users get it: with NaN in place of each value that is not steady."""
        if not (names := [each.name for each in self.predictors if not each.steady]):
            return self
        return replace(
            self,
            predictors=[each if each.steady else each.withheld() for each in self.predictors],
            differences=[
                each.withheld() if {each.first, each.second} & {*names} else each for each in self.differences
            ],
            caveats=[unsteady_note(f" of {listed(names)}"), *self.caveats],
        )

    def blocks(self) -> Iterator[Block]:
        yield from (*self.verdict, Title(self.title))
        yield from self.tables()
        yield from ("", *self.sentences())
        if found := self.discriminability:
            yield from ["", *found.blocks()]

    def tables(self) -> list[TextTable]:
        """The predictors, their pairs, and then only what applies. A column that says nothing is left out."""
        tables = [
            TextTable.of(map(self._predictor_cells, self.predictors)),
            TextTable.of(map(self._pair_cells, self.differences)),
            self.answer_table(),
            *(block for key in FIGURES for block in self.beside(key) if isinstance(block, TextTable)),
        ]
        return [table for table in map(TextTable.trimmed, tables) if len(table.header) > 1]

    def sentences(self) -> list[str]:
        return [*self.notes(FIGURES), *self.caveats]

    def notes(self, keys: Iterable[str]) -> Iterator[str]:
        """On how the predictors were paired, and on these figures."""
        for each in self.predictors:
            if each.ablation:
                changed = "".join(f", {key}={value}" for key, value in each.ablation.settings.items())
                version = each.ablation.version
                yield f"{each.name} answered version {version}, which has the same cases{changed}."
        own = sum(each.description is None for each in self.predictors)
        if self.differences:
            noise = " They allow for answers that vary from run to run." * (own > 0)
            together = f" The {math.comb(own, 2)} among your predictors hold together at 95% (Bonferroni)."
            alone = " One with a baseline holds alone." * (own < len(self.predictors) > 2)
            yield f"The intervals of differences are paired.{noise}{together * (own > 2)}{alone}"
        yield from (block for key in keys for block in self.beside(key) if isinstance(block, str))

    def figures(self, key: str) -> dict[str, ScoreFigure]:
        """One of `FIGURES`, by the name of each predictor that has it."""
        return {each.name: figure for each in self.predictors if (figure := getattr(each, key))}

    def beside(self, key: str) -> list[Block]:
        return list(FIGURES[key].beside(figures)) if (figures := self.figures(key)) else []

    def answer_table(self) -> TextTable:
        """How each of the user's predictors answered, and at what cost."""
        own = {each.name: each for each in self.predictors if each.description is None}
        columns: dict[str, dict[str, str]] = defaultdict(dict)
        if any(each.cases < self.cases for each in own.values()):
            columns["Cases"] = {name: f"{each.cases:,}" for name, each in own.items()}
        for key in FIGURES:
            for name, figure in self.figures(key).items():
                for title, cell in figure.cells().items():
                    columns[title][name] = cell
        rows = [[name, *(column.get(name, NOTHING) for column in columns.values())] for name in own]
        return TextTable(["Predictor", *columns], [row for row in rows if set(row[1:]) - {NOTHING}]).trimmed()

    def to_latex(self) -> str:
        return as_latex([Title(self.title), *self.tables(), *self.sentences()])

    def to_csv(self) -> str:
        """A line for each predictor, pair and group, in fractions. Every line names its method."""

        def line(kind: str, name: str, entry: object, minus: str | None = None) -> dict[str, Any]:
            metrics = csv_columns(**{metric: getattr(entry, metric) for metric in METRICS})
            return {"kind": kind, "predictor": name, "minus": minus, **metrics}

        lines = [
            line("predictor", each.name, each)
            | {"runs": each.runs, "run_f1_sd": each.run_variation and each.run_variation.f1_sd}
            | {"non_answers": each.non_answers.share if each.non_answers else 0}
            | {"cases": each.cases, "failed": each.failed, **vars(each.access)}
            | ({"threshold": each.threshold.value} if each.threshold else {})
            | {key: value for figure in each.figures for key, value in figure.columns().items()}
            for each in self.predictors
        ]
        lines += [
            line("difference", each.first, each, each.second)
            | {"established": each.established, "run_margin": each.run_margin, "statement": each.statement}
            | (each.by_attempt.columns() if each.by_attempt else {})
            for each in self.differences
        ]
        lines += [
            line("group", each.name, group)
            | {"cases": group.cases, "failed": group.failed, "group": group.name}
            for each in self.predictors
            for group in (each.by.groups if each.by else [])
        ]
        method = ("dataset", "version", "simulated", "design", "interval", "assumption", "split")
        table = pd.DataFrame(lines).assign(
            **{key: getattr(self, key) for key in method}, caveats=" ".join(self.caveats)
        )
        return write_csv(table.astype(dict.fromkeys(("runs", "cases", "failed"), "Int64")), None)

    def _predictor_cells(self, each: Standing) -> dict[str, str]:
        return {
            "Predictor": each.name,
            "F1": percent(each.f1.value),
            "95% interval": each.f1_ends,
            "By attempt": ends(each.by_attempt.f1) if each.by_attempt and each.by_attempt.f1 else NOTHING,
            "Precision": percent(each.precision.value),
            "Recall": percent(each.recall.value) + self.constructed(each.kind),
            "Average precision": each.curve.brief if each.curve else NOTHING,
            **each.access.cells(),
        }

    def _pair_cells(self, pair: Difference) -> dict[str, str]:
        failed = sum(each.failed for each in self.predictors if each.name in (pair.first, pair.second))
        return {
            "Pair": f"{pair.first} vs {pair.second}",
            "F1 difference (points)": points(pair.f1.value),
            "95% interval": point_ends(pair.f1, failed),
            "Established": "yes" if pair.established else "no",
            "By attempt": point_ends(pair.by_attempt.f1)
            if pair.by_attempt and pair.by_attempt.f1
            else NOTHING,
        }
