import json
import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aml_compact_pipeline.features.api import graph_features
from aml_compact_pipeline_tests.features import oracles
from aml_compact_pipeline_tests.features.oracles import HOUR, expected, random_transfers

PAPER = (
    oracles.fans,
    oracles.scatter_gather,
    oracles.temporal_cycles,
    oracles.simple_cycles,
    oracles.vertex_statistics,
)


def table(*transfers):
    return pd.DataFrame(transfers, columns=["source", "target", "timestamp"]).assign(amount=1.0)


def assert_agrees(features, truth):
    for name in truth:
        np.testing.assert_allclose(features[name].to_numpy(), truth[name], rtol=2e-7, atol=2e-9, err_msg=name)


@pytest.mark.parametrize("family", PAPER, ids=lambda family: family.__name__)
def test_each_family_agrees_with_its_definition(family):
    truths = []
    for seed, shape in enumerate([(70, 6, 10), (70, 3, 100), (90, 9, 60), (40, 30, 30), (30, 4, 0)]):
        frame = random_transfers(seed, *shape)
        truths.append(expected(frame, family))
        assert_agrees(graph_features(frame), truths[-1])
    never_seen = {name for name, column in pd.concat(truths).items() if not column.any()}
    assert never_seen <= {"simple_cycle_9", "simple_cycle_10"}


@given(
    st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5), st.integers(0, 12)), min_size=1, max_size=25),
    st.sampled_from([1, HOUR, 3 * HOUR, 8 * HOUR]),
)
def test_the_73_columns_agree_on_any_small_graph(transfers, step):
    frame = table(*transfers).assign(timestamp=lambda frame: frame.timestamp * step)
    frame["amount"] = (frame.index % 4) ** 3
    truth = pd.concat([expected(frame, family) for family in PAPER], axis=1)
    features = graph_features(frame)
    assert sorted(features.column_names) == sorted(truth) and features.num_columns == 73
    assert_agrees(features, truth)


@pytest.mark.parametrize("shape", [(90, 4, 700), (90, 10, 400), (40, 3, 5)])
def test_the_extended_columns_agree_with_their_definitions(shape):
    frame = random_transfers(1, *shape, step=4 * HOUR)
    families = [(oracles.flows, 96), (oracles.flows, 192), (oracles.recent_history, 192)]
    truth = pd.concat([expected(frame, *family) for family in families], axis=1)
    features = graph_features(frame, feature_set="extended")
    assert features.select(range(73)).equals(graph_features(frame))
    assert sorted(features.column_names[73:]) == sorted(truth)
    assert_agrees(features, truth)


def test_windows_bins_and_lengths_are_settings():
    frame = random_transfers(7, 120, 7, 30)
    features = graph_features(
        frame, fan_hours=9, fan_bins=[3, 5], scatter_gather_hours=20, scatter_gather_bins=[3, 5],
        cycle_hours=15, temporal_cycle_bins=[3, 5], cycle_length=3, statistics_hours=2.5,
    )  # fmt: skip
    bins = {"3_to_4": (3, 4), "5_plus": (5, math.inf)}
    arguments = [(9, bins), (20, bins), (15, bins), (15, 3), (2.5,)]
    truth = pd.concat([expected(frame, f, *a) for f, a in zip(PAPER, arguments, strict=True)], axis=1)
    assert sorted(features.column_names) == sorted(truth)
    assert_agrees(features, truth)


@pytest.mark.parametrize("seed", range(3))
def test_long_cycles_in_a_sparse_graph(seed):
    frame = random_transfers(seed, 260, 70, 40, step=60)
    truth = expected(frame, oracles.simple_cycles)
    assert truth["simple_cycle_10"].any()
    assert_agrees(graph_features(frame), truth)


@pytest.mark.parametrize("length", [2, 9, 10, 11, 40])
def test_a_ring_is_temporal_at_any_length_and_simple_up_to_ten(length):
    features = graph_features(table(*[(i, (i + 1) % length, i) for i in range(length)])).to_pandas()
    cycles = features.filter(like="cycle").stack()
    names = ["temporal_cycle_2" if length == 2 else "temporal_cycle_3_plus"]
    names += [f"simple_cycle_{length}"] * (length <= 10)
    assert cycles[cycles > 0].to_dict() == {(length - 1, name): 1 for name in names}


@pytest.mark.parametrize("mirrored", [False, True])
def test_scatter_gather_through_a_hub(mirrored):
    transfers = [("hub", f"sink {i}", 0) for i in range(40)] + [("hub", "origin", 0)]
    transfers += [("a", "sink 1", 1), ("a", "sink 2", 1), ("b", "sink 2", 1), ("b", "origin", 1)]
    transfers += [("origin", "a", 2), ("origin", "b", 2), ("origin", "hub", 3), ("origin", "hub", 4)]
    frame = table(*[(b, a, t) if mirrored else (a, b, t) for a, b, t in transfers])
    truth = expected(frame, oracles.scatter_gather)
    assert truth.iloc[-1].tolist() == [1, 1]
    assert_agrees(graph_features(frame), truth)


