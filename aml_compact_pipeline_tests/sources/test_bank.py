"""A bank's export is read as it is. Counts made with pandas from the same files are the reference."""

import json
import re
import shutil
import tomllib
from datetime import date

import numpy as np
import pandas as pd
import pytest

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.core.tables import read_table
from aml_compact_pipeline.release import with_case_ids
from aml_compact_pipeline.sources.datasets import raw_files
from aml_compact_pipeline.sources.identities import real_ids
from aml_compact_pipeline.sources.read import read_dataset
from aml_compact_pipeline.sources.settings import CaseSettings, SourceSettings
from aml_compact_pipeline.sources.simulated import simulate_export
from aml_compact_pipeline_tests.small import build, make_build
from aml_compact_pipeline_tests.sources.made_up import MAPPING, amlsim, traffic

AN_ID = re.compile(r"(AC|CU|XX)\d{9}")


def read(home, name="bank", source=None, **cases):
    return read_dataset(raw_files(home, name), SourceSettings(**source or {}), CaseSettings(**cases))


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    home = Home(tmp_path_factory.mktemp("export"))
    simulate_export(home, "bank", 400)
    return home, read(home)


class Export:
    def __init__(self, home):
        self.home, self.folder = home, home.raw / "bank"

    def table(self, name):
        paths = sorted(self.folder.glob(f"{name}*.csv"))
        return pd.concat(pd.read_csv(path, dtype=str, keep_default_na=False) for path in paths)

    def change(self, name, change=lambda table: table, **options):
        for path in sorted(self.folder.glob(f"{name}*.csv")):
            change(pd.read_csv(path, dtype=str, keep_default_na=False)).to_csv(path, index=False, **options)

    def remap(self, old, new):
        path = self.home.raw / "bank_Mapping.toml"
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))


@pytest.fixture
def export(clean, home):
    shutil.copytree(clean[0].raw, home.raw)
    return Export(home)


def cases_of(ledger):
    ids = real_ids(ledger, np.arange(ledger.transactions.num_rows))
    return ids.join(ledger.transactions.to_pandas()).join(ledger.subjects.drop_columns("period").to_pandas())


def test_payments_and_cases_equal_a_count_from_the_files(clean, export):
    ledger, bookings = clean[1], export.table("bookings").merge(export.table("accounts"))
    counts = ledger.info.reconciliation
    assert (counts.bookings, counts.payments) == (len(bookings), bookings["Payment"].nunique())
    assert (ledger.payments.num_rows, counts.no_counterparty) == (
        counts.payments,
        sum(bookings["Counterparty"] == ""),
    )
    bookings = bookings.assign(Month=bookings["Date"].str[:7], Amount=bookings["Amount"].astype(float))
    sums = bookings.pivot_table(
        "Amount", ["Month", "Customer"], "Direction", "sum", fill_value=0
    ).reset_index()
    sums = sums.merge(export.table("alerts"), how="left").merge(export.table("scores"))
    cases = cases_of(ledger)
    assert (
        cases[["period", "customer"]].to_numpy().tolist() == sums[["Month", "Customer"]].to_numpy().tolist()
    )
    np.testing.assert_allclose(cases[["amount_paid", "amount_received"]], sums[["Debit", "Credit"]])
    np.testing.assert_array_equal(cases["label"], sums["Outcome"].map({"Reported": 1, "Cleared": 0}))
    np.testing.assert_array_equal(cases["own_score"], sums["Score"].astype(float))
    assert list(cases["rule"].astype(object).fillna("")) == list(sums["Rule"].fillna(""))
    assert list(cases["alert"]) == list(sums["Rule"].notna())
    segments = cases[["customer"]].merge(export.table("customers"), left_on="customer", right_on="Customer")
    assert ledger.shown["Segment"].to_pylist() == list(segments["Segment"])
    assert (ledger.info.simulated, ledger.info.private, ledger.info.warnings) == (True, True, [])


def test_cash_joins_no_two_accounts_and_closes_no_cycle(clean):
    payments, stand_in = clean[1].payments.to_pandas(), clean[1].holders["stand_in"].to_numpy()
    paying, paid = (payments[stand_in[payments[end]]] for end in ("source", "target"))
    assert (
        paying.groupby("source")["target"].nunique().max()
        == paid.groupby("target")["source"].nunique().max()
        == 1
    )
    assert not set(paying["source"]) & set(paid["target"])


