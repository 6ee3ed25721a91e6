"""A bank over two drops: the sensor, the checks, the document and an auditor's rebuild."""

import html
import json
import re
import shutil
from types import SimpleNamespace
from unittest.mock import patch

import dagster as dg
import pandas as pd
import pytest

from aml_compact_pipeline import load_release, report, score
from aml_compact_pipeline.cli import main
from aml_compact_pipeline.core.files import sha256
from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.orchestration.checks import watch_results
from aml_compact_pipeline.pipeline import settled_changes
from aml_compact_pipeline.pipeline.reproduce import reproduce
from aml_compact_pipeline.release import Journal, JournalEntry
from aml_compact_pipeline.scoring.validation.provenance import origins, summary, threshold_origins
from aml_compact_pipeline.sources.simulated_year import simulate_year
from aml_compact_pipeline_tests.orchestration.runs import run
from aml_compact_pipeline_tests.small import build

SETTINGS = """[partitions]
test_from = 2025-04-01
[splits]
illicit = 0
[limits]
min_false_alerts_closed = 0.5
max_alerts_per_period = 1
"""


def document(release, folder):
    page = report(release, (), folder / "r.html").path.read_text(encoding="utf-8")
    return html.unescape(re.search(r"(?s)<article.*</article>", page)[0])


def words(page, section):
    found = re.search(rf'(?s)<section id="{section}".*?</section>', page)[0]
    return " ".join(re.sub("<[^>]*>", " ", found).split())


def invoke(*arguments):
    with patch("sys.argv", ["aml-compact", *arguments]), pytest.raises(SystemExit) as stop:
        main()
    return stop.value.code or 0


def review(home, folder, size):
    sheet = folder / f"{size}.csv"
    assert invoke("review", "draw", "bank", "--size", str(size), "--out", str(sheet)) == 0
    drawn, truth = pd.read_csv(sheet), pd.read_csv(home.raw / "bank" / "_truth.csv")
    cases = drawn.set_index(["customer", "period"]).index
    drawn.assign(label=1 * cases.isin(truth.set_index(["Customer", "Month"]).index)).to_csv(
        sheet, index=False
    )
    assert invoke("review", "import", "bank", str(sheet)) == 0


@pytest.fixture(scope="module")
def story(tmp_path_factory):
    """The second drop brings later files, later reviews, an edited register and a changed mapping."""
    folder = tmp_path_factory.mktemp("story")
    home, cursor, woken = Home(folder / "home"), None, []

    def look():
        nonlocal cursor
        ready, cursor = settled_changes(home, settled_changes(home, cursor, 0, 1)[1], 2, 1)
        woken.append(list(ready))

    with pytest.MonkeyPatch.context() as environment:
        environment.setenv("AML_COMPACT_HOME", str(home.root))
        simulate_year(home, "bank", 2, 500, 0)
        (home.raw / "bank_Settings.toml").write_text(SETTINGS)
        review(home, folder, 30)
        first = build(home, name="bank")[0]
        signed = document(first, folder)
        look(), look()
        simulate_year(home, "bank", 3, 500, 0)
        look()
        review(home, folder, 10)
        look()
        for name, old, new in (
            ("bank_Mapping.toml", "= 600", "= 580"),
            ("bank/PARTIES.csv", "Corporate", "Large"),
        ):
            (home.raw / name).write_text((home.raw / name).read_text().replace(old, new))
        (home.raw / "bank_Settings.toml").write_text(SETTINGS + "min_recall = 0.5\n")
        result = run(partition="bank")
        return SimpleNamespace(**locals(), second=load_release("bank"))


@pytest.fixture(autouse=True)
def _at_home(story, home, monkeypatch):
    monkeypatch.setenv("AML_COMPACT_HOME", str(story.home.root))


def test_the_sensor_wakes_for_a_drop_and_for_reviews_and_earlier_reviews_count(story):
    assert story.woken == [["bank"], [], ["bank"], ["bank"]]
    counts = story.second.manifest.labelling.reviews
    assert counts.reviewed + counts.overtaken == 40 and len(story.second.manifest.periods) == 6


def test_each_limit_is_a_check_that_blocks_nothing_and_only_a_pass_passes(story):
    checks = {each.check_name: each for each in story.result.get_asset_check_evaluations()}
    found = score(story.second, baseline="vendor")
    outcomes = {each.name: each.outcome for each in found.committee.overall.limits}
    assert story.result.success and set(outcomes.values()) == {"pass", "fail", "undecided"}
    for name, outcome in outcomes.items():
        assert checks[name].passed == (outcome == "pass") and f"vendor: {outcome}" in checks[name].description
        assert (checks[name].severity == dg.AssetCheckSeverity.ERROR) == (outcome == "fail")
    assert checks["min_precision"].description.startswith("Does not apply") and checks["no_drift"].passed
    periods = json.loads(json.dumps(found.to_dict()))["drift"]["periods"]
    assert [each["period"] for each in periods if 0 < each["psi"] < 0.1] == story.second.manifest.periods
    earlier = {each.check_name: each for each in watch_results(story.first)}
    assert earlier["min_recall"].description.startswith("Does not apply")


