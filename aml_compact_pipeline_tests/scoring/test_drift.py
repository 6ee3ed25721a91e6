"""Drift and groups on a simulated year, without files."""

import numpy as np
import pandas as pd
import pytest

from aml_compact_pipeline.simulator.year import Year
from benchmarks.monitoring import drift_in, groups_in, month_of, trial


@pytest.fixture(scope="module")
def months():
    year = Year(2_000, 0, shift=5)
    return [month_of(year, number) for number in range(6)]


def test_a_shift_is_reported_in_its_month_and_laid_to_the_right_model(months):
    vendor, challenger = (drift_in(months, name) for name in ("vendor", "challenger"))
    assert [each.shifted for each in vendor.periods] == [False, False, True]
    assert vendor.periods[2].scores_shifted and not challenger.periods[2].scores_shifted
    assert [each.group for each in vendor.periods[2].mix if each.shifted] == ["Business"]
    assert drift_in(months[:5], "vendor").periods == vendor.periods[:2]


def test_the_index_has_the_earlier_tenths_and_a_bin_for_no_score(months):
    before, now = pd.concat(months[:3])["score:vendor"], months[5]["score:vendor"]
    edges = [-np.inf, *before.quantile(np.arange(1, 10) / 10, "lower"), np.inf]
    a, b = (pd.cut(each, edges).value_counts(True, False, dropna=False) for each in (before, now))
    assert len(a) == 11
    assert drift_in(months, "vendor").periods[2].psi == pytest.approx(((b - a) * np.log(b / a)).sum(), 0.02)


def with_scores(months, change):
    return [
        each.assign(**{"score:vendor": change(at, each["score:vendor"])}) for at, each in enumerate(months)
    ]


def test_scores_that_stop_are_a_shift_and_scores_that_begin_are_none(months):
    stopped = drift_in(with_scores(months[:5], lambda at, own: own if at < 4 else np.nan), "vendor")
    assert stopped.first_shift == "2025-05"
    for start in (2, 3):
        begun = drift_in(
            with_scores(months[:5], lambda at, own, n=start: np.nan if at < n else own), "vendor"
        )
        assert begun.first_shift is None and (begun.periods[0].psi is None) == (start == 3)


@pytest.mark.parametrize("later", [-1.0, 1.0])
def test_a_move_to_either_side_of_a_constant_score_shows(months, later):
    assert drift_in(with_scores(months[:4], lambda at, own: later * (at == 3)), "vendor").first_shift


def test_false_positive_rates_are_counted_where_every_outcome_is_known(months):
    innocent = pd.concat(months[3:]).query("label == 0")
    expected = innocent.groupby("group:RESIDENCY")["flag:vendor"].mean()
    found = groups_in(months, "vendor")
    assert [each.false_positive_rate.value for each in found] == pytest.approx(list(expected))
    assert [each.established for each in found] == ["higher", "lower"]
    assert not any(each.established for each in groups_in(months, "challenger"))


@pytest.mark.slow
def test_steady_years_are_quiet_and_shifts_are_found():
    found = pd.DataFrame(trial(seed, 2_000) for seed in range(40)).sum()
    assert (
        found["A steady year has a false alarm"] <= 2
        and found["A shift is first reported in its month"] >= 38
    )
