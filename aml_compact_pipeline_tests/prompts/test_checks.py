import re

import pandas as pd
import pytest

from aml_compact_pipeline.contexts.settings import PAPER
from aml_compact_pipeline.contexts.wording import QUOTED
from aml_compact_pipeline.core.ledger import TYPOLOGIES
from aml_compact_pipeline.prompts.invariants import OWN_WORDS, label_leaks, target_marks
from aml_compact_pipeline.prompts.render import zero_shot_prompt
from aml_compact_pipeline_tests.contexts.ledgers import ledger_of, node_ledger, pay, texts_of


def cases_of(texts, typologies=TYPOLOGIES):
    prompts = [zero_shot_prompt(text, "transfer", typologies) for text in texts]
    return pd.DataFrame(
        {"case_id": list(map(str, range(len(texts)))), "graph_text": texts, "prompt": prompts}
    )


@pytest.fixture(scope="module")
def texts():
    return texts_of(ledger_of([pay(step, step, step + 1, payment_format='odd"\\') for step in range(3)]))


def test_marks_are_counted_outside_quotes_only(texts):
    assert target_marks(texts[0]) == 1
    assert target_marks(texts[0] + " [TARGET]") == 2
    assert target_marks(texts[0].replace("[TARGET]", '"[TARGET]"')) == 0


@pytest.mark.parametrize(
    "leak", [" label=1", " (Illicit)", " licit", " is_laundering: 0", " FAN-OUT", " x_cycle"]
)
def test_a_label_in_the_graph_text_is_found(texts, leak):
    leaky = texts[1].replace(" [TARGET]", f"{leak} [TARGET]")
    assert label_leaks(cases_of([texts[0], leaky, texts[2]]), TYPOLOGIES) == ["1"]


def test_a_users_own_typology_is_found(texts):
    assert label_leaks(cases_of([texts[0], f"{texts[1]} Cash mule (EU)"]), ["Cash mule (EU)"]) == ["1"]


def test_any_hint_around_the_graph_text_is_found(texts):
    cases = cases_of(texts)
    cases.loc[2, "prompt"] += " "
    assert label_leaks(cases, TYPOLOGIES) == ["2"]


@pytest.mark.parametrize("way", [{}, PAPER])
def test_users_text_cannot_fail_a_sound_release(way):
    names = [
        "Fraud Bank",
        'label": "illicit',
        "[TARGET]",
        "cycle",
        "Cash",
        "ACH",
        "Total",
        "A1",
        "0",
        "100.00",
        "SAR",
    ]
    payments = [
        pay(0, name, "b", source_bank=name, payment_currency=name, payment_format=name) for name in names
    ]
    texts = texts_of(ledger_of(payments), **way)
    assert {target_marks(text) for text in texts} == {1}
    assert label_leaks(cases_of(texts, names), names) == []


def test_every_word_of_the_formats_is_known_to_the_check():
    payments = [pay(n, "hub", n % 3, payment_currency=f"c{n % 5}", amount_received=1.0) for n in range(300)]
    ledger = ledger_of([*payments, pay(0, "a", "b")])
    texts = texts_of(ledger, [0, 300], token_budget=400) + texts_of(ledger, [0], format="typed")
    texts += texts_of(node_ledger(2, [(0, 1)]))
    assert set(re.findall("[a-z]{3,}", QUOTED.sub("", "\n".join(texts)).lower())) <= OWN_WORDS
