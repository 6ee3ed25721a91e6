"""The ledger that is sorted on disk, against the table that it was made from."""

import tempfile
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from aml_compact_pipeline.contexts.graph import Graph
from aml_compact_pipeline.core import mapped
from aml_compact_pipeline.core.ledger import Ledger
from aml_compact_pipeline.core.sorted_transfers import stable_order
from aml_compact_pipeline.sources import sorting
from aml_compact_pipeline_tests.contexts.ledgers import ledger_of, small_ledgers
from aml_compact_pipeline_tests.small import build, contents, simulate_small

block_sizes = st.sampled_from([1, 3, 8, 1000])


@contextmanager
def stored(ledger, block_rows):
    with (
        tempfile.TemporaryDirectory() as folder,
        patch.object(mapped, "BLOCK_ROWS", block_rows),
        patch.multiple(sorting, _LIST_BLOCKS=2, _SAMPLES_A_SPAN=2),
    ):
        sorting.save_ledger(ledger, Path(folder))
        yield Ledger.load(Path(folder))


def assert_lists_hold(graph, positions):
    for lists, own, other in (
        (graph.sent, graph.sender, graph.receiver),
        (graph.received, graph.receiver, graph.sender),
    ):
        for account in range(len(graph.account_draw)):
            span, expected = lists.span(account, len(own)), [at for at in positions if own[at] == account]
            assert lists.positions[span].tolist() == expected
            assert lists.others[span].tolist() == other[expected].tolist()
            assert lists.formats[span].tolist() == graph.payment_format.codes[expected].tolist()


@given(small_ledgers, block_sizes, st.data())
def test_the_stored_ledger_gives_back_every_column_and_any_rows(payments, block_rows, data):
    payments[0] |= {"amount_received": 7.0, "label": 1, "typology": "cycle", "attempt": 3}
    payments[-1] |= {"amount_received": 8.0, "receiving_currency": "Peso", "label": None}
    ledger = ledger_of(payments)
    table, rows = ledger.transactions, data.draw(st.lists(st.integers(0, len(payments) - 1)))
    with stored(ledger, block_rows) as loaded:
        assert {
            name: loaded.transactions[name].to_pylist() for name in table.schema.names
        } == table.to_pydict()
        assert loaded.transactions.take(rows).to_pylist() == table.take(np.array(rows, int)).to_pylist()


@given(small_ledgers, block_sizes)
def test_the_order_the_lists_and_the_new_pairs_match_brute_force(payments, block_rows):
    ledger = ledger_of(payments)
    with stored(ledger, block_rows) as loaded:
        graph = Graph.of(loaded, 0)
        ordered = [payments[row] for row in graph.row]
        keys = list(zip((each["minute"] for each in ordered), graph.draw, graph.row, strict=True))
        assert keys == sorted(keys) and sorted(graph.row) == list(range(len(payments)))
        assert_lists_hold(graph, range(len(payments)))
        first = {(each["source"], each["target"]): each["minute"] for each in reversed(ordered)}
        assert graph.new_pair.tolist() == [
            first[each["source"], each["target"]] == each["minute"] for each in ordered
        ]
    assert graph.row.tolist() == Graph.of(ledger, 0).row.tolist()


@given(small_ledgers, block_sizes, st.integers(0, 99))
def test_a_part_of_the_graph_lists_its_own_rows_alone(payments, block_rows, seed):
    first, second = np.random.default_rng(seed).random((2, len(payments))) < 0.7
    with stored(ledger_of(payments), block_rows) as loaded:
        graph = Graph.of(loaded, 0).only(first).only(second)
        assert_lists_hold(graph, np.flatnonzero((first & second)[graph.row]))


@given(st.lists(st.integers(0, 3) | st.integers(0, 2**64 - 1)))
def test_the_quick_sort_is_a_stable_one(keys):
    assert stable_order(np.array(keys, np.uint64)).tolist() == sorted(range(len(keys)), key=keys.__getitem__)


def test_the_size_of_a_block_changes_no_byte_of_a_release_s_data(home, release, monkeypatch):
    monkeypatch.setattr(mapped, "BLOCK_ROWS", 1024)
    monkeypatch.setattr(sorting, "_LIST_BLOCKS", 3)
    assert contents(build(simulate_small(home))[0].folder / "data") == contents(release.folder / "data")
