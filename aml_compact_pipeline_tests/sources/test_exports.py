"""Ordinary exports, a few rows each, whose right reading is known by construction."""

import json
import tomllib
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_bipartite_matching

from aml_compact_pipeline.core import mapped
from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.inspection.export_draft import draft_export
from aml_compact_pipeline.sources.datasets import with_mapped_files
from aml_compact_pipeline.sources.identities import real_ids
from aml_compact_pipeline.sources.read import read_dataset, read_with_origins
from aml_compact_pipeline.sources.settings import CaseSettings, SourceSettings
from aml_compact_pipeline_tests.sources.made_up import MAPPING, read_own, read_text

HEAD = "at,own,other,sum,bad"
ROLES = {"at": "time", "own": "account", "other": "counterparty", "sum": "amount", "bad": "label"}
ROLES |= {"ccy": "currency", "ref": "payment_id", "way": "direction", "kind": "payment_format"}
ROLES |= {"no": "id", "undoes": "reverses", "bic": "counterparty_bank", "eur": "value"}
ALERTS = '[alerts]\nfile = "alerts.csv"\naccount = "who"\nperiod = "when"\nlabel = "sar"\n'
QUARTER = [f"2024-{month:02}-15,{own},x,-1,0" for month in (1, 2, 3) for own in "ab"]


@pytest.fixture
def read(tmp_path, monkeypatch):
    """Each of `files` is a list of rows under `head`. A table is given as its lines, or as bytes.

    As in a large export, rows that belong together lie in different blocks of mapped files.
    """
    monkeypatch.setattr(mapped, "BLOCK_ROWS", 2)

    def reading(*files, head=HEAD, more="", cases=None, **tables):
        tables |= {f"b{number}": [head, *rows] for number, rows in enumerate(files)}
        for name, lines in tables.items():
            content = lines if isinstance(lines, bytes) else "\n".join([*lines, ""]).encode()
            (tmp_path / f"{name}.csv").write_bytes(content)
        roles = "".join(f'{ROLES[name]} = "{name}"\n' for name in head.split(",") if name in ROLES)
        (mapping := tmp_path / "m.toml").write_text(f'[bookings]\nfiles = "b?.csv"\n{roles}{more}', "utf-8")
        return read_dataset(with_mapped_files({"mapping": mapping}), SourceSettings(), cases, tmp_path)

    return reading


def paid(ledger):
    found = real_ids(ledger, np.arange(ledger.transactions.num_rows))
    return found[["sender", "receiver", "amount"]].to_numpy().tolist()


def alerted(ledger):
    return real_ids(ledger, np.flatnonzero(ledger.transactions["alert"]))["period"].tolist()


def test_keep_leaves_out_rows_however_faulty_and_counts_them(read):
    rows = ["2024-01-01,a,x,-1,0,Booked", "never,a,x,,9,Declined", "2024-01-02,a,x,2,1, BOOKED"]
    ledger = read(rows, head=f"{HEAD},Status", more='keep = { status = "booked" }')
    counts = ledger.info.reconciliation
    assert (counts.bookings, counts.left_out, counts.payments, ledger.info.warnings) == (3, 1, 2, [])
    for keep, message in (("{ Status = ['Done'] }", "No row of"), ("{ Stage = [1] }", "no column 'Stage'")):
        with pytest.raises(UserError, match=message):
            read(rows, head=f"{HEAD},Status", more=f"keep = {keep}")
    with pytest.raises(UserError, match=r"bookings\.keep: list the values"):
        read(rows, more="keep = { Status = [] }")


def test_every_table_takes_keep(read, tmp_path):
    alerts = ["who,when,sar,live", "a,2024-01,1,1", "nobody,2024-02,1,0"]
    ledger = read(QUARTER, more=ALERTS + "keep = { live = [1] }", alerts=alerts)
    assert alerted(ledger) == ["2024-01"] and "[alerts] that keep leaves out: 1." in ledger.info.notes[0]
    ledger = read_own(tmp_path, MAPPING + 'keep = { ok = ["y"] }', sum=["1", "-", "3"], ok=list("yny"))
    assert ledger.transactions["amount_paid"].to_pylist() == [1, 3] and "out: 1." in ledger.info.notes[0]
    files = {"transactions": tmp_path / "t.csv", "mapping": tmp_path / "m.toml"}
    assert read_with_origins(files, SourceSettings(), CaseSettings())[1][0].lines.tolist() == [2, 4]


