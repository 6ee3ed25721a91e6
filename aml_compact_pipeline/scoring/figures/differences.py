"""Differences between predictors on the same cases, and which of them are established."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

from aml_compact_pipeline.core.display import Result, percent
from aml_compact_pipeline.estimation import ANYTIME, Answers, Metric, Pairing, leader
from aml_compact_pipeline.scoring.figures.base import METRICS
from aml_compact_pipeline.scoring.figures.by_attempt import ByAttempt
from aml_compact_pipeline.scoring.tally import Tally
from aml_compact_pipeline.scoring.withholding import Withholds
from aml_compact_pipeline.scoring.wording import EVERYTHING, READER, listed

_AHEAD, _UNDECIDED, _LEVEL, _BEHIND = "beats", "cannot be told apart from", "ties with", "falls short of"


@dataclass(frozen=True)
class Difference(Result, Withholds):
    """The first's figures minus the second's."""

    first: str
    second: str
    precision: Metric
    recall: Metric
    f1: Metric
    established: bool
    """The first has the higher F1 on these rows, beyond sampling, answer noise and any failed request."""
    run_margin: float | None
    statement: str
    by_attempt: ByAttempt | None = None
    answer_margin: float = 0
    """The part of the F1 interval that answer noise gives. More runs shrink it, and more cases do not."""

    fragile = ("precision", "f1", "by_attempt")


@dataclass(frozen=True, kw_only=True)
class Bar(Difference):
    """A predictor minus one that it has to beat: flagging everything, the best shortcut or the reader."""

    second_f1: float

    @property
    def title(self) -> str:
        if self.second == EVERYTHING:
            return "flagging everything"
        if self.second == READER:
            return f"the reader ({percent(self.second_f1)})"
        return f"the best shortcut ({self.second}, {percent(self.second_f1)})"


def comparable(tallies: Mapping[str, Tally], interval: str) -> dict[str, Tally]:
    """Only the `anytime` interval holds at several lengths at once. Any other needs the shortest for all."""
    shortest = min(tallies.values(), key=lambda tally: len(tally.cases))
    return {name: each if interval == ANYTIME else each.beside(shortest) for name, each in tallies.items()}


def differences(
    ranked: Mapping[str, Tally], interval: str, baselines: Collection[str] = ()
) -> list[Difference]:
    """Every pair of predictors, which come by falling F1.

    The intervals among the user's own hold together. One with a baseline holds alone, so that no verdict
    depends on which baselines are shown.
    """
    answers = {name: replace(tally.answers, fixed=name in baselines) for name, tally in ranked.items()}
    own = [each for each in answers.values() if not each.fixed]
    found = []
    for a, b in combinations(ranked, 2):
        pair = [answers[a], answers[b]]
        pairing = Pairing.of(ranked[a].sample, interval, pair if a in baselines or b in baselines else own)
        found.append(_difference((a, b), (ranked[a], ranked[b]), pair, pairing))
    return found


def bar(name: str, own: Tally, rivals: Mapping[str, Tally], interval: str) -> Bar:
    """A predictor against the best of some rivals, though the same cases chose which is best.

    Its lead over the truly best is the least of its leads. So the least lower bound needs no correction
    (an intersection–union test), and the upper bound is corrected for the choice.
    """
    if interval != ANYTIME:
        rivals = {rival: tally.beside(own) for rival, tally in rivals.items()}
    scores = {
        rival: tally.exact["f1"] if tally.exact else float(tally.f1_by_run.mean())
        for rival, tally in rivals.items()
    }
    best = max(scores, key=lambda rival: scores[rival])
    fixed = {rival: replace(tally.answers, fixed=True) for rival, tally in rivals.items()}
    low = min(
        Pairing.of(own.sample, interval, [own.answers, rival]).difference("f1", own.answers, rival).low
        for rival in fixed.values()
    )
    pairing = Pairing.of(own.sample, interval, [own.answers, *fixed.values()])
    found = _difference((name, best), (own, rivals[best]), [own.answers, fixed[best]], pairing, low)
    return Bar(**vars(found), second_f1=scores[best])


def standing_sentence(name: str, rivals: Mapping[str, Difference]) -> str:
    """How one predictor stands against each rival, which is given by the words for it."""
    grouped: dict[str, list[str]] = {_AHEAD: [], _LEVEL: [], _UNDECIDED: [], _BEHIND: []}
    for title, pair in rivals.items():
        side = leader(pair.f1) * (1 if pair.first == name else -1)
        level = _LEVEL if pair.f1.low == pair.f1.high else _UNDECIDED
        grouped[(level, _AHEAD, _BEHIND)[side]].append(title)
    clauses = [
        f"{verb} {listed(titles, 'or' if verb == _UNDECIDED else 'and')}"
        for verb, titles in grouped.items()
        if titles
    ]
    return f"{name} {', '.join(clauses[:-1])}{', and ' if len(clauses) > 1 else ''}{clauses[-1]}."


def _difference(
    names: tuple[str, str],
    tallies: tuple[Tally, Tally],
    pair: Sequence[Answers],
    pairing: Pairing,
    least_f1: float | None = None,
) -> Difference:
    first, second = pair
    rows = {name: pairing.on_rows(name, first, second) for name in METRICS}
    gaps = {name: pairing.with_noise(name, first, second, rows[name]) for name in METRICS}
    f1 = gaps["f1"] = gaps["f1"] if least_f1 is None else replace(gaps["f1"], low=least_f1)
    return Difference(
        *names,
        precision=gaps["precision"],
        recall=gaps["recall"],
        f1=f1,
        established=leader(f1) > 0,
        run_margin=pairing.run_margin(first, second),
        statement=_statement(*names, f1),
        by_attempt=_by_attempt(tallies, rows, gaps, pairing.unknown),
        answer_margin=pairing.answer_margin("f1", first, second),
    )


def _statement(first: str, second: str, f1: Metric) -> str:
    if side := leader(f1):
        return f"{first} has a {'higher' if side > 0 else 'lower'} F1 than {second}."
    if f1.low == f1.high:
        return f"{first} and {second} have the same F1."
    return f"No difference in F1 between {first} and {second} is established."


def _by_attempt(
    tallies: tuple[Tally, Tally], rows: dict[str, Metric], gaps: dict[str, Metric], unknown: bool
) -> ByAttempt | None:
    """Resampled clusters hold the answer noise too. So they widen `rows`, and at least as far as `gaps`."""
    first, second = tallies
    shared = first.beside(second), second.beside(first)
    if not (clusters := shared[0].attempts):
        return None
    false = [float(tally.counts.false_positives.mean()) for tally in tallies]
    spreads = clusters.metrics(*zip((tally.expected for tally in shared), false, strict=True))
    unknown, alike = unknown or bool(first.failed.any() or second.failed.any()), {}
    for name, spread in spreads.items():
        wider = spread.around(rows[name], additive=unknown, floor=-1)
        alike[name] = replace(
            wider, low=min(wider.low, gaps[name].low), high=max(wider.high, gaps[name].high)
        )
    counted = clusters.attempts, clusters.lone_cases, clusters.too_few
    return ByAttempt(*counted, alike.get("precision"), alike["recall"], alike.get("f1"))
