"""A committee's figures and limits where alerts are open, reviews blank, or rows never looked at."""

import numpy as np
import pytest
from scipy.stats import binomtest

from aml_compact_pipeline.release.labelling import Labelling
from aml_compact_pipeline.scoring.api import score
from benchmarks.unknown import MONTHS, Scheme, bank, counted, passes, release_of


@pytest.fixture(scope="module")
def rows():
    return bank(np.random.default_rng(0), 3_000, 150)


def outcomes(result):
    return {each.name: each.outcome for each in result.committee.overall.limits}


def test_no_limit_that_truly_fails_is_passed_when_the_errors_are_withheld():
    passed, narrowly = passes(Scheme(1), range(5))
    assert not passed and not narrowly


def test_the_same_limits_would_pass_if_the_withheld_rows_were_dropped(tmp_path, rows):
    kept = rows[rows["vendor"] == rows["label"]]
    limits = {name: true for name, true in counted(rows).items() if "period" not in name}
    release = release_of(tmp_path, kept, kept["row"] < 0, 10_000, limits)
    assert set(outcomes(score(release, baseline="vendor")).values()) == {"pass"}


def test_open_alerts_are_counted_and_bounded_and_a_limit_that_holds_either_way_passes(tmp_path, rows):
    lost, truth = rows["alert"] & rows["label"].eq(1) & ~rows["vendor"], counted(rows)
    limits = {"max_true_alerts_lost": 0.9 * truth["max_true_alerts_lost"], "min_false_alerts_closed": 0.8}
    release = release_of(tmp_path, rows, lost, 200, limits)
    answers = release.cases[["case_id"]].assign(prediction=release.cases["vendor"])
    for result in (score(release, answers), score(release, baseline="vendor")):
        assert outcomes(result) == {"max_true_alerts_lost": "undecided", "min_false_alerts_closed": "pass"}
        found = result.committee.overall.true_alerts_lost
        assert (found.low, found.high) == pytest.approx((0, truth["max_true_alerts_lost"]))
        alerts = result.committee.rules.alerts_per_period
        assert alerts.low == alerts.high == rows["alert"].sum() / 3
    alerts = result.committee.overall.alerts_per_period
    assert alerts.low == alerts.high == truth["max_alerts_per_period"]


@pytest.mark.parametrize("kept", [6, 80])
def test_the_long_run_bound_is_that_of_the_worst_outcomes_of_the_open_alerts(tmp_path, rows, kept):
    true = rows["alert"] & rows["label"].eq(1)
    rows = rows[~true | (true.cumsum() <= kept + 20)].reset_index(drop=True)
    lost = rows["alert"] & rows["label"].eq(1)
    lost &= lost.cumsum() > kept
    rows = rows.assign(vendor=rows["label"].eq(1) & ~lost)
    result = score(release_of(tmp_path, rows, lost, 200, {}), baseline="vendor")
    exact = binomtest(20, kept + 20).proportion_ci().high
    assert result.committee.overall.true_alerts_lost.alike.high == pytest.approx(exact, abs=0.01)


def test_the_same_reviews_bound_the_misses_more_loosely_if_drawn_in_rounds(tmp_path, rows):
    release, highs = release_of(tmp_path, rows, rows["row"] < 0, 100, {}), []
    for rounds in (1, 3):
        counts = dict.fromkeys(("reviewed", "found", "blank", "rows", "corrected"), 0)
        reviews = counts | {"rounds": [{"seed": 0, "size": 1}] * rounds}
        release.manifest.labelling = Labelling(test_rows=len(rows), unlabelled=0, reviews=reviews)
        highs.append(score(release, baseline="alert").missed.high)
    assert highs[0] < highs[1] < 1.3 * highs[0]


@pytest.mark.parametrize("months", [MONTHS[:2], []])
def test_a_period_with_no_review_may_hold_any_number_of_misses(tmp_path, rows, months):
    release = release_of(tmp_path, rows, rows["row"] < 0, 10_000, {"min_recall": 0.5}, months)
    release.manifest.case_columns = ["period"]
    result, illicit = score(release, baseline="alert", by="period"), rows["label"] == 1
    unseen = ~rows["alert"] & ~rows["period"].isin(months)
    found, seen = (illicit & rows["alert"]).sum(), (illicit & ~unseen).sum()
    assert (result.recall.low, result.recall.high) == pytest.approx(
        (found / (seen + unseen.sum()), found / seen)
    )
    assert outcomes(result) == {"min_recall": "undecided"} and result.exact is None
    for own, group in zip(result.committee.by["period"], result.by.groups, strict=True):
        assert (own.recall.low, own.recall.high) == pytest.approx((group.recall.low, group.recall.high))
        assert (
            own.missed_per_period.high - own.missed_per_period.low
            == (unseen & rows["period"].eq(own.name)).sum()
        )


@pytest.mark.parametrize("name", ["alert", "ensemble"])
def test_misses_by_typology_add_up_and_one_of_no_known_typology_may_be_of_any(tmp_path, rows, name):
    typed = rows.assign(typology=np.where(rows["alert"] & rows["label"].eq(1), "mule", None))
    committee = score(release_of(tmp_path, typed, rows["row"] < 0, 10_000, {}), baseline=name).committee
    mule, unknown = committee.by["typology"]
    missed = committee.overall.missed_per_period.value
    assert (mule.name, unknown.name) == ("mule", None) and unknown.missed_per_period.value > 0
    assert mule.missed_per_period.value + unknown.missed_per_period.value == pytest.approx(missed)
    assert mule.missed_per_period.high == pytest.approx(missed)