@pytest.mark.parametrize(
    ("name", "values", "named"),
    [
        ("Buchungsstatus", ["Gebucht", "Storniert"], True),
        ("Result", ["OK", "Failed"], True),
        ("Status", ["Booked", "Booked"], False),
        ("Account Status", ["Open", "Closed"], False),
        ("State", ["CA", "NY"], False),
    ],
)
def test_a_status_that_the_mapping_ignores_is_named(read, tmp_path, name, values, named):
    bookings = read([f"2024-01-01,a,x,-1,0,{value}" for value in values], head=f"{HEAD},{name}")
    for ledger in (bookings, read_own(tmp_path, **{name: values})):
        assert [repr(name) in each and "keep" in each for each in ledger.info.warnings] == [True] * named


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_a_table_s_encoding_garbles_no_other(read, tmp_path, encoding):
    given = {"head": f"{HEAD},kind", "alerts": "who,when,sar\na,2024-01,sí\n".encode(encoding)}
    with pytest.raises(UserError, match=r"alerts\.csv, line .*encoding under \[alerts\]"):
        read(["2024-01-01,a,x,-1,0,Chèque"], more=ALERTS, **given)
    ledger = read(["2024-01-01,a,x,-1,0,Chèque"], more=f'{ALERTS}encoding = "{encoding}"', **given)
    assert ledger.payments["payment_format"].to_pylist() == ["Chèque"] and alerted(ledger) == ["2024-01"]
    text = "when,from,to,sum,bad\n2024-01-01,Zoë,b,1,0\n".encode(encoding)
    with pytest.raises(UserError, match=r"encoding under \[columns\]"):
        read_text(tmp_path, text, mapping=MAPPING)
    assert paid(read_text(tmp_path, text, mapping=f'{MAPPING}encoding = "{encoding}"')) == [["Zoë", "b", 1]]


@pytest.mark.parametrize(
    "amounts",
    [("1200.50 DR", "7.00 CR"), ('"1.200,50dr"', "7 Cr."), ("DR 1200.5", "CR7"), ("-1200.50 D", "7 C")],
)
def test_a_mark_beside_the_amount_gives_its_direction(read, amounts):
    rows = [f"2024-01-01,a,x,{amount},0" for amount in amounts]
    assert paid(read(rows)) == [["a", "x", 1200.5], ["x", "a", 7]]


def test_marks_that_leave_the_direction_open_are_refused(read, tmp_path):
    with pytest.raises(UserError, match=r"line 2.*has no mark"):
        read(["2024-01-01,a,x,5,0", "2024-01-01,a,x,5 CR,0"])
    with pytest.raises(UserError, match="another mark than its direction"):
        read(["2024-01-01,a,x,5 CR,0,D"], head=f"{HEAD},way")
    with pytest.raises(UserError, match="is not a number"):
        read_own(tmp_path, sum=["5 DR"])


def test_a_statement_needs_no_counterparty(read):
    ledger = read(["2024-01-01,a,-5,0", "2024-01-01,b,5,1"], head="at,own,sum,bad")
    assert (ledger.info.reconciliation.payments, ledger.info.reconciliation.no_counterparty) == (2, 2)
    assert "will show no counterparty" in ledger.info.warnings[0]


def test_transfers_with_no_label_are_described(tmp_path, cli):
    (tmp_path / "x_Trans.csv").write_text("when,from,to,sum\n" + "2024-01-01,a,b,1\n" * 3)
    (tmp_path / "x_Mapping.toml").write_text(MAPPING.replace('label = "bad"', ""))
    code, printed, error = cli("inspect", tmp_path / "x_Trans.csv", "--json")
    assert (code, json.loads(printed)["rows"]) == (1, 3) and "a build needs them" in error


