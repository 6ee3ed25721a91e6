"""Times, amounts, accounts and labels, as a ledger may spell them."""

from datetime import UTC, datetime, timedelta, timezone

import pytest
from hypothesis import given
from hypothesis import strategies as st

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.sheets import sheet
from aml_compact_pipeline_tests.sources.made_up import MAPPING, read_own, read_text


def column(ledger, name):
    return ledger.transactions[name].to_pylist()


@pytest.mark.parametrize(
    ("text", "settings"),
    [
        ("2024-07-13T15:04:00Z", {}),
        ("2024-07-13 17:04:00.000+0200", {}),
        ("2024-07-13 10:04 -05", {}),
        ("2024/7/13 15:04 UTC", {}),
        ("13.07.2024, 15:04", {}),
        ("7/13/2024 3:04 PM", {}),
        ("13-Jul-24 15:04", {}),
        ("July 13, 2024 3:04pm", {}),
        ("Sat, 13 Jul 2024 15:04:00 GMT", {}),
        ("2024-07-14 00:04 Asia/Tokyo", {}),
        ("1720883040", {}),
        ("20240713 15:04", {}),
        ("20240713150400", {}),
        ("20240713T170400+0200", {}),
        ("1720883040000000000", {}),
        ("2024-07-13 16:04", {"time_zone": "Europe/London"}),
        ("13/07/24 15:04", {"date_order": "day-first"}),
        ("24/07/13 15:04", {"date_order": "year-first"}),
        ("45486.6277777778", {"time_unit": "spreadsheet"}),
        ("202407131504", {"time_format": "%Y%m%d%H%M"}),
    ],
)
def test_spellings_of_one_time(tmp_path, text, settings):
    assert column(read_own(tmp_path, when=[text], settings=settings), "timestamp") == [
        datetime(2024, 7, 13, 15, 4)
    ]


@pytest.mark.parametrize(
    ("text", "remedy"),
    [
        ("13/07/24 15:04", "source.date_order"),
        ("45486.62", "source.time_unit"),
        ("2401131000", "source.time_format=%y%m%d%H%M"),
        ("13072024", "source.time_format"),
        ("202407131504", "source.time_format"),
        ("1.72088E+09", "source.time_format"),
        ("2024-07-13 15:04 EST", "source.time_format"),
        ("2024-03-31 01:30 Europe/London", "clocks skip it"),
        ("2024-03-31 01:30 Europe/Nowhere", "unknown time zone"),
    ],
)
def test_a_doubtful_time_is_not_guessed(tmp_path, text, remedy):
    with pytest.raises(UserError, match=f"line 2, column 'when'.*{remedy}"):
        read_own(tmp_path, when=[text])


def test_a_repeated_hour_is_noted(tmp_path):
    ledger = read_own(tmp_path, MAPPING + 'time_zone = "tz"', when=["2024-10-27 01:30"], tz=["Europe/London"])
    assert column(ledger, "timestamp") == [datetime(2024, 10, 27, 0, 30)]
    assert any("clocks go back" in note for note in ledger.info.notes)


_ZONES = st.integers(-48, 56).map(lambda quarters: timezone(timedelta(minutes=15 * quarters)))


@given(st.lists(st.datetimes(datetime(1901, 1, 1), datetime(2199, 1, 1), timezones=_ZONES), min_size=1))
def test_iso_times_agree_with_the_standard_library(tmp_path, times):
    ledger = read_own(tmp_path, when=[time.isoformat() for time in times])
    assert column(ledger, "timestamp") == [time.astimezone(UTC).replace(tzinfo=None) for time in times]


@given(
    st.lists(st.datetimes(datetime(1901, 1, 1), datetime(2199, 1, 1)), min_size=1),
    st.sampled_from(["%Y-%m-%dT%H:%M:%S", "%d.%m.%Y %H:%M:%S", "%a, %d %b %Y %H:%M:%S"]),
)
def test_times_to_the_second_agree_with_the_standard_library(tmp_path, times, form):
    times = [time.replace(microsecond=0) for time in times]
    times += [datetime.combine(times[-1], time.time()) for time in times]
    ledger = read_own(
        tmp_path, when=[time.strftime(form) for time in times], settings={"date_order": "day-first"}
    )
    assert column(ledger, "timestamp") == times


@pytest.mark.parametrize("text", ["2024-02-30 10:00:01", "2024-02-03 24:00:01", "Total 10:00:01"])
def test_the_first_bad_time_to_the_second_is_named(tmp_path, text):
    with pytest.raises(UserError, match=r"line 4, column 'when'.* is not a"):
        read_own(tmp_path, when=["2024-02-03 10:00:01", "2024-02-03 10:00:02", text, text[:-1] + "2"])


