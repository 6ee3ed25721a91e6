"""Estimates behind a gate, against the figures that every row gives."""

from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest

from aml_compact_pipeline import UserError, draw_coreset, estimate
from aml_compact_pipeline.estimation import describe_sample
from aml_compact_pipeline.release import question_of
from aml_compact_pipeline.sampling import SAMPLERS, fitting_gate, passing, sampler_named
from aml_compact_pipeline.sampling.designs import gated
from aml_compact_pipeline_tests.estimation import gates

ROWS, GATE = 6_000, 0.1
_RANDOM = np.random.default_rng(0)
LABELS = np.arange(ROWS) % 75 == 0
SCORES = _RANDOM.random(ROWS) ** np.where(LABELS, 0.1, 1)
FLAGS = _RANDOM.random(ROWS) < np.where(LABELS, 0.8, 0.2)


def truth(labels, flags):
    found = (labels & flags).sum()
    return {
        "precision": found / max(flags.sum(), 1),
        "recall": found / labels.sum(),
        "f1": 2 * found / (flags.sum() + labels.sum()),
    }


def top(scores, share):
    return scores >= np.sort(scores)[-round(share * len(scores))]


def holds(result, figures):
    return all(
        getattr(result, name).low - 1e-9 <= value <= getattr(result, name).high + 1e-9
        for name, value in figures.items()
    )


def staged(grown=0, seed=0):
    design = sampler_named("staged").for_gate(GATE, grown)
    return design.draw(design.stratify(LABELS, SCORES, 0.9), 2, seed)


def put(cases, gate):
    return question_of(None, cases, describe_sample(cases), gate)


@pytest.mark.parametrize(("design", "rate"), [(None, 0.001), (None, 0.1), ("staged", 0.1), ("staged", 0.9)])
def test_hi_smalls_interval_behind_the_gate_is_within_five_points_and_covers(design, rate):
    _, widest, coverage = gates.width_and_coverage(design, rate, recall=1)
    assert gates.question(design).length <= 3_753 and widest <= 0.05 and coverage >= 0.95


@pytest.mark.parametrize("design", SAMPLERS)
@pytest.mark.parametrize("share", [0.004, GATE, 1])
def test_with_every_row_a_case_the_figures_are_those_of_the_rows_that_pass(design, share):
    cases = draw_coreset(LABELS, SCORES, 0.9, design=design, benign_ratio=1e4)
    result = estimate(cases, FLAGS[cases["row"]], gate=share)
    for name, value in truth(LABELS, FLAGS & top(SCORES, share)).items():
        assert list(vars(getattr(result, name)).values()) == pytest.approx([value] * 3)


@pytest.mark.parametrize("design", SAMPLERS)
def test_any_design_covers_behind_a_gate_that_it_was_not_drawn_for(design):
    figures, held = truth(LABELS, FLAGS & top(SCORES, 0.06)), []
    for seed in range(8):
        cases = draw_coreset(LABELS, SCORES, 0.9, design=design, benign_ratio=6, seed=seed)
        result = estimate(cases, FLAGS[cases["row"]], gate=0.06)
        held.append(holds(result, figures) and result.f1.low > 0)
    assert all(held)


def test_every_draw_of_a_plain_table_together_covers_where_the_gates_edge_is_unknown():
    scores, labels = np.linspace(1, 0, 12), np.isin(np.arange(12), [0, 3, 5])
    flags, (illicit, benign) = np.arange(12) != 2, (np.flatnonzero(labels == each) for each in (1, 0))
    figures, held, unsure = truth(labels, flags & top(scores, 5 / 12)), [], []
    for drawn in combinations(benign, 6):
        rows = np.r_[illicit, drawn]
        cases = pd.DataFrame(
            {"label": labels[rows].astype(int), "score": scores[rows], "stratum": ["bad"] * 3 + ["rest"] * 6}
        ).assign(ht_weight=[1] * 3 + [1.5] * 6, stratum_population=[3] * 3 + [9] * 6)
        result = estimate(cases, flags[rows], gate=5 / 12)
        held.append(holds(result, figures))
        unsure.append(result.recall.low < result.recall.high)
    # The illicit row that ranks sixth lies just outside, which a sample seldom shows.
    assert np.mean(held) >= 0.95 and np.mean(unsure) > 0.5


def test_over_every_draw_all_looks_cover_together_and_the_estimate_is_unbiased(monkeypatch):
    """Six benign rows of the gate's stratum give one case to an early look, and three to the last."""
    monkeypatch.setattr(gated, "_EARLY_LOOKS", (1,) * 4)
    labels, scores = np.isin(np.arange(12), [0, 11]), np.linspace(1, 0, 12)
    flags, design = np.isin(np.arange(12), [0, 1, 2, 5, 9, 11]), sampler_named("staged").for_gate(8 / 12)
    strata, figures = design.stratify(labels, scores, 0.5), truth(labels, flags & (np.arange(12) < 8))
    members, held, false = np.flatnonzero(strata["stratum"] == "gate"), [], []
    for drawn, first in product(combinations(members, 3), range(3)):
        keys = np.full(12, 99) + np.arange(12)
        keys[np.roll(drawn, first)] = range(3)
        monkeypatch.setattr("aml_compact_pipeline.sampling.designs.design.shuffle_keys", lambda *_, k=keys: k)
        cases = design.draw(strata, 2, 0)
        question = put(cases, 8 / 12)
        looks = [question.at(length) for length in question.looks]
        answers = [look.answers(flags[cases["row"]]) for look in looks]
        held.append(
            all(holds(look.estimate(each), figures) for look, each in zip(looks, answers, strict=True))
        )
        false.append([each.counts.false_positives[0] for each in answers])
    assert np.mean(held) >= 0.95 and np.mean(false, axis=0) == pytest.approx([3, 3])


