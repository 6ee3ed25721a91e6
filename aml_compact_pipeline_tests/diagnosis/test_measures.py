import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import confusion_matrix

from aml_compact_pipeline.diagnosis.diagnose import rank_correlation
from aml_compact_pipeline.diagnosis.measures import ErrorOverlap, OverPrediction
from aml_compact_pipeline.diagnosis.outcomes import Reference, run_of, traces
from aml_compact_pipeline.diagnosis.traces import trace_length
from aml_compact_pipeline.diagnosis.typologies import Typologies

CASES = pd.DataFrame(
    [
        ("a", 1, "fan-out", 0.9, 1.0),
        ("b", 1, "fan-out", 0.2, 1.0),
        ("c", 1, "cycle", 0.8, 1.0),
        ("d", 1, None, 0.1, 1.0),
        ("e", 0, None, 0.7, 1.0),
        ("f", 0, None, 0.3, 10.0),
        ("g", 0, None, 0.0, 100.0),
    ],
    columns=["case_id", "label", "typology", "score", "ht_weight"],
)
FIRST = run_of(CASES, [1, 1, 1, 0, 0, 1, 0]).assign(
    typology=["Fan Out", None, "fan‑out", "cycle", None, "cycle", None]
)
SECOND = run_of(CASES, [1, 0, 0, 1, 1, 1, 1]).assign(typology=["smurfing", *[None] * 5, "None"])


@pytest.mark.parametrize("runs", [[FIRST], [FIRST, SECOND]])
def test_overlap_counts_the_population_written_out_row_by_row(runs):
    rows = pd.concat(CASES.assign(flag=run["prediction"]) for run in runs)
    rows = rows.iloc[np.repeat(np.arange(len(rows)), rows["ht_weight"].astype(int))]
    model, booster = rows["flag"] == rows["label"], (rows["score"] >= 0.5) == rows["label"]
    groups = [model & booster, model & ~booster, ~model & booster, ~model & ~booster]
    overlap = ErrorOverlap.of(CASES, runs, Reference("other", CASES["score"].to_numpy() >= 0.5)).error_overlap
    for found, group in zip(overlap, groups, strict=True):
        for label, name in enumerate(("benign", "illicit")):
            part = rows[group & (rows["label"] == label)]
            assert found[f"{name}_rows"] == len(part) / len(runs)
            assert found[f"{name}_cases"] == pytest.approx((1 / part["ht_weight"]).sum() / len(runs))
            assert found[f"{name}_mean_score"] == (pytest.approx(part["score"].mean()) if len(part) else None)


def test_over_prediction_is_weighted():
    assert OverPrediction.of(CASES, [FIRST]).over_prediction == {
        "either_way": {},
        "flagged_rows": 13,
        "ratio": 13 / 4,
        "sample_ratio": 1,
        "illicit_flag_rate": 3 / 4,
        "benign_flag_rate": 10 / 111,
    }


def test_recall_by_typology_is_a_mean_over_runs():
    assert [tuple(row.values())[:4] for row in Typologies.of(CASES, [FIRST, SECOND]).recall_by_typology] == [
        ("cycle", 1, 0.5, 0),
        ("fan-out", 2, 0.75, 0.25),
        (None, 1, 0.5, None),
    ]


def test_confusion_agrees_with_scikit_learn():
    found = Typologies.of(CASES, [FIRST, SECOND]).typology_confusion
    said = ["fan-out", "no pattern", "fan-out", "smurfing", "not flagged", "not flagged"]
    expected = confusion_matrix(["fan-out", "fan-out", "cycle"] * 2, said, labels=found["predicted"]) / 2
    assert found["predicted"] == ["cycle", "fan-out", "smurfing", "no pattern", "not flagged"]
    assert found["illicit_cases"] == expected[:2].tolist()


def test_concentration_weighs_flags_on_benign_cases():
    found = Typologies.of(CASES, [FIRST]).typology_concentration
    assert found["all_flags"]["shares"] == {"cycle": 10 / 12, "fan-out": 2 / 12}
    assert found["illicit_flags"]["effective_typologies"] == 1
    assert found["truth"]["effective_typologies"] == pytest.approx(9 / 5)
    assert Typologies.of(CASES, [run_of(CASES, np.ones(7))]).typology_concentration["all_flags"] is None


def test_trace_length_counts_reasoning_and_leaves_out_non_answers():
    run = FIRST.assign(
        answer=["x", "x x x", " ", "x x", None, "x", "error"], reasoning=[None] * 5 + ["y y y", None]
    )
    run.loc[6, "prediction"] = pd.NA
    lengths = trace_length(traces(CASES, [run]))
    assert [(row["verdict"], row["traces"], row["median"]) for row in lengths] == [
        ("right", 2, 2),
        ("wrong", 2, 3),
    ]


def test_rank_correlation_needs_three_predictors_that_differ():
    assert rank_correlation([1, 2, 3], [1, 3, 2]) == pytest.approx({"spearman": 0.5, "kendall": 1 / 3})
    assert rank_correlation([1, 2], [1, 2]) is None
    assert rank_correlation([1, 2, 3], [2, 2, 2]) is None


def test_confusion_gathers_free_text_in_one_column():
    runs = [FIRST.assign(typology=f"story {number}") for number in range(20)]
    found = Typologies.of(CASES, runs).typology_confusion
    assert len(found["predicted"]) == 2 + 8 + 3
    assert found["illicit_cases"][0][found["predicted"].index("other names")] == 12 / 20


def test_a_release_without_typologies_has_an_empty_confusion():
    assert Typologies.of(CASES.assign(typology=None), [FIRST]).typology_confusion["illicit_cases"] == []
