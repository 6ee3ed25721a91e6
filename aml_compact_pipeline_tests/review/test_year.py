"""From a plan to a decision on a simulated bank. The references are its truth, and pandas on its files."""

import json
import shlex
import shutil

import numpy as np
import openpyxl
import pandas as pd
import pytest

from aml_compact_pipeline import compare, score
from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.review.record import ReviewRecord, record_path
from aml_compact_pipeline.review.sheets import draw_sheet
from aml_compact_pipeline.review.words import Words
from aml_compact_pipeline.scoring.benchmark import Benchmark
from aml_compact_pipeline.scoring.validation.futures import Futures
from aml_compact_pipeline.scoring.validation.outcomes import BY_REVIEW, Sitting
from aml_compact_pipeline.sources.mapping import Labels
from aml_compact_pipeline.sources.simulated_year import simulate_year
from aml_compact_pipeline_tests.review.export import Export
from aml_compact_pipeline_tests.small import build
from benchmarks.reviews import SCHEMES, Bank, coverage, needed

KEY, CUTS = ["customer", "period"], {"vendor": 600, "challenger": 0.5}
SETTINGS = """[partitions]
test_from = 2025-04-01
[splits]
illicit = 0
[limits]
min_precision = 0.7
min_recall = 0.6
max_true_alerts_lost = 0.3
min_false_alerts_closed = 0.5
"""


@pytest.fixture(scope="module")
def built_bank(tmp_path_factory):
    home = Home(tmp_path_factory.mktemp("year"))
    simulate_year(home, "bank", 2, 1_000, 0)
    (home.raw / "bank_Settings.toml").write_text(SETTINGS)
    build(home, name="bank")
    return home


def files(home, start, **names):
    paths = sorted((home.raw / "bank").glob(f"{start}*"))
    return pd.concat(pd.read_csv(each) for each in paths).rename(columns={"PARTY": "customer", **names})


@pytest.fixture(scope="module")
def alerts(built_bank):
    found = files(built_bank, "TM_ALERTS").drop_duplicates("ALERT_ID", keep="last")
    return found.assign(period=found["LOOKBACK_END"].str[:7]).query("period >= '2025-04'").set_index(KEY)


@pytest.fixture(scope="module")
def truth(built_bank, alerts):
    scores = {
        name: files(built_bank, name.upper(), MONTH="period").set_index(KEY).iloc[:, 0] for name in CUTS
    }
    rows = (pd.DataFrame(scores) >= pd.Series(CUTS)).query("period >= '2025-04'")
    laundering = files(built_bank, "_truth", Customer="customer", Month="period").set_index(KEY).index
    return rows.assign(illicit=rows.index.isin(laundering), alert=rows.index.isin(alerts.index))


@pytest.fixture
def run(built_bank, home, cli, tmp_path, monkeypatch):
    shutil.copytree(built_bank.root, home.root, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)

    def run(command):
        code, out, err = cli(*shlex.split(command.removeprefix("aml-compact ")), "--json")
        assert code == 0, err
        return json.loads(out)

    return run


def answered(path, truth):
    sheet = pd.read_excel(path)
    words = truth["illicit"].map({True: "Reported", False: "Cleared"})
    return sheet.assign(label=words.reindex(pd.MultiIndex.from_frame(sheet[KEY])).to_numpy())


def holds(interval, value):
    return interval.low - 1e-9 <= value <= interval.high + 1e-9


