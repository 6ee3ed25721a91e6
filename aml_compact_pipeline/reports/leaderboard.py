"""What the page draws of a comparison: the tiers on each question, the baselines, and the pairs."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations

from aml_compact_pipeline.estimation import Metric
from aml_compact_pipeline.release import Baseline
from aml_compact_pipeline.scoring import (
    EVERYTHING,
    FEW_PAIRS,
    Bar,
    Benchmark,
    Comparison,
    Difference,
    Leaderboard,
    Line,
    Standing,
)

_TO_BEAT = ("reader", "combined", "single_account_rules")
# Among more predictors than this, only the first is set against the baselines.
_EACH_AGAINST_BASELINES = 3


def rivals(benchmark: Benchmark, reference: str, *, alone: bool) -> list[str]:
    """The baselines to pair: what is in use today, and a few more if they are `alone` in the page.

    The boosters, the shortcuts and the reader are left to the verdict, which is then that of `compare`.
    """
    manifest = benchmark.release.manifest if benchmark.release else None
    in_use = manifest and (manifest.threshold is None or manifest.facts.booster_scores.own_scores)
    wanted = {reference, *_TO_BEAT} if alone else {reference} if in_use else set()
    own = [each.name for each in manifest.source.models] if manifest else []
    return [
        name for name, each in benchmark.baselines.items() if name in {*wanted, *own} or each.kind == "alert"
    ]


def baselines(benchmark: Benchmark, compared: Comparison) -> list[Standing]:
    """All of the release's own predictors, by falling F1."""
    scored = {each.name: each for each in compared.predictors}
    rows = [scored.get(name) or benchmark.standing(name, compared.interval) for name in benchmark.baselines]
    return sorted(rows, key=lambda row: -row.f1.value)


def references(board: Leaderboard, compared: Comparison, scorer: Standing | None, title: str) -> list[Line]:
    """By falling F1. Alone, they include flagging everything, and the `scorer` under its `title`."""
    lines = list(board.references)
    if board is compared.alone:
        floor = compared.flag_everything
        figures = (Metric(each, each, each) for each in (floor.precision, floor.recall, floor.f1))
        lines += [replace(scorer.line(), name=title)] if scorer and not board.line(scorer.name) else []
        lines.append(Line(*figures, name=EVERYTHING))
    return sorted(lines, key=lambda each: -each.f1.value)


@dataclass(frozen=True)
class PairRow:
    first: str
    second: str
    on: dict[str, Difference] = field(default_factory=dict)
    """By the title of each question that has it."""

    @property
    def by_attempt(self) -> Metric | None:
        """Only a difference alone has one."""
        found = (each.by_attempt for each in self.on.values())
        return next((each.f1 for each in found if each and not each.too_few), None)


def reach(rows: Sequence[PairRow]) -> float:
    """Half the length of a scale that holds every interval, in whole tenths."""
    spans = [each.f1 for row in rows for each in row.on.values()]
    spans += filter(None, (row.by_attempt for row in rows))
    return math.ceil(10 * max([0.1, *(max(-each.low, each.high) for each in spans)])) / 10


def pair_groups(compared: Comparison, baselines: Mapping[str, Baseline]) -> dict[str, list[PairRow]]:
    """Each pair once, with its difference on each question. Of many, only those of the first predictor."""
    boards, names = compared.leaderboards, [each.name for each in compared.leaderboard.places]
    pairs = list(combinations(names, 2))
    every = len(pairs) <= FEW_PAIRS
    among = [
        PairRow(*pair, {board.title: lead for board in boards if (lead := board.lead(*pair))})
        for pair in (pairs if every else pairs[: len(names) - 1])
    ]
    against: dict[tuple[str, str], PairRow] = {}
    for name in names[: None if len(names) <= _EACH_AGAINST_BASELINES else 1]:
        for board in boards:
            for each in _against(name, board):
                rival = each.second if board.line(each.second) else _words_for(each, baselines)
                against.setdefault((name, rival), PairRow(name, rival)).on[board.title] = each
    whose = "the baselines" if compared.leaderboard.places[0].fixed else "your predictors"
    groups = {
        f"Between {whose}" if every else f"{names[0]} against the others": among,
        "Against the baselines": list(against.values()),
    }
    return {heading: rows for heading, rows in groups.items() if rows}


def _words_for(bar: Difference, baselines: Mapping[str, Baseline]) -> str:
    """The same on both questions, although each may have another best shortcut."""
    if bar.second == EVERYTHING:
        return "flagging all that it judges"
    if baselines[bar.second].kind == "shortcut":
        return "the best shortcut"
    return (bar.called if isinstance(bar, Bar) else "") or f"the {bar.second}"


def _against(name: str, board: Leaderboard) -> Iterator[Difference]:
    """A baseline that is paired comes last, so that it replaces its bar, as it does in the verdict."""
    if own := board.line(name):
        yield from own.bars
        yield from filter(None, (board.lead(name, each.name) for each in board.references))