@pytest.mark.parametrize(
    ("period", "source"),
    [
        ("2024-02-01T00:00:00+01:00", 'time_zone = "Europe/Berlin"'),
        ("2024-02-01T00:30:00+01:00", ""),
        ("2024-01-31T23:00:00Z", 'time_zone = "Europe/Berlin"'),
        ("2024-02-01T00:00:00Z", 'time_zone = "America/Chicago"'),
        ("2024-03-01 05:00:00Z", 'time_zone = "America/Chicago"'),
        ("2024-02-29T23:59:59Z", 'time_zone = "Asia/Tokyo"'),
        ("2024-02-29 23:30", 'time_zone = "America/Chicago"'),
        ("1706742000", 'time_zone = "Europe/Berlin"'),
        ("20240229", ""),
        ("20240229", 'time_format = "%Y-%m-%d"'),
    ],
)
def test_an_alert_goes_to_the_month_of_its_local_date(read, period, source):
    ledger = read(QUARTER, more=f"{ALERTS}[source]\n{source}", alerts=["who,when,sar", f"a,{period},1"])
    assert alerted(ledger) == ["2024-02"]


def test_a_period_may_have_the_form_of_the_payments_times(read):
    more, alerts = f'{ALERTS}[source]\ntime_format = "%d%m%Y"', ["who,when,sar", "a,03022024,1"]
    assert alerted(read(["15012024,a,x,-1,0", "15022024,a,x,-1,0"], more=more, alerts=alerts)) == ["2024-02"]


def test_months_need_the_bank_s_zone_where_it_moves_a_payment(read, tmp_path):
    times, by_month = (
        ["2024-01-20 00:30+01:00", "2024-02-20 00:30+01:00"],
        CaseSettings(unit="account", period="month"),
    )
    assert read([f"{at},a,x,-1,0" for at in times], cases=by_month).transactions.num_rows == 2
    times.append("2024-02-01 00:30+01:00")
    rows = [f"{at},a,x,-1,0" for at in times]
    with pytest.raises(UserError, match="time_zone"):
        read(rows, cases=by_month)
    ledger = read(rows, cases=by_month, more='[source]\ntime_zone = "Europe/Paris"')
    assert ledger.transactions["amount_paid"].to_pylist() == [1, 2]
    read_own(tmp_path, when=times)
    with pytest.raises(UserError, match="time_zone"):
        read_dataset(
            {"transactions": tmp_path / "t.csv", "mapping": tmp_path / "m.toml"}, SourceSettings(), by_month
        )


def test_a_date_is_read_where_clocks_skip_midnight(read):
    ledger = read(["2024-09-08,a,x,-1,0"], more='[source]\ntime_zone = "America/Santiago"')
    assert str(ledger.transactions["timestamp"][0]) == "2024-09-08 04:00:00"


@pytest.mark.parametrize("seed", range(5))
def test_as_many_legs_are_joined_as_a_matching_algorithm_finds(read, seed):
    rng = np.random.default_rng(seed)
    debits, credits = rng.integers(0, 90, 25), rng.integers(0, 90, 20)
    near = np.abs(debits[:, None] - credits) <= 7
    joined = np.count_nonzero(maximum_bipartite_matching(csr_array(near)) >= 0)
    first = np.datetime64("2024-01-01")
    rows = [f"{first + day},a,b,-5,0" for day in debits] + [f"{first + day},b,a,5,0" for day in credits]
    assert paid(read(rows, more='doubtful_legs = "separate"')) == [["a", "b", 5]] * (45 - joined)


