import html
import json
import re

import pytest

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.diagnosis.outcomes import run_of
from aml_compact_pipeline.release import Labelling
from aml_compact_pipeline.release.read import Release
from aml_compact_pipeline.reports.api import report
from aml_compact_pipeline.reports.browser import LONGEST_TEXT, error_browser
from aml_compact_pipeline.reports.charts import Axis
from aml_compact_pipeline.reports.page import write_report
from aml_compact_pipeline.scoring.api import score
from aml_compact_pipeline.scoring.wording import ends, percent
from aml_compact_pipeline_tests.diagnosis.made_up import made_up_run, saved
from aml_compact_pipeline_tests.reports.pages import cut_off, held, in_chromium, opening, unpack

MARKUP = "</script><script>window.ran = 1</script><img src=x onerror='window.ran = 1'>"


def page_of(release, predictors, folder, **options):
    written = report(release, predictors, folder / "r.html", max_cases=2, **options)
    return html.unescape(written.path.read_text(encoding="utf-8"))


def test_failed_requests_curves_costs_and_groups_show_with_the_figures_of_score(release, tmp_path):
    cases, run = release.cases, made_up_run(release, 0)
    run = run.assign(probability=0.1 + 0.8 * cases["label"] * (cases.index % 2), input_tokens=900, cost=0.002)
    run.loc[:9, ["prediction", "status"]] = [None, "error"]
    page, scored = page_of(release, {"ensemble": run}, tmp_path, by="typology"), score(release, run)
    assert "ensemble (yours)" in page and page.count(f"10 of {len(cases)} requests failed") == 2
    assert ends(scored.recall) in page and ends(scored.curve.average_precision) in page
    assert all(ends(each.recall, 10) in page for each in scored.curve.budgets)
    assert all(words in page for words in ("Cost of 1,000 cases", "<h2>By typology", "other data like"))
    exact = next(each.exact for each in release.manifest.baselines if each.name == "ensemble")
    # On the leaderboard and among the hybrids.
    assert f"{percent(exact['f1'])}</strong><small>exact" in page
    assert re.search(rf"ensemble alone</th>[^/]*>{percent(exact['f1'])}</td>.*?<small>exact", page, re.S)


def test_unlabelled_rows_are_counted_wherever_a_score_stands(release, tmp_path):
    counts = Labelling(test_rows=9000, unlabelled=7000)
    partly = Release(release.folder, release.manifest.model_copy(update={"labelling": counts}))
    page = page_of(partly, {"m": made_up_run(release, 0)}, tmp_path)
    assert page.count("7,000 of the 9,000 test transfers have no known outcome") == 3
    assert set(re.findall(r"all ([\d,]+) test transfers", page)) == {"9,000"}
    assert "<small>exact" not in page


def test_a_predictor_can_be_marked_as_trained(release, tmp_path):
    predictors = {"m": made_up_run(release, 0)}
    assert "marked as --trained" in page_of(release, predictors, tmp_path)
    assert "marked as --trained" not in page_of(release, predictors, tmp_path, trained="m")
    with pytest.raises(UserError, match="not 'other'"):
        page_of(release, predictors, tmp_path, trained="other")


def test_a_plot_puts_each_value_at_its_place():
    assert Axis("", {0: "", 0.5: ""}).place(0.1) == 20
    assert [Axis("", {0.001: "", 1: ""}, log=True).place(x) for x in (0, 0.01, 1)] == [0, 33.33, 100]


