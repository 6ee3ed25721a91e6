from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aml_compact_pipeline import score
from aml_compact_pipeline.core.ledger import labels
from aml_compact_pipeline.partitions import pool as pools
from aml_compact_pipeline.partitions.assignment import TEST, TRAIN, VALIDATION, assign_partitions
from aml_compact_pipeline.partitions.pool import draw_pool, keeping_chances
from aml_compact_pipeline.sampling.splits import SplitSettings, draw_split
from aml_compact_pipeline_tests.contexts.ledgers import ledger_of, pay
from aml_compact_pipeline_tests.small import build, contents, make_build

ROWS = 3000
# One row in twenty is an ACH payment, and one of those in four is illicit.
LEDGER = ledger_of(
    [
        pay(n, n % 7, 7 + n % 11, payment_format="Wire" if n % 20 else "ACH", label=int(n % 80 == 0))
        for n in range(ROWS)
    ]
)
PARTITION, LABEL = assign_partitions(LEDGER.transactions, "file"), labels(LEDGER.transactions)
POOLED = ("partitions.pool_rows=500", "boosters.min_benign_rows=400", "boosters.max_benign_rows=400")


@given(
    st.lists(st.tuples(st.integers(1, 10**6), st.integers(0, 50)), min_size=1, max_size=9), st.floats(0, 0.5)
)
def test_every_look_has_a_chance_and_the_chances_add_up_to_the_size(counts, share):
    benign, illicit = np.array(counts).T
    size = max(1, int(share * benign.sum()))
    chances = keeping_chances(benign, illicit, size)
    assert chances.min() > 0 and chances.max() <= 1 and size <= chances @ benign + 1e-6 <= size + 2.001


def test_the_pool_holds_every_illicit_and_test_row_and_favours_those_that_look_illicit():
    pool = draw_pool(LEDGER, PARTITION, 200)
    assert pool.kept[(LABEL == 1) | (PARTITION == TEST)].all() and pool.kept[::20].all()
    for code in (TRAIN, VALIDATION):
        assert np.count_nonzero(pool.kept & (code == PARTITION) & (LABEL == 0)) == pytest.approx(200, abs=40)
    assert draw_pool(LEDGER, PARTITION, 900).kept.all() and draw_pool(LEDGER, PARTITION, 0).kept.all()


def test_weighted_totals_are_unbiased(monkeypatch):
    value, totals = np.arange(ROWS) % 7 * (PARTITION != TEST), []
    for seed in range(150):
        monkeypatch.setattr(pools, "_SEED", seed)
        pool = draw_pool(LEDGER, PARTITION, 200)
        rows = np.flatnonzero(pool.kept)
        totals.append(pool.weights(rows) @ value[rows])
    assert 0 < abs(np.mean(totals) - value.sum()) < 3 * np.std(totals) / 150**0.5 < 0.03 * value.sum()


def test_test_labels_do_not_change_the_pool():
    table = LEDGER.transactions
    flipped = pa.array(np.where(PARTITION == TEST, 1 - LABEL, LABEL), pa.int8())
    changed = replace(LEDGER, transactions=table.drop_columns("label").append_column("label", flipped))
    before, after = (draw_pool(each, PARTITION, 200) for each in (LEDGER, changed))
    assert np.array_equal(before.kept, after.kept) and np.array_equal(before.weight, after.weight)


def test_a_split_stands_for_the_rows_outside_the_pool_too():
    unscored, rows = np.arange(ROWS) >= 400, np.arange(400)
    value, totals = np.arange(ROWS) * (np.arange(ROWS) % 3 == 0), []
    for seed in range(150):
        settings = SplitSettings(seed=seed, benign_ratio=20)
        cases = draw_split(rows, LABEL[rows], rows / 400, settings, capped=True, unscored=unscored)
        assert cases["row"].is_unique and cases["ht_weight"].sum() == pytest.approx(ROWS)
        totals.append(cases["ht_weight"] @ value[cases["row"]])
    assert abs(np.mean(totals) - value.sum()) < 3 * np.std(totals) / 150**0.5 < 0.06 * value.sum()


def test_a_pooled_build_keeps_fewer_rows_and_stands_for_all_on_any_slices_and_threads(small, monkeypatch):
    pooled, stages = build(small, *POOLED)[0], make_build(small, *POOLED)
    stored = pq.read_table(sorted(stages.ensure("graph_features").folder.glob("*.parquet")), columns=["row"])
    assert 1600 + 900 < len(stored) < 3000
    training, validation = stages.ensure("booster_scores").summary["samples"]
    assert training["largest_weight"] > 4800 / 500 and validation["largest_weight"] > 1600 / 500
    for split, rows in {"train": 4800, "validation": 1600, "test": 1600}.items():
        assert pooled.split(split).cases["ht_weight"].sum() == pytest.approx(rows)
    monkeypatch.setenv("AML_COMPACT_THREADS", "3")
    sliced = build(small, *POOLED, "features.slice_rows=200")[0]
    assert contents(sliced.folder / "data") == contents(pooled.folder / "data")


def test_a_training_case_outside_the_pool_has_no_score_and_can_be_judged(small):
    release = build(small, *POOLED)[0]
    cases = release.split("train").cases
    unscored = cases["score"].isna()
    assert unscored.equals(cases["stratum"] == max(s for s in cases["stratum"] if "band" in s))
    assert (cases["score"].dropna() > 0).all() and release.split("validation").cases["score"].notna().all()
    answers = cases[["case_id"]].assign(prediction=(cases["label"] == 1) | unscored)
    expected = cases["ht_weight"] @ cases["label"] / (cases["ht_weight"] @ answers["prediction"])
    assert score(release, answers, split="train").precision.value == pytest.approx(expected)