@pytest.mark.parametrize("gate", [None, GATE])
def test_the_looks_of_a_growing_run_share_one_alpha(monkeypatch, gate):
    monkeypatch.setattr(gated, "_EARLY_LOOKS", (20, 50, 80, 120))
    question = put(staged(grown=3), gate)
    shares = [question.at(length).sample.stratification.alpha_share for length in question.looks]
    assert len(shares) == (7 if gate else 4) and 0.95 < sum(shares) <= 1


@pytest.mark.slow
def test_a_run_that_stops_at_any_look_is_covered(monkeypatch):
    monkeypatch.setattr(gated, "_EARLY_LOOKS", (20, 50, 80, 120))
    figures, held = truth(LABELS, FLAGS & top(SCORES, GATE)), []
    for seed in range(200):
        question = put(cases := staged(grown=1, seed=seed), GATE)
        looks = map(question.at, question.looks)
        held.append(all(holds(look.estimate(look.answers(FLAGS[cases["row"]])), figures) for look in looks))
    assert np.mean(held) >= 0.95


@pytest.mark.parametrize("gate", [None, GATE])
def test_a_grown_draw_gives_the_smaller_ones_answers_the_same_figures(gate):
    small, large = staged(), staged(grown=2)
    before = put(small, gate)
    answered = large["row"].isin(small["row"][before.needed]).to_numpy()
    after = put(large, gate).reached(answered)
    assert len(large) > 2 * len(small) and after.length == before.length
    # What it would say of the cases that it was not asked must make no difference.
    given = np.where(answered, FLAGS[large["row"]], True)
    assert after.estimate(after.answers(given)) == before.estimate(before.answers(FLAGS[small["row"]]))


def test_the_staged_design_samples_every_row_at_least_as_densely_as_its_bands_outside_the_gate():
    ours, bands = staged(), draw_coreset(LABELS, SCORES, 0.9)
    outside = ~top(SCORES, GATE)
    assert set(bands["row"][outside[bands["row"]]]) <= set(ours["row"])


def test_no_label_decides_who_passes_and_equal_scores_are_split():
    scores, rows = SCORES.round(1), np.arange(ROWS)
    passes = passing(scores, rows, GATE)
    assert passes.sum() == 600 and scores[passes].min() == scores[~passes].max()
    for labels in (LABELS, np.roll(LABELS, 1)):
        cases = draw_coreset(labels, scores, 0.9, gate=GATE, benign_ratio=1e4)
        result = estimate(cases, FLAGS[cases["row"]], gate=GATE)
        assert np.array_equal(cases["score_rank"] < 600, passes)
        assert result.f1.low == pytest.approx(truth(labels, FLAGS & passes)["f1"]) == result.f1.high


def test_a_table_without_ranks_bounds_the_rows_that_tie_at_the_edge():
    scores = SCORES.round(1)
    cases = draw_coreset(LABELS, scores, 0.9, benign_ratio=1e4)
    result = estimate(cases, FLAGS[cases["row"]], gate=GATE)
    for lucky in (LABELS, ~LABELS):
        assert holds(result, truth(LABELS, FLAGS & top(scores + 0.01 * lucky + 1e-9 * np.arange(ROWS), GATE)))


def test_only_the_cases_behind_the_gate_need_an_answer():
    cases = draw_coreset(LABELS, SCORES, 0.9, gate=GATE)
    whole = pd.Series(FLAGS[cases["row"]].astype(int), pd.Index(cases["row"]))
    behind = whole[top(SCORES, GATE)[whole.index]]
    assert len(behind) < len(whole) and estimate(cases, behind, gate=GATE) == estimate(
        cases, whole, gate=GATE
    )
    with pytest.raises(UserError):
        estimate(cases, behind[1:], gate=GATE)


@pytest.mark.parametrize("gate", [0, 1.5, -0.1, True, "top", float("nan")])
def test_a_gate_that_is_no_share_is_refused(gate):
    cases = draw_coreset(LABELS, SCORES, 0.9)
    with pytest.raises(UserError, match="is the top 1%"):
        estimate(cases, cases["label"].to_numpy(), gate=gate)
    with pytest.raises(UserError, match="is the top 1%"):
        draw_coreset(LABELS, SCORES, 0.9, gate=gate)


def test_a_table_that_cannot_tell_who_passes_is_refused():
    cases = staged()
    for table, message in (
        (draw_coreset(LABELS, SCORES, 0.9).drop(columns="score"), "no column score"),
        (cases[cases["stratum"] != "gate"], "some stratum is missing"),
    ):
        with pytest.raises(UserError, match=message):
            estimate(table, table["label"].to_numpy(), gate=GATE)


@pytest.mark.parametrize(("illicit", "share"), [(0, 0.01), (10, 0.01), (11, 0.05), (140, 0.3), (600, 1)])
def test_the_gate_is_fitted_on_validation_alone(illicit, share):
    counts = {"validation": {"rows": 1000, "illicit": illicit}, "test": {"rows": 1000, "illicit": 300}}
    assert fitting_gate(counts) == share
