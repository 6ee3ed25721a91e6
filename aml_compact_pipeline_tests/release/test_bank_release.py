"""A bank's export, built by customer and month: what its release holds, and what nothing may hold."""

import json
import os
import re
import shutil
import zipfile
from unittest import mock

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.release import question_of
from aml_compact_pipeline.reports.case_graph import case_svg
from aml_compact_pipeline.scoring import Benchmark
from aml_compact_pipeline_tests.evaluation.stand_in import MODEL, stand_in
from aml_compact_pipeline_tests.small import build

CUSTOMERS, MONTHS = 40, ["2025-01", "2025-02", "2025-03", "2025-04", "2025-05"]
# Every account number, customer id, booking id and name below matches, and nothing else does.
SECRET = re.compile(r"QX77\d+|KND9\d+|BKG8\d+|Zyxwell", re.IGNORECASE)
MAPPING = """
[bookings]
files = "bookings_*.csv"
id = "Id"
date = "Date"
account = "Account"
counterparty = "Other"
amount = "Amount"
currency = "Currency"
payment_format = "Type"
show = ["Country"]

[accounts]
file = "accounts.csv"
account = "Account"
customer = "Customer"

[customers]
file = "customers.csv"
customer = "Customer"
show = ["Segment"]

[alerts]
file = "alerts.csv"
customer = "Customer"
period = "Month"
rule = "Rule"
label = "Outcome"

[labels]
illicit = ["reported"]
benign = ["closed"]
"""


def write_export(raw):
    """Every second customer's month is alerted. One in five of those has large deposits, and is reported."""
    rng, bookings, alerts = np.random.default_rng(0), [], []
    raw.mkdir(parents=True)
    for number, month in enumerate(MONTHS):
        for customer in range(CUSTOMERS):
            illicit = (customer + 2 * number) % 10 == 0
            if customer % 2 == 0:
                alerts.append((f"KND9{customer:04}", month, "R1", "reported" if illicit else "closed"))
            # The last of the alerted has an alert in the last month, and no booking.
            for n in range(0 if (customer, month) == (CUSTOMERS - 2, MONTHS[-1]) else 4 + 3 * illicit):
                other, kind = ("", "Deposit") if n > 2 else (f"QX7700{rng.integers(30):06}", "Transfer")
                amount = rng.integers(8000, 9900) if n > 3 else rng.integers(10, 900) * (-1 if n < 2 else 1)
                day, account = f"{month}-{rng.integers(1, 29):02}", f"QX7711{customer:05}{n % 2}"
                country = rng.choice(["DE", "FR"]) if other else ""
                bookings.append(
                    (f"BKG8{len(bookings):06}", day, account, other, amount, "EUR", kind, country)
                )
    columns = ["Id", "Date", "Account", "Other", "Amount", "Currency", "Type", "Country"]
    table = pd.DataFrame(bookings, columns=columns).assign(
        Reference=lambda rows: "Zyxwell " + rows["Account"]
    )
    for month, rows in table.groupby(table["Date"].str[:7]):
        rows.to_csv(raw / f"bookings_{month}.csv", index=False)
    ids = [f"KND9{customer:04}" for customer in range(CUSTOMERS)]
    accounts = [(f"QX7711{customer:05}{n}", ids[customer]) for customer in range(CUSTOMERS) for n in (0, 1)]
    customers = [
        (each, f"Ann Zyxwell {n}", ["Retail", "Trade", "Private"][n % 3]) for n, each in enumerate(ids)
    ]
    for name, rows, header in (
        ("accounts", accounts, ["Account", "Customer"]),
        ("customers", customers, ["Customer", "Name", "Segment"]),
        ("alerts", alerts, ["Customer", "Month", "Rule", "Outcome"]),
    ):
        pd.DataFrame(rows, columns=header).to_csv(raw / f"{name}.csv", index=False)
    (raw / "bank_Mapping.toml").write_text(MAPPING)


@pytest.fixture(scope="module")
def bank(tmp_path_factory):
    home = Home(tmp_path_factory.mktemp("bank"))
    write_export(home.raw)
    return home, build(home, name="bank")[0]


def readable(path):
    if path.suffix == ".parquet":
        table = pq.read_table(path)
        return str(table.schema.metadata) + str(table.to_pydict())
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            return str([archive.read(name) for name in archive.namelist()])
    return path.read_text(errors="replace")


