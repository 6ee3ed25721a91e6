"""Estimates where illicit rows are sampled: in a stratum of their own, or among rows that were reviewed."""

from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score, f1_score, precision_score, recall_score

from aml_compact_pipeline import estimate
from aml_compact_pipeline.estimation import MAYBE, Lines
from aml_compact_pipeline.estimation.curves import rank
from aml_compact_pipeline.estimation.intervals import estimate_counts
from aml_compact_pipeline.estimation.paired import Answers, Pairing
from aml_compact_pipeline.estimation.sample import describe_sample
from aml_compact_pipeline.estimation.totals import total

SCORERS = {"precision": precision_score, "recall": recall_score, "f1": f1_score}


def table(rows, chosen):
    cases = rows.assign(stratum_population=rows.groupby("stratum")["label"].transform("size")).iloc[chosen]
    return cases.assign(
        ht_weight=cases["stratum_population"] / cases.groupby("stratum")["label"].transform("size")
    )


def population(strata):
    """From each stratum's rows and illicit rows."""
    return pd.concat(
        [
            pd.DataFrame({"stratum": name, "label": np.arange(n) < illicit})
            for name, (n, illicit) in strata.items()
        ],
        ignore_index=True,
    ).astype({"label": int})


def draw(rows, sizes, seed):
    random, members = np.random.default_rng(seed), rows.groupby("stratum").indices
    return table(
        rows, np.concatenate([random.choice(members[name], n, replace=False) for name, n in sizes.items()])
    )


def covers(metric, truth):
    return metric.low - 1e-9 <= truth <= metric.high + 1e-9


REVIEWED = population(
    {
        "illicit": (60, 60),
        "top_scores": (600, 0),
        "review_01": (100, 25),
        "review_02": (900, 12),
        "review_03": (3_000, 6),
    }
)
LARGE = population({"illicit": (2_000, 2_000), "top_scores": (600, 0), "band_01": (6_000, 0)})
WORLDS = [
    (REVIEWED, {"illicit": 60, "top_scores": 300, "review_01": 80, "review_02": 200, "review_03": 300}),
    (LARGE, {"illicit": 300, "top_scores": 200, "band_01": 500}),
]


def flags_of(rows, recall, rate, seed):
    return np.random.default_rng([seed, 5]).random(len(rows)) < np.where(rows["label"], recall, rate)


def test_over_every_draw_of_a_tiny_population_totals_are_unbiased_and_intervals_cover():
    rows = population({"illicit": (3, 3), "top_scores": (3, 0), "review_01": (3, 2), "review_02": (4, 1)})
    flags, label = np.array([1, 0, 1, 1, 0, 0, 1, 0, 1, 0, 1, 0, 0], bool), rows["label"].to_numpy() == 1
    members = rows.groupby("stratum").indices.values()
    found, covered = [], []
    for chosen in product(*(combinations(each, 2) for each in members)):
        cases = table(rows, np.concatenate(chosen))
        counts = describe_sample(cases).counts(flags[None, cases.index])
        result = estimate_counts(counts)
        found.append([counts.found[0], counts.false_positives[0], result.missed.value, result.illicit.value])
        covered.append(covers(result.recall, 0.5) and covers(result.missed, 3) and covers(result.f1, 0.5))
    assert len(found) == 162 and np.mean(covered) >= 0.95
    expected = [(flags & label).sum(), (flags & ~label).sum(), (~flags & label).sum(), label.sum()]
    assert np.mean(found, axis=0) == pytest.approx(expected)


@pytest.mark.parametrize(("rows", "sizes"), WORLDS)
def test_figures_differences_and_groups_are_covered_with_runs_and_failed_requests(rows, sizes):
    runs, rival = np.array([flags_of(rows, 0.9, 0.02, seed) for seed in (1, 2)]), flags_of(rows, 0.4, 0.3, 3)
    label, group = rows["label"].to_numpy(), np.arange(len(rows)) % 3 == 0
    own = {name: np.mean([scorer(label, run) for run in runs]) for name, scorer in SCORERS.items()}
    leads = {name: own[name] - scorer(label, rival) for name, scorer in SCORERS.items()}
    in_group = np.mean([f1_score(label[group], run[group]) for run in runs])
    covered, established, values = [], [], []
    for seed in range(20):
        cases = draw(rows, sizes, seed)
        sample, at = describe_sample(cases), cases.index
        failed = np.random.default_rng(seed).random((2, len(at))) < 0.02 * (seed % 2)
        answers = Answers.of(sample, runs[:, at], failed), Answers.of(sample, rival[None, at])
        result, pairing = estimate_counts(answers[0].counts), Pairing.of(sample, None, answers)
        differences = {name: pairing.difference(name, *answers) for name in SCORERS}
        part = estimate_counts(sample.counts(runs[:, at], failed, among=group[at])).f1
        covered.append(
            covers(part, in_group)
            and all(covers(getattr(result, n), own[n]) and covers(differences[n], leads[n]) for n in SCORERS)
        )
        established.append(differences["f1"].low > 0)
        values.append(result.f1.value)
        assert result.recall.low < result.recall.high and sample.rows == len(rows)
    assert np.mean(covered) >= 0.95 and np.mean(established) >= 0.5
    assert np.mean(values) == pytest.approx(own["f1"], abs=0.03)


