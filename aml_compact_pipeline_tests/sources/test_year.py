"""A bank's year. The references are the simulator's truth, and pandas on the same files."""

import json
import re
import shutil
import tomllib

import numpy as np
import pandas as pd
import pytest

from aml_compact_pipeline.contexts import ContextSettings
from aml_compact_pipeline.contexts.settings import PromptSettings
from aml_compact_pipeline.contexts.writers import open_writer
from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.evaluation.agent import Agent
from aml_compact_pipeline.evaluation.api import evaluate
from aml_compact_pipeline.release import alerts_of, history_of
from aml_compact_pipeline.release.trace import ledger_rows
from aml_compact_pipeline.scoring.api import score
from aml_compact_pipeline.simulator import Year
from aml_compact_pipeline.sources.identities import real_ids
from aml_compact_pipeline.sources.simulated_year import simulate_year
from aml_compact_pipeline_tests.evaluation.agent_stand_in import Turn, agent_stand_in, calls
from aml_compact_pipeline_tests.evaluation.stand_in import MODEL
from aml_compact_pipeline_tests.small import build, contents
from aml_compact_pipeline_tests.sources.made_up import MAPPING, read_own
from aml_compact_pipeline_tests.sources.test_bank import AN_ID, Export, cases_of, cell, read

CUSTOMERS, KEY = 500, ["period", "customer"]
SETTINGS = "[partitions]\ntest_from = 2025-04-01\n[splits]\nillicit = 0\n[release]\nledger = true\n"


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    home = Home(tmp_path_factory.mktemp("year"))
    simulate_year(home, "bank", 2, CUSTOMERS, 1)
    (home.raw / "bank_Settings.toml").write_text(SETTINGS)
    return home, read(home)


@pytest.fixture(scope="module")
def year(clean):
    return build(clean[0], name="bank")[0]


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


def test_each_model_goes_by_its_name_and_is_judged_at_its_owner_s_threshold(year, expected):
    tested = expected.loc["2025-04":]
    for name, threshold in (("vendor", 600), ("challenger", 0.5)):
        figures = score(year, baseline=name).committee.overall
        assert figures.alerts_per_period.value == pytest.approx((tested[name] >= threshold).sum() / 3)
    assert "ensemble" not in (year.folder / "README.md").read_text(encoding="utf-8")
    assert [each.name for each in year.manifest.baselines[:3]] == ["vendor", "challenger", "alert"]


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


def one_amount(export):
    """With the bank's own marks, which turn the built-in ones round."""

    def change(rows):
        side = np.where(rows["DEBIT_AMT"] == "", "D", "Uit")
        return rows.assign(DEBIT_AMT=rows["DEBIT_AMT"] + rows["CREDIT_AMT"], CREDIT_AMT=side)

    export.change("POSTINGS", change)
    export.remap('debit = "DEBIT_AMT"\ncredit =', 'amount = "DEBIT_AMT"\ndirection =')
    export.remap("[labels]", '[directions]\ndebit = ["uit"]\ncredit = ["D"]\n[labels]')


def reversed_by_sign(rows):
    undoes, debit, credit = rows["ORIG_TXN_ID"] != "", rows["DEBIT_AMT"], rows["CREDIT_AMT"]
    return rows.assign(
        DEBIT_AMT=debit.mask(undoes, ("-" + credit).where(credit != "", "")),
        CREDIT_AMT=credit.mask(undoes, ("-" + debit).where(debit != "", "")),
    )


def german(rows):
    numbers = rows.columns.intersection(["DEBIT_AMT", "CREDIT_AMT", "AMT_EUR_EQUIV", "PROB", "TRIGGER_VALUE"])
    days = rows.columns.intersection(["BOOKING_DATE", "LOOKBACK_END", "ACTIVITY_FROM", "ACTIVITY_TO"])
    rows[numbers] = rows[numbers].replace(r"\.", ",", regex=True)
    rows[days] = rows[days].replace(r"(\d+)-(\d+)-(\d+)", r"\3.\2.\1", regex=True)
    return rows.rename(columns=str.title)


def as_workbooks(export):
    for name in ("TM_ALERTS", "SAR_REGISTER", "CHALLENGER_SCORES"):
        for path in export.folder.glob(f"{name}*"):
            rows = pd.read_csv(path)
            days = rows.columns.intersection(["LOOKBACK_END", "ACTIVITY_FROM", "ACTIVITY_TO"])
            rows.astype(dict.fromkeys(days, "datetime64[s]")).to_excel(path.with_suffix(".xlsx"), index=False)
        export.remap(f"{name}_*.csv", f"{name}_*.xlsx")


