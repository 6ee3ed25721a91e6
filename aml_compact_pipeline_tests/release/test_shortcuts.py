from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from aml_compact_pipeline.contexts.signs import signs
from aml_compact_pipeline.release.shortcuts import audit_shortcuts
from aml_compact_pipeline.release.simple_rules import fit_rule
from aml_compact_pipeline_tests.contexts.ledgers import (
    contexts_of,
    ledger_of,
    node_ledger,
    pay,
    small_ledgers,
)


def tables_of(contexts):
    """The cases and their transfers, named as in a release."""
    cases = contexts.cases.to_pandas().rename(columns={"row": "case_id"}).astype({"case_id": str})
    return cases, contexts.transfers.set_column(0, "case_id", contexts.transfers["case_row"].cast("string"))


def audit(ledger, label=1, weight=1.0, **way):
    """Fitted on the very cases that it answers, so that the best rule is known."""
    cases, transfers = tables_of(contexts_of(ledger, **way))
    validation = signs(cases, transfers.to_pandas()).assign(label=label, ht_weight=weight)
    return cases, *audit_shortcuts(cases, transfers, validation)


@settings(max_examples=15)
@given(small_ledgers.filter(lambda payments: len(payments) > 1), st.integers(0, 99))
def test_a_fitted_rule_is_the_best_of_its_kind(payments, seed):
    rng = np.random.default_rng(seed)
    label = np.append([1, 0], rng.integers(0, 2, len(payments) - 2))
    weight = np.where(label, 1.0, rng.uniform(1, 30, len(label)))
    cases, answers, _ = audit(ledger_of(payments), label, weight, token_budget=220)

    def f1(flags):
        flags = np.asarray(flags, bool)
        return 2 * label[flags].sum() / (weight[flags].sum() + label.sum())

    accounts = [
        len({payments[r][end] for r in rows for end in ("source", "target")})
        for rows in cases["context_rows"]
    ]
    for name, values in {
        "text_length": cases["graph_text"].map(len),
        "account_count": np.array(accounts),
    }.items():
        best = max(f1(flags) for cut in values for flags in (values <= cut, values >= cut))
        assert f1(answers[name]) == pytest.approx(best)
    group = [2 * (each["payment_format"] == "ACH") + (each["source"] == each["target"]) for each in payments]
    best = max(f1(np.array(chosen)[group]) for chosen in product((0, 1), repeat=4))
    assert f1(answers["payment_format"]) == pytest.approx(best)


@settings(max_examples=15)
@given(small_ledgers)
def test_new_pair_matches_the_whole_ledger(payments):
    def is_new(this):
        same = (
            each for each in payments if (each["source"], each["target"]) == (this["source"], this["target"])
        )
        return this["source"] != this["target"] and all(each["minute"] >= this["minute"] for each in same)

    assert audit(ledger_of(payments), token_budget=400)[1]["new_pair"].tolist() == list(map(is_new, payments))


def test_a_twin_needs_the_same_time_account_amount_and_a_conversion():
    def pair(account, minute=0, received=100.0, paid_in="Yen"):
        twin = {"payment_currency": paid_in, "amount_received": received, "receiving_currency": "Euro"}
        return [pay(0, account, f"to {account}"), pay(minute, account, account, 12_000, **twin)]

    payments = [*pair("a"), *pair("b", minute=-1), *pair("c", received=99.0), *pair("d", paid_in="Euro")]
    assert audit(ledger_of(payments))[1]["conversion_twin"].tolist() == [1, 0, 0, 0, 0, 0, 0, 0]


