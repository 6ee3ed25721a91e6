"""The committee's figures, against counts on a bank whose every customer-month is known."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

from aml_compact_pipeline import draw_coreset
from aml_compact_pipeline.core.display import print_blocks
from aml_compact_pipeline.core.ledger import SourceInfo
from aml_compact_pipeline.release.case_tables import stratum_sizes
from aml_compact_pipeline.release.format import Baseline, Manifest
from aml_compact_pipeline.release.read import Release
from aml_compact_pipeline.scoring.api import compare, score
from aml_compact_pipeline.scoring.benchmark import Benchmark
from aml_compact_pipeline.scoring.figures.threshold import Threshold
from aml_compact_pipeline.scoring.results import Background
from benchmarks.committee import World, coverage
from benchmarks.reviews import true_counts

MONTHS = ["2025-01", "2025-02"]


@pytest.fixture(scope="module")
def bank():
    random, row = np.random.default_rng(0), np.arange(4000)
    label = row < 60
    alert = np.where(label, row < 40, random.random(len(row)) < 0.15)
    scores = np.where(label, random.beta(5, 2, len(row)), random.beta(1, 5, len(row)))
    return pd.DataFrame(
        {
            "case_id": [f"c{each:015x}" for each in row],
            "party": [f"p{each}" for each in row],
            "label": label.astype(int),
            "alert": alert,
            "score": scores,
            "flag": scores > 0.5,
            "period": np.array(MONTHS)[row % 2],
            "rule": np.where(alert, np.array(["cash", "wires", "cash + wires"])[row % 3], None),
            "Segment": np.where(row % 5, "retail", "business"),
        }
    )


def release_of(folder, bank, ratio=1000, reviews=0, seed=0, **limits):
    """Only alerts have labels, but for `reviews` rows drawn from the others."""
    alerts, others = (bank[bank["alert"] == each].reset_index(drop=True) for each in (True, False))
    drawn = draw_coreset(alerts["label"], alerts["score"], 0.5, benign_ratio=ratio, seed=seed)
    design = drawn[["stratum", "stratum_population", "ht_weight"]].set_axis(drawn["row"])
    reviewed = others.sample(reviews, random_state=seed).assign(
        stratum="review_01", stratum_population=len(others), ht_weight=len(others) / max(reviews, 1)
    )
    cases = pd.concat([design.join(alerts), reviewed], ignore_index=True).astype({"stratum": str})
    (folder / "data").mkdir(parents=True)
    cases.drop(columns=["alert", "flag"]).to_parquet(folder / "data" / "test.parquet")
    answers = cases[["case_id"]].assign(alert=cases["alert"].astype(int), ensemble=cases["flag"].astype(int))
    answers.to_parquet(folder / "data" / "baselines.parquet")

    def baseline(name, kind, flags):
        found, raised, there = (flags & alerts["label"].eq(1)).sum(), flags.sum(), alerts["label"].sum()
        known = {"precision": found / raised, "recall": found / there, "f1": 2 * found / (raised + there)}
        return Baseline(name=name, kind=kind, description=name, **{"labelled" if reviews else "exact": known})

    manifest = Manifest(
        dataset="bank",
        version="v1",
        unit="customer",
        design="banded",
        source=SourceInfo(layout="bookings", unit="customer", period="month"),
        typologies=[],
        strata=stratum_sizes(cases.assign(row=cases.index)),
        periods=MONTHS,
        case_columns=["period", "rule", "Segment"],
        baselines=[
            baseline("alert", "alert", alerts["alert"]),
            baseline("ensemble", "booster", alerts["flag"]),
        ],
        labelling={
            "test_rows": len(bank),
            "unlabelled": 0 if reviews else len(others),
            "not_alerted": len(others),
            "not_alerted_labelled": 0,
            "alert_recall_by_construction": not reviews,
        },
        settings={"limits": limits},
        stages={},
        files={"data/test.parquet": "", "data/baselines.parquet": ""},
    )
    return Release(folder, manifest)


def answers_of(release, bank, flags=None):
    run = bank[["case_id"]].assign(prediction=bank["flag"] if flags is None else flags)
    return run[run["case_id"].isin(release.cases["case_id"])]


def counted(rows, months):
    return true_counts(rows["label"] == 1, rows["flag"], rows["alert"], months)


def test_on_a_census_every_figure_is_a_count_made_with_pandas(tmp_path, bank):
    alerts = bank[bank["alert"]]
    committee = score(release_of(tmp_path, alerts), baseline="ensemble").committee
    groups = [(committee.overall, alerts, 2)]
    groups += [(each, alerts[alerts["period"] == each.name], 1) for each in committee.by["period"]]
    groups += [(each, alerts[alerts["Segment"] == each.name], 2) for each in committee.by["Segment"]]
    groups += [(each, alerts[alerts["rule"].str.contains(each.name)], 2) for each in committee.by["rule"]]
    assert len(groups) == 7
    for outcomes, rows, months in groups:
        for name, expected in counted(rows, months).items():
            finding = getattr(outcomes, name)
            assert [finding.low, finding.value, finding.high] == pytest.approx([expected] * 3)
            assert finding.alike.low < finding.alike.high
    assert committee.rules.alerts_per_period.value == len(alerts) / 2
    for closure in committee.closures:
        expected = counted(alerts.assign(flag=alerts["score"] >= closure.threshold), 2)
        assert closure.false_alerts_closed.value == pytest.approx(expected["false_alerts_closed"])
        assert closure.true_alerts_lost.value == pytest.approx(expected["true_alerts_lost"])
    assert committee.closures[0].true_alerts_lost.value == 0 < committee.closures[-1].true_alerts_lost.value
    budget, january = committee.by["period"][0].budgets[-2], alerts[alerts["period"] == MONTHS[0]]
    cut = alerts["score"].nlargest(round(2 * budget.alerts_per_period)).min()
    assert budget.recall.value == pytest.approx((january["score"] >= cut)[january["label"] == 1].mean())


def test_eleven_of_eleven_is_not_exact_for_another_period(tmp_path, bank):
    few = bank.drop(index=range(11, 60)).query("alert")
    release = release_of(tmp_path, few)
    overall = score(release, answers_of(release, few, few["label"])).committee.overall
    assert (overall.recall.low, overall.true_alerts_lost.high) == (1, 0)
    least = binomtest(11, 11).proportion_ci().low
    assert (overall.recall.alike.low, overall.true_alerts_lost.alike.high) == pytest.approx(
        (least, 1 - least), abs=0.015
    )


def test_limits_pass_fail_or_stay_undecided(tmp_path, bank, capsys):
    limits = {
        "min_false_alerts_closed": 0.8,
        "max_alerts_per_period": 5,
        "max_true_alerts_lost": 0.15,
        "min_recall": 0.1,
    }
    release = release_of(tmp_path / "alerts", bank, **limits)
    result = score(release, answers_of(release, bank), by="period")
    outcomes = [each.outcome for each in result.committee.overall.limits]
    # Recall among alerts is far above its limit, but says nothing of what was never alerted.
    assert outcomes == ["pass", "fail", "undecided", "undecided"]
    print_blocks(result.blocks())
    text = capsys.readouterr().out
    assert "passes 1 of 4 limits. It fails on alerts a month" in text and "review draw" in text
    reviewed = release_of(tmp_path / "reviewed", bank, reviews=2000, **limits)
    verdict = compare(reviewed, {"vendor": answers_of(reviewed, bank)}, baselines="alert").verdict
    assert any(sentence.startswith("vendor passes 2 of 4") for sentence in verdict)


def test_a_count_for_some_of_the_customers_passes_no_limit(tmp_path, bank):
    release = release_of(tmp_path, bank, reviews=2000, max_alerts_per_period=1000)
    assert score(release, baseline="alert").committee.overall.limits[0].outcome == "pass"
    release.manifest.facts.partitions.method = "parties"
    committee = score(release, baseline="alert").committee
    assert committee.overall.limits[0].outcome == "undecided" and "only some" in committee.notes[-1]


def test_alerts_with_no_outcome_still_count_against_a_limit(tmp_path, bank):
    monthly = bank["alert"].sum() / 2
    release = release_of(tmp_path, bank, reviews=2000, max_alerts_per_period=1.2 * monthly)
    assert score(release, baseline="alert").committee.overall.limits[0].outcome == "pass"
    # With these open alerts, the rules raise half as many again.
    release.manifest.labelling.test_rows += int(monthly)
    release.manifest.labelling.unlabelled += int(monthly)
    committee = score(release, baseline="alert").committee
    assert committee.overall.limits[0].outcome == "fail"
    assert committee.overall.alerts_per_period.low == monthly + int(monthly) / 2


@pytest.mark.parametrize(("last_day", "february"), [("2025-02-26", "pass"), ("2025-02-07", "undecided")])
def test_a_month_that_the_export_cuts_short_passes_no_limit_as_a_whole_one(
    tmp_path, bank, last_day, february
):
    bank = bank[bank["alert"]]
    release = release_of(tmp_path, bank, max_alerts_per_period=0.7 * bank["alert"].sum())
    read = release.manifest.facts.transactions
    read.first_day, read.last_day = "2024-11-20", last_day
    committee = score(release, baseline="alert").committee
    judged = [each.limits[0].outcome for each in (*committee.by["period"], committee.overall)]
    assert judged == ["pass", february, february]
    assert ("only 25% of 2025-02" in " ".join(committee.notes)) == (february != "pass")


def test_a_rule_with_no_true_alert_is_not_said_to_miss_nothing(tmp_path, bank):
    idle = bank.assign(rule=bank["rule"].mask(bank["alert"] & (bank.index > 3000), "idle"))
    rules = score(release_of(tmp_path, idle, reviews=100), baseline="alert").committee.by["rule"]
    assert [each.missed_per_period for each in rules] == [None] * 3


def test_failed_requests_do_not_stretch_a_group_s_budget(tmp_path, bank):
    # Each case has a twin whose request failed, so the answered ones give the whole run's figures.
    bank = bank[bank["alert"]]
    twins = pd.concat([bank, bank.assign(case_id="d" + bank["case_id"])], ignore_index=True)
    release = release_of(tmp_path, twins)
    release.cases.assign(stratum=np.where(release.cases["label"], "illicit", "rest")).drop(
        columns="stratum_population"
    ).to_parquet(tmp_path / "data" / "test.parquet")
    release = Release(tmp_path, release.manifest)
    whole = answers_of(release, twins).assign(probability=twins["score"])
    failed = whole["case_id"].str.startswith("d")
    holed = whole.assign(prediction=whole["prediction"] & ~failed, status=np.where(failed, "error", None))
    expected, found = (
        [each.recall.value for each in score(release, run).committee.by["period"][0].budgets]
        for run in (whole, holed)
    )
    assert found == pytest.approx(expected, abs=0.051) and 0.2 < expected[-3] < 0.8


def test_the_long_run_interval_covers_where_attempts_are_large_and_sampled():
    assert min(coverage(World(40, 30, 0.1), 60).values()) >= 0.9


def test_a_group_is_found_in_any_letter_case_and_a_sampled_recall_has_its_interval(tmp_path, bank):
    release = release_of(tmp_path, bank, reviews=2000)
    result = score(release, answers_of(release, bank), by="segment")
    table = result.by.beside({"m": result.by})[0]
    header, rows = table.header, table.rows
    assert header[0] == "Segment" and all(" to " in row[header.index("Recall")] for row in rows)


@pytest.mark.parametrize("reviews", [0, 100])
def test_a_threshold_from_labelled_rows_alone_is_marked_beside_reviews(tmp_path, bank, reviews):
    benchmark = Benchmark.of(release_of(tmp_path, bank, reviews=reviews))
    chosen = Background(threshold=Threshold("budget", 0.01, 0.5, 100, 0.5, 0.01))
    caveats = benchmark.score(benchmark.baseline("ensemble"), background=chosen).caveats
    assert any("reviewed rows too" in each for each in caveats) == bool(reviews)


def test_with_reviews_and_failures_the_intervals_cover_the_whole_bank(tmp_path, bank):
    truth = counted(bank, 2) | {
        "newly_found_per_period": (bank["flag"] & bank["label"].eq(1) & ~bank["alert"]).sum() / 2
    }
    for seed in range(4):
        release = release_of(tmp_path / str(seed), bank, ratio=4, reviews=600, seed=seed)
        run = answers_of(release, bank)
        failed = np.random.default_rng(seed).random(len(run)) < 0.05 * (seed % 2)
        result = score(
            release,
            run.assign(prediction=run["prediction"] & ~failed, status=np.where(failed, "error", None)),
        )
        for name, expected in truth.items():
            finding = getattr(result.committee.overall, name)
            assert finding.alike.low <= finding.low <= expected <= finding.high <= finding.alike.high
        rules = result.committee.rules
        assert rules.recall.low < 40 / 60 < rules.recall.high and result.population == len(bank)
        assert rules.alerts_per_period.low == rules.alerts_per_period.high == bank["alert"].sum() / 2
        assert (
            result.alerts[0].recall.value == rules.recall.value
            and result.missed.high >= 2 * truth["missed_per_period"]
        )


def test_with_sampled_illicit_cases_groups_are_weighted_and_attempts_are_absent(partition):
    cases = partition.cases().query("label == 0 or row % 4 < 2")
    cases = cases.assign(ht_weight=cases["ht_weight"].mask(cases["label"] == 1, 2))
    flags = partition.flags(0.7, 0.05)
    run = cases[["case_id"]].assign(prediction=flags[cases["row"]], probability=cases["score"])
    result = score(cases, run, by="channel")
    assert result.by_attempt is None and (result.illicit, result.population) == (60, 6000)
    assert result.recall.low < partition.figures(flags)["recall"] < result.recall.high
    assert result.flag_everything.precision == 120 / 6000 and result.bars[0].established
    for group in result.by.groups:
        own = cases[cases["channel"] == group.name]
        weights = own["ht_weight"] * flags[own["row"]]
        assert group.precision.value == pytest.approx(np.average(own["label"], weights=weights))
        assert group.recall.low < group.recall.high and group.by_attempt is None
