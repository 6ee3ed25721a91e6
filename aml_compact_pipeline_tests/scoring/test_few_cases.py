"""No point estimate while a few sampled cases decide it, and no use of a user's own `order`."""

import json
import math
import re

import numpy as np
import pytest

from aml_compact_pipeline import UserError, compare, draw_coreset, estimate, score
from aml_compact_pipeline.sampling import Banded
from aml_compact_pipeline.scoring.wording import percent
from aml_compact_pipeline_tests.scoring.made_up import Partition, answer
from aml_compact_pipeline_tests.small import build

WORLD = Partition(rows=12_000, illicit=60)
CERTAIN = 78


def first(cases, sampled, flagged):
    """Answers that find most illicit cases, and flag so many of the first sampled ones."""
    cases = cases[cases["order"] < CERTAIN + sampled]
    flags = WORLD.flags(0.9, 0)
    flags[cases["row"][cases["order"].between(CERTAIN, CERTAIN + flagged - 1)]] = True
    return cases, answer(cases, flags)


@pytest.mark.parametrize(
    ("sampled", "flagged", "steady"),
    [
        (1, 0, 0),
        (1, 1, 0),
        (2, 2, 0),
        (40, 0, 0),
        (40, 3, 0),
        (150, 1, 0),
        (40, 20, 1),
        (600, 0, 1),
        (600, 3, 1),
    ],
)
def test_a_prefix_gives_an_estimate_once_no_few_cases_decide_it(sampled, flagged, steady):
    cases, run = first(WORLD.cases("sequential", 12), sampled, flagged)
    result = estimate(cases, run["prediction"].to_numpy())
    assert result.steady == steady and 0 < result.f1.low < result.f1.high and result.recall.value > 0.8
    assert math.isnan(result.f1.value) == math.isnan(result.precision.value) == (not steady)


def test_one_flagged_case_that_quarters_f1_decides_it_under_a_fixed_design_too():
    cases = draw_coreset(np.arange(100_000) < 50, np.linspace(1, 0, 100_000), 0.5)
    flags = cases["label"].to_numpy().copy()
    assert estimate(cases, flags).f1.value == 1
    flags[cases["ht_weight"].argmax()] = 1
    assert math.isnan(estimate(cases, flags).f1.value)


def test_so_does_one_where_illicit_rows_are_sampled_too():
    label = np.arange(100_000) < 50
    cases = Banded().draw(Banded().stratify(label, np.linspace(1, 0, 100_000), 0.5), 5, 0, most_illicit=25)
    flags = cases["label"].to_numpy().copy()
    assert estimate(cases, flags).steady
    flags[cases["ht_weight"].argmax()] = 1
    assert math.isnan(estimate(cases, flags).f1.value) and estimate(cases, flags).recall.value == 1


def test_no_output_states_such_an_estimate(small, cli, save, tmp_path):
    cases = build(small, "coreset.design=sequential", "coreset.benign_ratio=40")[0].cases
    # The release's own table is shuffled, and `order` alone says which cases come first.
    assert 0.3 < np.flatnonzero(cases["label"]).mean() / len(cases) < 0.7
    certain, illicit = cases["stratum"].isin(["illicit", "top_scores"]).sum(), cases["label"].sum()
    flags = cases["label"] | (cases["order"] == certain)
    run = cases[["case_id"]].assign(prediction=flags.astype(int), probability=0.2 + 0.6 * flags)
    short, long = save(run[cases["order"] <= certain], "short.csv"), save(run, "long.csv")
    # With its one sampled case flagged, the estimate is also the lower end of the interval.
    hidden = (
        re.escape(percent(2 * illicit / (2 * illicit + cases["ht_weight"].sum() - certain))) + "(?! to |;)"
    )

    result = json.loads(cli("score", "small", short, "--by", "stratum", "--json")[1])
    withheld = [result[name] for name in ("f1", "precision", "precision_lift")]
    withheld += [result["by_attempt"]["f1"], result["bars"][0]["f1"]]
    withheld += [result["curve"]["average_precision"], result["curve"]["budgets"][0]["recall"]]
    assert all(each["value"] is None and each["low"] <= each["high"] for each in withheld)
    assert all(group["false_positives"] is None for group in result["by"]["groups"])
    assert result["per_run"][0]["f1"] is None and result["recall"]["value"] == 1

    both = json.loads(cli("compare", "small", short, long, "--json")[1])
    assert {each["name"]: each["f1"]["value"] is None for each in both["predictors"]} == {
        "short": 1,
        "long": 0,
    }
    assert both["differences"][0]["f1"]["value"] is None

    assert cli("report", "small", short, long, "--out", tmp_path / "report.html")[0] == 0
    page = re.sub(r"<script.*?</script>", "", (tmp_path / "report.html").read_text(), flags=re.DOTALL)
    for text in (
        cli("score", "small", short, "--by", "stratum")[1],
        cli("compare", "small", short, long)[1],
        page,
    ):
        assert (
            "A few sampled cases" in text and not re.search(hidden, text) and not re.search(r"\bnan\b", text)
        )
    for text in (
        cli("diagnose", "small", short)[1],
        cli("compare", "small", short, long, "--format", "csv")[1],
    ):
        assert "short" in text and not re.search(hidden, text) and not re.search(r"\bnan\b", text)


@pytest.mark.parametrize(
    "order", [lambda n: [f"ORD-{k}" for k in range(n)], lambda n: range(1000, 1000 + n), range]
)
def test_a_column_named_order_changes_nothing_outside_the_sequential_design(cases, answers, save, order):
    table, run = save(cases.assign(order=order(len(cases))), "own.csv"), answers()
    assert score(table, run).f1 == score(cases, run).f1
    assert compare(table, {"a": run, "b": answers(seed=1)}).cases == len(cases)
    with pytest.raises(UserError, match="100 missing") as refusal:
        score(table, run[:200])
    assert "Ask those cases" in str(refusal.value) and "status" not in str(refusal.value)
