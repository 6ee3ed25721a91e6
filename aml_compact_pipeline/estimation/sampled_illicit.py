"""Intervals where true positives and misses are estimated too. See docs/methods/unknown.md."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product

import numpy as np

from aml_compact_pipeline.estimation.cells import LabelCells, Marked
from aml_compact_pipeline.estimation.census import UNSEEN
from aml_compact_pipeline.estimation.counts import Bounds
from aml_compact_pipeline.estimation.guaranteed import UPPER_SHARE
from aml_compact_pipeline.estimation.marked import bound_together

# Each metric is gain · TP / (gain · TP + the misses and the false positives that it counts).
TERMS = {"precision": (1, 0, 1), "recall": (1, 1, 0), "f1": (2, 1, 1)}
_SLICES = 128


@dataclass(frozen=True)
class Box:
    """By run, bounds that hold together."""

    found: Bounds
    missed: Bounds
    false: Bounds
    either: float = 0
    """Rows with neither an outcome nor an answer, which may be missed or false, but not both."""

    @classmethod
    def of(cls, cells: LabelCells, interval: str, alpha: float) -> "Box":
        strata, illicit = cells.strata, cells.strata.population[0] + cells.strata.shut_out
        found, missed, false = (cells.marked(*each) for each in ((True, True), (True, False), (False, True)))
        if cells.counted:
            hits, alarms = bound_together(strata, [found, false], [0.5, UPPER_SHARE], interval, alpha)
            return cls(hits, Bounds(illicit - hits.high, illicit - hits.low), alarms)
        shares = [0.5, UPPER_SHARE, UPPER_SHARE]
        hits, misses, alarms = bound_together(strata, [found, missed, false], shares, interval, alpha)
        sure, may = (each.sum() for each in strata.census.tally(cells.marked(None, True).lines))
        if sure == may:
            # The flags are counted, so a bound on the true ones is one on the false ones, and the reverse.
            hits = Bounds(np.maximum(hits.low, sure - alarms.high), np.minimum(hits.high, sure - alarms.low))
            alarms = Bounds(sure - hits.high, sure - hits.low)
        either = strata.census.tally(np.minimum(missed.lines, false.lines))[1][0, UNSEEN]
        return cls(hits, misses, alarms, either)

    @classmethod
    def joined(cls, boxes: Iterable["Box"]) -> "Box":
        """As the runs of one."""
        ends = np.concatenate(
            [[(each.low, each.high) for each in (b.found, b.missed, b.false)] for b in boxes], 2
        )
        return cls(Bounds(*ends[0]), Bounds(*ends[1]), Bounds(*ends[2]))

    def ends(self, metric: str) -> tuple[np.ndarray, np.ndarray]:
        """By run."""
        false = self.false.high - self.either * (metric == "f1")
        return (
            metric_of(metric, self.found.low, self.missed.high, false),
            metric_of(metric, self.found.high, self.missed.low, self.false.low),
        )


def metric_of(metric: str, found: np.ndarray, missed: np.ndarray, false: np.ndarray) -> np.ndarray:
    gain, misses, alarms = TERMS[metric]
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

    shorter = min(first, second, key=lambda each: len(each.illicit))
    mine, theirs = (_shared(each, shorter) for each in (first, second))

    def cell(label: bool, flagged: bool, rival_flagged: bool) -> Marked:
        a, b = first.marked(label, flagged), second.marked(label, rival_flagged)
        surely = a.surely[own][:, mine] & b.surely[rivals][:, theirs]
        possibly = a.possibly[own][:, mine] & b.possibly[rivals][:, theirs]
        return Marked(
            label, surely, possibly, np.minimum(a.lines, b.lines), None, min(a.shut_out, b.shut_out)
        )

    kinds = [kind for kind in product((True, False), repeat=3) if any(kind)]
    cells = [cell(*kind) for kind in kinds]
    bounds = bound_together(shorter.strata, cells, [0.5] * len(cells), interval, pair_alpha)
    ahead = dict(zip(kinds, bounds, strict=True))
    behind = {kind: ahead[kind[0], kind[2], kind[1]] for kind in kinds}
    least, most = (np.mean([_least(metric, each, at) for at in range(len(own))]) for each in (ahead, behind))
    return max(float(low - rival_high), float(least)), min(float(high - rival_low), -float(most))


def _shared(cells: LabelCells, shorter: LabelCells) -> np.ndarray:
    """By case, whether a sequential run that stopped sooner reached it too."""
    shared = np.ones(len(cells.illicit), bool)
    if cells.strata.asked is not None:
        shared[cells.strata.asked[np.count_nonzero(~shorter.illicit) :]] = False
    return shared


def _least(metric: str, cells: dict[tuple[bool, ...], Bounds], at: int) -> float:
    """The first's least lead, from bounds by label, its own answer and the second's."""
    gain, misses, alarms = TERMS[metric]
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
