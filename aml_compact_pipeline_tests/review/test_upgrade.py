"""The reviews that version 0.1 recorded by row, under the files of their draw and under later ones."""

import shutil

import numpy as np
import pandas as pd
import pytest

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.review import draw_sheet
from aml_compact_pipeline.sampling.review_record import record_path
from aml_compact_pipeline.sources import SourceSettings, raw_files
from aml_compact_pipeline.sources.read import read_dataset
from aml_compact_pipeline_tests.compatibility.test_format_2 import STORED
from aml_compact_pipeline_tests.review.export import answers, as_set, reviews_of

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
