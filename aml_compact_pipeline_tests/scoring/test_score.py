import json

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from aml_compact_pipeline import draw_coreset, estimate
from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.estimation.envelope import envelope_bounds
from aml_compact_pipeline.estimation.sample import describe_sample


@pytest.fixture
def score(cli):
    def run(*arguments):
        code, out, err = cli("score", *arguments, "--json")
        assert code == 0, err
        return json.loads(out)

    return run


def test_the_published_figures(shared_data, score, save):
    paper = json.loads((shared_data / "published" / "hi_small_gpt_oss_20b_few_shot.json").read_text())
    strata, published = pd.DataFrame(paper["strata"]), paper["published"]
    cases = strata.loc[strata.index.repeat(strata["sampled"])].reset_index(drop=True)
    cases = cases.assign(case_id=cases.index, ht_weight=cases["population"] / cases["sampled"])
    flags = (cases.groupby("stratum").cumcount().to_numpy() < np.stack(cases["flagged_per_run"]).T).astype(
        int
    )
    cases = cases.drop(columns="flagged_per_run").rename(columns={"population": "stratum_population"})
    runs = [
        save(cases[["case_id"]].assign(prediction=run).sample(frac=1, random_state=k), f"run{k}.csv")
        for k, run in enumerate(flags)
    ]
    result = score(save(cases, "cases.csv"), *runs, "--interval", "envelope")
    assert (result["design"], result["interval"]) == ("paper", "envelope")
    for name in ("precision", "f1"):
        assert result[name] == pytest.approx(published[name], rel=1e-12)
    assert result["recall"]["value"] == pytest.approx(published["recall"], rel=1e-12)
    assert result["precision_lift"]["value"] == pytest.approx(published["precision_lift"], rel=1e-12)
    assert result["flag_everything"]["f1"] == pytest.approx(published["flag_everything_f1"], rel=1e-12)
    bounds = envelope_bounds(describe_sample(cases).counts(flags == 1), 0.05)
    assert np.c_[bounds.low, bounds.high].tolist() == published["false_positive_bounds_per_run"]


def test_figures_agree_with_scikit_learn(cases, table, answers, save, score):
    random = np.random.default_rng(1)
    said = random.choice(["fan-in", "cycle", "stack", "none"], len(cases))
    spelt = pd.Series(said).map({"fan-in": "Fan‑In", "cycle": " CYCLE", "stack": "stack", "none": None})
    run = answers(typology=spelt, probability=random.random(len(cases)).round(1))
    result = score(table, save(run, "run.csv"))
    label, flagged, weight = cases["label"], run["prediction"], cases["ht_weight"]
    for name, oracle in [("precision", metrics.precision_score), ("f1", metrics.f1_score)]:
        assert result[name]["value"] == pytest.approx(oracle(label, flagged, sample_weight=weight))
        assert result["unweighted"][name] == pytest.approx(oracle(label, flagged))
    average = metrics.average_precision_score(label, run["probability"], sample_weight=weight)
    assert result["curve"]["average_precision"]["value"] == pytest.approx(average)
    said, typed = np.where(flagged, said, "none"), cases["typology"].notna()
    for name, chosen in [("f1", typed), ("f1_on_true_positives", typed & (flagged == 1))]:
        expected = metrics.f1_score(cases["typology"][chosen], said[chosen], average="macro")
        assert result["typology"][name] == pytest.approx(expected)
    assert result["typology"]["unknown_names"] == ["stack"]
    assert (result["design"], result["interval"], result["version"]) == ("banded", "guaranteed", None)


def test_any_order_and_saved_form_gives_one_result(cases, table, answers, save, score, tmp_path):
    run = answers()
    expected, shuffled = score(table, save(run, "run.csv")), run.sample(frac=1, random_state=0)
    typed = shuffled.assign(prediction=shuffled["prediction"] == 1).set_axis(
        ["Case ID", "PREDICTION"], axis=1
    )
    (tmp_path / "typed.csv").write_text("My run\n\n" + typed.to_csv(sep=";", index=False) + "\n", "utf-8-sig")
    forms = [
        save(shuffled, "a.jsonl"),
        save(shuffled.set_index("case_id"), "a.parquet"),
        tmp_path / "typed.csv",
    ]
    forms.append(save(shuffled.astype({"prediction": float}).assign(status="ok", prompt_hash="NA"), "b.csv"))
    assert all(score(table, form) == expected for form in forms)
    assert score(save(cases.round({"ht_weight": 4}), "cases.csv"), forms[0]) == expected