def signed(table):
    return table.assign(Amount=np.where(table["Direction"] == "Debit", "-", "") + table["Amount"])


def in_a_workbook(export):
    alerts = export.table("alerts").assign(Month=lambda t: [date(2025, int(m[-2:]), 1) for m in t["Month"]])
    with pd.ExcelWriter(export.folder / "alerts.xlsx") as book:
        pd.DataFrame({"About": ["Alerts of 2025"]}).to_excel(book, sheet_name="Cover")
        alerts.to_excel(book, sheet_name="Alerts", startrow=2, startcol=1, index=False)
        book.sheets["Alerts"]["A1"] = "Exported on 1 July"
    export.remap("alerts.csv", "alerts.xlsx")


def damaged_workbook(export):
    in_a_workbook(export)
    data = (path := export.folder / "alerts.xlsx").read_bytes()
    at = data.index(b"sheet2.xml") + len(b"sheet2.xml")
    path.write_bytes(data[:at] + b"\xff" * 8 + data[at + 8 :])


def german(table):
    dates = pd.to_datetime(table["Date"]).dt.strftime("%d.%m.%Y")
    sides = table["Direction"].map({"Debit": "DR", "Credit": "cr"})
    return table.assign(Date=dates, Direction=sides, Amount=table["Amount"].str.replace(".", ",")).iloc[
        :, ::-1
    ]


def months_as(form):
    return lambda e: e.change(
        "scores", lambda t: t.assign(Month=pd.to_datetime(t["Month"]).dt.strftime(form))
    )


def overlapping(export):
    export.table("bookings_2025-02")[-50:].to_csv(export.folder / "bookings_late.csv", index=False)
    export.remap('id = "Booking"', "")


def copied(export):
    shutil.copy(export.folder / "bookings_2025-01.csv", export.folder / "bookings_copy.csv")


def credited_later(export):
    def later(table):
        own = (table["Direction"] == "Credit") & table["Counterparty"].str.startswith("AC")
        return table.assign(Date=pd.to_datetime(table["Date"]) + pd.to_timedelta(3 * own, "D"))

    export.change("bookings", later)
    export.remap('payment_id = "Payment"', "")


FORMS = {
    "overlapping files": overlapping,
    "a file twice": copied,
    "credited later": credited_later,
    "compact dates": lambda e: e.change("bookings", lambda t: t.assign(Date=t["Date"].str.replace("-", ""))),
    "signs too": lambda e: e.change("bookings", signed),
    "signs alone": lambda e: (e.change("bookings", signed), e.remap('direction = "Direction"', "")),
    "one german file": lambda e: e.change("bookings_2025-02", german, sep=";", encoding="utf-8-sig"),
    "no payment id": lambda e: e.remap('payment_id = "Payment"', ""),
    "one payment id": lambda e: e.change("bookings", lambda t: t.assign(Payment="NOTPROVIDED")),
    **{
        f"cash is {word}": lambda e, word=word: e.change(
            "bookings", lambda t: t.replace({"Counterparty": ""}, word)
        )
        for word in ("Cash", "0000000000", "NOTPROVIDED")
    },
    "workbook": in_a_workbook,
    "capitals": lambda e: e.change("", lambda t: t.rename(columns=str.upper)),
    "long dash": lambda e: (
        e.change("alerts", lambda t: t.replace("Cleared", "Closed \u2013 no case")),
        e.remap("Cleared", "Closed - no case"),
    ),
    "reversed tables": lambda e: [
        e.change(name, lambda t: t[::-1]) for name in ("accounts", "customers", "alerts")
    ],
    **{form: months_as(form) for form in ("%b-%y", "%m/%Y", "%Y%m", "%B %Y", "%Y-%m-28")},
}


@pytest.mark.parametrize("form", FORMS)
def test_another_form_gives_the_same_ledger(clean, export, form):
    FORMS[form](export)
    ledger = read(export.home)
    for name in ("transactions", "subjects", "payments", "holders", "parties", "shown", "payments_shown"):
        assert getattr(ledger, name) == getattr(clean[1], name), name
    assert not ledger.info.warnings


