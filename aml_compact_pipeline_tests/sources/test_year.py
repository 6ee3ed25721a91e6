"""A bank's year. The references are the simulator's truth, and pandas on the same files."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.release import alerts_of, history_of
from aml_compact_pipeline.scoring.api import score
from aml_compact_pipeline.simulator import Year
from aml_compact_pipeline.sources.simulated_year import simulate_year
from aml_compact_pipeline_tests.small import build
from aml_compact_pipeline_tests.sources.test_bank import AN_ID, Export, cases_of, read

CUSTOMERS, KEY = 500, ["period", "customer"]
SETTINGS = ("partitions.test_from=2025-04-01", "splits.illicit=0")


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    home = Home(tmp_path_factory.mktemp("year"))
    simulate_year(home, "bank", 2, CUSTOMERS, 1)
    return home, read(home)


@pytest.fixture(scope="module")
def year(clean):
    return build(clean[0], *SETTINGS, name="bank")[0]


@pytest.fixture
def export(clean, home):
    shutil.copytree(clean[0].raw, home.raw)
    return Export(home)


def standing(export):
    rows = export.table("POSTINGS").query("STATUS == 'Booked'")
    return rows[(rows["ORIG_TXN_ID"] == "") & ~rows["TXN_ID"].isin(rows["ORIG_TXN_ID"])]


def latest_alerts(export):
    alerts = export.table("TM_ALERTS").drop_duplicates("ALERT_ID", keep="last")
    return alerts.assign(period=alerts["LOOKBACK_END"].str[:7], customer=alerts["PARTY"])


@pytest.fixture(scope="module")
def expected(clean):
    """By customer and month, worked out from the files."""
    export = Export(clean[0])
    rows = standing(export).merge(export.table("ACCOUNT_HOLDERS"))
    value = rows["AMT_EUR_EQUIV"].astype(float)
    rows = rows.assign(period=rows["BOOKING_DATE"].str[:7], customer=rows["PARTY"])
    rows = rows.assign(paid=value * (rows["DEBIT_AMT"] != ""), received=value * (rows["CREDIT_AMT"] != ""))
    cases = rows.groupby(KEY)[["paid", "received"]].sum()
    outcomes = latest_alerts(export).groupby(KEY)["OUTCOME"]
    cases["alerts"] = outcomes.size().reindex(cases.index, fill_value=0)
    cases["label"] = outcomes.agg(lambda o: 1 if "Reported" in set(o) else np.nan if "Open" in set(o) else 0)
    cases["reported"] = cases.index.isin(
        [
            (str(month), each.PARTY)
            for each in export.table("SAR_REGISTER").itertuples()
            for month in pd.period_range(each.ACTIVITY_FROM, each.ACTIVITY_TO, freq="M")
        ]
    )
    cases.loc[cases["reported"], "label"] = 1
    for name, column in (("vendor", "SCORE"), ("challenger", "PROB")):
        cases[name] = pd.to_numeric(export.table(name.upper()).set_index(["MONTH", "PARTY"])[column])
    return cases


def test_the_cases_equal_a_count_from_the_files(clean, expected):
    ledger = clean[1]
    cases = cases_of(ledger)
    assert pd.MultiIndex.from_frame(cases[KEY]).equals(expected.index)
    np.testing.assert_allclose(cases[["amount_paid", "amount_received"]], expected[["paid", "received"]])
    np.testing.assert_array_equal(cases[["label", "alerts"]], expected[["label", "alerts"]])
    np.testing.assert_array_equal(ledger.scores.to_pandas(), expected[["vendor", "challenger"]])
    assert [(each.name, each.threshold, each.unscored) for each in ledger.info.models] == [
        ("vendor", 600, expected["vendor"].isna().sum()),
        ("challenger", 0.5, expected["challenger"].isna().sum()),
    ]
    assert ledger.joint_holders.num_rows and (expected["reported"] & (expected["alerts"] == 0)).any()


def test_the_payments_and_the_labels_are_the_simulator_s_truth(clean, export):
    made = pd.concat(map(lambda month: Year(CUSTOMERS, 1).month(month).payments, range(6)))  # noqa: C417
    np.testing.assert_allclose(np.sort(clean[1].payments["amount_paid"]), np.sort(made["amount"].abs()))
    truth = export.table("_truth").set_axis(["customer", "period", "true"], axis=1)
    known = cases_of(clean[1]).dropna(subset="label").merge(truth, how="left")
    assert list(known["label"]) == list(known["true"].notna())
    assert list(known["typology"].dropna()) == list(known["true"].dropna())


def test_the_reconciliation_accounts_for_every_row(export, expected, cli):
    report, rows = json.loads(cli("inspect", "bank", "--json")[1]), export.table("POSTINGS")
    counts, kept, alerts = report["reconciliation"], standing(export), latest_alerts(export)
    assert report["rows"] == counts["payments"] == kept["PAYMENT_REF"].nunique()
    assert (counts["bookings"], counts["left_out"]) == (len(rows), sum(rows["STATUS"] != "Booked"))
    assert counts["reversals"] == counts["reversed"] == sum(rows["ORIG_TXN_ID"] != "") > 0
    assert counts["booked_twice"] == len(kept) - counts["payments"]
    debits = pd.to_numeric(kept["DEBIT_AMT"]).groupby(kept["CCY"]).sum()
    assert {each["currency"]: each["paid"] for each in counts["totals"]} == pytest.approx(dict(debits))
    assert report["tables"]["alerts"]["replaced"] == len(export.table("TM_ALERTS")) - len(alerts) > 0
    cleared = alerts.query("OUTCOME == 'Cleared'").join(expected["reported"], KEY)
    assert report["overruled_alerts"] == cleared["reported"].sum() > 0


def test_each_model_goes_by_its_name_and_is_judged_at_its_owner_s_threshold(year, expected, cli):
    tested = expected.loc["2025-04":]
    for name, threshold in (("vendor", 600), ("challenger", 0.5)):
        figures = score(year, baseline=name).committee.overall
        assert figures.alerts_per_period.value == pytest.approx((tested[name] >= threshold).sum() / 3)
    assert "ensemble" not in (year.folder / "README.md").read_text(encoding="utf-8")
    for command in (
        ["score", "--baseline", "vendor"],
        ["compare", "--baseline", "vendor", "--baseline", "challenger"],
    ):
        code, printed, error = cli(command[0], year.folder, *command[1:])
        assert code == 0 and "ensemble" not in printed + error, error


def test_the_history_has_every_month_and_no_real_id(year, expected, export):
    history, alerts = history_of(year), alerts_of(year)
    names = {"group:period": "period", "score:vendor": "vendor", "score:challenger": "challenger"}
    columns = ["period", "vendor", "challenger", "label", "alerts", "reported"]
    ours, theirs = (
        each[columns].sort_values(columns).to_numpy().astype(str)
        for each in (history.rename(columns=names), expected.reset_index())
    )
    np.testing.assert_array_equal(ours, theirs)
    assert list(history["partition"] == "test") == list(history["group:period"] >= "2025-04")
    cases = year.cases.merge(history, "left", "row", suffixes=("", ":"))
    assert list(cases["label"]) == list(cases["label:"]) and list(cases["party"]) == list(cases["party:"])
    assert list(np.bincount(alerts["row"], minlength=len(history))) == list(history["alerts"])
    assert sorted(alerts["value"]) == sorted(latest_alerts(export)["TRIGGER_VALUE"].astype(float))
    assert not AN_ID.search(history.to_csv() + alerts.to_csv())
