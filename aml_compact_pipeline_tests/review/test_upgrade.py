"""The reviews that version 0.1 recorded by row, under the files of their draw and under later ones."""

import shutil

import numpy as np
import pandas as pd
import pytest

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.files import stamp
from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.core.ids import case_ids
from aml_compact_pipeline.review.bands import Bands, Focus, draw_for_review, review_bands
from aml_compact_pipeline.review.record import ListedCase, Returned, RoundByRows, record_path
from aml_compact_pipeline.review.sheets import draw_sheet
from aml_compact_pipeline.sources.datasets import raw_files
from aml_compact_pipeline.sources.identities import real_ids
from aml_compact_pipeline.sources.read import read_dataset
from aml_compact_pipeline.sources.settings import SourceSettings
from aml_compact_pipeline_tests.compatibility.test_format_2 import STORED
from aml_compact_pipeline_tests.review.export import Export, answers, as_set, payments, reviews_of, transfers

COPY = "bank_Reviews/b84565c15866.csv"
SHEET = pd.read_csv(STORED / "raw" / COPY)


@pytest.fixture(autouse=True)
def stored(home):
    shutil.copytree(STORED / "raw", home.raw)


def opened(home, test_from="2025-06-01"):
    return reviews_of(home, read_dataset(raw_files(home, "bank"), SourceSettings()), test_from)


def rewrite(home, name, change):
    path = home.raw / "bank" / name
    change(pd.read_csv(path, dtype=str)).to_csv(path, index=False)


def rename(home, old, new):
    for name in ("accounts.csv", "customers.csv", "scores.csv", "alerts.csv"):
        rewrite(home, name, lambda table: table.replace(old, new))


def add_july(home):
    june = pd.read_csv(home.raw / "bank" / "bookings_2025-06.csv", dtype=str)
    july = june.replace("2025-06", "2025-07", regex=True)
    july[["Booking", "Payment"]] += "J"
    july.to_csv(home.raw / "bank" / "bookings_2025-07.csv", index=False)
    rewrite(
        home,
        "scores.csv",
        lambda rows: pd.concat([rows, rows[rows.eq("2025-06").any(axis=1)].replace("2025-06", "2025-07")]),
    )


def shift_rows(home):
    for path in (home.raw / "bank").glob("*-04.csv"):
        path.unlink()
    for name in ("scores.csv", "alerts.csv"):
        rewrite(home, name, lambda rows: rows[~rows.eq("2025-04").any(axis=1)])


def rescore(home):
    rewrite(home, "scores.csv", lambda rows: rows.assign(Score=np.random.default_rng(0).random(len(rows))))


def shift_rows_of_a_resaved_sheet(home):
    shift_rows(home)
    SHEET.assign(period="Jun-25").to_csv(home.raw / COPY, index=False, sep=";")


@pytest.mark.parametrize(
    "change", [lambda home: None, add_july, shift_rows, rescore, shift_rows_of_a_resaved_sheet]
)
def test_each_review_keeps_its_customer_and_its_weight(home, change):
    change(home)
    reviews = opened(home)
    sizes = reviews.strata()[0].groupby("stratum")["drawn"].agg(["size", "sum"])
    assert answers(reviews) == as_set(SHEET) and sizes.to_numpy().tolist() == [[14, 9], [20, 11]]


def test_its_sheets_are_closed_to_others_at_the_first_build(home):
    for path in (paths := [home.raw / COPY, (home.raw / COPY).parent]):
        path.chmod(0o755)
    before = stamp(record_path(home, "bank"))
    opened(home)
    assert not any(path.stat().st_mode & 0o77 for path in paths)
    # A build stops if one of its inputs changes under it.
    assert stamp(record_path(home, "bank")) == before


def test_a_review_does_not_pass_to_the_customer_who_takes_its_row(home):
    rename(home, SHEET["customer"][0], SHEET["customer"][1] + "B")
    reviews = opened(home)
    with pytest.raises(UserError, match=f"1 of the reviews .*{SHEET['case_id'][0]}"):
        reviews.strata()
    assert len(reviews.counting) == 19


def test_a_further_round_restates_the_first_so_that_new_scores_change_nothing(home):
    before = record_path(home, "bank").read_bytes()
    draw_sheet(opened(home), 4, 0, home.root / "sheet.csv")
    strata = opened(home).strata()[0]
    rescore(home)
    assert opened(home).strata()[0].equals(strata) and strata["drawn"].sum() == 24
    assert record_path(home, "bank").read_bytes().startswith(before)


def test_bands_that_are_only_guessed_are_not_drawn_from(home):
    rescore(home)
    with pytest.raises(UserError, match="under other scores"):
        draw_sheet(opened(home), 4, 0, home.root / "sheet.csv")
    add_july(home)
    draw_sheet(opened(home), 4, 0, home.root / "sheet.csv")
    assert set(pd.read_csv(home.root / "sheet.csv")["period"]) == {"2025-07"}


def record_by_rows(reviews, size, **resaved):
    """A round and its sheet as that version wrote them. Returns the sheet, and each row's band."""
    ledger, band = reviews.identities.ledger, review_bands(reviews.score)
    at = draw_for_review(Bands.of(band, reviews.score, Focus()), band < 0, size, 0)
    rows = reviews.rows[at]
    ids = case_ids("bank", ledger.transactions, rows.tolist())
    cases = [ListedCase(case_id=a, row=b, band=c) for a, b, c in zip(ids, rows, band[at], strict=True)]
    sheet = real_ids(ledger, rows).assign(case_id=ids, label=rows % 2)
    reviews.record.add(
        RoundByRows(seed=0, frame="", banding="", bands=np.bincount(band).tolist(), cases=cases),
        Returned(sheet="0" * 64, labels=dict(zip(ids, sheet["label"].tolist(), strict=True))),
    )
    reviews.record.copies.mkdir()
    sheet.assign(**resaved).to_csv(reviews.record.copies / f"{'0' * 12}.csv", index=False)
    return sheet, real_ids(ledger, reviews.rows).assign(band=band, score=reviews.score)


def test_bands_are_found_again_when_a_month_has_gone_and_customers_have_come(tmp_path):
    export = Export(Home(tmp_path / "other"), 200)
    sheet, bands = record_by_rows(export.reviews(), 90)
    export.tables = {
        name: [row for row in rows if "2025-04" not in row[1]] for name, rows in export.tables.items()
    }
    export.months.pop()
    export.add_customer(-1)
    reviews, march = export.reviews(), sheet[sheet["period"] == "2025-03"]
    found = real_ids(reviews.identities.ledger, reviews.rows).assign(found=reviews.stratum).merge(bands)
    assert answers(reviews) == as_set(march) and reviews.strata()[1].outside == 90 - len(march)
    # Only a row that lies between the drawn scores of two bands can be in doubt.
    spans = found.merge(march).groupby("band")["score"].agg(["min", "max"]).reindex(found["band"])
    sure = found[found["score"].between(spans["min"].to_numpy(), spans["max"].to_numpy())]
    assert len(found) == 150 and len(sure) > 100 and (sure["band"] == sure["found"]).all()
    assert (found["band"] - found["found"]).abs().max() <= 1


def test_a_payment_is_found_again_in_another_order_though_its_time_was_rewritten(tmp_path):
    home, table = Home(tmp_path / "other"), payments(80, np.random.default_rng(0))
    sheet, _ = record_by_rows(reviews_of(home, transfers(home, table), "2025-01-01"), 20, time="1/2/25")
    assert answers(reviews_of(home, transfers(home, table[::-1]), "2025-01-01")) == as_set(sheet)