def test_a_planned_review_settles_its_limit_and_every_count_is_the_truth(run, home, truth):
    before = score("bank", baseline="vendor").committee
    assert before.overall.precision.partial and before.outcomes_table("vendor").rows[1][1] == "not yet known"
    plan = run(before.plan)
    limits = {each["name"]: each for each in plan["limits"]}
    assert limits["min_false_alerts_closed"]["remedy"] == "" and limits["min_precision"]["likely"] == "fail"
    assert limits["max_true_alerts_lost"]["remedy"].startswith("No review bears")
    assert limits["min_recall"]["reviews"] is None and "No affordable" in limits["min_recall"]["remedy"]
    assert run(plan["command"])["cases"] == limits["min_precision"]["reviews"] < 100
    answered("sheet.xlsx", truth).to_excel("sheet.xlsx", index=False)
    run("review import bank sheet.xlsx")
    run("review draw bank --between vendor challenger --out between.xlsx")
    between = answered("between.xlsx", truth)
    assert (truth.loc[pd.MultiIndex.from_frame(between[KEY]), list(CUTS)].sum(axis=1) == 1).all()
    between.to_excel("between.xlsx", index=False)
    run("review import bank between.xlsx")
    release = build(home, name="bank")[0]

    comparison = compare(release, baselines=list(CUTS))
    committees = {each.name: each.committee for each in comparison.predictors}
    for name, committee in committees.items():
        flag, illicit, found = truth[name], truth["illicit"], committee.overall
        assert [found.alerts_per_period.low, found.alerts_per_period.high] == pytest.approx(
            [flag.sum() / 3] * 2
        )
        assert [each.alerts_per_period.value for each in committee.by["period"]] == list(
            flag.groupby("period").sum()
        )
        assert holds(found.precision, illicit[flag].mean()) and holds(found.recall, flag[illicit].mean())
        assert holds(found.true_alerts_lost, 1 - flag[illicit & truth["alert"]].mean())
    vendor = committees["vendor"].overall
    assert vendor.precision.high - vendor.precision.low < 0.2 and not vendor.precision.partial
    assert {each.name: each.outcome for each in vendor.limits}["min_precision"] == "fail"

    (pair,) = comparison.head_to_head
    only = [truth[truth[a] & ~truth[b]] for a, b in (CUTS, reversed(CUTS))]
    assert [pair.only_first, pair.only_second] == list(map(len, only)) and pair.command is None
    assert holds(pair.laundering.only_first, only[0]["illicit"].sum())
    assert holds(pair.false_alerts.only_second, (~only[1]["illicit"]).sum())
    assert pair.false_alerts.more == "vendor" and "vendor raises more false alerts" in comparison.verdict[0]

    # A model that was asked only about the alerts flags no other row.
    asked, flag = release.baselines.query("alert == 1"), truth["vendor"] & truth["alert"]
    triage = score(release, asked[["case_id"]].assign(prediction=asked["vendor"]), gate="alerts").committee
    found = triage.overall
    assert triage.alerts_only and found.true_alerts_lost.value == vendor.true_alerts_lost.value
    assert holds(found.alerts_per_period, flag.sum() / 3) and found.newly_found_per_period.high == 0
    assert holds(found.recall, flag[truth["illicit"]].mean()) and found.precision.value > 0

    # A plan rehearses the very intervals that a score gives.
    benchmark = Benchmark.of(release)
    subject = benchmark.baseline_subject("vendor", "guaranteed")
    flags = {name: benchmark.baseline_entrant(name).flags[0] for name in benchmark.baselines}
    futures = Futures(subject, flags, ["min_recall"], 0.5)
    rehearsed = futures.subject_of(*futures.after(0, "recall", closed=False)[0])
    for figure in BY_REVIEW:
        own, real = (
            Sitting(release.manifest, rehearsed, None, {}, None).headline(figure),
            getattr(vendor, figure),
        )
        assert [own.value, own.low, own.high] == pytest.approx([real.value, real.low, real.high])
        assert [own.alike.low, own.alike.high] == pytest.approx([real.alike.low, real.alike.high], 0.1, 0.02)


def test_a_raised_threshold_closes_the_cases_that_no_other_alert_holds(run, truth, alerts):
    moved = score("bank", baseline="alert").committee.rule_thresholds
    assert {each.rule for each in moved} == set(alerts["SCENARIO"])
    for each in moved:
        gone = (alerts["SCENARIO"] == each.rule) & (alerts["TRIGGER_VALUE"] < each.threshold)
        closed = truth["illicit"][gone.groupby(KEY).all().loc[lambda whole: whole].index]
        assert each.closed == len(closed) == each.true_lost.low + each.false_closed.high
        assert holds(each.true_lost, closed.sum()) and holds(each.false_closed, (~closed).sum())
    for rule, own in alerts[truth["illicit"].reindex(alerts.index) & (alerts["OUTCOME"] != "Open")].groupby(
        "SCENARIO"
    ):
        assert any(
            0.99 < each.threshold / own["TRIGGER_VALUE"].min() <= 1 for each in moved if each.rule == rule
        )


