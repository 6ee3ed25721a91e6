"""`score` and `compare` from Python, and what they add to the three main figures."""

import json
import tracemalloc
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pytest
from sklearn import metrics

from aml_compact_pipeline import UserError, estimate
from aml_compact_pipeline.scoring.api import compare, score
from aml_compact_pipeline_tests.scoring.made_up import answer, save_evaluation


@pytest.fixture
def made(home, partition):
    return partition.release(home)


def test_every_way_of_giving_predictions_has_the_commands_result(cli, home, made, partition, save, capsys):
    run = answer(made.cases, partition.flags(0.8, 0.1))
    path = save(run, "run.jsonl")
    save_evaluation(home, made, "mine", run)
    printed = json.loads(cli("score", "made", path, "--json")[1])
    evaluated = SimpleNamespace(paths=[path], name="asked")
    typed = run.rename(columns={"prediction": "Prediction"}).set_index("case_id")[::-1]
    for release, given in [
        (made, path),
        ("made", str(path)),
        (made.folder, typed),
        (made, evaluated),
        (made, "mine"),
    ]:
        assert score(release, given).to_dict() == printed
    assert not {"curve", "cost", "golden", "exact", "by"} & set(printed)
    assert score(made, [run, run]).runs == 2
    assert {each.name for each in compare(made, [evaluated, "mine", f"x={path}"]).predictors} == {
        "asked",
        "mine",
        "x",
    }
    assert capsys.readouterr() == ("", "")
    for wrong, message in [
        (np.ones(3), "use estimate"),
        ([], "no predictions"),
        ("ensemble", "--baseline"),
        ("min", "'mine'"),
    ]:
        with pytest.raises(UserError, match=message):
            score(made, wrong)


def test_results_show_as_tables_in_which_names_stay_text(made, partition):
    run = answer(made.cases, partition.flags(0.8, 0.1))
    result = score(made, run)
    assert "<table" in result._repr_html_() and f"{result.f1.value:.1%}" in result._repr_html_()
    page = compare(made, {"<img src=x>": run}, baselines="ensemble")._repr_html_()
    assert "&lt;img src=x&gt;" in page and "<img" not in page


def test_an_account_given_as_a_case_id_is_shown_by_its_shape(cli, made, partition, save):
    run, account = answer(made.cases, partition.label), "NL02ABNA0123456789"
    named = run.replace({run["case_id"][0]: account})
    for spoilt in (named, named.assign(status="skipped"), named.assign(case_id=account)):
        error = cli("score", "made", save(spoilt, "run.csv"))[2]
        assert "xx99xxxx9999999999" in error and "0123456789" not in error
    assert run["case_id"][0] in cli("score", "made", save(run[1:], "run.csv"))[2]


@pytest.mark.parametrize("name", ["run.jsonl", "run.parquet"])
def test_the_answers_text_is_never_held(made, partition, save, name):
    path = save(answer(made.cases, partition.label, reasoning="so " * 20_000), name)
    score(made, answer(made.cases, partition.label))
    pool = pa.proxy_memory_pool(pa.default_memory_pool())
    usual = pa.default_memory_pool()
    pa.set_memory_pool(pool)
    tracemalloc.start()
    try:
        assert score(made, path).recall.value == 1
        assert tracemalloc.get_traced_memory()[1] + pool.max_memory() < 60_000 * len(made.cases) / 2
    finally:
        tracemalloc.stop()
        pa.set_memory_pool(usual)


def test_unlabelled_rows_are_counted_wherever_a_score_stands(cli, home, partition, save):
    counts = {"test_rows": 90_000, "unlabelled": 84_000, "alert_recall_by_construction": True}
    release = partition.release(home, alert=np.ones(len(partition.label), bool), labelling=counts)
    path = save(answer(release.cases, partition.flags(0.8, 0.1)), "run.csv")
    compared = ("compare", "made", path, "--baseline", "alert")
    for arguments in [
        ("score", "made", path),
        ("score", "made", path, "--json"),
        ("score", "made", "--baseline", "alert"),
        *((*compared, "--format", form) for form in ("text", "json", "csv", "latex")),
    ]:
        text = cli(*arguments)[1]
        assert (
            "84,000 of the 90,000 test transfers have no known outcome" in text and "by construction" in text
        )
    assert "100.0% by construction" in cli("score", "made", path)[1]
    assert "100.0% by construction" in cli(*compared)[1]


def test_cost_and_the_parser_are_reported(cli, made, partition, save):
    cases = made.cases
    failed, guessed = cases.index < 100, cases.index % 4 == 0
    spent = {"input_tokens": 1000, "output_tokens": 50, "cost": 0.002}
    spent = {name: np.where(failed, 0, each) for name, each in spent.items()}
    run = answer(cases, partition.label, failed, parser_version=2, guessed=guessed, **spent)
    result = score(made, [run, save(run, "run.csv")])
    answered = 2 * (len(cases) - 100)
    assert (result.cost.input_tokens, result.cost.reasoning_tokens) == (1000 * answered, None)
    assert (result.cost.money, result.cost.per_case.money) == pytest.approx((0.002 * answered, 0.002))
    assert (result.parser.versions, result.parser.guessed) == (["2"], guessed[~failed].mean())
    assert "Parser version 2: 25.0% of verdicts" in cli("score", "made", save(run, "run.jsonl"))[1]
    assert score(made, answer(cases, partition.label, guessed="cycle", cost="high")).cost is None


