"""A sheet in the hands of analysts."""

import pandas as pd
import pytest

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.review.record import record_path
from aml_compact_pipeline_tests.review.export import Export, answers, as_set


@pytest.fixture
def export(home):
    return Export(home)


def alone(sheet, columns, by, **options):
    """Some columns sorted without the others."""
    return sheet.assign(**sheet[columns].sort_values(by, ignore_index=True, **options))


def test_columns_that_were_sorted_alone_are_refused(export):
    sheet = export.draw(40)
    words = sheet.assign(label=sheet["label"].map({1: "Yes", 0: "No"}))
    by_customer, edited = sheet.sort_values("customer", ignore_index=True), sheet.copy()
    edited.loc[7, "customer"] = "KND90004"
    months = sheet.assign(period=sheet["period"].map({"2025-03": "Mär 25", "2025-04": "Apr 25"}))
    months.loc[9, "period"] = {"Mär 25": "Apr 25", "Apr 25": "Mär 25"}[months["period"][9]]
    for bad, message in [
        (alone(sheet, ["label"], "label"), "sorted alone"),
        (alone(words, ["label"], "label", ascending=False), "sorted alone"),
        (alone(by_customer, ["label"], "label"), "sorted alone"),
        (alone(sheet[["case_id", "label"]], ["label"], "label"), "sorted alone"),
        (alone(sheet, ["customer", "period", "label"], "customer"), "line 2: the customer is not"),
        (alone(sheet, ["case_id"], "case_id"), "the customer is not"),
        (alone(sheet, ["period"], "period"), "the period is not"),
        (edited, "line 9: the customer is not.*like it: 1"),
        (months, "line 11: the period is not"),
    ]:
        with pytest.raises(UserError, match=message) as refusal:
            export.give(bad)
        assert "KND9" not in str(refusal.value) and not answers(export.reviews())
    for by in (["label"], ["label", "customer"], ["customer"], ["period", "label"], ["case_id"]):
        export.give(sheet.sort_values(by, kind="stable"))
    assert answers(export.reviews()) == as_set(sheet)


@pytest.mark.parametrize(
    ("name", "saved"),
    [
        ("00{}".format, lambda text: text.lstrip("0")),
        ("4412345678{:03}".format, lambda text: f"{float(text):.5E}".replace(".", ",")),
        ("441234567890123{:03}".format, lambda text: text[:15] + "000"),
        ("77{:05}".format, lambda text: f"{int(text):,}"),
        ("77{:05}".format, lambda text: f"{text}.0"),
        ("=K{}".format, lambda text: text.removeprefix("'")),
        ("{}1E3".format, lambda text: f"{float(text):.2E}"),
    ],
)
def test_ids_are_known_again_as_a_spreadsheet_saves_them(home, name, saved):
    export = Export(home, 16, name)
    sheet = export.draw(12)
    resaved = sheet.assign(
        customer=sheet["customer"].map(saved), period="01." + sheet["period"].str[-2:] + ".2025"
    )
    assert export.give(resaved, sep=";", encoding="utf-8-sig").new == 12
    with pytest.raises(UserError, match="the customer is not"):
        export.give(resaved.assign(customer=saved("990011")))


def test_an_older_sheet_does_not_undo_a_correction(export):
    sheet = export.draw(40)
    zeros, found = sheet.assign(label=0), sheet["label"].sum()
    assert [export.give(each).corrected for each in (zeros, sheet, sheet)] == [0, found, 0]
    for again in (zeros, zeros.assign(note="saved again")[::-1]):
        with pytest.raises(UserError, match=f"would undo {found} corrections"):
            export.give(again)
    assert answers(export.reviews()) == as_set(sheet)
    assert export.give(zeros[sheet["label"] == 1]).corrected == found


def test_no_draw_replaces_what_people_wrote_and_only_the_owner_reads_a_sheet(export, home):
    sheet = export.draw(10)
    export.draw(12)
    before = record_path(home, "bank").read_bytes()
    blank = pd.read_csv(export.sheet)
    for written in (
        blank.assign(notes="call them"),
        blank.assign(label="Open"),
        blank.assign(period="see me"),
    ):
        written.to_csv(export.sheet, index=False)
        with pytest.raises(UserError, match="not imported"):
            export.draw(20)
        assert pd.read_csv(export.sheet).equals(written) and record_path(home, "bank").read_bytes() == before
    export.give(sheet.assign(notes="kept"))
    export.draw(20)
    (copy,) = (home.raw / "bank_Reviews").iterdir()
    assert "kept" in copy.read_text()
    assert not any(
        each.stat().st_mode & 0o77 for each in (export.sheet, copy, copy.parent, record_path(home, "bank"))
    )