def test_a_workbook_has_each_case_s_facts_and_nothing_of_the_models(run, home):
    run("review draw bank --size 30 --out sheet.xlsx")
    tabs = pd.read_excel("sheet.xlsx", sheet_name=None)
    cases = tabs["Cases"].set_index(KEY)
    assert list(tabs["Cases"])[:5] == ["case_id", *KEY, "label", "notes"] and "SEGMENT" in cases
    assert not cases.filter(regex="(?i)score|flag|band|vendor|alert|stratum").size
    booked, holders = files(home, "POSTINGS").query("STATUS == 'Booked'"), files(home, "ACCOUNT_HOLDERS")
    booked = booked[booked["ORIG_TXN_ID"].isna() & ~booked["TXN_ID"].isin(booked["ORIG_TXN_ID"])].merge(
        holders
    )
    booked = booked.assign(period=booked["BOOKING_DATE"].str[:7])
    own = pd.MultiIndex.from_frame(booked[["CPTY_ACCOUNT", "customer"]]).isin(
        pd.MultiIndex.from_frame(holders)
    )
    for way, column in (("in", "CREDIT_AMT"), ("out", "DEBIT_AMT")):
        sums = booked[~own & booked[column].notna()].groupby(KEY)["AMT_EUR_EQUIV"].agg(["sum", "size"])
        shown = cases[[f"Money {way} (EUR)", f"Payments {way}"]]
        assert np.allclose(shown, sums.reindex(cases.index, fill_value=0))
        usual = sums["sum"].unstack(fill_value=0).T.rolling(3).mean().shift().T.stack()
        assert np.allclose(cases[f"Usual money {way} (EUR)"], usual.reindex(cases.index))
    listed = tabs["Payments"].query("Direction == 'In'").groupby(KEY)["Amount"].sum()
    assert np.allclose(listed.reindex(cases.index), cases["Money in (EUR)"])
    (picker,) = openpyxl.load_workbook("sheet.xlsx")["Cases"].data_validations.dataValidation
    assert (picker.formula1, str(picker.sqref)) == ('"Reported,Cleared,Open"', "D2:D31")
    # Nobody has touched it, so the next draw may replace it.
    assert run("review draw bank --size 20 --out sheet.xlsx")["new"] == 0


def test_a_workbook_is_read_after_what_analysts_do_to_it(run, home, truth, cli):
    run("review draw bank --size 40 --out sheet.xlsx")
    sheet, path = answered("sheet.xlsx", truth), record_path(home, "bank")
    drawn, expected = (
        path.read_bytes(),
        dict(zip(sheet["case_id"], sheet["label"] == "Reported", strict=True)),
    )

    def in_place():
        book = openpyxl.load_workbook("sheet.xlsx")
        tab = book["Cases"]
        for row, label in enumerate(sheet["label"], 2):
            tab.cell(row, 4, label)
            tab.row_dimensions[row].hidden = label == "Cleared"
        tab.insert_cols(1)
        tab["A1"], tab["A2"] = "My check", "=1+1"
        tab.insert_rows(1)
        tab["A1"] = "Second quarter"
        book.save("back.xlsx")

    def in_tabs():
        with pd.ExcelWriter("back.xlsx") as book:
            for period, part in sheet.sort_values("Money in (EUR)").groupby("period"):
                part.assign(period=pd.Timestamp(period)).to_excel(book, sheet_name=period, index=False)

    for save in (in_place, in_tabs, lambda: sheet[[*KEY, "label"]].to_excel("back.xlsx", index=False)):
        path.write_bytes(drawn)
        save()
        run("review import bank back.xlsx")
        assert ReviewRecord.read(path).labels == expected
    sheet.assign(customer=sorted(sheet["customer"])).to_excel("back.xlsx", index=False)
    assert "the customer is not the one drawn" in cli("review", "import", "bank", "back.xlsx")[2]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("review draw bank --out sheet.ods", "sheet.xlsx"),
        ("review draw bank --out s.xlsx --between vendor rival", "no model 'rival'"),
        ("review draw bank --out s.xlsx --between vendor vendor", "two different"),
        ("review import bank missing.xlsx", "No draw is recorded"),
        ("plan bank --baseline rival", "no baseline 'rival'"),
        ("plan bank --baseline vendor --width 0.1", "takes only"),
        ("plan bank --baseline vendor --rules-find 1", "between 0 and 1"),
    ],
)
def test_a_mistake_is_refused_and_draws_nothing(run, home, cli, command, message):
    code, _, err = cli(*command.split())
    assert code == 1 and message in err and not record_path(home, "bank").exists()


def test_no_text_of_the_bank_s_becomes_a_formula(home):
    out, words = home.root / "sheet.xlsx", Words(Labels(illicit=["=1+1", "SAR, filed"], benign=["Closed"]))
    draw_sheet(Export(home, 16, "=K{}".format).reviews(), 10, 0, out, words=words)
    book = openpyxl.load_workbook(out)
    cells = [cell for tab in book for row in tab for cell in row if str(cell.value).startswith("=K")]
    assert len(cells) > 10 and {(cell.data_type, cell.quotePrefix) for cell in cells} == {("s", True)}
    assert words.choices == ["Suspicious", "Closed", "Cannot tell"]


def test_an_aimed_draw_needs_less_than_half_the_reviews():
    bank, question = Bank(0), ("vendor", "min_precision")
    assert 2 * needed(bank, *question, "vendor") <= needed(bank, *question) < np.inf


@pytest.mark.slow
@pytest.mark.parametrize("scheme", SCHEMES)
def test_counts_are_exact_and_intervals_cover(scheme):
    found = coverage(SCHEMES[scheme], range(40))
    assert found["exact"] == 1 and found["rows"] >= 0.95