def test_a_huge_amount_leaves_no_trace_once_it_expires():
    frame = table(*[("a", "b", hour * HOUR) for hour in range(80)])
    frame["amount"] = [1e12 if hour == 3 else 1e8 + 0.01 * (hour % 7) ** 2 for hour in range(80)]
    features, truth = graph_features(frame), expected(frame, oracles.vertex_statistics)
    for moment in ("variance", "skew", "kurtosis"):
        name = f"source_out_amount_{moment}"
        np.testing.assert_allclose(features[name].to_numpy(), truth[name], rtol=1e-5, atol=1e-6)


def clique(accounts):
    pairs = [(a, b) for a in range(accounts) for b in range(accounts) if a != b]
    return table(
        *[(*pairs[i], time) for time, i in enumerate(np.random.default_rng(0).permutation(len(pairs)))]
    )


def test_a_dense_clique_ends_and_reports_its_rows():
    with pytest.warns(UserWarning, match="of 1,560 transfers hit the cycle budget"):
        features = graph_features(clique(40))
    assert "1559]" in features.schema.metadata[b"rows_over_cycle_budget"].decode()
    counts = [features[f"simple_cycle_{length}"][-1].as_py() for length in range(2, 11)]
    assert counts == [math.perm(38, inner) for inner in range(3)] + [0] * 6


@pytest.mark.parametrize("budget", [1, 6, 25, 150])
def test_over_the_budget_short_cycles_stay_exact_and_other_rows_whole(budget):
    frame = random_transfers(3, 70, 8, 30, step=60)
    with pytest.warns(UserWarning, match="cycle budget"):
        features = graph_features(frame, cycle_budget=budget)
    over = frame.index.isin(json.loads(features.schema.metadata[b"rows_over_cycle_budget"]))
    features = features.to_pandas()
    temporal, simple = expected(frame, oracles.temporal_cycles), expected(frame, oracles.simple_cycles)
    assert 0 < over.sum() < len(frame)
    assert_agrees(features[~over], pd.concat([temporal, simple], axis=1)[~over])
    assert (features[temporal.columns] <= temporal).all(axis=None)
    past_the_cut = (features[simple.columns] != simple).cummax(axis=1)
    assert past_the_cut.any(axis=None)
    assert not features[simple.columns].to_numpy()[past_the_cut].any()


@pytest.mark.parametrize("budget", [20, 90, 200_000])
@pytest.mark.filterwarnings("ignore:.*cycle budget")
def test_cycles_of_each_length_are_exact_or_past_the_cut_among_accounts_64_apart(budget):
    """A path knows its accounts by one of 64 bits. Idle accounts between them give these all the same bit."""
    dense = random_transfers(5, 90, 8, 20, step=60)
    idle = table(*[(account, account, -100 * HOUR) for account in range(8 * 64)])
    frame = pd.concat([idle, dense.assign(source=64 * dense["source"], target=64 * dense["target"])])
    lengths = range(2, 9)
    found = graph_features(frame, cycle_budget=budget, temporal_cycle_bins=lengths).slice(len(idle))
    bins = {f"{length}" + "_plus" * (length == 8): (length, length) for length in lengths}
    for truth in (expected(dense, oracles.temporal_cycles, 24, bins), expected(dense, oracles.simple_cycles)):
        counts = found.select(list(truth)).to_pandas()
        past_the_cut = (counts != truth).cummax(axis=1).to_numpy()
        assert past_the_cut.any() == (budget < 200_000)
        assert counts.iloc[:, :2].any().all()
        assert not counts.to_numpy()[past_the_cut].any()


@pytest.mark.parametrize("budget", [241, 1_231, 1_232, 10_141, 10_142])
@pytest.mark.filterwarnings("ignore:.*cycle budget")
def test_a_clique_is_counted_as_far_as_the_budget_lasts(budget):
    """Both sides pay for each level: every path so far, times the 11 edges that leave its end."""
    levels = np.cumsum([11 * math.perm(10, depth) for depth in range(9) for _ in range(2)])
    depth = (np.count_nonzero(levels <= budget) + 1) // 2
    features = graph_features(clique(12), cycle_budget=budget)
    counts = [features[f"simple_cycle_{length}"][-1].as_py() for length in range(2, 11)]
    assert counts == [math.perm(10, inner) for inner in range(depth)] + [0] * (9 - depth)