def test_the_last_row_can_settle_the_first(tmp_path, monkeypatch):
    monkeypatch.setattr(sheet, "MAX_LINE_BYTES", 300)
    when, amounts = ["01/02/2024"] * 99 + ["13/02/2024"], ["1.234"] * 99 + ["0,5"]
    ledger = read_own(tmp_path, separator=";", when=when, sum=amounts)
    assert (column(ledger, "timestamp")[0], column(ledger, "amount_paid")[0]) == (datetime(2024, 2, 1), 1234)


def test_dates_in_both_orders_are_refused(tmp_path):
    with pytest.raises(UserError, match=r"line 3.*not a date when read day-first"):
        read_own(tmp_path, when=["13/02/2024", "02/14/2024"])


@pytest.mark.parametrize(
    "text", ["1,234,567.5", "1.234.567,5", "1 234 567,50 €", "$1234567.50", "1'234'567.5", "12,34,567.5"]
)
def test_spellings_of_one_amount(tmp_path, text):
    assert column(read_own(tmp_path, sum=[text]), "amount_paid") == [1234567.5]


@pytest.mark.parametrize(
    ("text", "separator", "point", "comma"), [("1.234", ";", 1.234, 1234), ("1,234", ",", 1234, 1.234)]
)
def test_a_doubtful_mark_is_not_guessed(tmp_path, text, separator, point, comma):
    with pytest.raises(UserError, match=r"line 3, column 'sum'.*source.decimal"):
        read_own(tmp_path, separator=separator, sum=["7", text])
    for mark, value in (("point", point), ("comma", comma)):
        ledger = read_own(tmp_path, separator=separator, sum=[text], settings={"decimal": mark})
        assert column(ledger, "amount_paid") == [value]


def test_mixed_currency_symbols_are_refused(tmp_path):
    with pytest.raises(UserError, match=r"line 4.*another currency symbol"):
        read_own(tmp_path, sum=["3", "$1", "€2"])


def test_a_possible_cut_in_the_last_cell_is_noted(tmp_path):
    text = "when,from,to,bad,sum\n2024-01-01,a,a,0,12"
    assert "amount is not cut off" in read_text(tmp_path, text, mapping=MAPPING).info.notes[0]
    assert read_text(tmp_path, text + "\n", mapping=MAPPING).info.notes == []


def test_close_ids_stay_distinct(tmp_path):
    ids = [str(2**53), str(2**53 + 1), str(2**70), "7", "07", "007", "12E3", "12000", "ab", "AB"]
    ledger = read_own(tmp_path, **{"from": ids, "to": ids})
    assert ledger.accounts["number"].to_pylist() == ids
    assert ledger.info.notes[0].endswith("kept apart: 3.")


def test_ids_dressed_by_other_programs_are_one_account(tmp_path):
    ledger = read_own(tmp_path, **{"from": ["1234.0", '="1234"', "'1234", "1,234"], "to": ["1234"] * 4})
    assert ledger.accounts["number"].to_pylist() == ["1234"]


_IDS = st.text("01aB", min_size=1, max_size=3)


@given(st.lists(st.tuples(st.integers(0, 3), _IDS, st.integers(0, 3), _IDS), min_size=1))
def test_accounts_are_coded_in_order_of_appearance(tmp_path, rows):
    banks, senders, to_banks, receivers = zip(*rows, strict=True)
    columns = {"from": senders, "to": receivers, "x": [f"00{bank}" for bank in banks], "y": to_banks}
    ledger = read_own(tmp_path, MAPPING + 'sender_bank = "x"\nreceiver_bank = "y"', **columns)
    codes = {}
    expected = [tuple(codes.setdefault(side, len(codes)) for side in (row[:2], row[2:])) for row in rows]
    assert list(zip(column(ledger, "source"), column(ledger, "target"), strict=True)) == expected
    assert ledger.accounts.to_pylist() == [{"bank": str(bank), "number": number} for bank, number in codes]


def test_spellings_of_a_category_are_one(tmp_path):
    kinds = ["chèque", "Chèque", "Che\u0300que", "CHÈQUE.", "Wire"]
    ledger = read_own(tmp_path, MAPPING + 'payment_format = "kind"', kind=kinds)
    assert column(ledger, "payment_format") == ["Chèque"] * 4 + ["Wire"]


def test_amounts_that_a_spreadsheet_shortened_are_noted(tmp_path):
    assert (
        read_own(tmp_path, sum=["1.23457E+11", "123456789012.34", "1e12"])
        .info.notes[0]
        .endswith("digits: 1.")
    )
