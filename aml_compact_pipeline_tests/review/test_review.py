"""From the draw for review to the rules' recall."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

from aml_compact_pipeline import load_release
from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.release.verify import problems
from aml_compact_pipeline.review.bands import Bands, Focus, draw_for_review
from aml_compact_pipeline.review.record import ReviewRecord, record_path
from aml_compact_pipeline.scoring.api import compare
from aml_compact_pipeline_tests.release.test_bank_release import SECRET, write_export
from aml_compact_pipeline_tests.small import build, make_build

# The last month has 20 alerts, 4 of them reported, and 20 customers with no alert.
MISSED = {"KND90001", "KND90007", "KND90013"}


@pytest.fixture(scope="module")
def scored(tmp_path_factory):
    home = Home(tmp_path_factory.mktemp("review"))
    write_export(home.raw)
    (home.raw / "bank_Settings.toml").write_text(
        "[boosters]\nseeds = [1]\ntrees = 5\n[splits]\nillicit = 0\n"
    )
    make_build(home, name="bank").ensure("booster_scores")
    return home


@pytest.fixture
def review(scored, home, cli, tmp_path):
    shutil.copytree(scored.root, home.root, dirs_exist_ok=True)

    class Review:
        path = tmp_path / "sheet.csv"

        def run(self, *arguments):
            code, out, err = cli("review", *arguments, "--json")
            assert code == 0 and not SECRET.search(out + err), err
            return json.loads(out)

        def draw(self, size, *options):
            self.run("draw", "bank", "--size", size, "--out", self.path, *options)
            sheet = pd.read_csv(self.path)
            assert list(sheet) == ["case_id", "customer", "period", "label"] and sheet["label"].isna().all()
            return sheet.assign(label=sheet["customer"].isin(MISSED).astype(int))

        def give(self, sheet, **options):
            sheet.to_csv(self.path, index=False, **options)
            return self.run("import", "bank", self.path)

        def alert(self):
            release = build(home, name="bank")[0]
            assert problems(release) == []
            return json.loads(cli("score", "bank", "--baseline", "alert", "--json")[1])

    return Review()


def test_two_rounds_with_blanks_end_in_the_rules_true_recall(review, home):
    first = review.draw(8)
    assert set(first["period"]) == {"2025-05"} and (first["customer"].str[-1].astype(int) % 2 == 1).all()
    assert review.give(first.assign(label=first["label"].mask(first.index >= 6)))["blank"] == 2
    result = review.alert()
    assert result["recall"]["low"] <= 4 / 7 <= result["recall"]["high"] > result["recall"]["low"]
    assert result["precision"] == dict.fromkeys(["value", "low", "high"], 0.2) and result["population"] == 40
    assert "2 cases drawn for review have no label" in " ".join(result["caveats"])

    second = review.draw(100)
    assert len(second) == 14 and set(second["case_id"]) & set(first["case_id"]) == set(first["case_id"][6:])
    review.give(second)
    result = review.alert()
    assert list(result["recall"].values()) == pytest.approx([4 / 7] * 3)
    assert "2 rounds" in " ".join(result["caveats"]) and "by construction" not in " ".join(result["caveats"])
    release = load_release("bank")
    perfect = release.cases[["case_id"]].assign(prediction=release.cases["label"])
    comparison = compare(release, {"perfect": perfect}, baselines="alert")
    lead, margin = 1 - 2 * 4 / (20 + 7), comparison.differences[0].answer_margin
    # Every row is known, so only the noise of the answers is left.
    assert list(vars(comparison.differences[0].f1).values()) == pytest.approx(
        [lead, lead - margin, lead + margin]
    )
    assert comparison.predictors[0].committee.overall.newly_found_per_period.value == len(MISSED)
    assert set(first["case_id"]) <= set(release.cases["case_id"]) and "reviews" in release.manifest.inputs
    assert "Recall is exact" not in (release.folder / "README.md").read_text()
    assert not SECRET.search(record_path(home, "bank").read_text())
    assert len(list((home.raw / "bank_Reviews").iterdir())) == 2


def test_another_seed_does_not_replace_a_draw_and_unanswered_draws_are_stated(review, home):
    first = review.draw(8)
    assert review.draw(8, "--seed", 5).equals(first)
    assert len(ReviewRecord.read(record_path(home, "bank")).rounds) == 1
    caveats = " ".join(review.alert()["caveats"])
    assert "by construction" in caveats and "8 cases drawn for review have no label" in caveats


def test_reviews_count_in_a_longer_test_period(review, home):
    review.give(review.draw(8))
    output = make_build(home, "partitions.test_from=2025-04-01", name="bank").ensure("coreset")
    assert not output.warnings and output.summary["population"] == 40 + 20


@pytest.mark.parametrize(
    ("change", "options"),
    [
        (lambda sheet: sheet.assign(label=sheet["label"].map({1: " Reported", 0: "CLOSED"})), {"sep": ";"}),
        (lambda sheet: sheet.assign(label=sheet["label"] * 1.0, period="May-25", note="a, b")[::-1], {}),
        (
            lambda sheet: sheet.rename(columns={"case_id": "Case ID", "label": "Label"}),
            {"encoding": "utf-8-sig"},
        ),
        (lambda sheet: pd.concat([sheet, sheet[:2], sheet[:1].map(lambda _: None)]), {"sep": "\t"}),
    ],
)
def test_a_sheet_is_read_as_people_save_it(review, home, change, options):
    sheet = review.draw(20)
    review.give(change(sheet), **options)
    assert ReviewRecord.read(record_path(home, "bank")).labels == dict(sheet[["case_id", "label"]].to_numpy())


def test_a_bad_sheet_is_refused_and_loses_nothing(review, home, cli):
    sheet = review.draw(8)
    before = record_path(home, "bank").read_bytes()
    for bad, message in [
        (sheet.assign(label="perhaps"), "is not a label"),
        (sheet.assign(case_id=sheet["customer"]), "never drawn"),
        (pd.concat([sheet, sheet.assign(label=1 - sheet["label"])]), "both labels"),
        (sheet.assign(label=None), "no label filled in"),
        (sheet.drop(columns="label"), "no column"),
    ]:
        bad.to_csv(review.path, index=False)
        code, _, err = cli("review", "import", "bank", review.path)
        assert code == 1 and message in err and not SECRET.search(err)
    sheet.to_csv(review.path, index=False)
    assert "not imported" in cli("review", "draw", "bank", "--out", review.path)[2]
    assert record_path(home, "bank").read_bytes() == before and pd.read_csv(review.path).equals(sheet)
    assert [
        review.give(each)["corrected"] for each in (sheet, sheet, sheet[:1].assign(label=1 - sheet["label"]))
    ] == [0, 0, 1]


def test_a_release_may_sample_its_illicit_rows(review, home, cli):
    release = build(home, "coreset.illicit=2", name="bank")[0]
    assert release.cases["ht_weight"][release.cases["label"] == 1].tolist() == [2, 2] and not problems(
        release
    )
    assert json.loads(cli("score", "bank", "--baseline", "alert", "--json")[1])["precision"]["low"] == 0.2
    with pytest.raises(UserError, match="keeps every illicit row"):
        build(home, "coreset.illicit=2", "coreset.design=sequential", name="bank")


@pytest.mark.parametrize("limits", [(), ("min_recall",)])
def test_rounds_add_up_to_one_draw_and_reach_every_row_equally_within_a_band(limits):
    score, seen = np.arange(200.0), np.zeros(200)
    focus = Focus({"own": score % 5 == 0, "other": score % 7 == 0}, ("own",), limits)
    bands = Bands.of(np.full(200, -1), score, focus)
    band, at_once = bands.of_rows, np.bincount(bands.of_rows[draw_for_review(bands, seen > 0, 40, 0)])
    for seed in range(400):
        taken = np.zeros(200, bool)
        for size in (15, 25):
            taken[draw_for_review(bands, taken, size, seed)] = True
        assert (np.bincount(band[taken]) == at_once).all()
        seen += taken
    assert at_once.all() and np.abs(seen / 400 - (at_once / np.bincount(band))[band]).max() < 0.1


def test_a_sheet_s_order_does_not_give_the_score_away():
    bands = Bands.of(np.full(20_000, -1), np.arange(20_000.0), Focus())
    drawn = bands.of_rows[draw_for_review(bands, np.zeros(20_000, bool), 1_000, 0)]
    assert abs(np.corrcoef(drawn, np.arange(1_000))[0, 1]) < 0.1
