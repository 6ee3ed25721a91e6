import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aml_compact_pipeline.boosters.settings import BoosterSettings
from aml_compact_pipeline.boosters.subsampling import PrioritySample
from aml_compact_pipeline.boosters.training_data import draw_training_data
from aml_compact_pipeline_tests.boosters.toy import make_toy


def priority_sample(importance, luck, size, batches=1):
    sample = PrioritySample(size)
    for rows in np.array_split(np.arange(len(importance)), batches):
        sample.offer(rows, rows[:, None], importance[rows], luck[rows])
    return sample.result()


def test_every_row_has_an_expected_weight_of_one():
    importance, rng = np.array([30, 5, 2, 1, 1, 0.5, 0.5, 0.5]), np.random.default_rng(0)
    weights = np.zeros((6000, len(importance)))
    for drawn in weights:
        rows, _, weight = priority_sample(importance, 1 - rng.random(len(importance)), 4)
        drawn[rows] = weight
    error = weights.std(axis=0) / np.sqrt(len(weights))
    assert (np.abs(weights.mean(axis=0) - 1) <= 4 * error + 1e-3).all()


@given(st.integers(1, 60), st.integers(1, 70), st.integers(1, 20))
def test_a_stream_keeps_what_one_sort_would(count, size, batches):
    importance, luck = 1 - np.random.default_rng(count).random((2, count))
    rows, features, weight = priority_sample(importance, luck, size, batches)
    ranked = np.argsort(-importance / luck)
    bar = (importance / luck)[ranked[size]] if count > size else 0
    assert rows.tolist() == features[:, 0].tolist() == sorted(ranked[:size])
    assert weight.tolist() == np.maximum(1, bar / importance[rows]).tolist()


def test_samples_keep_the_illicit_and_the_hard_rows_and_stand_for_their_partitions(tmp_path):
    toy = make_toy(60_000, intercept=-8)
    settings = BoosterSettings(min_benign_rows=3000, benign_per_illicit=1)
    data = draw_training_data(toy.ledger, toy.partition, toy.write_features(tmp_path), settings)
    for code, sample in enumerate((data.training, data.validation)):
        inside = toy.partition == code
        benign = sample.label == 0
        assert np.array_equal(sample.features, toy.features[sample.row])
        assert np.array_equal(sample.row[~benign], np.flatnonzero(inside & (toy.label == 1)))
        assert (sample.weight[~benign] == 1).all()
        assert inside[sample.row].all()
        assert benign.sum() == 3000
        assert sample.weight.sum() == pytest.approx(inside.sum(), rel=0.08)
        hard = np.flatnonzero(inside & (toy.label == 0) & (toy.chance > 0.2))
        # The pilot is a rough model, so it misjudges a few. A uniform sample would keep a quarter at most.
        assert np.isin(hard, sample.row[sample.weight == 1]).mean() > 0.9
