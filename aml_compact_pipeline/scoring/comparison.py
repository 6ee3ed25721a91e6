"""Differences between predictors on the same cases, and which of them are established."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
from scipy.special import stdtrit

from aml_compact_pipeline.core.metrics import f1_of_counts
from aml_compact_pipeline.estimation import ALPHA, ANYTIME, ROUNDING, AttemptGroups, Metric, Pairing
from aml_compact_pipeline.scoring.figures import METRICS, Bar, ByAttempt, Difference
from aml_compact_pipeline.scoring.scores import run_variation
from aml_compact_pipeline.scoring.tally import Tally
from aml_compact_pipeline.scoring.wording import difference_statement


def comparable(tallies: Mapping[str, Tally], interval: str) -> dict[str, Tally]:
    """Only the `anytime` interval holds at several lengths at once. Any other needs the shortest for all."""
    shortest = min(tallies.values(), key=lambda tally: len(tally.cases))
    return {name: each if interval == ANYTIME else each.beside(shortest) for name, each in tallies.items()}


def differences(ranked: Mapping[str, Tally], interval: str) -> list[Difference]:
    """Every pair of predictors, which come by falling F1. Their intervals hold together."""
    pairing, pairs = _pairing(list(ranked.values()), interval), list(combinations(ranked, 2))
    return [
        _difference((a, b), [ranked[a], ranked[b]], _gaps(pairing, ranked[a], ranked[b]), ALPHA / len(pairs))
        for a, b in pairs
    ]


def bar(name: str, own: Tally, rivals: Mapping[str, Tally], interval: str) -> Bar:
    """A predictor against the best of some rivals, though the same cases chose which is best.

    Its lead over the truly best is the least of its leads. So the least lower bound needs no correction
    (an intersection–union test), and the upper bound is corrected for the choice.
    """
    if interval != ANYTIME:
        rivals = {rival: tally.beside(own) for rival, tally in rivals.items()}
    scores = {rival: _f1(tally) for rival, tally in rivals.items()}
    best = max(scores, key=lambda rival: scores[rival])
    gaps = _gaps(_pairing([own, *rivals.values()], interval), own, rivals[best])
    low = min(
        _pairing([own, rival], interval).difference("f1", own.answers, rival.answers).low
        for rival in rivals.values()
    )
    gaps["f1"] = replace(gaps["f1"], low=low)
    found = _difference((name, best), [own, rivals[best]], gaps, ALPHA)
    return Bar(**vars(found), second_f1=scores[best])


def _f1(tally: Tally) -> float:
    counts = tally.counts
    if tally.exact:
        return tally.exact["f1"]
    return float(f1_of_counts(counts.found, counts.illicit - counts.found, counts.false_positives).mean())


def _pairing(tallies: Sequence[Tally], interval: str) -> Pairing:
    return Pairing.of(tallies[0].sample, interval, [tally.answers for tally in tallies])


def _gaps(pairing: Pairing, first: Tally, second: Tally) -> dict[str, Metric]:
    return {name: pairing.difference(name, first.answers, second.answers) for name in METRICS}


def _difference(
    names: tuple[str, str], tallies: Sequence[Tally], gaps: dict[str, Metric], alpha: float
) -> Difference:
    margin = _run_margin(tallies, alpha)
    return Difference(
        *names,
        precision=gaps["precision"],
        recall=gaps["recall"],
        f1=gaps["f1"],
        established=bool(gaps["f1"].low > ROUNDING),
        run_margin=margin,
        statement=difference_statement(*names, gaps["f1"], margin),
        by_attempt=_by_attempt(tallies[0], tallies[1], gaps),
    )


def _by_attempt(first: Tally, second: Tally, gaps: dict[str, Metric]) -> ByAttempt | None:
    # Every prefix holds all the illicit cases, in the same order.
    attempts = AttemptGroups.of(first.cases[first.sample.illicit])
    if attempts is None or first.sample.illicit_sampled:
        return None
    flags = [tally.expected[:, tally.sample.illicit] for tally in (first, second)]
    false = [float(tally.counts.false_positives.mean()) for tally in (first, second)]
    spreads = attempts.differences(flags[0], false[0], flags[1], false[1])
    failed = bool(first.failed.any() or second.failed.any())
    precision, recall, f1 = (spreads[name].around(gaps[name], additive=failed, floor=-1) for name in METRICS)
    return ByAttempt(attempts.attempts, attempts.lone_cases, attempts.too_few, precision, recall, f1)


def _run_margin(tallies: Sequence[Tally], alpha: float) -> float | None:
    """How far new runs could move the F1 difference: half of Welch's interval, over repeated predictors."""
    repeated = [(len(tally.runs), spread.f1_sd) for tally in tallies if (spread := run_variation(tally))]
    if not repeated:
        return None
    runs, deviation = np.array(repeated).T
    variance = deviation**2 / runs
    if not variance.any():
        return 0.0
    freedom = variance.sum() ** 2 / (variance**2 / (runs - 1)).sum()
    return float(stdtrit(freedom, 1 - alpha / 2)) * math.sqrt(variance.sum())