@pytest.mark.parametrize(
    ("debit", "credit"),
    [
        ("2024-03-28 23:59,a,b,-5,0,EUR,", "2024-04-02 00:01,b,a,5,0,EUR,"),
        ("2024-03-02 08:00,a,b,-5,0,EUR,", "2024-03-01 18:00,b,a,5,0,EUR,"),
        ("2024-03-01 08:00,a,b,-5,0,EUR,p1", "2024-03-01 08:00,b,a,5,0,EUR,"),
        ("2024-03-01 08:00,a,b,-5,0,EUR,", "2024-03-01 08:00,b,a,6,0,USD,"),
    ],
    ids=["holidays", "credit first", "one id", "exchange"],
)
def test_two_legs_are_one_payment(read, debit, credit):
    assert paid(read([debit, credit], head=f"{HEAD},ccy,ref")) == [["a", "b", 5]]


@pytest.mark.parametrize(
    ("debit", "credit", "how"),
    [
        ("2024-03-01,1001,1002,-5,0,p1", "2024-03-01,1002,1001,5,0,p2", "differ in payment_id"),
        ("2024-03-01,1001,1002,-5,0,", "2024-03-01,1002,1001,4.5,0,", "differ in amount"),
        ("2024-03-01,1001,1002,-5,0,", "2024-03-20,1002,1001,5,0,", "a week apart"),
        ("2024-03-01,1001,1002,-5,0,", "2024-03-02,1002,,5,0,", "do not name"),
        ("2024-03-01,1001,CASH,-5,0,", "2024-03-02,1002,1001,5,0,", "do not name"),
        ("2024-03-01,1001,x,-5,0,p1", "2024-03-01,1002,y,5,0,p1", "do not name"),
        ("2024-03-01,1001,NL20INGB0000001002,-5,0,", "2024-03-01,1002,001001,5,0,", "spell"),
    ],
)
def test_doubtful_legs_are_for_the_user_to_settle(read, debit, credit, how):
    rows, head = [debit, credit], f"{HEAD},ref"
    with pytest.raises(UserError, match=f"{how}.*b0.csv, line 2 and b0.csv, line 3.*doubtful_legs"):
        read(rows, head=head)
    assert paid(read(rows, head=head, more='doubtful_legs = "join"')) == [["1001", "1002", 5]]
    assert len(paid(read(rows, head=head, more='doubtful_legs = "separate"'))) == 2


def test_legs_that_the_export_s_ends_cut_off_are_no_doubt(read):
    rows = ["2024-01-01,b,a,5,0", "2024-01-31,a,b,-5,0", "2024-02-01,b,a,5,0", "2024-02-29,a,b,-5,0"]
    assert len(paid(read(rows))) == 3


def test_a_stranger_s_equal_payment_is_doubtful_only_beside_a_leg_that_should_have_a_partner(read):
    rows = ["2024-01-01,a,x,-1,0", "2024-01-30,b,y,5,0", "2024-01-31,a,b,-5,0"]
    assert len(paid(read(rows))) == 3
    with pytest.raises(UserError, match="do not name"):
        read([*rows, "2024-02-29,a,x,-1,0"])


def test_cash_booked_against_its_own_account_is_not_joined_across_days(read):
    assert len(paid(read(["2024-01-01,a,a,5,0", "2024-01-03,a,a,-5,0", "2024-01-04,a,a,-9,0"]))) == 3


def test_rows_by_which_files_overlap_count_once(read):
    rows = [f"2024-01-{day:02},a,x,-{amount},0" for day, amount in product(range(1, 7), (1, 1, 2))]
    later = [row[:-1] + "1" for row in rows[6:]]
    for files in ((rows[:12], later), (later, rows[:12])):
        ledger = read(*files)
        assert ledger.transactions["label"].to_pylist() == [0] * 6 + [1] * 12
        assert (ledger.info.reconciliation.bookings, ledger.info.reconciliation.repeated) == (24, 6)
    # A cut between two equal payments of one day looks like an overlap.
    with pytest.raises(UserError, match=r"b0.csv, line 5 and b1.csv, line 2.*repeats"):
        read(rows[:4], rows[4:])
    for repeats, count in (("keep", 18), ("drop", 17)):
        assert len(paid(read(rows[:4], rows[4:], more=f'repeats = "{repeats}"'))) == count


