from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

from aml_compact_pipeline.contexts.settings import PAPER
from aml_compact_pipeline.contexts.tokens import estimate_tokens
from aml_compact_pipeline_tests.contexts.ledgers import contexts_of, node_ledger, texts_of


def test_a_nodes_text_in_full():
    ledger = node_ledger(5, [(1, 0), (2, 1), (3, 2)], features=3)
    ledger = replace(ledger, attributes=pa.table({"a": [1.234] * 5, "b": [-0.001] * 5, "c": [20.0] * 5}))
    contexts = contexts_of(ledger, [0])
    assert contexts.cases["context_rows"].to_pylist() == [[0, 1, 2]]
    assert contexts.cases["graph_text"][0].as_py().splitlines() == [
        "Transaction N1 [TARGET], links in: 1, links out: 0",
        "Its anonymous features, the first 3 of 3:",
        "1.23 0 20",
        "Links (money flows from>to):",
        "N2>N1",
        "N3>N2",
        "Nearby links not listed: 0",
    ]


@pytest.mark.parametrize("budget", [60, 300, 1500])
def test_a_busy_node_fits_its_budget(budget):
    links = [(0, near) for near in range(1, 60)] + [(1 + far % 59, far) for far in range(60, 600)]
    (text,) = texts_of(node_ledger(600, links), [0], token_budget=budget)
    assert 0.6 * budget < estimate_tokens(text) <= budget and "links out: 59" in text


@pytest.mark.parametrize("way", [{}, PAPER])
def test_no_label_of_any_node_reaches_the_text(way):
    ledger = node_ledger(30, np.random.default_rng(0).integers(0, 30, (60, 2)).tolist())
    column = ledger.transactions.column_names.index("label")
    unknown = replace(
        ledger, transactions=ledger.transactions.set_column(column, "label", pa.nulls(30, pa.int8()))
    )
    assert texts_of(ledger, **way) == texts_of(unknown, **way)


def test_demonstrations_link_to_training_nodes_only():
    ledger = node_ledger(4, [(0, 1), (0, 3), (3, 1)])
    texts = contexts_of(ledger, [3], np.array([0, 0, 1, 2])).demonstrations["graph_text"].to_pylist()
    assert len(texts) == 2 and all("N2" in text and "N3" not in text for text in texts)
