"""Predictors side by side: in tiers on each question, with the difference of each pair."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from aml_compact_pipeline.core.display import NOTHING, Block, TextTable, Title, as_latex, as_markdown
from aml_compact_pipeline.core.tables import write_csv
from aml_compact_pipeline.estimation import leader
from aml_compact_pipeline.golden.discriminability import Discriminability
from aml_compact_pipeline.scoring.comparisons.leaderboard import Leaderboard, Line, rank_note
from aml_compact_pipeline.scoring.comparisons.paper import for_paper, model_by_variant
from aml_compact_pipeline.scoring.comparisons.regression import Regression
from aml_compact_pipeline.scoring.figures.access import EQUAL_TERMS
from aml_compact_pipeline.scoring.figures.base import METRICS, ScoreFigure, csv_columns
from aml_compact_pipeline.scoring.figures.differences import FEW, Difference
from aml_compact_pipeline.scoring.predictions.inputs import Ablation
from aml_compact_pipeline.scoring.predictions.saved import Entry
from aml_compact_pipeline.scoring.results import FIGURES, Basis, Performance
from aml_compact_pipeline.scoring.validation.head_to_head import HeadToHead
from aml_compact_pipeline.scoring.wording import ends, point_ends, points

FEW_PAIRS = 6
"""More pairs than this are left to the tiers, and to the JSON and the CSV."""
_IN_OVERVIEW = ("Failed", "Non-answers", "Cost of 1,000")


@dataclass(frozen=True, kw_only=True)
class Standing(Performance):
    """A predictor in a comparison."""

    name: str
    kind: str
    """`model` for the user's own, and otherwise the baseline's kind."""
    ablation: Ablation | None = None
    saved_as: str | None = field(default=None, repr=False)
    """The name under which `eval` can ask it more."""
    entry: Entry | None = field(default=None, repr=False)

    def line(self, gated: bool = False) -> Line:
        own = self.gated if gated and self.gated else self
        told = {"cases": own.cases, "failed": own.failed, "steady": own.steady, "bars": own.bars}
        return Line.of(self.name, own, self.entry, fixed=self.description is not None, **told)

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
    """Predictors in tiers, behind the gate and alone."""

    verdict: list[str]
    tiers: list[list[str]]
    """Best first."""
    ranked_by: str
    """`gated` or `alone`: the leaderboard that has those tiers."""
    gated: Leaderboard | None
    alone: Leaderboard | None
    correction: Correction
    predictors: list[Standing]
    """By falling F1 alone."""
    differences: Sequence[Difference]
    """Alone."""
    discriminability: Discriminability | None
    regressions: list[Regression] | None = None
    head_to_head: list[HeadToHead] | None = None
    """At a bank, for the predictors that have an answer for every row."""

    @property
    def leaderboard(self) -> Leaderboard:
        return getattr(self, self.ranked_by)

    @property
    def leaderboards(self) -> list[Leaderboard]:
        """That which gives the tiers, and then any other."""
        return sorted(filter(None, (self.gated, self.alone)), key=lambda each: each is not self.leaderboard)

    @property
    def is_long(self) -> bool:
        """If so, it shows a line for each predictor and nothing more of any."""
        return len(self.leaderboard.places) > FEW

    def blocks(self) -> Iterator[Block]:
        yield from (*self.verdict, Title(self.title))
        yield from self.tables()
        yield from ("", *self.sentences())
        if (found := self.discriminability) and not self.is_long:
            yield from ["", *found.blocks()]

    def tables(self) -> list[TextTable]:
        """The predictors, their pairs, and then only what applies. A column that says nothing is left out."""
        tables = (
            [self._overview()]
            if self.is_long
            else [*map(self._in_full, self.leaderboards), self.pair_table(), *self._details()]
        )
        return [table for table in map(TextTable.trimmed, tables) if len(table.header) > 1]

    def sentences(self) -> list[str]:
        if self.is_long:
            return [*self.meanings(), *self.notes(()), *self._caveats_in_brief()]
        return [*self.meanings(), *self.notes(FIGURES), *self.caveats]

    def meanings(self) -> list[str]:
        """What each question asks, and what a tier says."""
        questions = [each.meaning for each in self.leaderboards if self.gated]
        return [*questions, *filter(None, [rank_note(self.leaderboards)])]

    def notes(self, keys: Iterable[str]) -> Iterator[str]:
        """On how the predictors were paired, and on these figures."""
        for each in self.predictors:
            if each.ablation:
                changed = "".join(f", {key}={value}" for key, value in each.ablation.settings.items())
                version = each.ablation.version
                yield f"{each.name} answered version {version}, which has the same cases{changed}."
        own = sum(each.description is None for each in self.predictors)
        if self.pair_table():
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
        for key in FIGURES:
            for name, figure in self.figures(key).items():
                for title, cell in figure.cells().items():
                    columns[title][name] = cell
        rows = [[name, *(column.get(name, NOTHING) for column in columns.values())] for name in own]
        return TextTable(["Predictor", *columns], [row for row in rows if set(row[1:]) - {NOTHING}]).trimmed()

    def pair_table(self, only: Leaderboard | None = None) -> TextTable:
        """Each pair once, with its difference on each question. It is empty if there are many."""
        pairs: dict[frozenset[str], tuple[str, str]] = {}
        boards = [only] if only else self.leaderboards
        for each in (each for board in boards for each in board.differences.pairs):
            pairs.setdefault(frozenset(each), each)
        rows = [self._pair_cells(boards, *pair) for pair in pairs.values()] if len(pairs) <= FEW_PAIRS else []
        return TextTable.of(rows, "Differences in F1, in points (95% interval)")

    def for_paper(self) -> list[list[Block]]:
        """A table for each question, each with its own caption. A short comparison adds its details."""
        boards, title = self.leaderboards, Title(self.title)
        brief = self.is_long or any(map(model_by_variant, boards))
        # How to make a comparison fairer is advice, and has no place in a paper.
        caveats = [
            each.partition(EQUAL_TERMS)[0] for each in (self._caveats_in_brief() if brief else self.caveats)
        ]
        parts: list[list[Block]] = [
            [title, *for_paper(each), *caveats]
            if brief
            else [title, *for_paper(each), self.pair_table(each), *self.notes(()), *caveats]
            for each in boards
        ]
        details = (
            [] if brief else [each for each in map(TextTable.trimmed, self._details()) if each.header[1:]]
        )
        return [*parts, [title, *details, *self.notes(FIGURES), *caveats]] if details else parts

    def to_latex(self) -> str:
        return "\n".join(map(as_latex, self.for_paper()))

    def to_markdown(self) -> str:
        """What the captions share is said once."""
        blocks = [block for part in self.for_paper() for block in part]
        tables = [each for each in blocks if isinstance(each, TextTable)]
        title, *sentences = dict.fromkeys(each for each in blocks if isinstance(each, str))
        return as_markdown([title, *tables, *sentences])

    def to_csv(self) -> str:
        """A line for each predictor, pair and group, in fractions. Every line names its method."""

        def line(kind: str, name: str, entry: object, minus: str | None = None) -> dict[str, Any]:
            metrics = csv_columns(**{metric: getattr(entry, metric) for metric in METRICS})
            return {"kind": kind, "predictor": name, "minus": minus, **metrics}

        tiers = {each.name: each.tier for each in self.leaderboard.places}
        lines = [
            line("predictor", each.name, each)
            | ({"tier": tiers.get(each.name), "ranked_by": self.ranked_by})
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
            line("gated difference", each.first, each, each.second)
            | {"established": each.established, "run_margin": each.run_margin, "statement": each.statement}
            for each in (self.gated.differences if self.gated else [])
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
        return write_csv(table.astype(dict.fromkeys(("tier", "runs", "cases", "failed"), "Int64")), None)

    def _caveats_in_brief(self) -> list[str]:
        """For tables that show no interval by attempt."""
        unshown = {note for each in self.figures("by_attempt").values() for note in each.caveats()}
        return [each for each in self.caveats if each not in unshown]

    def _details(self) -> list[TextTable]:
        figures = (block for key in FIGURES for block in self.beside(key) if isinstance(block, TextTable))
        differing = (table for each in self.head_to_head or () for table in each.tables())
        return [*differing, self.answer_table(), *figures]

    def _overview(self) -> TextTable:
        board, *others = self.leaderboards
        answers, rows = self.answer_table(), board.rows()
        answered = {name: dict(zip(answers.header[1:], cells, strict=True)) for name, *cells in answers.rows}
        for row in rows:
            name = row["Predictor"]
            row |= {f"F1 {each.title.lower()}": own.brief for each in others if (own := each.line(name))}
            row |= {key: cell for key, cell in answered.get(name, {}).items() if key in _IN_OVERVIEW}
        return TextTable.of(rows, board.title if self.gated else "")

    def _in_full(self, board: Leaderboard) -> TextTable:
        standings, rows = {each.name: each for each in self.predictors}, board.rows()
        for row in rows:
            if (each := standings.get(row["Predictor"])) and board is self.alone:
                row["95% interval"] = each.f1_ends
                row["Recall"] += self.constructed(each.kind)
                row["By attempt"] = (
                    ends(each.by_attempt.f1) if each.by_attempt and each.by_attempt.f1 else NOTHING
                )
                row["Average precision"] = each.curve.brief if each.curve else NOTHING
            if each and board is self.leaderboard:
                row |= each.access.cells()
        return TextTable.of(rows, board.title if self.gated else "")

    def _pair_cells(self, boards: list[Leaderboard], first: str, second: str) -> dict[str, str]:
        cells, established = {"Pair": f"{first} vs {second}"}, []
        for board in boards:
            if pair := board.lead(first, second):
                failed = sum(own.failed for name in (first, second) if (own := board.line(name)))
                cells[board.title] = f"{points(pair.f1.value)} ({point_ends(pair.f1, failed)})"
                established += [board.title.lower()] * bool(leader(pair.f1))
                if pair.by_attempt and pair.by_attempt.f1:
                    cells["Alone, by attempt" if len(boards) > 1 else "By attempt"] = point_ends(
                        pair.by_attempt.f1
                    )
        every = "both" if len(boards) > 1 else "yes"
        answer = every if len(established) == len(boards) else next(iter(established), "no")
        return cells | {"Established": answer}