@pytest.mark.parametrize("name", ["run.csv", "run.jsonl", "run.parquet"])
def test_non_answers_count_as_not_flagged_between_a_best_and_a_worst_case(
    cases, table, answers, save, score, name
):
    run, lost = answers(), cases.index % 7 == 0
    gaps = run.assign(prediction=run["prediction"].mask(lost), status=np.where(lost, "overrun", None))
    result = score(table, save(gaps, name))
    missing = result["non_answers"]
    assert missing["by_status"] == {"overrun": lost.sum()}
    for figures, answer in [
        (result, 0),
        (missing["best_case"], cases["label"]),
        (missing["worst_case"], 1 - cases["label"]),
    ]:
        assert figures["f1"] == vars(estimate(cases, np.where(lost, answer, run["prediction"])).f1)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda run: run[1:], "1 missing ('c0'). A partial run"),
        (lambda run: pd.concat([run, run[:1]]), "1 repeated ('c0')"),
        (lambda run: run.replace({"c0": "x"}), "1 unknown ('x'); 1 missing ('c0')"),
        (lambda run: run[:0], "300 missing"),
        (lambda run: run.replace({"c0": None}), "no case_id"),
        (
            lambda run: run.assign(prompt_hash=("h" + run["case_id"]).replace("hc0", "z")),
            "prompt_hash of 'c0' differs",
        ),
        (lambda run: run.assign(prediction=run["prediction"][1:]), "'c0' has no prediction and no status"),
        (lambda run: run.assign(prediction=1, status="error"), "prediction 1 and a non-answer's status"),
        (lambda run: run.assign(status="skipped"), "none of error, empty"),
        (lambda run: run.assign(prediction=0.7), "line 2"),
        (lambda run: run.rename(columns={"prediction": "guess"}), "no column 'prediction'"),
    ],
)
def test_bad_predictions_are_refused_by_name(cli, table, answers, save, spoil, message):
    code, out, err = cli("score", table, save(spoil(answers()), "run.csv"), "--json")
    assert (code, out) == (1, "") and message in err


def test_files_are_runs_of_one_predictor(cli, table, answers, save, score):
    first, second, other = (save(answers(seed=k, predictor=name), f"{k}.csv") for k, name in enumerate("aab"))
    alone, both = [score(table, file)["f1"]["value"] for file in (first, second)], score(table, first, second)
    assert both["f1"]["value"] == pytest.approx(np.mean(alone))
    assert both["run_variation"]["f1_sd"] == pytest.approx(np.std(alone, ddof=1))
    assert "aml-compact compare" in cli("score", table, first, other)[2]
    assert "given twice" in cli("score", table, first, first)[2]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda cases: cases[1:], "stratum 'illicit' sum to 99.0"),
        (lambda cases: cases[:-1], "A filtered or altered table"),
        (lambda cases: cases[cases["stratum"] != "band_03"], "lack the stratum 'band_03'"),
        (lambda cases: cases[cases["label"] == 1], "no benign case"),
        (lambda cases: cases.assign(ht_weight=1), "A filtered or altered table"),
        (lambda cases: cases.assign(ht_weight=cases["ht_weight"] * 2), "illicit cases must have weight 1"),
        (lambda cases: cases.assign(stratum=cases["label"]), "must have the same ht_weight"),
        (lambda cases: cases.drop(columns="ht_weight"), "no column 'ht_weight'"),
    ],
)
def test_a_table_that_would_give_wrong_totals_is_refused(cli, cases, save, spoil, message):
    spoilt = spoil(cases)
    code, _, err = cli(
        "score", save(spoilt, "cases.csv"), save(spoilt[["case_id"]].assign(prediction=1), "run.csv")
    )
    assert code == 1 and message in err