def test_a_place_that_cannot_be_written_is_named(release, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(UserError, match=r"Cannot write .*file/r\.html"):
        report(release, out=tmp_path / "file" / "r.html", max_cases=0)


def test_the_page_names_runs_and_baselines_and_no_place(release, cli, tmp_path):
    runs = [
        saved(made_up_run(release, seed).assign(predictor="m"), tmp_path / f"{seed}.jsonl") for seed in (0, 1)
    ]
    given = [*runs, f"<b>ensemble={saved(made_up_run(release, 2), tmp_path / 'other.jsonl')}"]
    assert cli("report", release.folder, *given, "--out", tmp_path / "r.html", "--max-cases", 2)[0] == 0
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    names = [baseline.name for baseline in release.manifest.baselines]
    for words in (
        "Mean of 2 runs",
        "Simulated data",
        "flag everything",
        "uses labels",
        "always illicit",
        *names,
    ):
        assert words in page
    assert "&lt;b&gt;ensemble" in page and "<b>ensemble" not in page
    assert str(tmp_path) not in page and not re.search("https?:", page)


def test_with_no_predictions_the_ensemble_is_diagnosed_in_the_same_bytes_each_time(release, tmp_path):
    for name in "ab":
        write_report(release, {}, tmp_path / name, max_cases=2)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    assert b"Diagnosis of the ensemble" in (tmp_path / "a").read_bytes()
    assert opening((tmp_path / "a").read_text(encoding="utf-8")).startswith(
        "No model is scored here. This page"
    )


def test_a_golden_release_is_set_against_its_rules(cli, tmp_path):
    from aml_compact_pipeline.release.locate import load_release

    golden = load_release(json.loads(cli("golden", "--json")[1])["release"])
    write_report(golden, {"m": [made_up_run(golden, 0)]}, tmp_path / "r.html", max_cases=2)
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert all(words in page for words in ("overlap with the rules", "HARD", "estimate no population"))
    assert not any(words in page for words in ("Doubt Triage", "Unweighted", "ensemble"))
    assert re.match("This is the golden set: 120 .* whether m can see", opening(page))
    empty = page_of(golden, {}, tmp_path)
    assert "Typology confusion" in empty and "where the rules themselves fail" in opening(empty)


def test_a_file_of_answers_is_never_overwritten(release, cli, tmp_path):
    run = saved(made_up_run(release, 0), tmp_path / "m.jsonl")
    before = run.read_bytes()
    assert cli("report", release.folder, "--out", run)[0] == 1
    assert run.read_bytes() == before


def test_the_browser_holds_each_error_once_with_its_own_answer(release):
    cases = release.cases
    right = run_of(cases, cases["label"]).assign(answer=cases["case_id"] + "." * LONGEST_TEXT + "end")
    wrong = right.assign(prediction=right["prediction"].mask(cases.index < 3, 1 - cases["label"]))
    data = unpack(error_browser(release, {"m": [right, wrong, wrong]}, 10).packed)
    assert [error["case"] for error in data["errors"]] == list(data["cases"]) == list(cases["case_id"][:3])
    for error in data["errors"]:
        assert (error["wrong_runs"], error["runs"]) == (2, 3)
        assert re.fullmatch(rf"{error['case']}\.+\n.*left out.*\n\.+end", error["trace"])
    assert error_browser(release, {"m": [right]}, 10).total == 0


def test_a_full_browser_keeps_the_rare_error(release):
    flags = release.cases["label"].to_numpy() * 0 + 1
    flags[release.cases["label"].to_numpy().nonzero()[0][-1]] = 0
    browser = error_browser(release, {"m": [run_of(release.cases, flags)]}, 3)
    assert (browser.shown, browser.total) == (3, (release.cases["label"] == 0).sum() + 1)
    assert sum(each["count"] for each in unpack(browser.packed)["totals"]) == browser.total
    assert "false_negative" in [error["kind"] for error in unpack(browser.packed)["errors"]]


@pytest.mark.slow
@pytest.mark.parametrize("width", [360, 1280])
def test_in_chromium(release, tmp_path, width):
    hostile = made_up_run(release, 0).assign(answer=MARKUP + "x" * 500, typology=MARKUP)
    write_report(
        release, {"plain": [made_up_run(release, 1)], MARKUP: [hostile]}, tmp_path / "r.html", max_cases=30
    )
    requests = []
    with in_chromium(width) as page:
        page.on("request", lambda request: requests.append(request.url))
        page.goto((tmp_path / "r.html").as_uri())
        page.wait_for_selector("#graph svg")
        every = page.locator("#list button").count()
        page.select_option("#diagnosed", MARKUP)
        page.select_option("#predictor", MARKUP)
        page.select_option("#kind", "False alarm")
        assert (
            0 < page.locator("#list button").count() == page.locator("#list .false_positive").count() < every
        )
        page.locator("#list button").last.click()
        assert page.inner_text("#answer").startswith(MARKUP)
        assert MARKUP in page.inner_text(".diagnosis:visible")
        assert page.evaluate("window.ran") is None and page.locator("img").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        sizes = "nodes => nodes.map(node => parseFloat(getComputedStyle(node).fontSize))"
        assert min(page.eval_on_selector_all("main *:not(svg, svg *)", sizes)) >= 12
        assert re.fullmatch(
            rf"{page.locator('#list button').count()} of \d+ shown", page.inner_text("#matches")
        )
        frame, graph = (page.locator(part).bounding_box() for part in ("#graph", "#graph svg"))
        assert graph["width"] <= frame["width"] and graph["height"] <= frame["height"]
        page.fill("#search", "words that no answer holds")
        assert page.inner_text("#matches").startswith("0 of") and page.is_hidden("#browser")
        page.emulate_media(media="print")
        assert sorted(page.locator(".whose:visible").all_inner_texts()) == [MARKUP, "plain"]
    assert requests == [(tmp_path / "r.html").as_uri()]


@pytest.mark.slow
def test_a_cases_address_opens_it(release, tmp_path):
    wrong = run_of(release.cases, 1 - release.cases["label"])
    path = report(release, {"a": wrong, "b & #c": wrong}, tmp_path / "r.html", max_cases=80).path
    last = held(path.read_text(encoding="utf-8"))["errors"][-1]
    with in_chromium(390) as page:
        page.goto(path.as_uri())
        page.select_option("#predictor", "b & #c")
        assert page.url == path.as_uri()
        page.locator("#list button").last.click()
        sent = page.url
        for address in (sent, f"{path.as_uri()}#{last['case']}"):
            page.goto("about:blank")
            page.goto(address)
            page.wait_for_selector(f"#case:has-text('{last['case']}')")
            assert ("b & #c" in page.inner_text("#facts")) == (address == sent)
            assert 0 <= page.locator("#case").bounding_box()["y"] < 800 and cut_off(page) == []
        page.goto(f"{path.as_uri()}#case=other")
        page.wait_for_selector("#absent:has-text('does not hold case other')")
