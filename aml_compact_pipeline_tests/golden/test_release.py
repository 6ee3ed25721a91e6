import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score

from aml_compact_pipeline import load_release
from aml_compact_pipeline.golden.text import graph_text
from aml_compact_pipeline.golden.versions import validation
from aml_compact_pipeline.prompts.render import VARIANTS
from aml_compact_pipeline.release.variants import render_variant
from aml_compact_pipeline.scoring.figures.golden import golden_results


def answers(golden, path, prediction, typology=None):
    pd.DataFrame({"case_id": golden.cases["case_id"], "prediction": prediction, "typology": typology}).to_csv(
        path, index=False
    )
    return path


def test_the_command_makes_the_same_release_in_another_home(cli, golden):
    code, out, _ = cli("golden", "--json")
    assert code == 0
    assert json.loads(out)["version"] == golden.version
    assert cli("verify", "golden")[0] == 0


@pytest.mark.parametrize(("version", "cases"), [("v1", 66), ("v1.1", 80)])
def test_an_earlier_version_is_released_too(cli, version, cases):
    code, out, _ = cli("golden", "--set", f"golden.version={version}")
    assert code == 0
    assert f"{version}: {cases} generated cases" in out


def test_an_unknown_version_is_refused(cli):
    code, _, err = cli("golden", "--set", "golden.version=v2")
    assert code == 1
    assert "v1.2" in err


def test_it_is_a_census_that_says_it_is_generated(golden):
    cases = golden.cases
    assert (cases["ht_weight"] == 1).all()
    assert cases[["row", "score"]].isna().all(axis=None)
    assert cases["typology"].fillna("normal").equals(cases["category"])
    assert cases["hard_kind"].isna().sum() == 66 + 20
    assert cases["rule_prediction"].equals(golden.baselines["rules"])
    assert cases["single_account_rule_prediction"].equals(golden.baselines["single_account_rules"])
    assert "estimate no population" in (golden.folder / "README.md").read_text(encoding="utf-8")


def test_the_shortcuts_are_fitted_on_other_cases(golden):
    others = validation("v1.2")
    assert not {case.case_id for case in others} & set(golden.cases["case_id"])
    lengths, labels = np.array([(len(graph_text(case.facts)), case.label) for case in others]).T
    rules = [(sign, cut) for sign in (1, -1) for cut in sorted(set(sign * lengths))]
    sign, cut = max(rules, key=lambda rule: f1_score(labels, rule[0] * lengths <= rule[1]))
    expected = sign * golden.cases["graph_text"].str.len() <= cut
    assert golden.baselines["text_length"].tolist() == expected.astype(int).tolist()
    shortcuts = [each.name for each in golden.manifest.baselines if each.kind == "shortcut"]
    assert shortcuts == ["text_length", "account_count"]
    card = (golden.folder / "README.md").read_text(encoding="utf-8")
    [row] = [line for line in card.splitlines() if line.startswith("| `text_length`")]
    assert f"{f1_score(golden.cases['label'], expected):.1%}" in row.split("|")[4]


def test_the_evidence_points_at_transfers_that_the_text_shows(golden):
    evidence = golden.table("rule_evidence").to_pandas().explode("rows").rename(columns={"rows": "row"})
    named = (
        evidence.astype({"row": int}).merge(golden.transfers).merge(golden.cases[["case_id", "graph_text"]])
    )
    assert len(named) == len(evidence)
    assert named.query("rule == 'STRUCT-01'")["amount"].between(8000, 9900).all()
    assert all(f"{t.source}>{t.target} {t.amount:.2f}" in t.graph_text for t in named.itertuples())


@pytest.mark.parametrize("variant", VARIANTS)
def test_every_prompt_variant_renders(golden, variant):
    assert render_variant(golden, variant)["prompt"].nunique() == len(golden.cases)


def test_score_adds_the_tiers(cli, golden, tmp_path):
    cases = golden.cases
    spelt = cases["rule_category"].str.replace("_", " ").str.title().where(cases["rule_prediction"] == 1)
    path = answers(golden, tmp_path / "rules.csv", cases["rule_prediction"], spelt)
    result = json.loads(cli("score", golden.folder, path, "--json")[1])["golden"]
    assert result["category_accuracy"] == pytest.approx((cases["rule_category"] == cases["category"]).mean())
    hard = result["by_tier"]["HARD"]
    assert (hard["recall"], hard["false_positive_rate"]) == pytest.approx((10 / 23, 1))
    assert hard["discrim"] == pytest.approx({"rules": 0, "single_account_rules": 10 / 29})
    assert "HARD" in cli("score", golden.folder, path)[1]


def test_runs_are_averaged_and_a_non_answer_is_not_flagged(golden):
    def run(prediction):
        return pd.DataFrame({"case_id": golden.cases["case_id"], "prediction": pd.array(prediction, "Int8")})

    result = golden_results(golden, [run([1] * 120), run([None] * 120)])
    assert (result.recall, result.false_positive_rate, result.category_accuracy) == (0.5, 0.5, None)
    assert result.by_kind["payroll"].recall is None


def test_compare_lists_the_cases_that_separate_systems(cli, golden, tmp_path):
    cases = golden.cases
    columns = ["rule_prediction", "single_account_rule_prediction"]
    files = [f"{name}={answers(golden, tmp_path / f'{name}.csv', cases[name])}" for name in columns]
    result = json.loads(cli("compare", golden.folder, *files, "--json")[1])["discriminability"]
    separating = cases["case_id"].isin([case["case_id"] for case in result["separating"]])
    assert separating.equals(cases["kind"].isin(["collator_mule", "marketplace"]))


def test_show_and_report_take_it(cli, golden, tmp_path):
    case = golden.cases.iloc[0]
    assert case["graph_text"] in cli("show", golden.folder, case["case_id"])[1]
    path = answers(golden, tmp_path / "all.csv", 1)
    assert cli("report", golden.folder, path, "--out", tmp_path / "report.html")[0] == 0
    assert "HARD" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_diagnose_claims_no_population(cli, golden, tmp_path):
    text = cli("diagnose", golden.folder, answers(golden, tmp_path / "all.csv", 1))[1]
    assert "estimate no population" in text and "test partition" not in text


def test_it_is_published_and_read_back(cli, golden, hub):
    assert cli("publish", golden.folder, "--repo", "lab/cases")[0] == 0
    assert load_release("lab/cases:golden").cases.equals(golden.cases)


def test_reproduce_takes_it(cli, golden):
    assert cli("reproduce", golden.folder)[0] == 0
