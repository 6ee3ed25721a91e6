"""Exact width and coverage behind a gate, on the simulated partition with HI-Small's counts."""

from functools import cache

import numpy as np
from scipy.stats import hypergeom

from aml_compact_pipeline import draw_coreset
from aml_compact_pipeline.estimation import describe_sample
from aml_compact_pipeline.release import question_of
from aml_compact_pipeline_tests.estimation import population as world

GATE = 0.01


@cache
def question(design=None):
    cases = draw_coreset(*world.labels_and_scores(), world.THRESHOLD, design=design, gate=GATE)
    return question_of(None, cases, describe_sample(cases), GATE)


def width_and_coverage(design, rate, recall):
    """The mean width, the widest, and the coverage, for a predictor that flags `rate` of the benign rows.

    Only one stratum behind the gate is sampled, so every number of flags that its cases may show is tried.
    Those with a chance below one in a million count as not covered.
    """
    put, caught = question(design), round(recall * world.ILLICIT)
    cases, flags = put.cases, np.zeros(len(put.cases), bool)
    top, drawn = (np.flatnonzero(cases["stratum"] == name) for name in ("top_scores", "gate"))
    flags[np.flatnonzero(cases["label"])[:caught]] = flags[top[: round(rate * len(top))]] = True
    rows = cases["stratum_population"][drawn[0]]
    flagged = round(rate * rows)
    truth = 2 * caught / (caught + world.ILLICIT + flagged + flags[top].sum())
    chances = hypergeom.pmf(np.arange(len(drawn) + 1), rows, flagged, len(drawn))
    seen, ends = np.flatnonzero(chances > 1e-6), []
    for count in seen:
        flags[drawn] = np.arange(len(drawn)) < count
        f1 = put.estimate(put.answers(flags)).f1
        ends.append((f1.low, f1.high))
    low, high = np.array(ends).T
    return (
        chances[seen] @ (high - low),
        (high - low).max(),
        chances[seen] @ ((low <= truth) & (truth <= high)),
    )
