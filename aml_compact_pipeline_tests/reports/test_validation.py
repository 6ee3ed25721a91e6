import html
import json
import re

import pandas as pd
import pytest

from aml_compact_pipeline.core.files import sha256
from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.diagnosis.grounding import Grounder
from aml_compact_pipeline.diagnosis.outcomes import run_of
from aml_compact_pipeline.reports.api import report
from aml_compact_pipeline.scoring.api import score
from aml_compact_pipeline.sources.simulated import simulate_export
from aml_compact_pipeline_tests.reports.pages import unpack
from aml_compact_pipeline_tests.small import build

LIMITS = ("limits.min_false_alerts_closed=0.99", "limits.max_true_alerts_lost=0.99", "limits.min_recall=0.1")


@pytest.fixture(scope="module")
def bank(tmp_path_factory):
    home = Home(tmp_path_factory.mktemp("bank"))
    simulate_export(home, "bank", 500, 0)
    return build(home, *LIMITS, "partitions.test_from=2000-01-01", name="bank")[0], home.raw / "bank"


@pytest.fixture(autouse=True)
def _at_home(bank, home, monkeypatch):
    monkeypatch.setenv("AML_COMPACT_HOME", str(bank[1].parents[1]))


def page_of(release, predictors, folder):
    return report(release, predictors, folder / "r.html", max_cases=20).path.read_text(encoding="utf-8")


def section(page, name):
    return html.unescape(re.search(rf'(?s)<section id="{name}".*?</section>', page)[0])


def test_the_page_judges_the_ledgers_own_scores_as_score_does(bank, tmp_path):
    release, raw = bank
    page = page_of(release, {}, tmp_path)
    outcomes = [each.outcome for each in score(release, baseline="ensemble").committee.overall.limits]
    assert re.findall(r"tag outcome-(\w+)", page) == outcomes
    assert set(outcomes) == {"pass", "fail", "undecided"}
    assert "ensemble fails on " in section(page, "decision") and "It passes 1 of 3 limits" in page
    assert "The build chose the threshold of ensemble" in section(page, "decision")
    assert all(period in section(page, "detail") for period in release.manifest.periods)
    assert "by construction" in section(page, "evidence") and "compliance with no" in page
    bookings = sorted(raw.glob("bookings*"))
    assert f"{sum(len(pd.read_csv(path)) for path in bookings):,}" in section(page, "source")
    assert all(sha256(path) in section(page, "files") for path in bookings)
    held = json.dumps(unpack(re.search(r'id="data"[^>]*>([^<]*)', page)[1]))
    assert not re.search(r"(?:CU|AC)\d{9}", html.unescape(page) + held)


def test_a_verdict_says_when_the_threshold_is_not_the_owners(bank):
    said = {name: list(score(bank[0], baseline=name).committee.judgement()) for name in ("ensemble", "alert")}
    assert f"chose the threshold of ensemble, {bank[0].manifest.threshold:g}" in said["ensemble"][1]
    assert len(said["alert"]) == 1


def test_the_hash_of_answers_follows_what_was_scored(bank, tmp_path):
    release, _ = bank
    run = run_of(release.cases, release.cases["label"])
    changed = run.assign(prediction=run["prediction"].mask(run.index == 0, 1 - run["prediction"]))
    page = page_of(release, {"a": run, "b": run[::-1].assign(answer="So."), "c": changed}, tmp_path)
    hashes = dict(re.findall(r'Answers of (\w)</th><td class="hash">(\w+)', page))
    assert hashes["a"] == hashes["b"] != hashes["c"] and "<h1>a, b and c</h1>" in page


def test_a_periods_printed_total_bears_a_claim_out(bank):
    case = bank[0].cases.iloc[0]
    total = int(re.search(r"This period: \D*\d+ for (\d+)", case["graph_text"])[1])
    checked = Grounder(bank[0]).check(
        case["case_id"], f"It moved ${total:,}. Then it moved ${97 * total + 1:,}."
    )
    assert [finding for _, finding in checked[1]] == ["supported", "contradicted"]
