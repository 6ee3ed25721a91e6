import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.features.api import graph_features
from aml_compact_pipeline_tests.features.oracles import random_transfers

FRAME = random_transfers(0, 60, 6, 50).assign(amount=lambda frame: frame.index % 9 * 25)
MOMENTS = pd.to_datetime(FRAME.timestamp + 1_667_000_000, unit="s")  # spans the end of summer time


def with_ids(change, target_change=None):
    return FRAME.assign(source=change(FRAME.source), target=(target_change or change)(FRAME.target))


FORMS = {
    "text ids": with_ids(lambda ids: ids.map(lambda i: "0" * i + "1")),
    "ids above 2^53": with_ids(lambda ids: ids + 2**62),
    "ids above 2^63": with_ids(lambda ids: ids.astype("uint64") + np.uint64(2**63)),
    "signed and unsigned ids": with_ids(lambda ids: ids + 2**62, lambda ids: (ids + 2**62).astype("uint64")),
    "integer and float ids": with_ids(lambda ids: -ids, lambda ids: -ids.astype(float)),
    "nullable ids": with_ids(lambda ids: (ids + 2**62).astype("Int64")),
    "categories in two orders": with_ids(
        lambda ids: pd.Categorical(ids.astype(str), list("0123456")),
        lambda ids: pd.Categorical(ids.astype(str), list("543210")),
    ),
    "bytes ids": with_ids(lambda ids: ids.map(lambda i: bytes([i]))),
    "naive times": FRAME.assign(timestamp=MOMENTS),
    "nanoseconds": FRAME.assign(timestamp=MOMENTS.dt.as_unit("ns")),
    "zoned times": FRAME.assign(timestamp=MOMENTS.dt.tz_localize("UTC").dt.tz_convert("Europe/Berlin")),
    "float seconds": FRAME.assign(timestamp=FRAME.timestamp + 1.7e9 + 0.25),
    "decimal amounts": FRAME.assign(amount=FRAME.amount.map(Decimal)),
    "an index and other columns": FRAME.assign(label=1).set_axis(FRAME.index[::-1] // 2),
    "arrow types": FRAME.assign(timestamp=MOMENTS).convert_dtypes(dtype_backend="pyarrow"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_the_same_transfers_gives_the_same_features(form):
    frame, plain = FORMS[form], graph_features(FRAME)
    before = frame.copy()
    assert graph_features(frame).equals(plain)
    assert frame.equals(before)
    table = pa.Table.from_pandas(frame)
    assert graph_features(pa.concat_tables([table[:7], table[7:]])).equals(plain)


def test_python_objects_serve_as_ids_and_times():
    zones = [datetime.timezone(datetime.timedelta(hours=row % 3)) for row in FRAME.index]
    times = [t.tz_localize("UTC").to_pydatetime().astimezone(z) for t, z in zip(MOMENTS, zones, strict=True)]
    for name in (lambda i: (i % 2, str(i // 2)), lambda i: i if i % 2 else str(i), lambda i: 2**80 + i):
        frame = with_ids(lambda ids, name=name: pd.Series([name(int(i)) for i in ids], dtype=object))
        assert graph_features(frame.assign(timestamp=times)).equals(graph_features(FRAME))


def test_a_nanosecond_decides_the_order():
    frame = pd.DataFrame({"source": "a", "target": "b", "timestamp": pd.to_datetime([2, 1]), "amount": 1})
    assert graph_features(frame)["source_out_transfers"].to_pylist() == [2, 1]


@pytest.mark.parametrize("feature_set", ["paper", "extended"])
def test_no_transfers_give_no_rows_and_every_column(feature_set):
    schema = graph_features(FRAME, feature_set=feature_set).schema
    for empty in (FRAME[:0], pd.DataFrame(columns=FRAME.columns), pa.table({name: [] for name in FRAME})):
        features = graph_features(empty, feature_set=feature_set)
        assert features.num_rows == 0 and features.schema.equals(schema)
    assert set(schema.types) == {pa.float32()}


def test_extreme_amounts_give_finite_features():
    frame = FRAME.assign(amount=np.resize([1e24, -1e24, 0, 1e-300, 1e-90, -3.5, 1e-80], len(FRAME)))
    for rows in (frame, frame[frame.amount.abs() < 1]):
        assert np.isfinite(graph_features(rows, feature_set="extended").to_pandas()).all(axis=None)


def test_amounts_are_converted_at_fixed_rates():
    frame = FRAME[:4].assign(amount=[105.40, 2, 30, 7], currency=["yen", "Bitcoin", "SEK", "Doubloon"])
    with pytest.warns(UserWarning, match="No exchange rate for 'Doubloon':"):
        features = graph_features(frame, feature_set="extended", units_per_dollar={"SEK": 10})
    assert features["dollars"].to_pylist() == pytest.approx([1, 23_750, 3, 7])


@pytest.mark.parametrize(
    ("transfers", "settings", "message"),
    [
        (FRAME.to_dict(), {}, "DataFrame or a pyarrow Table, not dict"),
        (FRAME.rename(columns={"target": "to"}), {}, "no column 'target'; they have 'source', 'to'"),
        (pd.concat([FRAME, FRAME.amount], axis=1), {}, "more than one column 'amount'"),
        (FRAME.assign(source=FRAME.source.mask(FRAME.index == 4)), {}, "'source' is missing .* row 4 "),
        (FRAME.assign(timestamp=MOMENTS.mask(FRAME.index == 5)), {}, "'timestamp' is missing .* row 5 "),
        (FRAME.assign(amount=FRAME.amount.mask(FRAME.index == 6, np.inf)), {}, "amount in row 6 .* inf"),
        (FRAME.assign(amount="1,5"), {}, "'amount' holds string"),
        (FRAME.assign(timestamp="01/02/2022"), {}, "'timestamp' holds string"),
        (FRAME.assign(timestamp=1.7e12), {}, "too large for seconds"),
        (FRAME.assign(source=FRAME.source.astype(str)), {}, "same type"),
        (FRAME.assign(source=FRAME.source + 2.0**60), {}, "too large to tell accounts apart"),
        (FRAME.assign(source=[[1]] * len(FRAME)), {}, "single values"),
        (FRAME[:2].assign(timestamp=[MOMENTS[0], MOMENTS[1].tz_localize("UTC")]), {}, "with and without"),
        (FRAME[:2].assign(timestamp=pd.to_datetime(["1700", "2200"]).as_unit("ns")), {}, "span too long"),
        (FRAME, {"feature_set": "all"}, "'paper' or 'extended'"),
        (FRAME, {"cycle_hours": 0}, "cycle_hours cannot be 0"),
        (FRAME, {"fan_bins": [3, 2]}, "ascending"),
        (FRAME, {"window": 1}, "no setting 'window'"),
    ],
)
def test_a_mistake_is_refused_with_its_cause(transfers, settings, message):
    with pytest.raises(UserError, match=message):
        graph_features(transfers, **settings)
