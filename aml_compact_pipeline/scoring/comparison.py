"""Differences between predictors on the same cases, and which of them are established."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import combinations

from aml_compact_pipeline.core.metrics import f1_of_counts
from aml_compact_pipeline.estimation import ANYTIME, Answers, Metric, Pairing, leader
from aml_compact_pipeline.scoring.figures import METRICS, Bar, ByAttempt, Difference
from aml_compact_pipeline.scoring.groups import attempts_of
from aml_compact_pipeline.scoring.tally import Tally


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
    scores = {rival: _f1(tally) for rival, tally in rivals.items()}
    best = max(scores, key=lambda rival: scores[rival])
    fixed = {rival: replace(tally.answers, fixed=True) for rival, tally in rivals.items()}
    low = min(
        Pairing.of(own.sample, interval, [own.answers, rival]).difference("f1", own.answers, rival).low
        for rival in fixed.values()
    )
    pairing = Pairing.of(own.sample, interval, [own.answers, *fixed.values()])
    found = _difference((name, best), (own, rivals[best]), [own.answers, fixed[best]], pairing, low)
    return Bar(**vars(found), second_f1=scores[best])


def _f1(tally: Tally) -> float:
    counts = tally.counts
    if tally.exact:
        return tally.exact["f1"]
    return float(f1_of_counts(counts.found, counts.illicit - counts.found, counts.false_positives).mean())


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
    if not (clusters := attempts_of(shared[0])):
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
