import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aml_compact_pipeline.contexts.reading import read_cases
from aml_compact_pipeline.contexts.settings import ContextSettings, PromptSettings
from aml_compact_pipeline.contexts.tokens import estimate_tokens
from aml_compact_pipeline.contexts.valued import figure
from aml_compact_pipeline.prompts.invariants import OWN_WORDS
from aml_compact_pipeline_tests.contexts.ledgers import (
    build_contexts,
    contexts_of,
    ledger_of,
    pay,
    small_ledgers,
    texts_of,
)

DAY = 24 * 60
STORY = [
    pay(50 * DAY, "a", "b", 105_400.0, payment_currency="Yen"),
    pay(50 * DAY, "a", "a", 853.4, amount_received=105_400.0, receiving_currency="Yen"),
    pay(45 * DAY, "a", "a", 77.0),
    pay(5 * DAY, "a", "b", 8.534, payment_format="Cash"),
    pay(50 * DAY - 59, "c", "a", 1000.4, payment_currency="US Dollar"),
    pay(53 * DAY + 30, "b", "c", 300.0, payment_currency="Krona"),
]


def test_a_case_reads_as_documented():
    contexts = contexts_of(ledger_of(STORY), [0], format="valued")
    assert contexts.cases["graph_text"][0].as_py().splitlines() == [
        "Transfers (time from the target, sender>receiver, value in US Dollar, format unless Wire):",
        "-45d A1>A2 10.00 Cash",
        "-59m A3>A1 1000",
        *sorted(
            ["0 A1>A1 1000 exchange", "0 A1>A2 1000 [TARGET]"],
            key=contexts.cases["graph_text"][0].as_py().index,
        ),
        '+72h A2>A3 300.00 "Krona"',
        "Target: 105400.00 Yen Wire. A1>A2 had 1 earlier.",
        "In all: A1 sent 4, received 3; A2 sent 1, received 2",
    ]
    assert contexts.transfers["value"].to_pylist() == [10, 1000, 1000, 1000, None]
    words = re.findall(r"[a-z]{3,}", contexts.cases["graph_text"][0].as_py().lower())
    assert set(words) - OWN_WORDS == {"krona"}


def test_a_users_rate_is_used_and_a_lone_currency_needs_none():
    settings, test = ContextSettings(format="valued"), np.full(len(STORY), 2)
    rated = build_contexts(ledger_of(STORY), np.array([0]), test, settings, PromptSettings(), {"krona": 10})
    assert "+72h A2>A3 30.00\n" in rated.cases["graph_text"][0].as_py()
    (text,) = texts_of(ledger_of([pay(0, "a", "b", 250.0)]), format="valued")
    assert "value in Euro," in text
    assert "0 A1>A2 250 [TARGET]\nTarget: 250.00 Euro Wire. A1>A2 is a new pair." in text


def test_a_hubs_payments_to_strangers_are_left_out_unless_they_are_like_the_target():
    fees = [pay(minute, "hub", f"x{minute}", payment_format="Cash") for minute in range(300)]
    own = [
        pay(100, "a", "b"),
        pay(90, "hub", "a", payment_format="Cash"),
        pay(95, "c", "a"),
        pay(80, "hub", "c"),
    ]
    shown = contexts_of(ledger_of(own + fees), [0], format="valued").cases["context_rows"][0].as_py()
    assert sorted(shown) == [0, 1, 2, 3]


@given(small_ledgers, st.booleans(), st.sampled_from([110, 200, 1500]))
def test_the_text_agrees_with_counts_made_by_hand_and_the_reader_reads_them(payments, past_only, budget):
    contexts = contexts_of(ledger_of(payments), format="valued", past_only=past_only, token_budget=budget)
    cases = contexts.cases.to_pandas().rename(columns={"row": "case_id"})
    pair, wider = read_cases(cases, contexts.transfers.to_pandas().rename(columns={"case_row": "case_id"}))
    table = pd.DataFrame(payments)
    for row, own in table.iterrows():
        seen = table[table["minute"] <= own["minute"]] if past_only else table
        same = seen[(seen["source"] == own["source"]) & (seen["target"] == own["target"])]
        assert estimate_tokens(cases["graph_text"][row]) <= budget
        assert set(cases["context_rows"][row]) <= set(seen.index)
        assert pair["stated_earlier"][row] == (same["minute"] < own["minute"]).sum()
        assert pair["stated_later"][row] == (same["minute"] > own["minute"]).sum()
        assert wider["A1_stated_sent"][row] == (seen["source"] == own["source"]).sum()
        assert wider["A1_stated_received"][row] == (seen["target"] == own["source"]).sum()


@pytest.mark.parametrize("form", ["valued", "compact", "typed"])
def test_the_pair_features_do_not_change_with_the_wider_graph(form):
    def read(payments):
        contexts = contexts_of(ledger_of(payments), [0], format=form, token_budget=5000)
        cases = contexts.cases.to_pandas().rename(columns={"row": "case_id"})
        return read_cases(cases, contexts.transfers.to_pandas().rename(columns={"case_row": "case_id"}))

    (pair, wider), (pair_alone, wider_alone) = read(STORY), read(STORY[:4])
    pd.testing.assert_frame_equal(pair, pair_alone)
    assert (wider["part_120_on_cycles"][0], wider_alone["part_120_on_cycles"][0]) == (3, 0)


@given(st.floats() | st.integers(-999, 999).map(lambda whole: whole + 0.5))
def test_a_figure_is_rounded_as_python_prints_it(value):
    assert figure(value) == format(value, ".0f" if abs(value) >= 100 else ".2f")


def test_a_percent_sign_in_a_name_stays_text():
    odd = pay(1, "b", "c", payment_currency="%s", payment_format="5% off")
    text = texts_of(ledger_of([pay(0, "a", "b"), odd]), [0], format="valued")[0]
    assert '+1m A2>A3 100.00 "%s" "5% off"' in text.splitlines()