def test_without_stratum_population_a_warning_says_so(cli, cases, table, answers, save, score):
    bare, run = cases[["case_id", "label", "stratum", "ht_weight"]], save(answers(), "run.csv")
    code, out, err = cli("score", save(bare, "bare.csv"), run, "--json")
    assert code == 0 and "stratum_population" in err
    assert json.loads(out)["f1"] == score(table, run)["f1"]
    with pytest.warns(UserWarning, match="stratum_population"):
        estimate(bare, bare["label"].to_numpy())


def test_a_census_is_exact_and_says_that_it_estimates_nothing(cli, cases, answers, save, score):
    census = save(cases.assign(stratum="all", stratum_population=len(cases), ht_weight=1), "census.csv")
    run = save(answers(), "run.csv")
    for interval in ("guaranteed", "envelope"):
        result = score(census, run, "--interval", interval)
        assert set(result["f1"].values()) == {result["unweighted"]["f1"]}
    assert "estimate no population" in cli("score", census, run)[1]


def test_the_model_interval_is_refused_and_never_offered(cli, cases, table, answers, save):
    sharp = save(answers(rate=0), "sharp.csv")
    assert "model" not in cli("score", table, sharp)[1]
    code, _, error = cli("score", table, sharp, "--interval", "model")
    assert code and "no interval 'model'" in error and "guaranteed" in error
    with pytest.raises(UserError, match="no interval 'model'"):
        estimate(cases, cases["label"].to_numpy(), interval="model")


def test_a_series_aligns_by_id_and_an_array_by_position(cases, answers):
    run = answers()
    flags, by_id = run["prediction"].to_numpy(), run.set_index("case_id")["prediction"][::-1]
    expected = estimate(cases, flags)
    assert (expected.design, expected.interval) == ("banded", "guaranteed")
    assert estimate(cases, by_id) == estimate(cases.set_index("case_id"), by_id) == expected
    assert estimate(cases, list(flags == 1)) == expected != estimate(cases, by_id.to_numpy())
    assert estimate(cases, [by_id, flags]) == estimate(cases, np.array([flags, flags]))
    drawn = cases.drop(columns="case_id")
    assert (
        estimate(drawn, run["prediction"][::-1])
        == estimate(drawn, pd.Series(flags, cases["row"].to_numpy())[::-1])
        == expected
    )
    for wrong, message in [
        (run["prediction"], "indexed 0, 1, 2"),
        (by_id[:-1], "1 missing"),
        (flags[1:], "300 cases"),
        (flags / 2, "'0.5'"),
        (np.where(flags, 1, np.nan), "no answer"),
    ]:
        with pytest.raises(UserError, match=message):
            estimate(cases, wrong)


def test_flagging_nothing_scores_zero(cases):
    result = estimate(cases, np.zeros(len(cases)))
    assert result.precision.high == result.recall.high == result.f1.high == 0


def test_a_series_of_positions_is_refused_on_a_reordered_coreset(cases):
    reordered = cases.drop(columns="case_id").sort_values("score")
    flags = reordered["label"].to_numpy()
    assert estimate(reordered, pd.Series(flags, reordered["row"])).f1.value == 1
    assert estimate(reordered.drop(columns="row"), reordered["label"].rename_axis("row")).f1.value == 1
    with pytest.raises(UserError, match="Index it by row"):
        estimate(reordered, pd.Series(flags))


def test_predictions_of_odd_shapes_are_refused(cases):
    levels = cases.set_index(["case_id", "row"])["label"]
    for wrong in (np.array(1), [1, [0, 1]], np.zeros((0, len(cases))), levels):
        with pytest.raises(UserError, match=r"shape|levels"):
            estimate(cases, wrong)


def test_cases_without_their_top_scores_are_refused(cases):
    filtered = cases[cases["stratum"] != "top_scores"]
    with pytest.raises(UserError, match="lack the stratum 'top_scores'"):
        estimate(filtered, filtered["label"].to_numpy())
    own = filtered.replace({"stratum": {"illicit": "positives"}})
    assert estimate(own, own["label"].to_numpy()).design == "custom"


def test_a_paper_stratum_that_is_absent_draws_a_warning():
    rows = np.arange(2000)
    cases = draw_coreset(rows % 50 == 0, rows / 2000, 0.9, design="paper")
    filtered = cases[cases["stratum"] != "hard_negative"]
    with pytest.warns(UserWarning, match="lack the stratum 'hard_negative'"):
        estimate(filtered, filtered["label"].to_numpy())