def cumulative(export):
    """Each delivery repeats all the earlier rows."""
    for name in ("TM_ALERTS", "SAR_REGISTER", "VENDOR_SCORES"):
        rows = latest_alerts(export).iloc[:, :-2] if name == "TM_ALERTS" else export.table(name)
        rows.to_csv(export.folder / f"{name}_2025Q2.csv", index=False)


def named_by_month(export):
    """Such names do not sort by date as text."""
    for old, new in (("2025Q1", "2025-9"), ("2025Q2", "2025-10")):
        (export.folder / f"TM_ALERTS_{old}.csv").rename(export.folder / f"TM_ALERTS_{new}.csv")


def postings(change):
    return lambda export: export.change("POSTINGS", change)


FORMS = {
    "zeros": postings(lambda t: t.replace({"DEBIT_AMT": "", "CREDIT_AMT": "", "ORIG_TXN_ID": ""}, "0")),
    "negative debits": postings(lambda t: t.replace({"DEBIT_AMT": r"^(\d)"}, r"-\1", regex=True)),
    "no value at home": postings(
        lambda t: t.assign(AMT_EUR_EQUIV=t["AMT_EUR_EQUIV"].mask(t["CCY"] == "EUR"))
    ),
    "reversed by sign": postings(reversed_by_sign),
    "own marks": one_amount,
    "german": lambda e: e.change("[!_]", german, sep=";"),
    "shuffled": lambda e: e.change("[!_]", lambda t: t.sample(frac=1, random_state=0)),
    "workbooks": as_workbooks,
    "cumulative": cumulative,
    "named by month": named_by_month,
    "holders twice": lambda e: e.change("ACCOUNT_HOLDERS", lambda t: pd.concat([t, t[::7]])),
}


QUICK = ("reversed by sign", "own marks", "german", "cumulative")


@pytest.mark.parametrize(
    "form", [pytest.param(each, marks=() if each in QUICK else pytest.mark.slow) for each in FORMS]
)
def test_another_form_gives_the_same_cases(clean, export, form):
    FORMS[form](export)
    ledger = read(export.home)
    pd.testing.assert_frame_equal(cases_of(ledger), cases_of(clean[1]))
    for name in ("scores", "alerts", "reported"):
        assert getattr(ledger, name).equals(getattr(clean[1], name))
    assert ledger.payments.num_rows == clean[1].payments.num_rows
    assert ledger.info.warnings == clean[1].info.warnings


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (postings(lambda t: t.assign(DEBIT_AMT="5")), "01.csv, line .*stands beside a credit"),
        (postings(lambda t: t.assign(DEBIT_AMT="")), "01.csv, line .*nor is its credit"),
        (postings(lambda t: t.assign(AMT_EUR_EQUIV="")), "01.csv, line .*is no value"),
        (postings(lambda t: t.assign(ORIG_TXN_ID="N")), "reverses must name a column"),
        (cell("SAR_REGISTER", "ACTIVITY_TO", "2024-01-01"), "Q1.csv, line 5.*before the start"),
        (cell("SAR_REGISTER", "PARTY", "CU999999999"), "Q1.csv has rows that name no known customer"),
        (cell("VENDOR", "SCORE", "high"), "Q1.csv, line 5.*not a number"),
        (lambda e: e.remap('credit = "CREDIT_AMT"', ""), "both debit and credit"),
        (lambda e: e.remap('id = "TXN_ID"', ""), "reverses needs id"),
        (lambda e: e.remap('to = "ACTIVITY_TO"', ""), "both from and to"),
        (lambda e: e.remap("scores.vendor", "scores.alert"), "call 'alert' otherwise"),
        (lambda e: e.remap("scores.vendor", "scores"), "each needs a name"),
    ],
    ids=range(12),
)
def test_a_fault_is_named_and_shows_no_id(export, change, message):
    change(export)
    with pytest.raises(UserError, match=message) as refusal:
        read(export.home)
    assert not AN_ID.search(str(refusal.value))


def test_no_threshold_is_chosen_for_a_named_model(export, cli):
    export.remap("threshold = 0.5", "")
    code, printed, error = cli("inspect", "bank")
    assert code == 1 and re.search(r"'challenger' has no threshold.*\[scores.challenger\]", printed + error)


def test_a_drop_adds_files_and_changes_none(clean, export, cli, tmp_path):
    before = contents(export.folder)
    assert cli("simulate", "bank", "--quarters", 3, "--shift-from", "2025-05")[0] == 1
    assert cli("simulate", "bank", "--quarters", 3, "--shift-from", "2025-08")[0] == 0
    after = contents(export.folder)
    assert before.items() < after.items()
    steady = Home(tmp_path / "steady")
    simulate_year(steady, "bank", 3, CUSTOMERS, 1)
    changed = {name for name, content in contents(steady.raw / "bank").items() if after[name] != content}
    assert {name for name in changed if "Q3" not in name} == {"POSTINGS_2025-08.csv", "POSTINGS_2025-09.csv"}
    assert "--quarters 4" in cli("simulate", "bank", "--quarters", 3)[2]