def test_exports_that_overlap_within_one_file_are_refused(read):
    rows = [f"2024-01-{day:02},a,x,-{amount},0" for day, amount in product(range(1, 5), range(1, 7))]
    for joined in (rows[:18] + rows[12:], sorted(rows + rows[12:18])):
        with pytest.raises(UserError, match=r"stands twice: 12 rows, the first at b0.csv, line 14 and"):
            read(joined)
        assert len(paid(read(joined, more='repeats = "keep"'))) == 30
    assert len(paid(read(rows + rows[12:17]))) == 29


def test_an_alert_with_a_mistyped_year_is_refused_and_a_longer_history_is_not(read):
    alerts = ["who,when,sar", "a,2024-02,0"]
    for typed in ("2023-03", "2025-01", "2042-03-07"):
        with pytest.raises(UserError, match=r"mistyped year would: 1 of 2 \(lines 3\)"):
            read(QUARTER, more=ALERTS, alerts=[*alerts, f"b,{typed},1"])
    history = [f"b,{month},1" for month in ("2023-03", "2023-06", "2023-10", "2024-04", "2024-07")]
    assert alerted(read(QUARTER, more=ALERTS, alerts=alerts + history)) == ["2024-02"]
    ignored = read(QUARTER, more=ALERTS + 'unmatched = "ignore"', alerts=[*alerts, "b,2023-03,1"])
    assert "lie outside" in ignored.info.warnings[0]


ONE_ALERT = ["who,when,sar", "a,2024-01,1"]
SCORES = '[scores]\nfile = "scores.csv"\naccount = "who"\nperiod = "when"\nscore = "risk"\n'
SCORED = ["who,when,risk", *(f"{own},2024-0{month},0.5" for month in (1, 2, 3) for own in "ab")]
LISTED = '[accounts]\nfile = "accounts.csv"\naccount = "who"\nlabel = "sar"\n'


@pytest.mark.parametrize(
    ("more", "harmless", "harmful"),
    [
        (
            ALERTS,
            ["who,when,sar", "a,2024-01,1", "z,2023-12,1"],
            ["who,when,sar", "a,2024-01,1", "B,2024-02,0"],
        ),
        (SCORES, [*SCORED, "z,2024-01,0.9"], [*SCORED[:2], "B,2024-01,0.9", *SCORED[3:]]),
        (LISTED, ["who,sar", "a,0", "b,1", "z,1"], ["who,sar", "a,0", "B,1"]),
    ],
    ids=["alerts", "scores", "accounts"],
)
def test_a_row_that_joins_nothing_is_refused_if_it_could_bear_on_a_figure(read, more, harmless, harmful):
    name, read = more[1 : more.index("]")], partial(read, cases=CaseSettings(unit="account"))
    info = read(QUARTER, more=more, **{name: harmless}).info
    assert "left out: 1 of" in " ".join(info.notes + info.warnings)
    with pytest.raises(UserError, match=rf"{name}\.csv .*\(lines 3\).*unmatched.*\[{name}\]"):
        read(QUARTER, more=more, **{name: harmful})
    read(QUARTER, more=f'{more}unmatched = "ignore"', **{name: harmful})


def test_labels_that_miss_a_transfer_s_account_are_refused(tmp_path):
    mapping = MAPPING.replace('label = "bad"', LISTED)

    def read_with(row):
        (tmp_path / "accounts.csv").write_text(f"who,sar\n0011,0\n{row}\n")
        (tmp_path / "t.csv").write_text("when,from,to,sum\n2024-01-01,0011,0012,1\n")
        (tmp_path / "m.toml").write_text(mapping)
        files = {"transactions": tmp_path / "t.csv", "mapping": tmp_path / "m.toml"}
        return read_dataset(with_mapped_files(files), SourceSettings())

    assert read_with("0099,0").transactions.num_rows == 1
    for row in ("12,0", "0099,1"):
        with pytest.raises(UserError, match=r"\(lines 3\)"):
            read_with(row)


