import io
import json

import pandas as pd
import pytest
from scipy.stats import ttest_ind


@pytest.fixture
def compare(cli, table, save):
    def run(predictors, *options):
        arguments = [
            f"{name}=" + ",".join(str(save(run, f"{place}-{k}.csv")) for k, run in enumerate(runs))
            for place, (name, runs) in enumerate(predictors.items())
        ]
        code, out, err = cli("compare", table, *arguments, *options)
        assert code == 0, err
        return json.loads(out) if "--json" in options else out

    return run


def test_it_ranks_and_says_which_differences_are_established(compare, answers):
    predictors = {
        "weak": [answers(0.3, 0.8)],
        "strong": [answers(0.9, 0.1)],
        "twin": [answers(0.3, 0.78)],
    }
    result = compare(predictors, "--json")
    f1 = {each["name"]: each["f1"]["value"] for each in result["predictors"]}
    assert list(f1) == sorted(f1, key=f1.get, reverse=True)
    assert [each["established"] for each in result["differences"]] == [True, True, False]
    for each in result["differences"]:
        assert each["f1"]["value"] == pytest.approx(f1[each["first"]] - f1[each["second"]])
    text = compare(predictors)
    assert text.startswith("Alone, strong has the highest F1") and "each of the others is established" in text
    assert text.count("strong vs weak") == 1 and "has a higher F1" not in text
    assert "banded design, guaranteed interval" in text and result["discriminability"]


def test_more_comparisons_widen_each_interval(compare, answers):
    pair = {"a": [answers(0.9, 0.5)], "b": [answers(0.8, 0.6, seed=1)]}
    alone = compare(pair, "--json")["differences"][0]["f1"]
    among = compare(pair | {"c": [answers(0.1, 0.9)], "d": [answers(0.2, 0.9)]}, "--json")["differences"][0][
        "f1"
    ]
    assert among["low"] < alone["low"] < alone["value"] == among["value"] < alone["high"] < among["high"]


def test_variation_between_runs_is_welchs_and_tempers_the_verdict(cli, compare, table, answers, tmp_path):
    predictors = {"a": [answers(1, 0.9), answers(0.7, 0.9)], "b": [answers(0.3, 0.9), answers(0.4, 0.9)]}
    difference = compare(predictors, "--json")["differences"][0]
    scores = [json.loads(cli("score", table, *tmp_path.glob(f"{place}-*"), "--json")[1]) for place in (0, 1)]
    welch = ttest_ind(*([run["f1"] for run in score["per_run"]] for score in scores), equal_var=False)
    assert difference["run_margin"] == pytest.approx(
        welch.confidence_interval().high - difference["f1"]["value"]
    )
    assert not difference["established"] and difference["statement"].startswith("No difference")


def test_names_stay_text_in_csv_and_latex(compare, answers):
    predictors = {"@SUM(A1)": [answers()], r"[x] 50% a_b & \input{c}": [answers(0.5)]}
    lines = pd.read_csv(io.StringIO(compare(predictors, "--format", "csv")))
    assert list(lines["kind"]) == ["predictor", "predictor", "difference", "gated difference"]
    assert lines["predictor"][0] == "'@SUM(A1)" and set(lines["interval"]) == {"guaranteed"}
    assert lines["f1"][2] == pytest.approx(lines["f1"][0] - lines["f1"][1])
    assert r"{[}x{]} 50\% a\_b \& \textbackslash{}input\{c\} & " in compare(predictors, "--format", "latex")


def test_bare_files_take_their_recorded_predictor_or_their_stem(cli, table, answers, save):
    files = [save(answers(seed=k, predictor="model"), f"run-{k}.csv") for k in (1, 2)] + [
        save(answers(), "rule.csv")
    ]
    result = json.loads(cli("compare", table, *files, "--json")[1])
    assert {each["name"]: each["runs"] for each in result["predictors"]} == {"model": 2, "rule": 1}
    assert "two predictors or more" in cli("compare", table, files[0])[2]
    assert "named 'a'" in cli("compare", table, f"a={files[0]}", f"a={files[2]}")[2]
    assert "lacks a name or a file" in cli("compare", table, "a=", files[2])[2]