def test_pairing_finds_a_lead_in_recall_that_separate_intervals_miss():
    cases, better = draw(*WORLDS[1], 0), flags_of(LARGE, 0.7, 0.1, 1)
    worse, sample = better & flags_of(LARGE, 0.88, 1, 2), describe_sample(cases)
    answers = [Answers.of(sample, each[None, cases.index]) for each in (better, worse)]
    assert Pairing.of(sample, None, answers).difference("recall", *answers).low > 0
    assert estimate_counts(answers[0].counts).recall.low < estimate_counts(answers[1].counts).recall.high


def test_the_alerts_keep_an_exact_precision_and_gain_an_interval_for_recall():
    cases = draw(*WORLDS[0], 0)
    sample, alerted = describe_sample(cases), ~cases["stratum"].str.startswith("review").to_numpy()
    quiet = Lines(np.where(sample.census.band > 0, 0, MAYBE))
    result = estimate_counts(sample.counts(alerted[None], precision=60 / 660, recall=1, lines=quiet))
    assert result.precision.low == result.precision.high == pytest.approx(60 / 660)
    assert covers(result.missed, 43) and covers(result.illicit, 103) and covers(result.recall, 60 / 103)
    assert result.recall.low == pytest.approx(60 / (60 + result.missed.high)) and result.recall.high < 0.8
    assert (sample.reviewed == ~alerted).all()


def test_reviews_that_find_nothing_do_not_make_recall_exact():
    cases = draw(REVIEWED.assign(label=(REVIEWED["stratum"] == "illicit").astype(int)), WORLDS[0][1], 0)
    result = estimate(cases, cases["label"].to_numpy())
    assert result.recall.value == 1 and result.recall.low < 0.7 and result.missed.high > 25


def test_known_figures_stay_exact_where_only_the_illicit_stratum_is_sampled():
    cases, label = draw(*WORLDS[1], 0), LARGE["label"]
    sample, flags = describe_sample(cases), [flags_of(LARGE, 0.7, 0.1, 1), flags_of(LARGE, 0.6, 0.1, 2)]
    answers = [
        Answers.of(
            sample, each[None, cases.index], None, precision_score(label, each), recall_score(label, each)
        )
        for each in flags
    ]
    lead, own = (
        Pairing.of(sample, None, answers).difference("f1", *answers),
        estimate_counts(answers[0].counts),
    )
    assert own.f1.low == own.f1.high == pytest.approx(f1_score(label, flags[0]))
    assert lead.low == lead.high == pytest.approx(f1_score(label, flags[0]) - f1_score(label, flags[1]))
    assert own.illicit.low == own.illicit.high == 2_000


@pytest.mark.parametrize("names", [{}, {"review_01": "a", "review_02": "b", "review_03": "c"}])
def test_reviewing_every_row_gives_the_true_figures_under_any_names(names):
    rows = REVIEWED.replace({"stratum": names})
    flags = flags_of(rows, 0.7, 0.1, 1)
    result = estimate(table(rows, np.arange(len(rows))), flags)
    for name, scorer in SCORERS.items():
        metric = getattr(result, name)
        assert metric.low == metric.high == pytest.approx(scorer(rows["label"], flags))
    cases = draw(rows, {names.get(name, name): n for name, n in WORLDS[0][1].items()}, 0)
    assert covers(estimate(cases, flags[cases.index]).recall, recall_score(rows["label"], flags))


@pytest.mark.parametrize(("rows", "sizes"), WORLDS)
def test_curves_and_totals_are_covered(rows, sizes):
    label = rows["label"].to_numpy() == 1
    said = 1 / (1 + np.exp(2 - np.random.default_rng(0).normal(3 * label, 1)))
    marks, area, covered = said > 0.5, average_precision_score(label, said), []
    for seed in range(20):
        cases = draw(rows, sizes, seed)
        sample, own = describe_sample(cases), marks[cases.index]
        ranking = rank(sample, said[None, cases.index], "guaranteed")
        recalls = [label[np.argsort(-said)[: each.alerts]].sum() / label.sum() for each in ranking.budgets]
        covered += [
            covers(ranking.average_precision, area)
            and all(covers(each.recall, truth) for each, truth in zip(ranking.budgets, recalls, strict=True)),
            covers(total(sample.cells(own[None]), "all", True), marks.sum()),
            covers(total(sample.cells(own[None]), "illicit", False), (label & ~marks).sum()),
        ]
    assert np.mean(covered) >= 0.95
    assert ranking.average_precision.low > 0.05 and ranking.budgets[-1].recall.low > 0.2
