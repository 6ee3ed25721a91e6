import numpy as np
import pytest

from aml_compact_pipeline.contexts.settings import PAPER
from aml_compact_pipeline.contexts.tokens import estimate_tokens
from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline_tests.contexts.ledgers import contexts_of, ledger_of, pay

PARTITION = np.repeat([0, 1, 2], [60, 20, 20])


def payments(typologies):
    """Each amount names its row."""
    rows = [pay(row, row % 7, row % 11, 1000.0 + row, label=(1, 0, None)[row % 3]) for row in range(100)]
    for number, payment in enumerate(rows[::3] if typologies else []):
        payment["typology"] = typologies[number % len(typologies)]
    return rows


@pytest.mark.parametrize(("typologies", "typed", "illicit"), [("", 0, 4), ("ab", 2, 4), ("abcdefghij", 8, 8)])
def test_they_are_real_training_cases_of_their_typology(typologies, typed, illicit):
    rows = payments(typologies)
    shown = contexts_of(ledger_of(rows), [90], PARTITION).demonstrations.to_pandas()
    assert shown["label"].value_counts().to_dict() == {1: illicit, 0: 4}
    assert shown["typology"].nunique() == typed and shown["row"].is_unique
    for case in shown.fillna({"typology": ""}).itertuples():
        assert case.row < 60 and f"{1000 + case.row}.00 Euro Wire [TARGET]" in case.graph_text
        assert (case.label, case.typology) == (rows[case.row]["label"], rows[case.row].get("typology", ""))
        assert estimate_tokens(case.graph_text) <= 600


@pytest.mark.parametrize("way", [{}, PAPER])
def test_they_depend_on_training_rows_alone(way):
    rows = payments("ab")
    other = rows[:60] + [pay(row, row % 3, row % 5, label=1, typology="a") for row in range(40)]
    first = contexts_of(ledger_of(rows), [90], PARTITION, **way).demonstrations
    assert first.equals(contexts_of(ledger_of(other), [81, 82], PARTITION, **way).demonstrations)


def test_one_that_shows_its_shape_is_preferred():
    marks = {"label": 1, "typology": "fan-out"}
    rows = [pay(0, f"a{n}", f"b{n}", attempt=n, **marks) for n in range(9)]
    rows += [pay(n, "centre", n, attempt=9, **marks) for n in range(3)]
    for name in ("fan-in", "cycle", "stack"):
        rows.append(pay(0, name, "x", label=1, typology=name))
    shown = contexts_of(ledger_of(rows), [0], np.zeros(len(rows))).demonstrations.to_pandas()
    assert shown.set_index("typology")["row"]["fan-out"] >= 9


def test_their_own_budget_is_named_when_too_small():
    with pytest.raises(UserError, match=r"contexts\.demonstration_budget is 10,"):
        contexts_of(ledger_of(payments("a")), [90], PARTITION, demonstration_budget=10)
