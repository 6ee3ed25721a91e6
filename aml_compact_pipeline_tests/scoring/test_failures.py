"""A failed request is missing data. What the model itself did counts as not flagged."""

from itertools import product

import numpy as np
import pytest
from sklearn import metrics

from aml_compact_pipeline.scoring.api import compare, score
from aml_compact_pipeline_tests.scoring.made_up import answer


def test_with_two_fifths_failed_the_interval_covers_and_a_model_does_not_beat_itself(partition):
    flags = partition.flags(0.8, 0.1)
    truth, values = partition.figures(flags)["f1"], []
    for seed in range(12):
        cases = partition.cases(seed=seed).drop(columns="attempt")
        failed = np.random.default_rng(seed).random(len(cases)) < 0.4
        result = compare(cases, {"whole": answer(cases, flags), "holed": answer(cases, flags, failed)})
        holed = next(each for each in result.predictors if each.name == "holed")
        assert holed.f1.low <= truth <= holed.f1.high and holed.failed == failed.sum()
        assert (
            not result.differences[0].established and "failed requests of holed again" in result.verdict[-1]
        )
        values.append(holed.f1.value)
    assert np.mean(values) == pytest.approx(truth, rel=0.2)


def test_intervals_hold_every_way_in_which_the_failed_cases_could_have_gone(partition):
    cases = partition.cases().query("row % 4 == 0").assign(stratum="all", ht_weight=1)
    cases = cases.drop(columns=["stratum_population", "attempt"])
    flags, rival = partition.flags(0.7, 0.2), partition.flags(0.5, 0.2, seed=1)
    lost = np.r_[cases.query("label == 1")["row"][:3], cases.query("label == 0")["row"][:3]]
    result = compare(cases, {"a": answer(cases, flags, cases["row"].isin(lost)), "b": answer(cases, rival)})
    own, among, outcomes = result.predictors[0], np.isin(np.arange(len(flags)), cases["row"]), []
    for outcome in product([False, True], repeat=len(lost)):
        flags[lost] = outcome
        outcomes.append(partition.figures(flags, among))
    for name in ("precision", "recall", "f1"):
        ends = np.array([pick(each[name] for each in outcomes) for pick in (min, max)])
        gap, metric = getattr(result.differences[0], name), getattr(own, name)
        assert [metric.low, metric.high] == pytest.approx(ends)
        low, high = ends - partition.figures(rival, among)[name]
        assert low - gap.low == pytest.approx(gap.high - high) and low > gap.low
    assert low - gap.low == pytest.approx(result.differences[0].answer_margin)
    assert not any("exact" in note for note in result.caveats)


def test_only_a_failure_widens_the_interval_and_nothing_on_it_is_called_exact(cli, home, partition, save):
    release = partition.release(home)
    cases, flags = release.cases, partition.flags(0.8, 0.1)
    holed = answer(cases, flags, cases.index % 5 == 0)
    text = cli("score", release.folder, save(holed, "holed.csv"))[1]
    assert "exact" not in text and "not flagged" not in text
    assert f"{holed['status'].count()} of {len(cases)} requests failed" in text
    unflagged = score(release, holed.fillna({"prediction": 0}).drop(columns="status"))
    for status in ("abstained", "overrun", "unparsed", "empty"):
        own = score(release, holed.replace({"status": {"error": status}}))
        assert (own.f1, own.recall, own.failed) == (unflagged.f1, unflagged.recall, 0)


def test_a_run_that_failed_throughout_says_nothing(partition):
    cases = partition.cases()
    result = score(cases, answer(cases, partition.label, True))
    assert (result.recall.low, result.recall.high, result.f1.low) == (0, 1, 0) and result.f1.high > 0.99
    assert "estimates mean nothing" in result.warnings[0]


def test_typology_figures_leave_failed_requests_out(partition):
    cases, flags = partition.cases(), partition.label
    random = np.random.default_rng(3)
    said = np.where(random.random(len(cases)) < 0.7, cases["typology"].fillna("cycle"), "fan-in")
    failed = random.random(len(cases)) < 0.4
    whole, holed = (score(cases, answer(cases, flags, lost, typology=said)) for lost in (False, failed))
    kept = cases["typology"].notna() & ~failed
    expected = metrics.f1_score(cases["typology"][kept], said[kept], average="macro")
    assert holed.typology.f1 == pytest.approx(expected)
    assert holed.typology.failed == (cases["typology"].notna() & failed).sum()
    assert holed.by_attempt.typology_f1.low < whole.typology.f1 < holed.by_attempt.typology_f1.high


def test_a_group_is_estimated_from_its_own_answers(partition):
    cases = partition.cases()
    only_cycles = partition.label & (np.arange(len(partition.label)) % 2 == 0)
    result = score(cases, answer(cases, only_cycles, cases["row"] % 3 == 0), by="typology")
    recalls = {group.name: group.recall for group in result.by.groups}
    assert (recalls["cycle"].value, recalls["fan-in"].value) == (1, 0)
    assert (recalls["cycle"].low, recalls["fan-in"].high) == pytest.approx((2 / 3, 1 / 3))


def test_golden_figures_give_the_range_that_failures_leave_open(cli, save):
    from aml_compact_pipeline import load_release

    assert cli("golden")[0] == 0
    golden = load_release("golden")
    cases = golden.cases
    lost = cases.index.isin(cases.query("label == 1").index[:6])
    run = cases[["case_id"]].assign(
        prediction=cases["label"].mask(lost), status=np.where(lost, "error", None)
    )
    result = score(golden, run).golden
    assert (result.recall, result.accuracy, result.failed) == (1, 1, 6)
    assert result.ranges["recall"] == pytest.approx([1 - 6 / cases["label"].sum(), 1])
    assert "false_positive_rate" not in result.ranges
    assert "exact" not in cli("score", "golden", save(run, "run.csv"))[1]