def cell(name, column, value, row=3):
    return lambda e: e.change(name, lambda t: t.assign(**{column: t[column].mask(t.index == row, value)}))


def one_more(name, **values):
    return lambda e: e.change(name, lambda t: pd.concat([t, t[:1].assign(**values)]))


def other_spelling(table):
    return table.assign(Counterparty=table["Counterparty"].str.replace("AC", "IBAN"))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            one_more("bookings_2025-01", Amount="1"),
            r"repeat an earlier id.*01.csv, line 2 and .*01.csv, line \d+",
        ),
        (cell("alerts", "Customer", "CU999999999"), r"name no known customer: 1 of .*lines 5\)"),
        (lambda e: e.change("accounts", lambda t: t[:-1]), r"\[accounts\] lacks.*: 1, the first"),
        (lambda e: (e.folder / "bookings_2025-03.csv").unlink(), "'2025-03', when there is no payment"),
        (lambda e: e.change("bookings", other_spelling), "do not name each other"),
        (lambda e: e.remap('direction = "Direction"', ""), "no negative amount"),
        (cell("bookings_2025-03", "Amount", "-5"), "03.csv, line 5.*another sign than most"),
        (cell("bookings_2025-03", "Direction", "AC000000001"), "line 5.*neither a debit nor a credit"),
        (cell("bookings_2025-03", "Account", ""), "line 5.*is no id"),
        (cell("bookings_2025-03", "Region", "of CU000000007"), "holds customer ids"),
        (cell("alerts", "Rule", "see AC000000007"), "column 'Rule' holds account numbers"),
        (cell("alerts", "Outcome", "CU000000007"), "alerts.csv, line 5.*no known label"),
        (cell("scores", "Month", "2025.1"), "scores.csv, line 5"),
        (one_more("customers", Segment="Other"), "customers.csv, line 402.*earlier row too"),
        (one_more("scores", Score="0.5"), "scores.csv, line 2402.*another score"),
        (lambda e: e.remap('["Segment"]', '["Full Name"]'), "named like personal data"),
        (lambda e: e.remap('["Segment"]', '["customer"]'), "more than one role"),
        (lambda e: e.remap("bookings_*", "postings_*"), "No file in .* is named like"),
        (lambda e: e.remap('rule = "Rule"', 'rule = "Why"'), r"no column 'Why', which \[alerts\] asks for"),
        (lambda e: e.remap('label = "Outcome"', ""), "names no labels"),
        (damaged_workbook, "alerts.xlsx cannot be read as a workbook"),
    ],
    ids=range(21),
)
def test_a_fault_is_named_and_shows_no_id(export, change, message):
    change(export)
    with pytest.raises(UserError, match=message) as refusal:
        read(export.home)
    assert not AN_ID.search(str(refusal.value))


@pytest.mark.parametrize(
    ("cases", "message"),
    [
        ({"unit": "account"}, "is by customer"),
        ({"unit": "transfer"}, "no labels"),
        ({"period": "week"}, "spans"),
    ],
)
def test_cases_finer_than_their_labels_are_refused(clean, cases, message):
    with pytest.raises(UserError, match=message):
        read(clean[0], **cases)


@pytest.mark.parametrize(
    ("change", "warning"),
    [
        (cell("scores", "Month", "2024-12"), r"\[scores\] that lie outside.*no score: 1 of"),
        (lambda e: e.change("customers", lambda t: t[2:]), r"\[customers\] lacks: 2"),
    ],
    ids=range(2),
)
def test_what_joins_nothing_is_warned_of(export, change, warning):
    change(export)
    said = " ".join(read(export.home).info.warnings)
    assert re.search(warning, said) and not AN_ID.search(said)


def small_export(home, rows, more=""):
    home.raw.mkdir(parents=True)
    (home.raw / "b.csv").write_text("\n".join(["id,at,own,other,sum,ccy,bad", *rows, ""]))
    (home.raw / "bank_Mapping.toml").write_text(
        '[bookings]\nfiles = "b.csv"\npayment_id = "id"\ntime = "at"\naccount = "own"\n'
        f'counterparty = "other"\namount = "sum"\ncurrency = "ccy"\nlabel = "bad"\n{more}'
    )