def test_a_rule_keeps_a_plus_in_its_name(read):
    rules = [
        "a,2024-01,1,Fast + round",
        "a,2024-02,1,Fast",
        "a,2024-02,1,round",
        "b,2024-03,1,C +",
        "b,2024-03,1,D",
    ]
    ledger = read(QUARTER, more=ALERTS + 'rule = "why"', alerts=["who,when,sar,why", *rules])
    found = [each.split(ledger.info.rule_joint) for each in ledger.subjects["rule"].drop_null().to_pylist()]
    assert found == [["Fast + round"], ["Fast", "round"], ["C +", "D"]]


@pytest.mark.parametrize("seed", range(5))
def test_a_booking_stands_if_it_was_reversed_an_even_number_of_times(read, seed):
    rng, rows, stand = np.random.default_rng(seed), [], []
    for number, times in enumerate(rng.integers(4, size=12).tolist(), 1):
        for turn in range(times + 1):
            undoes = f"{number}-{turn - 1}" * bool(turn)
            rows.append(f"2024-01-{10 + turn},a,x,{-number * (-1) ** turn},0,{number}-{turn},{undoes}")
        stand += [number] * (times % 2 == 0)
    ledger = read(rng.permutation(rows), head=f"{HEAD},no,undoes")
    counts = ledger.info.reconciliation
    assert sorted(paid(ledger)) == [["a", "x", number] for number in stand]
    assert counts.bookings == len(rows) == counts.payments + counts.reversals + counts.reversed


def test_a_reversal_takes_both_legs_of_a_payment_and_one_of_an_earlier_booking_goes_alone(read):
    legs = ["2024-01-05,a,b,-7,0,1,", "2024-01-05,b,a,7,0,2,"]
    undone = ["2024-02-01,a,b,7,0,3,1", "2024-02-01,b,a,-7,0,4,1", "2024-02-02,a,x,9,0,5,77"]
    ledger = read([*legs, "2024-01-06,a,x,-3,0,6,"], undone, head=f"{HEAD},no,undoes")
    counts = ledger.info.reconciliation
    assert (paid(ledger), counts.reversals, counts.reversed) == ([["a", "x", 3]], 3, 2)


@pytest.mark.parametrize(
    ("back", "left"),
    [
        ([10], [["a", "x", 990]]),
        ([400, 600], []),
        ([985], []),
        ([1000, 1000], [["x", "a", 1000]]),
        ([1300], [["x", "a", 300]]),
    ],
    ids=["a part", "in instalments", "less a fee", "twice", "more"],
)
def test_a_reversal_takes_back_only_its_own_amount(read, back, left):
    rows = ["2024-01-05,a,x,-1000,0,1,", "2024-01-06,a,y,-3,0,2,"]
    rows += [f"2024-01-2{at},a,x,{amount},0,9{at},1" for at, amount in enumerate(back)]
    ledger = read(rows, head=f"{HEAD},no,undoes")
    counts = ledger.info.reconciliation
    assert sorted(paid(ledger)) == sorted([["a", "y", 3], *left])
    assert counts.bookings == len(rows) == counts.payments + counts.reversals + counts.reversed


@pytest.mark.parametrize(("no", "undoes"), [("0017", "17.0"), ("17", "0017"), ("tx17", "TX17")])
def test_a_reversal_finds_its_booking_after_a_spreadsheet_has_saved_one_column(read, no, undoes):
    rows = [f"2024-01-05,a,x,-7,0,{no},", "2024-01-06,a,y,-3,0,18,", f"2024-01-07,a,x,7,0,19,{undoes}"]
    assert paid(read(rows, head=f"{HEAD},no,undoes")) == [["a", "y", 3]]


def test_a_reversal_of_an_earlier_booking_spares_a_stranger_s_with_the_same_id(read):
    rows = ["2024-01-05,b,y,-500,0,1,", "2024-01-06,a,x,490,0,2,1"]
    assert paid(read(rows, head=f"{HEAD},no,undoes")) == [["b", "y", 500]]