def test_reviews_and_an_agent_s_answers_survive_a_drop_and_a_report_overrules_a_review(
    year, export, cli, tmp_path
):
    path = tmp_path / "sheet.csv"
    assert cli("review", "draw", "bank", "--size", 60, "--out", path)[0] == 0
    sheet = pd.read_csv(path).assign(label=0)
    sheet.to_csv(path, index=False)
    assert cli("review", "import", "bank", path)[0] == cli("simulate", "bank", "--quarters", 3)[0] == 0
    customer, month = sheet.loc[0, ["customer", "period"]]
    with (export.folder / "SAR_REGISTER_2025Q3.csv").open("a") as file:
        file.write(f"SR1,{customer},{month}-02,{month}-03,Mule,Staff or police\n")
    labels = cases_of(read(export.home)).merge(sheet[KEY])["label"]
    release = build(export.home, name="bank")[0]
    counts = release.manifest.labelling.reviews
    assert (counts.reviewed, counts.overruled) == (labels.isna().sum(), labels.sum()) and counts.overruled
    assert release.cases.set_index("case_id")["label"][sheet["case_id"][0]] == 1
    before, after = (Agent(each, "investigate") for each in (year, release))
    kept = set(year.cases["case_id"]) & set(release.cases["case_id"])
    assert kept and all(before.sent_hash(each, "") == after.sent_hash(each, "") for each in kept)


def test_the_tools_show_a_customer_s_bookings_up_to_the_period_s_end(year, export):
    rows, cases = standing(export).merge(export.table("ACCOUNT_HOLDERS")), year.cases
    known = real_ids(ledger := read(export.home), ledger_rows(year, ledger)[cases["row"]]).join(
        cases["case_id"]
    )
    joint = export.table("ACCOUNT_HOLDERS").groupby("ACCOUNT").filter(lambda holders: len(holders) > 1)
    assert known["customer"].isin(joint["PARTY"]).any()
    for customer, period, case_id in known.itertuples(index=False):
        case = year.investigate(case_id)
        for account in re.findall(r"A\d+", case.opening):
            page = 1
            while case.transfers(account, limit=50, page=page).has_more:
                page += 1
        own = rows[(rows["PARTY"] == customer) & (rows["BOOKING_DATE"].str[:7] <= period)]
        own = own.drop_duplicates("PAYMENT_REF")
        assert sorted(each.amount for each in case.shown.values()) == sorted(
            own["AMT_EUR_EQUIV"].astype(float)
        )
        case.paths("A1")
        assert max(each.hours for each in case.shown.values()) < 0
        opened = year.investigate(case_id, from_graph=True)
        assert 0 < len(opened.shown) <= sum(own["BOOKING_DATE"].str[:7] == period)
        assert not AN_ID.search(case.transcript().shown + opened.opening)


def investigator(turn):
    """It reads some customers' first account, and clears the others unseen."""
    if not turn.number and "A2" in turn.prompt:
        return calls(("transfers", {"account": "A1", "limit": 20}))
    cash = re.findall(r"(?m)^(T\d+) .* Cash$", "\n".join(turn.results))
    said = {"conclusion": "Suspicious" if len(cash) > 2 else "Not Suspicious", "explanation": "A1 took cash."}
    return calls(("submit", said | {"evidence": cash}))


@pytest.mark.slow
def test_an_agent_and_a_fixed_prompt_judge_the_alerted_customers_only(export, expected, cli, tmp_path):
    month, customer = expected.query("alerts == 0").index[-1]
    with (export.folder / "SAR_REGISTER_2025Q2.csv").open("a") as file:
        file.write(f"SR1,{customer},{month}-02,{month}-03,Mule,Staff or police\n")
    year = build(export.home, name="bank")[0]
    alerted = set(year.baselines.query("alert == 1")["case_id"])
    assert len(alerted) < len(year.cases)
    assert (
        cli("eval", year.folder, "--model", "stand-in/rules", "--name", "rules", "--gate", "alerts")[0] == 0
    )
    with agent_stand_in(investigator) as server:
        result = evaluate(
            year, MODEL, base_url=server.url, variant="investigate", name="agent", gate="alerts"
        )
    assert "whether the customer marked TARGET" in Turn(server.requests[0]).prompt
    run = pd.read_json(result.paths[0], lines=True)
    assert set(run["prediction"]) == {0, 1} and set(run["case_id"]) == alerted
    assert any(year.ledger.transcript(each).cited for each in run["transcript"])
    for command in (["compare", "--baseline", "vendor"], ["report", "--out", tmp_path / "report.html"]):
        code, printed, error = cli(command[0], year.folder, "agent", "rules", *command[1:])
        assert code == 0 and "ensemble" not in printed + error, error


