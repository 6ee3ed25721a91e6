import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aml_compact_pipeline.features.api import graph_features
from aml_compact_pipeline.features.compute import compute_features
from aml_compact_pipeline.features.settings import FeatureSettings
from aml_compact_pipeline.features.timeline import Timeline, Wanted
from aml_compact_pipeline_tests.features.oracles import HOUR, random_transfers

# The budget is small enough to be hit, since cut-off counts must be as repeatable as whole ones.
SETTINGS = {"feature_set": "extended", "cycle_budget": 30, "extended_hours": (30, 50)}
pytestmark = pytest.mark.filterwarnings("ignore:.*cycle budget")

seeds = st.integers(0, 1000)


def busy(seed):
    frame = random_transfers(seed, 600, 14, 200)
    return frame.assign(amount=frame.amount * np.random.default_rng(seed).random(len(frame)))


def bits(frame):
    table = graph_features(frame, **SETTINGS)
    return np.column_stack([column.to_numpy() for column in table.columns]).view(np.uint32)


@given(seeds, st.integers(1, 599))
def test_dropping_later_transfers_changes_no_earlier_row(seed, count):
    frame = busy(seed)
    earlier = np.sort(np.argsort(frame.timestamp.to_numpy(), kind="stable")[:count])
    assert np.array_equal(bits(frame.iloc[earlier]), bits(frame)[earlier])


@given(seeds, st.integers(0, 599), st.integers(1, 200), st.integers(1, 9))
def test_any_rows_of_any_stretch_of_time_have_the_bits_of_the_whole(seed, lo, count, step):
    frame, settings = busy(seed), FeatureSettings(**SETTINGS)
    source, target, time, amount = (frame[name].to_numpy() for name in frame)
    timeline, every = Timeline.of(source, target, time, 1, amount), np.arange(600, dtype=np.int32)
    some = every[lo : lo + count : step].copy()
    whole, whole_over = compute_features(timeline, Wanted.in_order(every), settings)
    part, part_over = compute_features(timeline, Wanted.in_order(some), settings)
    assert whole_over and set(part_over) == set(whole_over) & set(timeline.row[some])
    assert [name for name in whole if part[name].tobytes() != whole[name][some].tobytes()] == []


@pytest.mark.parametrize("count", [2, 7])
def test_threads_change_no_bit(monkeypatch, count):
    monkeypatch.setenv("AML_COMPACT_THREADS", "1")
    alone = bits(busy(0))
    monkeypatch.setenv("AML_COMPACT_THREADS", str(count))
    assert np.array_equal(bits(busy(0)), alone)
    assert np.array_equal(bits(busy(0).nsmallest(1, "timestamp")), alone[[busy(0).timestamp.idxmin()]])


@given(seeds, st.integers(-(10**9), 2 * 10**9))
def test_no_feature_tells_the_date_or_an_accounts_name(seed, shift):
    frame = busy(seed)
    names = np.random.default_rng(seed).permutation(14)
    moved = frame.assign(
        timestamp=frame.timestamp + shift, source=names[frame.source], target=names[frame.target]
    )
    assert np.array_equal(bits(moved), bits(frame))


def test_no_feature_tells_the_row_number():
    frame = busy(0).assign(timestamp=np.arange(600) * HOUR // 3)
    shuffled = frame.sample(frac=1, random_state=0)
    assert np.array_equal(bits(shuffled), bits(frame)[shuffled.index])


def test_steady_traffic_has_steady_features_once_the_windows_fill():
    day = random_transfers(0, 30, 6, 23).assign(amount=lambda frame: frame.index + 1.0)
    days = pd.concat([day.assign(timestamp=day.timestamp + 24 * HOUR * i) for i in range(12)])
    features = bits(days).view(np.float32).reshape(12, 30, -1)
    np.testing.assert_allclose(features[11], features[3], rtol=1e-6)