def test_the_curve_agrees_with_scikit_learn(made, partition):
    cases = made.cases
    probability = (cases["score"] + np.random.default_rng(0).random(len(cases))).round(1) / 2
    result = score(made, answer(cases, partition.label, probability=probability))
    weighted = (cases["label"], probability)
    assert result.curve.average_precision.value == pytest.approx(
        metrics.average_precision_score(*weighted, sample_weight=cases["ht_weight"])
    )
    precision, recall, cuts = metrics.precision_recall_curve(*weighted, sample_weight=cases["ht_weight"])
    for point in result.curve.points[0]:
        at = list(cuts).index(point.threshold)
        assert (point.precision, point.recall) == pytest.approx((precision[at], recall[at]))
    scaled = score(made, answer(cases, partition.label, probability=100 * probability))
    assert scaled.curve.calibration is None and scaled.curve.budgets == result.curve.budgets
    assert scaled.curve.points[0][0].threshold == pytest.approx(100 * result.curve.points[0][0].threshold)
    assert scaled.curve.average_precision.value == pytest.approx(result.curve.average_precision.value)


@pytest.mark.parametrize("design", ["banded", "sequential"])
def test_groups_are_weighted_and_their_intervals_cover(partition, design):
    cases, flags = partition.cases(design), partition.flags(0.8, 0.05) & (partition.score > 0.02)
    groups = score(cases, answer(cases, flags), by="Channel").by.groups
    assert [group.name for group in groups] == ["card", "wire"]
    for group in groups:
        own = cases[cases["channel"] == group.name]
        expected = metrics.f1_score(own["label"], flags[own["row"]], sample_weight=own["ht_weight"])
        assert group.f1.value == pytest.approx(expected)
        assert group.f1.low < partition.figures(flags, partition.channel == group.name)["f1"] < group.f1.high


def test_a_column_that_cannot_group_is_refused(cli, made, partition, save):
    path = save(answer(made.cases, partition.label), "run.csv")
    assert "more than 50 groups" in cli("score", "made", path, "--by", "score")[2]
    assert "'channel'" in cli("score", "made", path, "--by", "country")[2]
    text = cli("compare", "made", path, "--baseline", "ensemble", "--by", "typology")[1]
    assert "a recall and no precision" in text and text.count("fan-in") == 2


def test_the_interval_by_attempt_is_wider_where_whole_attempts_are_missed(cli, partition, save):
    cases, row = partition.cases(), np.arange(len(partition.label))
    whole, scattered = (partition.label & missed for missed in (row % 24 < 12, row < 60))
    result = compare(cases, {"whole": answer(cases, whole), "scattered": answer(cases, scattered)})
    recalls = {each.name: each.by_attempt.recall for each in result.predictors}
    widths = {name: each.high - each.low for name, each in recalls.items()}
    assert widths["whole"] > 2 * widths["scattered"] > 0
    (pair,) = result.differences
    assert pair.recall.value == 0 and pair.by_attempt.recall.low < pair.recall.low < 0
    assert [(each.name, each.by_attempt.attempts) for each in result.predictors[0].by_attempt.typologies] == [
        ("cycle", 12),
        ("fan-in", 12),
    ]
    few = partition.cases(attempts=4)
    text = cli("score", save(few, "few.parquet"), save(answer(few, whole), "run.csv"))[1]
    assert "in 4 groups. These are too few" in text


def test_a_prefix_of_the_order_is_a_run(home, partition):
    release, flags = partition.release(home, design="sequential", ratio=12), partition.flags(0.8, 0.1)
    cases = release.cases
    short, long = (cases[cases["order"] < length] for length in (500, 1200))
    expected = {len(own): estimate(own, flags[own["row"]], interval="anytime").f1 for own in (short, long)}
    runs = {"short": answer(short, flags)[::-1], "long": answer(long, flags)}
    result = score(release, runs["short"])
    assert (result.cases, result.interval, result.f1, result.population) == (
        500,
        "anytime",
        expected[500],
        6000,
    )
    assert score(release, list(runs.values())).f1.value == pytest.approx(expected[500].value)
    both = compare(release, runs)
    assert {each.cases: each.f1 for each in both.predictors} == expected
    assert "ask short and long the other cases" in both.verdict[-1]
    fixed = compare(release, runs, interval="guaranteed")
    assert {each.cases for each in fixed.predictors} == {500} and "fixed before" in fixed.assumption
    with pytest.raises(UserError, match="1 missing"):
        score(release, answer(short[short["order"] != 300], flags))
