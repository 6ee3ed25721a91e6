"""Reviews that are drawn in rounds, until a limit passes."""

from functools import cache

import numpy as np
import pandas as pd
from scipy.stats import hypergeom

from aml_compact_pipeline.estimation import describe_sample, total

ROWS, MISSED, ROUND = 2000, 40, 50


@cache
def most_missed(reviews, found, rounds):
    """The upper bound, after so many reviews of rows that a predictor never flags."""
    label = np.r_[1, 0, np.arange(reviews) < found]
    sizes, rows = [1, 1, reviews], np.array([1, 1, ROWS])
    cases = pd.DataFrame({"label": label, "stratum": np.repeat(["illicit", "rest", "review_01"], sizes)})
    cases = cases.assign(stratum_population=rows.repeat(sizes), ht_weight=(rows / sizes).repeat(sizes))
    sample = describe_sample(cases)
    sample = sample.with_census(sample.census.table.assign(rounds=rounds))
    return total(sample.cells(np.arange(len(label))[None] == 0), "illicit", False).high


def ever_too_low(rounds_at):
    """The exact chance that the bound falls below the truth after any of twenty rounds."""
    going, found = np.eye(MISSED + 1)[0], np.arange(MISSED + 1)
    for look in range(1, 21):
        left = ROWS - (look - 1) * ROUND
        going = going @ hypergeom.pmf(found - found[:, None], left, MISSED - found[:, None], ROUND)
        for hits in np.flatnonzero(going):
            if most_missed(look * ROUND, hits, rounds_at(look)) >= MISSED:
                break
            going[hits] = 0
    return 1 - going.sum()


def test_the_bound_on_misses_holds_wherever_the_drawing_stops():
    assert ever_too_low(lambda look: look) <= 0.025 < 0.05 < ever_too_low(lambda look: 1)
