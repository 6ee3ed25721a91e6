"""Intervals where true positives and misses are estimated too. See docs/methods/unknown.md."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from aml_compact_pipeline.estimation.bounds import false_positive_bounds
from aml_compact_pipeline.estimation.cells import LabelCells, Stratification
from aml_compact_pipeline.estimation.counts import Bounds, Counts, Failures
from aml_compact_pipeline.estimation.guaranteed import UPPER_SHARE

# Each metric is gain · TP / (gain · TP + the misses and the false positives that it counts).
_TERMS = {"precision": (1, 0, 1), "recall": (1, 1, 0), "f1": (2, 1, 1)}
_SLICES = 128


@dataclass(frozen=True)
class Marked:
    """The rows that have some mark, in each of several runs."""

    surely: np.ndarray
    possibly: np.ndarray
    """Both are runs × cases."""
    where: np.ndarray
    """The strata in which the mark can occur."""
    besides: float = 0
    """Marked rows that are known to lie elsewhere."""
    upper_share: float = UPPER_SHARE


def bound_together(strata: Stratification, marked: list[Marked], interval: str, alpha: float) -> list[Bounds]:
    """Bounds on every total in every run. Those with sampling error share `alpha` equally."""
    partial = strata.sampled < strata.population
    share = alpha / max(1, sum((partial & each.where).any() for each in marked))
    found = []
    for each in marked:
        where, none = each.where & (strata.sampled > 0), np.zeros(len(each.surely), int)
        surely, possibly = (strata.tally(marks)[:, where] for marks in (each.surely, each.possibly))
        unsure = Failures(possibly - surely, none) if (possibly > surely).any() else None
        counts = Counts(strata.population[where], strata.sampled[where], surely, none, 1, unsure)
        bounds = false_positive_bounds(counts, interval, share, by_run=True, upper_share=each.upper_share)
        found.append(Bounds(bounds.low + each.besides, bounds.high + each.besides))
    return found


@dataclass(frozen=True)
class Box:
    """By run, bounds that hold together."""

    found: Bounds
    missed: Bounds
    false: Bounds

    @classmethod
    def of(cls, cells: LabelCells, interval: str, alpha: float) -> "Box":
        strata, illicit = cells.strata, cells.strata.population[0]
        found, false = cells.known or (0, 0)

        def cell(label: bool, flagged: bool, known: float, upper_share: float) -> Marked:
            surely, possibly, where = cells.answering(flagged)
            where = where & strata.holding(label) & (strata.mixed | (cells.known is None))
            chosen = cells.of_label(label)
            return Marked(surely & chosen, possibly & chosen, where, known if cells.known else 0, upper_share)

        marked = [cell(True, True, found, 0.5), cell(False, True, false, UPPER_SHARE)]
        if cells.among is None and not strata.mixed.any():
            # The number of illicit rows is known, so the misses are the rest of them.
            hits, alarms = bound_together(strata, marked, interval, alpha)
            return cls(hits, Bounds(illicit - hits.high, illicit - hits.low), alarms)
        marked.insert(1, cell(True, False, illicit - found, UPPER_SHARE))
        return cls(*bound_together(strata, marked, interval, alpha))

    def ends(self, metric: str) -> tuple[np.ndarray, np.ndarray]:
        """By run."""
        return (
            metric_of(metric, self.found.low, self.missed.high, self.false.high),
            metric_of(metric, self.found.high, self.missed.low, self.false.low),
        )


def metric_of(metric: str, found: np.ndarray, missed: np.ndarray, false: np.ndarray) -> np.ndarray:
    gain, misses, alarms = _TERMS[metric]
    return gain * found / np.maximum(gain * found + misses * missed + alarms * false, np.finfo(float).tiny)


def difference_ends(
    metric: str, first: LabelCells, second: LabelCells, interval: str, own_alpha: float, pair_alpha: float
) -> tuple[float, float]:
    """What each predictor's own bounds allow, and also the bounds on where the two agree and differ."""
    (low, high), (rival_low, rival_high) = (
        np.mean(Box.of(each, interval, own_alpha).ends(metric), axis=1) for each in (first, second)
    )
    runs, rival_runs = len(first.flags), len(second.flags)
    # Each run of a predictor counts equally, so the mean over pairs is the difference of the means.
    pairs = (
        [(run, run) for run in range(runs)] if runs == rival_runs else product(range(runs), range(rival_runs))
    )
    own, rivals = np.transpose(list(pairs))

    def cell(label: bool, flagged: bool, rival_flagged: bool) -> Marked:
        a, b, chosen = first.answering(flagged), second.answering(rival_flagged), first.of_label(label)
        surely, possibly = (a[side][own] & b[side][rivals] & chosen for side in (0, 1))
        return Marked(surely, possibly, a[2] & b[2] & first.strata.holding(label), upper_share=0.5)

    kinds = [kind for kind in product((True, False), repeat=3) if any(kind)]
    bounds = bound_together(first.strata, [cell(*kind) for kind in kinds], interval, pair_alpha)
    ahead = dict(zip(kinds, bounds, strict=True))
    behind = {kind: ahead[kind[0], kind[2], kind[1]] for kind in kinds}
    least, most = (np.mean([_least(metric, each, at) for at in range(len(own))]) for each in (ahead, behind))
    return max(float(low - rival_high), float(least)), min(float(high - rival_low), -float(most))


def _least(metric: str, cells: dict[tuple[bool, ...], Bounds], at: int) -> float:
    """The first's least lead, from bounds by label, its own answer and the second's."""
    gain, misses, alarms = _TERMS[metric]
    low, high = ({kind: getattr(each, end)[at] for kind, each in cells.items()} for end in ("low", "high"))
    # Where the two differ, the worst end is plain. What they share moves both, so its range is cut in slices.
    hits = np.linspace(low[True, True, True], high[True, True, True], _SLICES + 1)[:, None]
    least, most = (
        misses * each[True, False, False] + alarms * each[False, True, True] for each in (low, high)
    )
    errors = np.geomspace(least + 1, most + 1, _SLICES + 1) - 1
    alone, rival_alone = low[True, True, False], high[True, False, True]
    found, rival_found = gain * (hits[:-1] + alone), gain * (hits[1:] + rival_alone)
    wrong = errors[1:] + misses * rival_alone + alarms * high[False, True, False]
    rival_wrong = errors[:-1] + misses * alone + alarms * low[False, False, True]
    tiny = np.finfo(float).tiny
    lead = found / np.maximum(found + wrong, tiny) - rival_found / np.maximum(rival_found + rival_wrong, tiny)
    return float(lead.min())