def test_legs_join_across_days_currencies_spellings_and_blanks(home):
    iban = "DE02 5009 9900 0000 0000 01"
    rows = [
        *("p1,2025-01-01,a,b,-10,EUR,0", "p1,2025-01-03,b,a,11,USD,1"),
        *("p2,2025-01-04,a,,-5,EUR,0", "p2,2025-01-04,b,,5,EUR,0"),
        *(f"p3,2025-01-05,a,{iban.lower()},-7,EUR,", f"p3,2025-01-05,{iban.replace(' ', '')},a,7,EUR,"),
        *("p4,2025-01-06,a,x,-3,EUR,0", "p6,2025-01-06,b,y,3,EUR,0"),
        "p5,2025-01-07,b,a,2,EUR,0",
    ]
    small_export(home, rows)
    ledger = read(home)
    found = real_ids(ledger, np.arange(ledger.transactions.num_rows))[["sender", "receiver", "amount"]]
    paid = [
        ["a", "b", 10],
        ["a", "b", 5],
        ["a", iban.replace(" ", ""), 7],
        ["a", "x", 3],
        ["y", "b", 3],
        ["a", "b", 2],
    ]
    assert found.to_numpy().tolist() == paid
    first = ledger.transactions.to_pylist()[0]
    assert (first["amount_received"], first["receiving_currency"], first["label"]) == (11, "USD", 1)
    assert "one payment each: 1, the first on line 10" in ledger.info.notes[0]
    euro = ledger.info.reconciliation.totals[0]
    assert (euro.debits, euro.paid, euro.credits, euro.received) == (25, 27, 17, 17)


def test_a_month_ends_at_the_bank_s_midnight(home):
    rows = ["p1,2025-03-31 23:30,a,x,-1,EUR,0", "p2,2025-04-01 00:30,a,x,-2,EUR,1"]
    small_export(home, rows, '[source]\ntime_zone = "Europe/Berlin"')
    cases = cases_of(read(home, unit="account", period="month"))
    assert cases[["period", "amount_paid", "label"]].to_numpy().tolist() == [
        ["2025-03", 1, 0],
        ["2025-04", 2, 1],
    ]
    assert str(cases["end"][0]) == "2025-03-31 22:00:00"


@pytest.mark.parametrize("zone", ["America/Los_Angeles", "Pacific/Auckland"])
def test_the_test_period_and_the_span_of_the_data_are_in_the_bank_s_days(home, zone):
    days = ["01-01 00:00", "02-01 00:00", "03-01 00:00", "03-31 23:00"]
    rows = [
        f"p{n}{own},2025-{day},{own},x,-1,EUR,{int(own == 'a')}" for n, day in enumerate(days) for own in "ab"
    ]
    small_export(home, rows, f'[source]\ntime_zone = "{zone}"')
    made = make_build(home, "cases.unit=account", "partitions.test_from=2025-03-01", name="bank")
    facts, test = made.ensure("transactions").summary, made.ensure("partitions").summary["partitions"][-1]
    assert (facts["first_day"], facts["last_day"], test["rows"]) == ("2025-01-01", "2025-03-31", 2)


def test_several_alerts_are_one_case_that_is_not_cleared_while_one_is_open(export):
    first = export.table("alerts").iloc[0]
    for outcomes, label in ((["Cleared", "Open"], -1), (["Open", "Reported"], 1), (["Cleared"] * 2, 0)):
        pd.DataFrame([first] * 2).assign(Outcome=outcomes, Rule=["B", "A"]).to_csv(
            export.folder / "alerts.csv"
        )
        (case,) = cases_of(read(export.home)).fillna({"label": -1}).query("alert == 1").itertuples()
        assert (case.customer, case.label, case.rule, case.alerts) == (first["Customer"], label, "A + B", 2)


@pytest.mark.parametrize(("period", "form"), [("auto", "%G-W%V"), ("month", "%Y-%m"), ("all", "all")])
def test_an_account_is_illicit_in_a_period_if_one_of_its_transfers_is(home, period, form):
    home.raw.mkdir(parents=True)
    amlsim(t := traffic(400)).to_csv(home.raw / "x_Trans.csv", index=False)
    ends = t.assign(period=t.time.dt.strftime(form)).melt(["period", "illicit"], ["sender", "receiver"])
    expected = ends.groupby(["period", ends["value"].astype(str)])["illicit"].max()
    ledger = read(home, "x", unit="account", period=period)
    cases = cases_of(ledger).set_index(["period", "account"])
    assert cases["label"].to_dict() == expected.to_dict()
    assert list(cases["attempt"].notna()) == list(expected)
    assert ledger.payments["label"].null_count == ledger.payments["attempt"].null_count == 400