def test_cases_are_the_last_month_s_alerts_with_their_columns(bank):
    release = bank[1]
    cases, manifest = release.cases, release.manifest
    assert (manifest.unit, manifest.periods) == ("customer", MONTHS[-1:])
    assert manifest.case_columns == ["period", "rule", "Segment"]
    assert (cases["label"].sum(), cases["ht_weight"].sum()) == (4, pytest.approx(20))
    assert set(zip(cases["period"], cases["rule"], strict=True)) == {(MONTHS[-1], "R1")}
    assert all(f'"Segment": "{case.Segment}"' in case.prompt for case in cases.itertuples())
    assert not cases["graph_text"].str.contains("R1|reported|closed|2025").any()
    assert set(release.split("train").cases["period"]) == set(MONTHS[:3])


def test_the_gate_is_the_bank_s_alerts_and_unknown_outcomes_count_both_ways(bank):
    release = bank[1]
    assert (release.gate.chosen_by, release.gate.share, release.design.name) == ("alerts", 0.5, "banded")
    sample = Benchmark.of(release).sample

    def flagging_all(gate):
        question = question_of(release, release.cases, sample, gate)
        return question.estimate(question.everything)

    # Four of the 20 alerts are illicit, and any of the 20 other rows may be.
    alerts, every = flagging_all("alerts"), flagging_all(1)
    assert (alerts.precision.low, alerts.precision.high) == pytest.approx((4 / 20, 4 / 20))
    assert (alerts.recall.low, alerts.recall.high) == pytest.approx((4 / 24, 1))
    assert (every.precision.low, every.precision.high) == pytest.approx((4 / 40, 24 / 40))


def test_a_large_amount_is_a_shortcut(bank):
    release = bank[1]
    assert release.baselines["largest_value"].tolist() == release.cases["label"].tolist()


def test_an_alert_with_no_booking_is_a_case_too(bank):
    release = bank[1]
    [quiet] = release.cases["case_id"][release.cases["graph_text"].str.contains("This period: nothing")]
    assert 'data-account="A1"' in case_svg(release.transfers[release.transfers["case_id"] == quiet])


def test_no_account_customer_or_name_is_in_anything_that_is_written_or_printed(bank, cli, tmp_path):
    home, release = bank
    with mock.patch.dict(os.environ, AML_COMPACT_HOME=str(home.root)), stand_in() as server:
        good = [
            ("inspect", home.raw / "bank_Mapping.toml"),
            ("verify", "bank"),
            ("show", "bank", "--out", tmp_path / "case.svg"),
            ("prompts", "bank", "--variant", "few-shot", "--out", tmp_path / "few.jsonl"),
            ("prompts", "bank", "--variant", "graph-measures", "--out", tmp_path / "measures.jsonl"),
            ("prompts", "bank", "--split", "train", "--format", "chat", "--out", tmp_path / "chat.jsonl"),
            ("eval", "bank", "--model", MODEL, "--base-url", server.url, "--name", "model"),
            ("score", "bank", "model", "--by", "Segment"),
            ("report", "bank", "model", "--out", tmp_path / "report.html"),
        ]
        (home.root / "ids.csv").write_text("case_id,prediction\nKND90002,1\nQX7711000020,0\n")
        bad = [("show", "bank", "KND90002"), ("score", "bank", home.root / "ids.csv")]
        results = [cli(*command) for command in good + bad]
    assert [code for code, *_ in results] == [0] * len(good) + [1] * len(bad), results
    files = [path for top in (release.folder, home.root / "evaluations", tmp_path) for path in top.rglob("*")]
    texts = {path.name: readable(path) for path in files if path.is_file()}
    texts |= {"printed": str(results), "sent": json.dumps(server.requests)}
    assert {name: found[0] for name, text in texts.items() if (found := SECRET.search(text))} == {}
    assert SECRET.search(readable(home.raw / "customers.csv")) and "report.html" in texts


@pytest.mark.slow
def test_the_real_slice_builds_and_scores_by_account(shared_data, home, cli):
    home.raw.mkdir(parents=True)
    shutil.copy(shared_data / "amlworld" / "HI-Slice_Trans.csv", home.raw)
    assert cli("build", "HI-Slice", "--set", "cases.unit=account", "--set", "cases.period=week")[0] == 0
    score = json.loads(cli("score", "HI-Slice", "--baseline", "ensemble", "--json")[1])
    assert score["f1"]["value"] > score["flag_everything"]["f1"]