def test_a_group_s_interval_holds_its_true_rate_although_most_outcomes_are_unknown(story):
    raw = story.home.raw / "bank"
    rows = pd.concat(map(pd.read_csv, raw.glob("CHALLENGER*"))).query("MONTH >= '2025-04'")
    truth = pd.read_csv(raw / "_truth.csv").set_index(["Customer", "Month"]).index
    rows = rows[~rows.set_index(["PARTY", "MONTH"]).index.isin(truth)].merge(pd.read_csv(raw / "PARTIES.csv"))
    groups = score(story.second, baseline="challenger").fairness.groups
    for each in groups:
        rate = (rows["PROB"][rows[each.column] == each.group] >= 0.5).mean()
        assert each.false_positive_rate.low - 1e-9 <= rate <= each.false_positive_rate.high + 1e-9
    assert len(groups) == 5


def test_the_first_page_has_the_decision_and_owns_up_to_what_came_late(story, tmp_path):
    page = document(story.second, tmp_path)
    first = words(page, "decision")
    assert "vendor fails on alerts a month." in first and "ensemble" not in page
    assert re.search(r"vendor, recall .*reviews.* vendor would still fail", first)
    assert "may have been seen: recall and the threshold of vendor." in first
    assert re.search(
        r"vendor 580 \d{4}-\S+ \S+ UTC Yes\. Results for 2025-04 to 2025-06 .* 600", words(page, "origins")
    )
    assert "30 reviews had come in" in words(story.signed, "origins")
    for path in story.home.raw.glob("bank/[!_]*"):
        assert f"bank/{path.name} {sha256(path)}" in words(page, "files")
    assert not re.search(r"(?:CU|AC)\d{9}|\bc[0-9a-f]{15}\b", page)


def test_an_auditor_rebuilds_last_quarter_after_the_folder_has_moved_on(story, tmp_path):
    found = reproduce(story.first, story.home, story.home.raw)
    assert found.reproduced and not found.files
    assert {"bank_Mapping.toml", "bank_Reviews.jsonl", "bank/PARTIES.csv"} <= set(found.moved)
    assert document(load_release(f"bank@{story.first.version}"), tmp_path) == story.signed


def test_a_file_that_is_lost_is_named_and_one_that_was_moved_is_found(story, tmp_path):
    home = Home(tmp_path / "copy")
    shutil.copytree(story.home.raw, home.raw)
    shutil.copytree(story.home.audit, home.audit, ignore=shutil.ignore_patterns("POSTINGS*"))
    journal, moved = Journal(home, "bank"), (home.raw / "bank/POSTINGS_2025-02.csv").rename(home.raw / "old")
    assert journal.find(journal.entries()[0].files["bookings_002"], home.raw) == moved
    moved.unlink()
    assert "bank/POSTINGS_2025-02.csv" in reproduce(story.first, home, home.raw).cause
    assert not (story.home.audit / "bank").stat().st_mode & 0o077


def entry(limit, periods=("2025-04",), built="2025-07-01T09:00:00Z"):
    limits = {} if limit is None else {"min_recall": limit}
    return JournalEntry(
        version="v", built=built, periods=list(periods), limits=limits, thresholds={}, reviewed=0
    )


@pytest.mark.parametrize(
    ("entries", "beforehand", "others"),
    [
        ([entry(0.5), entry(0.5)], True, []),
        ([entry(None), entry(0.5)], False, []),
        ([entry(None), entry(0.5), entry(None)], False, ["50.0%"]),
        ([entry(0.5), entry(0.3), entry(0.5)], True, ["30.0%"]),
        ([entry(0.9), entry(0.5, ["2025-07"])], True, ["90.0%"]),
        ([entry(None, built=None), entry(0.5)], False, []),
        ([entry(0.5, built=None), entry(0.5)], None, []),
    ],
)
def test_the_record_claims_no_more_than_it_knows(entries, beforehand, others):
    (found,) = origins(entries, "month")
    assert (found.beforehand, found.others) == (beforehand, others)
    assert summary([found]).startswith("The limits were on record") == bool(beforehand)
    assert not list(threshold_origins(entries, ["vendor"]))