def test_labels_may_come_from_a_table_of_accounts(home):
    home.raw.mkdir(parents=True)
    t = traffic(100)
    pd.DataFrame({"when": t.time, "from": t.sender, "to": t.receiver, "sum": 1}).to_csv(
        home.raw / "x_Trans.csv"
    )
    pd.DataFrame({"id": range(10), "sar": [True] * 3 + [False] * 7}).to_csv(home.raw / "nodes.csv")
    table = '[accounts]\nfile = "nodes.csv"\naccount = "id"\nlabel = "sar"'
    (home.raw / "x_Mapping.toml").write_text(MAPPING.replace('label = "bad"', table))
    cases = cases_of(ledger := read(home, "x"))
    assert cases.set_index("account")["label"].to_dict() == {str(n): n < 3 for n in range(10)}
    # One case for each account, since its label in any other partition would give it away.
    assert (len(cases), ledger.info.warnings) == (10, [])


def test_the_draft_of_a_folder_is_its_mapping(export, cli):
    in_a_workbook(export)
    (export.folder / "alerts.csv").unlink()
    written = tomllib.loads((path := export.home.raw / "bank_Mapping.toml").read_text())
    path.unlink()
    code, printed, _ = cli("inspect", export.folder, "--write-mapping")
    draft = tomllib.loads(printed.replace("# show", "show"))
    draft["scores"] = draft["scores"]["model"]
    assert draft["alerts"].pop("sheet") == "Alerts" and not AN_ID.search(printed)
    assert code == 0 and all(draft[name] == written[name] for name in written if name != "labels"), printed
    assert cli("inspect", export.folder, "--write-mapping")[0] == 1 and path.read_text() == printed


def test_a_case_leads_to_its_lines_and_predictions_may_use_the_bank_s_ids(export, cli, tmp_path):
    settings = ("partitions.test_from=2025-01-01", "splits.illicit=0")
    report = json.loads(cli("inspect", "bank", "--json", "--set", settings[0])[1])
    assert (report["rows"], report["cases"], report["problems"]) == (
        export.table("bookings")["Payment"].nunique(),
        2400,
        [],
    )
    case = (release := build(export.home, *settings, name="bank")[0]).cases.iloc[0]
    found = json.loads(cli("trace", "bank", case["case_id"], "--json")[1])
    lines = {each["table"]: (each["file"], each["lines"]) for each in found["sources"]}
    file, numbers = lines["bookings"]
    bookings = pd.read_csv(export.folder / file)
    own = bookings["Payment"][bookings["Account"].isin(found["accounts"])]
    assert file == f"bookings_{found['period']}.csv" and numbers == list(
        bookings.index[bookings["Payment"].isin(own)] + 2
    )
    alert = export.table("alerts").iloc[lines["alerts"][1][0] - 2]
    assert list(alert[["Customer", "Month", "Outcome"]]) == [
        found["customer"],
        found["period"],
        ["Cleared", "Reported"][case["label"]],
    ]

    answers = export.table("scores").merge(export.table("alerts"), how="left")
    answers.assign(prediction=answers["Outcome"] == "Reported")[::-1].to_csv(tmp_path / "theirs.csv")
    keyed = with_case_ids(release, read_table(tmp_path / "theirs.csv")).merge(release.cases, on="case_id")
    assert len(keyed) == len(release.cases) and list(keyed["prediction"] == "True") == list(
        keyed["label"] == 1
    )

    cell("alerts", "Rule", "Other")(export)
    code, _, error = cli("trace", "bank", case["case_id"])
    assert code == 1 and "'alerts.csv' has changed" in error


def test_the_same_seed_gives_the_same_export_and_replaces_nothing(clean, home, cli):
    assert cli("simulate", "bank", "--customers", 400)[0] == 0
    for path in (clean[0].raw / "bank").iterdir():
        assert path.read_bytes() == (home.raw / "bank" / path.name).read_bytes()
    assert cli("simulate", "bank", "--customers", 400)[0] == cli("simulate", "other")[0] == 1
