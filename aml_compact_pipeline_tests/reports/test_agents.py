"""An agent's errors, its trials and its replays."""

import re
from xml.etree import ElementTree

import pandas as pd
import pytest

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.reports.api import report
from aml_compact_pipeline.reports.browser import error_browser
from aml_compact_pipeline.reports.replay import scripted_run
from aml_compact_pipeline_tests.diagnosis.made_up import saved
from aml_compact_pipeline_tests.release.with_ledger import released_with_ledger
from aml_compact_pipeline_tests.reports.pages import A4, cut_off, held, in_chromium, opening, unpack


@pytest.fixture(scope="module")
def ledgered(built):
    return released_with_ledger(built)


@pytest.fixture
def trial(ledgered, home):
    """Six cases, saved as `eval --limit` saves them."""
    run = scripted_run(ledgered, "follow_money")[10:16].assign(partial=True, answer="So I think.")
    saved(run, home.evaluations / ledgered.dataset / ledgered.version / "try" / "partial-run-1.jsonl")
    return run


def pairs_in(svg):
    return {each.get("data-pair") for each in ElementTree.fromstring(svg).iterfind(".//*[@data-pair]")}


def test_an_agents_error_has_the_graph_that_its_tools_showed(ledgered):
    cases = ledgered.cases
    run = pd.DataFrame({"case_id": cases["case_id"], "prediction": cases["label"].astype("Int8")})
    shown = {}
    for at, case_id in enumerate(cases["case_id"][:5]):
        case = ledgered.investigate(case_id)
        told = [str(case.transfers("A2", limit=4)), str(case.transfers("A1", limit=4))]
        shown[case_id] = "\n".join([case.transcript().opening, *told])
        run.loc[at, ["prediction", "transcript"]] = [1 - cases["label"][at], case.transcript().as_text()]
    plain = run.drop(columns="transcript")
    data = unpack(error_browser(ledgered, {"agent": [run], "plain": [plain]}, 10).packed)
    agents = [each for each in data["errors"] if each["predictor"] == "agent"]
    assert len(agents) == 5 and not any("svg" in each for each in data["errors"] if each not in agents)
    for error in agents:
        assert error["text"] == shown[error["case"]]
        assert pairs_in(error["svg"]) == set(re.findall(r"(?m)^T\d+ \S+ (A\d+>A\d+)", error["text"]))
    assert any(pairs_in(each["svg"]) != pairs_in(data["cases"][each["case"]]["svg"]) for each in agents)


def test_a_trial_is_read_and_replayed_whole_and_never_scored(ledgered, trial, tmp_path):
    written = report(ledgered, "try", tmp_path / "r.html", max_cases=6)
    page = written.path.read_text(encoding="utf-8")
    for items in (held(page)["errors"], held(page, "replays")):
        assert {each["case"] for each in items if each["predictor"] == "try (trial)"} == set(trial["case_id"])
    assert {each["predictor"] for each in held(page)["errors"]} == {"try (trial)"}
    assert "try (trial) answered too few cases for a score" in opening(page)
    assert written.predictors == [] and "try" not in " ".join(written.verdict)


def test_a_file_that_merely_lacks_cases_is_no_trial(ledgered, trial, tmp_path):
    with pytest.raises(UserError):
        report(ledgered, {"short": trial.drop(columns="partial")}, tmp_path / "r.html")


@pytest.mark.slow
def test_a_replay_has_an_address_and_fits_a_phone_and_a_sheet(ledgered, trial, tmp_path):
    address = report(ledgered, "try", tmp_path / "r.html", max_cases=6).path.as_uri()
    with in_chromium(390) as page:
        for case_id in trial["case_id"]:
            page.goto(f"{address}#case={case_id}")
            page.wait_for_selector(f"#case:has-text('{case_id}')")
            page.click("#to-replay")
            page.wait_for_selector(f"#replay-title:has-text('try (trial) on {case_id}')")
            page.locator("#replay-calls button").nth(1).click()
            assert page.locator("#replay-calls pre:visible").count() == 1 and cut_off(page) == []
        page.set_viewport_size({"width": A4, "height": 1000})
        page.emulate_media(media="print")
        steps = page.locator("#replay-calls pre:visible")
        assert steps.count() == page.locator("#replay-calls button").count() - 1 and cut_off(page) == []
        assert steps.evaluate_all("all => all.every(each => each.scrollHeight <= each.clientHeight)")
        assert page.eval_on_selector("#replay-calls", "list => list.scrollHeight <= list.clientHeight")