def test_test_labels_change_no_answer_and_validation_labels_do():
    def answers(flipped):
        labels = [(n + (n // 10 in flipped)) % 2 for n in range(30)]
        formats = ("Wire", "ACH")
        ledger = ledger_of(
            [pay(n, n % 3, 3 + n % 5, payment_format=formats[n % 2], label=labels[n]) for n in range(30)]
        )
        contexts = contexts_of(ledger, range(20, 30), np.arange(30) // 10)
        cases, transfers = tables_of(contexts)
        cases = cases.assign(label=labels[20:])
        return audit_shortcuts(cases, transfers, contexts.validation)[0]

    plain = answers(flipped=())
    assert plain.equals(answers(flipped=(0, 2))) and plain["payment_format"].tolist() == [0, 1] * 5
    assert answers(flipped=(1,))["payment_format"].tolist() == [1, 0] * 5


@pytest.mark.parametrize("source", [1, 0])
def test_the_samples_weights_sum_to_its_partition(source):
    kinds = [("ACH", 1)] * 250 + [("ACH", 0)] * 500 + [("Wire", 0)] * 300 + [("Wire", None)] * 5
    payments = [
        pay(n, n, f"to {n}", payment_format=kind, label=label) for n, (kind, label) in enumerate(kinds)
    ]
    partition = np.array([source] * len(payments) + [2])
    sample = contexts_of(ledger_of([*payments, pay(0, "a", "b")]), [len(payments)], partition).validation
    totals = sample.groupby(["payment_format", "label"])["ht_weight"].sum().round(6).to_dict()
    assert totals == {("ACH", 0): 500, ("ACH", 1): 250, ("Wire", 0): 300} and len(sample) == 700


def test_nodes_have_no_payment_to_read_and_nothing_is_fitted_on_one_label():
    assert list(audit(node_ledger(3, [(0, 1)]), [0, 1, 1])[1]) == ["case_id", "text_length", "account_count"]
    assert list(audit(ledger_of([pay(0, "a", "b")]))[1]) == ["case_id", "conversion_twin", "new_pair"]


def random_signs(count, seed):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "payment_format": rng.choice(["ACH", "Wire", "Cash"], count),
            "is_self": False,
            "new_pair": rng.random(count) < 0.5,
            "conversion_twin": rng.random(count) < 0.3,
            "amount": rng.lognormal(6, 2, count),
            "account_count": rng.integers(2, 60, count),
            "text_length": rng.integers(200, 4000, count),
            "ht_weight": 1.0,
        }
    )


@pytest.mark.parametrize("seed", range(4))
def test_the_combined_rule_is_within_its_price_of_every_pair_of_signs(seed):
    sample, rng = random_signs(300, seed), np.random.default_rng(seed + 9)
    marks = [sample["payment_format"] == "ACH", sample["new_pair"], sample["conversion_twin"]]
    label = rng.random(300) < 0.03 + 0.8 * (marks[seed % 3] & ~marks[(seed + 1) % 3])

    def f1(flags):
        return 2 * (flags & label).sum() / (flags.sum() + label.sum())

    best = max(f1(a & b) for a, b in combinations([*marks, *(~mark for mark in marks)], 2))
    assert f1(fit_rule(sample.assign(label=label.astype(int))).flags(sample)) >= best - 0.011


def test_a_planted_conjunction_is_found_and_put_in_words():
    sample = random_signs(600, 0)
    planted = (sample["payment_format"] == "ACH") & sample["new_pair"]
    rule = fit_rule(sample.assign(label=planted.astype(int)))
    assert str(rule) == 'The format is "ACH" and the pair is new.'


def test_a_few_lucky_cases_in_a_thinly_sampled_stratum_are_not_taken_for_a_rule():
    """Each benign cash case stands for 2,000 rows, and by chance none has a twin."""
    kinds = [("ACH", True, False, 1, 1)] * 50 + [("ACH", True, False, 0, 1)] * 30
    kinds += [("Cash", False, True, 1, 1)] * 10 + [("Cash", False, False, 0, 2000)] * 10
    sample = pd.DataFrame(
        kinds, columns=["payment_format", "new_pair", "conversion_twin", "label", "ht_weight"]
    )
    sample = sample.assign(is_self=False, amount=5.0, account_count=2, text_length=100)
    assert fit_rule(sample).flags(sample).tolist() == [True] * 80 + [False] * 20
    assert fit_rule(sample.assign(ht_weight=1)).flags(sample).sum() == 90


def test_rare_benign_rows_that_look_illicit_are_counted_exactly():
    payments = [pay(n, n, f"to {n}", payment_format="ACH", label=n % 2) for n in range(40)]
    payments += [pay(100 + n, 0, "to 0", payment_format="ACH", label=0) for n in range(900)]
    partition = np.array([1] * len(payments) + [2])
    sample = contexts_of(ledger_of([*payments, pay(0, "a", "b")]), [len(payments)], partition).validation
    benign = sample[sample["label"] == 0].groupby("new_pair")["ht_weight"].agg(["size", "sum"])
    assert benign.round(6).to_dict("index") == {
        True: {"size": 20, "sum": 20},
        False: {"size": 100, "sum": 900},
    }


def test_batches_change_no_answer(monkeypatch):
    ledger = ledger_of([pay(n, n % 3, n % 7, payment_format=("Wire", "ACH")[n % 2]) for n in range(30)])
    label = np.arange(30) % 4 == 1
    whole = audit(ledger, label)[1]
    monkeypatch.setattr("aml_compact_pipeline.release.case_tables._BATCH", 7)
    assert audit(ledger, label)[1].equals(whole) and whole["new_pair"].nunique() == 2
