import json
import re

import pytest

from aml_compact_pipeline.diagnosis.grounding import Grounder
from aml_compact_pipeline.diagnosis.outcomes import run_of
from aml_compact_pipeline.reports.page import write_report
from aml_compact_pipeline_tests.commands.test_inspect import own_ledger
from aml_compact_pipeline_tests.diagnosis.made_up import made_up_run, saved
from aml_compact_pipeline_tests.reports.pages import unpack
from aml_compact_pipeline_tests.small import build
from aml_compact_pipeline_tests.sources.made_up import write_elliptic
from benchmarks.grounding import grades, true_traces

QUICK = ("boosters.seeds=[1]", "boosters.trees=5")


def report(release, run, path):
    """The page's text, followed by the data that it unpacks."""
    write_report(release, {"m": [run]}, path, max_cases=3)
    page = path.read_text(encoding="utf-8")
    return page + json.dumps(unpack(re.search(r'id="data"[^>]*>([^<]*)', page)[1]))


def test_a_private_ledger_with_its_own_scores_and_alerts(home, cli, tmp_path, monkeypatch):
    home.raw.mkdir(parents=True)
    ledger, path = own_ledger(), home.raw / "bank_Trans.csv"
    ledger.assign(**{"Risk Score": 1000 * ledger["Risk Score"] - 500}).to_csv(path, index=False)
    mapping = cli("inspect", path, "--write-mapping")[1].replace("# score", "score")
    mapping = mapping.replace("illicit = []", 'illicit = ["SAR filed"]').replace(
        "benign = []", 'benign = ["Cleared"]'
    )
    (home.raw / "bank_Mapping.toml").write_text(mapping)
    release, _ = build(home, "boosters.scores_threshold=0", name="bank")
    run = made_up_run(release, 0)
    page = report(release, run, tmp_path / "r.html")
    assert all(
        words in page for words in ("Private ledger", "own alert column", "own construction score", "A1>A2")
    )
    assert "a threshold given in the settings" in page
    assert "7731905" not in page and "Zq Planted" not in page
    asked = []
    monkeypatch.setattr(
        "aml_compact_pipeline.evaluation.ask",
        lambda _, prompts, **how: asked.append(how) or [""] * len(prompts),
    )
    audit = ("audit", "bank", saved(run, tmp_path / "m.jsonl"), "--size", 1, "--judge", "lab/judge")
    assert cli(*audit)[0] == cli(*audit, "--set", "privacy.allow_remote_models=true")[0] == 0
    assert [(how["private"], how["allow_remote"]) for how in asked] == [(True, False), (True, True)]


@pytest.mark.slow
def test_elliptic_has_links_and_no_amounts(home, tmp_path):
    write_elliptic(home.raw)
    release, _ = build(home, *QUICK, name="elliptic")
    run = run_of(release.cases, 1 - release.cases["label"]).assign(answer="N1 has a feature of 0.25.")
    assert "forbids publishing" in report(release, run, tmp_path / "r.html")
    link = release.transfers.query("~is_target").iloc[0]
    trace = f"{link['source']} > {link['target']}. A self-loop of 3.25."
    found = [finding for _, finding in Grounder(release).check(link["case_id"], trace)[1]]
    assert found[-3:] == ["supported", "uncheckable", "contradicted"]


@pytest.mark.slow
def test_the_paper_preset_names_accounts_in_full(small, tmp_path):
    release, _ = build(small, *QUICK, preset="paper")
    own, other = grades(release, true_traces(release, "rounded amounts"))
    assert (own == "grounded").all() and (other == "contradicted").mean() > 0.95
    assert "paper design" in report(release, made_up_run(release, 0), tmp_path / "r.html")
