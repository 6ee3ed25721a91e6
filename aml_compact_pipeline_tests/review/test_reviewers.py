"""Second reviewers, their conflicts, and who has the last word."""

import numpy as np
import openpyxl
import pandas as pd
import pytest
from sklearn.metrics import cohen_kappa_score

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.review.facts import case_facts
from aml_compact_pipeline.review.record import ReviewRecord, record_path
from aml_compact_pipeline.review.returned import import_sheet
from aml_compact_pipeline.review.sheets import conflict_sheet, draw_sheet
from aml_compact_pipeline.review.words import Words
from aml_compact_pipeline.sources import SourceSettings, raw_files
from aml_compact_pipeline.sources.read import read_dataset
from aml_compact_pipeline_tests.review.export import Export


class Desk:
    def __init__(self, home):
        self.home, self.export = home, Export(home)
        drawn = draw_sheet(self.export.reviews(), 40, 0, self.export.sheet, second=0.25)
        first, second = (pd.read_csv(each, dtype=str) for each in (drawn.sheet, drawn.second_sheet))
        assert len(second) == 10 and set(second["case_id"]) <= set(first["case_id"])
        self.first = first.assign(label=(first.index % 3 == 0).astype(int))
        said = second["case_id"].map(self.first.set_index("case_id")["label"])
        self.same, self.second = second.assign(label=said), second.assign(label=said ^ (second.index < 3))
        self.disputed = set(second["case_id"][:3])

    @property
    def record(self):
        return ReviewRecord.read(record_path(self.home, "bank"))

    def give(self, sheet, **options):
        sheet.to_csv(path := self.home.root / "back.csv", index=False)
        record = self.record
        return import_sheet(record, record.rounds[0].cases, path, Words().meanings, **options)


@pytest.fixture
def desk(home):
    return Desk(home)


@pytest.mark.parametrize("names", [(None, None), ("Ana", "Ben")])
def test_a_conflict_is_open_until_it_is_settled_whether_or_not_reviewers_are_named(desk, home, names):
    desk.give(desk.first.assign(notes="cash"), reviewer=names[0])
    agreement = desk.give(desk.second, reviewer=names[1]).agreement
    assert (agreement.cases, agreement.agreed, agreement.open_conflicts) == (10, 7, 3)
    assert agreement.kappa == pytest.approx(cohen_kappa_score(desk.same["label"], desk.second["label"]))
    reviews = desk.export.reviews()
    counts = reviews.strata()[1]
    assert (counts.reviewed, counts.blank, counts.conflicts, counts.corrected) == (37, 3, 3, 0)
    assert draw_sheet(reviews, 5, 0, home.root / "more.csv").new == 5

    assert conflict_sheet(desk.export.reviews(), home.root / "conflicts.csv", Words()) == 3
    final = pd.read_csv(home.root / "conflicts.csv").assign(label=1)
    assert set(final["case_id"]) == desk.disputed and final["answers"].str.contains("Not suspicious").all()
    assert final["answers"].str.contains("(cash); ", regex=False).all()
    after = desk.give(final, reviewer="Cy").agreement
    assert (after.agreed, after.open_conflicts) == (7, 0)
    # Sheets that come in again change nothing.
    desk.give(desk.first[::-1], reviewer=names[0]), desk.give(desk.second[::-1], reviewer=names[1])
    assert {desk.record.labels[case] for case in desk.disputed} == {1}


def test_a_third_opinion_settles_nothing_and_a_later_dissent_reopens_a_case(desk):
    desk.give(desk.first, reviewer="Ana")
    desk.give(desk.second, reviewer="Ben")
    third = desk.second[:3].drop(columns="reading")
    desk.give(third, reviewer="Cy")
    assert set(desk.record.conflicts) == desk.disputed
    desk.give(third, reviewer="Cy", settle=True)
    assert not desk.record.conflicts
    desk.give(desk.same[:1], reviewer=" ben")
    assert desk.record.conflicts == [desk.same["case_id"][0]]


def test_a_reviewer_who_gives_way_ends_the_conflict_but_not_the_disagreement_on_record(desk):
    desk.give(desk.first)
    desk.give(desk.second)
    taken = desk.give(desk.same)
    assert (taken.corrected, taken.agreement.agreed, taken.agreement.open_conflicts) == (3, 7, 0)


def test_one_person_never_counts_as_two_and_nobody_settles_what_is_not_disputed(desk):
    desk.give(desk.first, reviewer="Ana")
    before = desk.record.events
    for sheet, options, message in [
        (desk.first, {}, "very file was imported with --reviewer Ana"),
        (desk.second, {"reviewer": "ANA"}, "must be someone else's"),
        (pd.concat([desk.same, desk.first]), {}, "mixes rows"),
        (desk.second, {"settle": True}, "3 cases that have no conflict"),
    ]:
        with pytest.raises(UserError, match=message):
            desk.give(sheet, **options)
    assert desk.record.events == before


def test_a_second_sheet_that_has_lost_its_mark_overwrites_nothing(desk):
    desk.give(desk.first)
    desk.give(desk.second.drop(columns="reading"))
    assert set(desk.record.conflicts) == desk.disputed


def test_a_label_that_is_withdrawn_counts_no_more_and_can_be_given_again(desk):
    desk.give(desk.first)
    doubts = desk.first.assign(label=["Cannot tell", None, *desk.first["label"][2:]])
    assert desk.give(doubts).blank == 1
    assert desk.record.labels.keys() == set(desk.first["case_id"][1:])
    with pytest.raises(UserError, match="would undo 1 corrections"):
        desk.give(desk.first)
    assert desk.give(desk.first[::-1]).blank == 0


@pytest.mark.parametrize("moved", [slice(0, 3), slice(3, 8)], ids=["the ids", "the labels and some facts"])
def test_a_workbook_in_which_only_some_columns_were_sorted_is_refused(home, moved):
    export, path = Export(home), home.root / "sheet.xlsx"
    draw_sheet(export.reviews(), 20, 0, path)
    assert openpyxl.load_workbook(path)["Cases"].column_dimensions["F"].hidden
    sheet = pd.read_excel(path).assign(label=[1, 0, 0, 0] * 5)
    sheet.update(sheet.sort_values("Money in", ignore_index=True).iloc[:, moved])
    with pytest.raises(UserError, match="label is not the one written for"):
        export.give(sheet)


def test_an_analyst_sees_the_bank_s_own_day(home):
    export = Export(home)
    export.write()
    ledger = read_dataset(raw_files(home, "bank"), SourceSettings(time_zone="Europe/Berlin"))
    times = case_facts(ledger, np.arange(48))[1]["Time"]
    assert set(times.astype(str)) == {row[1] for row in export.tables["bookings"] if "-01-" in row[1][:8]}
