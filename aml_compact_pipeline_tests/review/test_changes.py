"""Cases and reviews when the files change."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import hypergeom

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.partitions import TEST
from aml_compact_pipeline.partitions.division import divide
from aml_compact_pipeline.pipeline.settings import load_settings
from aml_compact_pipeline.release.trace import trace
from aml_compact_pipeline.review.bands import Focus
from aml_compact_pipeline.review.record import Returned, ReviewRecord, SetAside
from aml_compact_pipeline.review.sheets import draw_sheet, further_round
from aml_compact_pipeline.review.strata import Reviews
from aml_compact_pipeline.sampling import Banded
from aml_compact_pipeline.sources.identities import Identities, real_ids
from aml_compact_pipeline_tests.evaluation.stand_in import MODEL, stand_in
from aml_compact_pipeline_tests.review.export import Export, answers, as_set, payments, reviews_of, transfers
from aml_compact_pipeline_tests.small import build


@pytest.fixture
def export(home):
    return Export(home)


def ids_of(ledger, key=None):
    rows = np.arange(len(ledger.transactions))
    return real_ids(ledger, rows).assign(case_id=Identities(ledger, key).case_ids("bank", rows))


def late_alert(export):
    export.tables["alerts"].append(("KND90001", "2025-02", 0))


def resort(export):
    export.tables = {name: rows[::-1] for name, rows in export.tables.items()}


def rescore(export):
    export.tables["scores"] = [(*row[:2], 1 - row[2]) for row in export.tables["scores"]]


def drop_january(export):
    export.tables = {
        name: [row for row in rows if "2025-01" not in row[1]] for name, rows in export.tables.items()
    }


CHANGES = [late_alert, resort, rescore, lambda each: each.add_month("05"), lambda each: each.add_customer(0)]


@pytest.mark.parametrize("change", CHANGES)
def test_a_case_keeps_its_id(export, change):
    before = ids_of(export.ledger())
    change(export)
    after = ids_of(export.ledger())
    assert len(before.merge(after)) == len(before) and after["case_id"].is_unique


def test_knowing_every_customer_number_does_not_give_the_ids(export, tmp_path):
    other = Export(Home(tmp_path / "other"))
    other.tables["bookings"] = [(*row[:3], row[3] + "0", row[4]) for row in other.tables["bookings"]]
    ours, theirs = export.ledger(), other.ledger()
    assert as_set(ids_of(ours)) == as_set(ids_of(theirs))
    assert not set(ids_of(ours)["case_id"]) & set(ids_of(theirs)["case_id"])
    assert not set(Identities(ours).party_ids(np.arange(48))) & set(
        Identities(theirs).party_ids(np.arange(48))
    )


@pytest.mark.parametrize("change", [*CHANGES, drop_january])
def test_every_review_still_counts_under_the_id_of_its_sheet(export, change):
    sheet = export.draw(30)
    export.give(sheet)
    change(export)
    reviews = export.reviews()
    assert answers(reviews) == as_set(sheet) and not reviews.strata()[1].unused()
    assert set(reviews.identities.case_ids("bank", reviews.counting["row"].to_numpy())) == set(
        sheet["case_id"]
    )


def test_new_rows_lie_in_no_stratum_until_a_round_draws_from_them(export):
    export.give(export.draw(30))
    export.add_month("05")
    export.add_customer(101)
    rescore(export)
    reviews = export.reviews()
    assert (len(reviews.strata()[0]), len(reviews.rows)) == (2 * 36, 3 * 37)
    second = export.draw(30)
    export.give(second)
    table, counts = export.reviews().strata()
    assert (len(table), counts.reviewed) == (3 * 37, 60) and (second["period"] == "2025-05").sum() > 15


def test_another_test_period_uses_its_own_reviews_and_states_the_others(export):
    sheet = export.draw(30)
    export.give(sheet)
    later, april = export.reviews("2025-04-01"), sheet[sheet["period"] == "2025-04"]
    table, counts = later.strata()
    assert answers(later) == as_set(april) and len(table) == 36
    assert counts.outside == 30 - len(april) and f": {counts.outside}." in counts.unused()[0]
    # April's rows now have two chances, and March's one.
    export.give(export.draw(10, test_from="2025-04-01"))
    both = export.reviews()
    periods = ids_of(both.identities.ledger)["period"][both.rows]
    assert len(answers(both)) == 40 and (periods.groupby(both.stratum).nunique() == 1).all()


def test_a_delivery_does_not_move_the_test_away_from_its_reviews(export, home):
    export.give(sheet := export.draw(20, test_from="2025-04-01"))
    for month in ("05", "06", "07"):
        export.add_month(month)
    ledger = export.ledger()
    assert str(load_settings(home, "bank").partitions.test_from) == "2025-03-01"
    (home.raw / "bank_Settings.toml").unlink()
    partition = divide(ledger, load_settings(home, "bank").partitions).partition
    tested = real_ids(ledger, np.flatnonzero(partition == TEST))["period"]
    assert set(tested) == {"2025-04", "2025-05", "2025-06", "2025-07"} > set(sheet["period"])


def test_a_cleared_review_of_a_month_that_is_no_longer_a_case_stops_no_build(export):
    export.give(sheet := export.draw(30))
    customer, month = sheet[sheet["label"] == 0].iloc[0][["customer", "period"]]
    account = next(account for account, holder in export.tables["accounts"] if holder == customer)
    bookings = export.tables["bookings"]
    bookings[:] = [row for row in bookings if (row[1][:7], row[2]) != (month, account)]
    counts = export.reviews().strata()[1]
    assert (counts.reviewed, counts.outside) == (29, 1)


def rename(export, customer):
    export.tables = {
        name: [tuple(f"{customer}B" if cell == customer else cell for cell in row) for row in rows]
        for name, rows in export.tables.items()
    }


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda export, case: rename(export, case["customer"]), "do not hold"),
        (
            lambda export, case: export.tables["alerts"].append((*case[["customer", "period"]], 0)),
            "as benign",
        ),
    ],
)
def test_a_finding_that_cannot_be_used_is_refused_until_it_is_set_aside(export, change, message):
    sheet = export.draw(30)
    export.give(sheet)
    found, tables = (
        sheet[sheet["label"] == 1].iloc[0],
        {name: [*rows] for name, rows in export.tables.items()},
    )
    change(export, found)
    reviews = export.reviews()
    with pytest.raises(UserError, match=f"{message}.*{found['case_id']}.*review set-aside bank"):
        reviews.strata()
    reviews.record.add(SetAside(cases=reviews.unusable["case_id"].tolist()))
    table, counts = export.reviews().strata()
    assert as_set(sheet[sheet["customer"] != found["customer"]]) <= answers(export.reviews()) < as_set(sheet)
    assert counts.reviewed + counts.set_aside == 30 and table["drawn"].sum() > counts.reviewed
    export.tables = tables
    assert answers(export.reviews()) == as_set(sheet)


def test_payments_keep_ids_and_reviews_in_any_order_and_twins_are_told_apart(home):
    table = payments(60, np.random.default_rng(0))
    table = pd.concat([table, table[:5], table[4:5]])
    ledger = transfers(home, table)
    draw_sheet(reviews_of(home, ledger, "2025-01-01"), 100, 0, home.root / "sheet.csv")
    shuffled = transfers(home, table.sample(frac=1, random_state=1))
    assert ids_of(ledger)["case_id"].is_unique and len(ids_of(ledger).merge(ids_of(shuffled))) == 66
    assert reviews_of(home, shuffled, "2025-01-01").strata()[0]["drawn"].sum() == 62


def test_a_coreset_keeps_its_benign_cases_when_rows_come_before_them():
    def drawn(identity):
        strata = Banded().stratify(identity % 50 == 0, identity % 3, 0, ties=identity)
        return set(identity[Banded().draw(strata.assign(identity=identity), 5, 0)["row"]])

    assert len(drawn(np.arange(10, 3000)) & drawn(np.arange(3, 3000))) > 0.97 * 59 * 6


def answered(reviews, size, seed, illicit, focus=None):
    new = further_round(reviews, size, seed, focus)
    labels = {case.case_id: int(illicit[case.row]) for case in new.cases}
    reviews.record.add(new, Returned(sheet=str(seed), labels=labels))


def test_estimates_are_unbiased_when_rows_come_and_go_between_rounds_under_other_scores(home):
    rng, totals = np.random.default_rng(0), []
    table = payments(240, rng)
    illicit = (rng.random(240) < table["score"] ** 2).to_numpy()
    first = transfers(home, table[:160])
    second = transfers(home, table.assign(score=1 - table["score"], alert=(table.index % 7 == 0) * 1))
    for seed in range(16):
        answered(reviews_of(home, first, "2025-01-01"), 40, seed, illicit)
        answered(reviews_of(home, second, "2025-01-04"), 40, seed, illicit)
        reviews = reviews_of(home, second, "2025-01-01")
        totals.append(
            reviews.strata()[0].groupby("stratum")["label"].agg(["mean", "size"]).prod(axis=1).sum()
        )
        reviews.record.path.unlink()
    assert abs(np.mean(totals) - illicit[reviews.rows].sum()) < 3 * np.std(totals) / 16**0.5


def test_every_row_weighs_one_on_average_after_rounds_that_aim_at_different_things(home):
    """That is what makes any weighted total unbiased."""
    first = reviews_of(home, transfers(home, payments(62, np.random.default_rng(0))), "2025-01-01")
    flags, weights = {"a": np.arange(60) % 3 == 0, "b": np.arange(60) % 4 == 0}, np.zeros((40, 60))
    aims = [Focus(), Focus(flags, ("a", "b")), Focus(flags, ("a",), ["min_recall"])]

    def after(rounds):
        record = ReviewRecord(home.root, rounds)
        return Reviews(record, "bank", first.identities.ledger, first.partition, home.root)

    for seed in range(len(weights)):
        reviews = first
        for size, focus in zip((10, 6, 14), aims, strict=True):
            reviews = after([*reviews.rounds, further_round(reviews, size, seed, focus)])
        drawn = pd.Series(np.isin(reviews.rows, reviews.counting["row"]))
        weights[seed] = drawn / drawn.groupby(reviews.stratum).transform("mean")
    for kind in range(4):
        own = weights[:, aims[1].kinds(60) == kind]
        assert own.mean(axis=1) == pytest.approx(1) and np.abs(own.mean(axis=0) - 1).max() < 0.7


def test_findings_that_become_alerts_do_not_make_the_rest_look_clean(home):
    table, illicit = payments(90, np.random.default_rng(1)).assign(score=0.5), np.arange(90) % 3 == 2
    answered(reviews := reviews_of(home, transfers(home, table), "2025-01-01"), 40, 0, illicit)
    found = [case.row for case in reviews.record.rounds[0].cases if illicit[case.row]]
    table.loc[found, ["alert", "label"]] = 1
    strata, counts = reviews_of(home, transfers(home, table), "2025-01-01").strata()
    assert (counts.found, counts.overtaken) == (0, len(found))
    for _, own in strata.groupby("stratum"):
        unsure = (own["drawn"] & own["label"].isna()).sum()
        assert hypergeom.cdf(unsure, len(own), illicit[own["row"]].sum(), own["drawn"].sum()) > 0.025


def test_findings_that_are_copied_into_the_ledger_do_not_clear_the_rows_that_nobody_saw(home):
    table, illicit = payments(90, np.random.default_rng(1)).fillna(0), np.arange(90) % 3 == 2
    answered(reviews := reviews_of(home, transfers(home, table), "2025-01-01"), 40, 0, illicit)
    table.loc[[case.row for case in reviews.record.rounds[0].cases if illicit[case.row]], "label"] = 1
    with pytest.raises(UserError, match="Leave the label blank"):
        reviews_of(home, transfers(home, table), "2025-01-01").strata()
    table["label"] = table["label"].where((table["label"] == 1) | (table["alert"] == 1))
    counts = reviews_of(home, transfers(home, table), "2025-01-01").strata()[1]
    assert counts.reviewed + counts.overtaken == 40 and counts.overtaken


def test_reviews_and_paid_answers_all_count_after_a_new_month_and_a_new_customer(export, home, cli):
    def asked(*options):
        with stand_in() as server:
            model = ("--model", MODEL, "--base-url", server.url)
            code, out, err = cli("eval", "bank", *model, "--variant", "few-shot", *options)
        assert code == 0, err
        return out

    export.write()
    assert cli("review", "draw", "bank", "--size", 30, "--out", export.sheet)[0] == 0
    sheet = pd.read_csv(export.sheet).assign(label=lambda rows: rows["customer"].str.endswith("1") * 1)
    export.give(sheet)
    before = build(home, name="bank")[0]
    asked()
    export.add_month("05")
    export.tables["accounts"].append(("QX770", "KND90000"))
    export.tables["bookings"].append(("BKG80", "2025-01-15", "QX770", "", 500))
    export.write()
    after = build(home, name="bank")[0]
    kept = before.cases.merge(after.cases, on=["case_id", "label", "party"])
    assert len(kept) == len(before.cases) == 24 + 30 and after.manifest.labelling.reviews.reviewed == 30
    assert json.loads(asked("--dry-run", "--json"))["requests"] == 12

    cases = after.cases.merge(sheet, on="case_id")
    assert [trace(after, each).ids["customer"] for each in cases["case_id"][:5]] == [*cases["customer"][:5]]
    numbers = cases["customer"].str[4:].astype(int)
    assert abs(numbers.corr(cases["row"].groupby(cases["period_x"]).rank())) < 0.5
    assert cases.groupby("customer")["party"].nunique().max() == 1
    assert cases["party"].nunique() == cases["customer"].nunique()

    rename(export, sheet["customer"][0])
    export.write()
    assert "review set-aside bank" in cli("build", "bank")[2]
    assert sheet["case_id"][0] in json.loads(cli("review", "set-aside", "bank", "--json")[1])["set_aside"]
    assert cli("build", "bank")[0] == 0
    assert "set aside" in " ".join(
        json.loads(cli("score", "bank", "--baseline", "alert", "--json")[1])["caveats"]
    )