def test_legs_of_one_value_are_one_payment_and_their_amounts_get_no_currency(read):
    rows = ["2024-01-05,a,b,-94,0,100", "2024-01-05,b,a,100,0,100"]
    ledger = read(rows, head=f"{HEAD},eur", more='[source]\ncurrency = "EUR"')
    assert paid(ledger) == [["a", "b", 100]]
    assert [each.currency for each in ledger.info.reconciliation.totals] != ["EUR"]


ONE_ALERT = ["who,when,sar", "a,2024-01,1"]
SCORES = '[scores.x]\nfiles = "s?.csv"\naccount = "who"\nperiod = "when"\nscore = "p"\nthreshold = 5\n'


@pytest.mark.parametrize("month", ["2024-01", "Jan-24", "2024-01-31"])
def test_a_restated_score_is_refused_and_a_repeated_or_late_one_is_not(read, month):
    first = ["who,when,p", "a,2024-01,3", "b,2024-01,"]
    ledger = read(
        QUARTER,
        more=ALERTS + SCORES,
        alerts=ONE_ALERT,
        s1=first,
        s2=[first[0], f"a,{month},3.0", f"b,{month},8"],
    )
    assert ledger.scores["x"].to_pylist()[:2] == [3, 8]
    with pytest.raises(UserError, match=r"s2.csv, line 2.*another score"):
        read(QUARTER, more=ALERTS + SCORES, s2=[first[0], f"a,{month},9"])


def test_a_flag_makes_a_case_of_a_period_with_no_payment(read):
    scores = ["who,when,p", "c,2024-01,1", "c,2024-02,5", "c,2024-03,4"]
    ledger = read([*QUARTER, "2024-01-15,c,x,-1,0"], more=ALERTS + SCORES, alerts=ONE_ALERT, s1=scores)
    assert ledger.scores["x"].drop_null().to_pylist() == [1, 5]


def test_an_alert_is_replaced_by_itself_and_never_by_a_namesake(read):
    more, head = ALERTS.replace("alerts.csv", "al?.csv") + 'id = "no"', "no,who,when,sar"
    ledger = read(QUARTER, more=more, al1=[head, "007,a,2024-01,"], al2=[head, "7,a,Jan-24,0"])
    assert ledger.alerts["outcome"].to_pylist() == [0]
    with pytest.raises(UserError, match=r"al1.csv, line 2.*another account and time"):
        read(QUARTER, more=more, al2=[head, "7,b,2024-02,0"])


def test_a_number_at_another_bank_is_another_account_even_if_it_is_one_of_ours(read):
    ours = ["2024-01-05,1,2,-7,0,HOMEDEFF", "2024-01-05,2,1,7,0,homedeffxxx"]
    theirs = ["2024-01-06,1,2,-3,0,NORDDEHH", "2024-01-07,1,9,-4,0,NORDDEHH", "2024-01-08,1,9,-5,0,WESTDEDD"]
    found = paid(read([*ours, *theirs], head=f"{HEAD},bic"))
    assert [receiver for _, receiver, _ in found] == ["2", "NORDDEHH 2", "NORDDEHH 9", "WESTDEDD 9"]


def test_a_later_file_replaces_an_account_s_row_and_a_report(read):
    more = '[accounts]\nfiles = "k?.csv"\naccount = "who"\nshow = ["kind"]\n'
    more += '[reports]\nfiles = "r?.csv"\nid = "no"\naccount = "who"\nfrom = "a"\nto = "b"\n'
    tables = {"k1": ["who,kind", "a,Giro", "b,Giro"], "k2": ["who,kind", "b,Loan"]}
    tables |= {
        "r1": ["no,who,a,b", "1,a,2023-12-31,2024-03-01"],
        "r2": ["no,who,a,b", "1,a,2023-12-31,2024-02-01"],
    }
    ledger = read(QUARTER, more=more, **tables)
    assert ledger.shown["kind"].to_pylist() == ["Giro", "Loan"] * 3
    assert ledger.transactions["label"].to_pylist() == [1, 0, 1, 0, 0, 0]
    assert [counts.replaced for counts in ledger.info.tables.values()] == [1, 1]