OTHER_NAMES = {
    "POSTINGS": ("ledger", {
        "TXN_ID": "Entry No", "PAYMENT_REF": "End To End Id", "BOOKING_DATE": "Posting Date",
        "BOOKING_TIME": "Posting Time", "ACCOUNT": "Account Number", "CPTY_ACCOUNT": "Counterparty IBAN",
        "CPTY_BANK": "Counterparty BIC", "DEBIT_AMT": "Money Out", "CREDIT_AMT": "Money In",
        "CCY": "Currency", "AMT_EUR_EQUIV": "Base Amount", "CHANNEL": "Payment Type",
        "STATUS": "Entry Status", "ORIG_TXN_ID": "Reversal Of",
    }),
    "ACCOUNT_HOLDERS": ("relations", {"ACCOUNT": "Account Number", "PARTY": "Client No"}),
    "PARTIES": ("kyc", {"PARTY": "Client No"}),
    "TM_ALERTS": ("monitoring", {
        "ALERT_ID": "Alert Ref", "PARTY": "Client No", "RAISED_ON": "Created", "LOOKBACK_END": "Window End",
        "SCENARIO": "Rule Name", "TRIGGER_VALUE": "Observed Amount", "OUTCOME": "Disposition",
    }),
    "SAR_REGISTER": ("fiu filings", {
        "SAR_ID": "Report No", "PARTY": "Client No", "ACTIVITY_FROM": "Start Date", "ACTIVITY_TO": "End Date",
        "TYPOLOGY": "Pattern",
    }),
    "VENDOR_SCORES": ("vendor", {"PARTY": "Client No", "MONTH": "Period", "SCORE": "Risk Score"}),
    "CHALLENGER_SCORES": ("challenger", {"PARTY": "Client No", "MONTH": "Month", "PROB": "Probability"}),
}  # fmt: skip


def renamed(export):
    for old, (new, names) in OTHER_NAMES.items():
        export.change(old, lambda rows, names=names: rows.rename(columns=names).iloc[:, ::-1], sep=";")
        for path in export.folder.glob(f"{old}*"):
            path.rename(path.with_name(path.name.replace(old, new)))


@pytest.mark.parametrize(
    "form",
    [
        "renamed",
        *(
            pytest.param(each, marks=pytest.mark.slow)
            for each in ("german", "zeros", "no value at home", "reversed by sign")
        ),
    ],
)
def test_the_draft_of_a_year_lacks_only_what_no_file_says(clean, export, cli, form):
    (FORMS | {"renamed": renamed})[form](export)
    (path := export.home.raw / "bank_Mapping.toml").unlink()
    draft = cli("inspect", export.folder)[1]
    assert not AN_ID.search(draft) and "threshold" not in tomllib.loads(draft)["scores"]["vendor"]
    labels = 'illicit = ["Reported"]\nbenign = ["Cleared"]\nunknown = ["Open"]'
    path.write_text(re.sub(r"(?s)illicit = .*unknown = \[.*?\]", labels, draft))
    ledger = read(export.home)
    ours, theirs = (cases_of(each).drop(columns="own_score") for each in (ledger, clean[1]))
    pd.testing.assert_frame_equal(ours, theirs)
    assert ledger.scores.select(["vendor", "challenger"]).equals(clean[1].scores), draft
    assert (
        ledger.alerts.equals(clean[1].alerts) and ledger.info.reconciliation == clean[1].info.reconciliation
    )


@pytest.mark.parametrize(("reporting", "unit", "value"), [("SEK", "SEK", 2000), ("NOK", "US Dollar", 200)])
def test_prompts_give_values_in_the_reporting_currency_if_it_has_a_rate(tmp_path, reporting, unit, value):
    mapping = f'{MAPPING}currency = "ccy"\n[source]\ncurrency = "{reporting}"\n'
    ledger = read_own(tmp_path, mapping, sum=["100", "7"], to=["b", "c"], ccy=["GBP", "SEK"])
    writer = open_writer(ledger, ContextSettings(), PromptSettings(), {"GBP": 0.5, "SEK": 10})
    text = writer.write(0).text
    assert f"value in {unit})" in text and re.search(rf"A1>A\d {value}\b", text)
