import json
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from aml_compact_pipeline.core.ledger import ACCOUNTS, Ledger, SourceInfo
from aml_compact_pipeline.features.api import graph_features
from aml_compact_pipeline.features.outputs import gather_rows
from aml_compact_pipeline.features.settings import FeatureSettings
from aml_compact_pipeline.features.slices import plan_slices, write_slice
from aml_compact_pipeline_tests.features.oracles import random_transfers

RAW = [
    "amount_paid",
    "amount_received",
    "payment_currency",
    "receiving_currency",
    "payment_format",
    "cross_currency",
]


def transfers(rows=900, accounts=12, hours=900):
    rng = np.random.default_rng(0)
    return random_transfers(0, rows, accounts, hours).assign(
        currency=rng.choice(["Yen", "Euro", "US Dollar"], rows),
        received_in=rng.choice(["Yen", "Rupee"], rows),
        format=rng.choice(["ACH", "Cash"], rows),
    )


def ledger_of(frame):
    """It has no label column, so no feature can read one."""
    categories = {
        "payment_currency": "currency",
        "receiving_currency": "received_in",
        "payment_format": "format",
    }
    table = {
        "timestamp": pa.array(frame.timestamp * 10**6).cast(pa.timestamp("us")),
        "source": frame.source.astype("int32"),
        "target": frame.target.astype("int32"),
        "amount_paid": frame.amount,
        "amount_received": frame.amount * 2,
        **{name: pa.array(list(frame[column])).dictionary_encode() for name, column in categories.items()},
    }
    names = [str(each) for each in range(max(frame.source.max(), frame.target.max()) + 1)]
    return Ledger(pa.table(table), pa.table([names, names], schema=ACCOUNTS), SourceInfo(layout="test"))


def write_all(ledger, folder, wanted=None, **settings):
    wanted = np.ones(len(ledger.transactions), bool) if wanted is None else wanted
    settings, counts = FeatureSettings(**settings), []
    for index, span in enumerate(plan_slices(ledger, settings, wanted)):
        (folder / f"{index:03}").mkdir(parents=True)
        counts.append(write_slice(ledger, settings, wanted, span, folder / f"{index:03}"))
    return sorted(folder.glob("*/*.parquet")), counts


def over_budget(schema):
    return json.loads(schema.metadata[b"rows_over_cycle_budget"])


def read_all(frame, folder, **settings):
    return gather_rows(write_all(ledger_of(frame), folder, **settings)[0], np.arange(len(frame)), len(frame))


@pytest.mark.parametrize("feature_set", ["paper", "extended"])
def test_slices_hold_each_row_once_with_the_features_of_the_whole(tmp_path, feature_set):
    frame, settings = transfers(), {"feature_set": feature_set, "cycle_budget": 8}
    files, counts = write_all(ledger_of(frame), tmp_path, slice_rows=70, **settings)
    table = pq.read_table(files).sort_by("row")
    with pytest.warns(UserWarning, match=f"^{sum(each['rows_over_cycle_budget'] for each in counts)} of 900"):
        whole = graph_features(frame, **settings)
    listed = [row for path in files for row in over_budget(pq.read_schema(path))]
    assert sorted(listed) == over_budget(whole.schema)
    assert len(files) > 10 and sum(each["rows"] for each in counts) == 900
    assert table["row"].to_pylist() == list(range(900))
    assert table.column_names == ["row", *RAW, *whole.column_names]
    assert all(table[name].equals(whole[name]) for name in whole.column_names)


def test_a_slice_written_alone_on_other_threads_has_the_same_bytes(tmp_path, monkeypatch):
    monkeypatch.setenv("AML_COMPACT_THREADS", "1")
    files, _ = write_all(ledger_of(transfers()), tmp_path, slice_rows=300)
    monkeypatch.setenv("AML_COMPACT_THREADS", "3")
    given = ledger_of(transfers()), FeatureSettings(slice_rows=300), np.ones(900, bool)
    write_slice(*given, plan_slices(*given)[1], tmp_path)
    assert (tmp_path / files[1].name).read_bytes() == files[1].read_bytes()


@pytest.mark.parametrize("share", [0.002, 0.1, 0.9])
def test_only_the_wanted_rows_are_written_and_they_have_the_features_of_the_whole(tmp_path, share):
    frame, wanted = transfers(hours=300), np.random.default_rng(3).random(900) < share
    files, _ = write_all(ledger_of(frame), tmp_path / "some", wanted, slice_rows=20)
    table = pq.read_table(files).sort_by("row")
    assert table["row"].to_pylist() == np.flatnonzero(wanted).tolist()
    assert (
        table.drop_columns("row").to_pydict() == read_all(frame, tmp_path / "all").filter(wanted).to_pydict()
    )


def test_the_raw_columns(tmp_path):
    frame = transfers()
    raw = read_all(frame, tmp_path).to_pandas()
    assert np.array_equal(raw.amount_paid, frame.amount.astype("float32"))
    assert np.array_equal(raw.amount_received, 2 * raw.amount_paid)
    assert np.array_equal(raw.cross_currency, frame.currency != frame.received_in)
    for codes, names in zip(RAW[2:5], ("currency", "received_in", "format"), strict=True):
        assert (
            len(set(zip(raw[codes], frame[names], strict=True)))
            == raw[codes].nunique()
            == frame[names].nunique()
        )


def test_a_later_category_changes_no_earlier_row(tmp_path):
    frame = transfers().sort_values("timestamp", kind="stable", ignore_index=True)
    frame.loc[800:, ["currency", "received_in", "format"]] = "Australian Dollar"
    assert read_all(frame[:800], tmp_path / "early").equals(read_all(frame, tmp_path / "all")[:800])


def test_a_currency_with_no_rate_is_taken_at_face_value(tmp_path):
    frame = transfers().replace({"currency": {"Yen": "SEK"}})
    table = read_all(frame, tmp_path, slice_rows=300).filter(pa.array(frame.currency == "SEK"))
    assert table["dollars"].equals(table["amount_paid"])


def test_tiny_slices_grow_with_their_overlap():
    ledger = ledger_of(transfers(rows=100_000, hours=20))
    assert len(plan_slices(ledger, FeatureSettings(slice_rows=1), np.ones(100_000, bool))) < 200


def test_rows_are_gathered_in_the_order_given(tmp_path):
    files, _ = write_all(ledger_of(transfers()), tmp_path, slice_rows=300)
    whole = pq.read_table(files).sort_by("row").drop_columns("row")
    for rows in ([899, 0, 450], [7, 3, 7], []):
        assert (
            gather_rows(files, np.array(rows), 900).to_pydict() == whole.take(np.array(rows, int)).to_pydict()
        )
    with pytest.raises(KeyError, match="900"):
        gather_rows(files, np.array([1, 900]), 901)


def test_nodes_keep_their_own_attributes(tmp_path):
    attributes = pa.table({"local_1": [0.5, -2.0], "local_2": [1, 3]})
    ledger = replace(
        ledger_of(transfers(2)), info=SourceInfo(layout="test", unit="node"), attributes=attributes
    )
    files, _ = write_all(ledger, tmp_path)
    assert gather_rows(files, np.arange(2), 2).to_pydict() == attributes.to_pydict()