def drafted(folder, **tables):
    for name, columns in tables.items():
        pd.DataFrame(columns).to_csv(folder / f"{name}.csv", index=False)
    return tomllib.loads(draft_export(folder, Home(folder).raw, SourceSettings()))


N = np.arange(40)
STATEMENT = {"Posted": 20240101 + N % 28, "Account": 5000 + N % 20, "Amount": (N - 20.5) * 3}


@pytest.mark.parametrize(
    "amounts", [STATEMENT["Amount"], [f"{n}.50 {'DR' if n % 2 else 'CR'}" for n in N]], ids=["signs", "marks"]
)
def test_a_draft_finds_a_bare_statement_and_its_status(tmp_path, amounts):
    status = np.where(N % 5, "Settled", "Rejected")
    bookings = drafted(tmp_path, x=STATEMENT | {"Amount": amounts, "Txn Status": status})["bookings"]
    assert (bookings["date"], bookings["keep"]) == ("Posted", {"Txn Status": ["Settled"]})
    assert "counterparty" not in bookings
    assert drafted(tmp_path, x=STATEMENT | {"Status": np.where(N % 5, "A", "B")})["bookings"]["keep"] == {
        "Status": []
    }


@pytest.mark.parametrize(
    "alerts",
    [{"Alert No": N, "Client": N}, {"Client": N // 2, "Decided": "2024-02-03"}],
    ids=["named", "repeated"],
)
def test_a_draft_takes_no_class_for_a_label_and_no_alerts_for_customers(tmp_path, alerts):
    draft = drafted(
        tmp_path,
        a=alerts | {"Verdict": np.where(N % 5, "Closed", "Filed")},
        b=STATEMENT,
        c={"Client": N, "Risk Class": N % 3, "Fraud": N % 2},
        d={"Account": 5000 + N, "Client": N, "Class": np.where(N % 2, "Loan", "Giro")},
    )
    files = {name: draft[name]["file"][-5] for name in ("alerts", "customers", "accounts")}
    assert files == {"alerts": "a", "customers": "c", "accounts": "d"}
    assert [table["label"] for table in draft.values() if "label" in table] == ["Verdict"]
    assert drafted(tmp_path, e={"Client": N, "Tier": N % 2})["customers"]["file"] == ""


def test_a_draft_says_why_a_file_cannot_be_read(tmp_path):
    pd.DataFrame(STATEMENT).to_csv(tmp_path / "x.csv", index=False, encoding="utf-16")
    (tmp_path / "y.xml").write_text('<?xml version="1.0"?>\n<Document>\n</Document>\n')
    with pytest.raises(UserError, match=r"x\.csv.*source\.encoding=utf-16.*y\.xml.*XML"):
        drafted(tmp_path)
    assert "[bookings]" in draft_export(tmp_path, tmp_path, SourceSettings(encoding="utf-16"))


def test_a_draft_takes_each_quarter_s_folder_and_leaves_a_doubtful_role_empty(tmp_path):
    for name in ("2024Q1", "2024Q2", "old"):
        (tmp_path / name).mkdir()
        pd.DataFrame(STATEMENT).to_csv(tmp_path / name / "entries.csv", index=False)
    alerts = {
        "Client": N,
        "Rule Id": N % 3,
        "Rule Threshold": 7000,
        "Resolution": np.where(N % 5, "Closed", "Filed"),
    }
    alerts |= {"Trigger Amount": N * 1.5, "Trigger Count": N % 7, "Raised": "2024-02-03"}
    holders = {"Account": 5000 + N // 2, "Client": N, "Joined": 20190101 + N % 28}
    draft = drafted(tmp_path, alerts=alerts, x=holders)
    assert draft["bookings"]["files"] == f"{tmp_path.as_posix()}/2024Q*/entries.csv"
    assert draft["accounts"]["file"].endswith("x.csv")
    del draft["alerts"]["file"]
    assert draft["alerts"] == {"customer": "Client", "rule": "Rule Id", "value": "", "label": "Resolution"}
