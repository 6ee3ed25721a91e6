import re
from collections import Counter

import numpy as np
import pytest
from sklearn.metrics import roc_curve

from aml_compact_pipeline.core.files import digest
from aml_compact_pipeline.golden.difficulty import graded
from aml_compact_pipeline.golden.rules import judge
from aml_compact_pipeline.golden.text import graph_text
from aml_compact_pipeline.golden.versions import HARD_KINDS, TWINS, content_hash, demonstrations, generate

# A released version never changes. If one of these fails, undo the change and add a version.
PINNED = {
    "v1": (66, "9ba151a254b05b2d", "a12356bead183a6d"),
    "v1.1": (80, "187d6ccc4475bb4e", "4ef24ebf673b5a3f"),
    "v1.2": (120, "1660417e76288dfa", "6a0379715abf5b65"),
}


def best_threshold(values, labels):
    false_positives, true_positives, _ = roc_curve(labels, values, drop_intermediate=False)
    return 0.5 + np.abs(true_positives - false_positives).max() / 2


def grade(cases):
    return graded(cases, [judge(case.facts) for case in cases])


@pytest.mark.parametrize("version", PINNED)
def test_a_versions_cases_and_text_are_pinned(version):
    cases = generate(version)
    text = digest([graph_text(case.facts) for case in cases])
    assert (len(cases), content_hash(cases)[:16], text[:16]) == PINNED[version]


@pytest.mark.parametrize("seed", range(21))
def test_what_each_version_promises_holds_for_any_seed(seed):
    v1, v1_1, v1_2 = (generate(version, seed) for version in PINNED)
    assert set(v1) < set(v1_1) < set(v1_2)

    plain = grade(v1).groupby("label")["rule_prediction"].mean()
    assert plain[1] == 1
    assert 0 < plain[0] < 0.1

    cases = grade(v1_2)
    full, single = cases["rule_prediction"], cases["single_account_rule_prediction"]
    collators = cases["hard_kind"] == "collator_mule"
    assert 8 <= collators.sum() <= 10
    assert not single[collators].any()
    assert full[collators].all()
    assert not single[cases["expect_rule_miss"]].any()
    hard = cases["difficulty"] == "HARD"
    assert hard.equals(single != cases["label"])
    assert hard.mean() >= 0.15
    assert (full != single)[hard].mean() >= 0.3
    assert (full < cases["label"]).any()
    assert (full > cases["label"]).any()

    for version in (v1, v1_1, v1_2):
        labels = [case.label for case in version]
        assert best_threshold([len(graph_text(case.facts)) for case in version], labels) < 0.7
        assert best_threshold([len(case.facts.transfers) for case in version], labels) < 0.7


def test_neither_id_nor_order_nor_any_word_gives_the_label_away(golden):
    cases, labels = golden.cases, golden.cases["label"]
    assert best_threshold(np.arange(len(cases)), labels) < 0.65
    assert best_threshold([int(case_id[-8:], 16) for case_id in cases["case_id"]], labels) < 0.65
    counts = [Counter(re.findall(r"\b[A-Za-z]{2,}\b", prompt)) for prompt in cases["prompt"]]
    for word in set().union(*counts):
        values = np.array([count[word] for count in counts])
        assert best_threshold(values, labels) < 0.7, word
        assert labels[values > 0].nunique() == 2, word


def test_twins_defeat_flagging_every_fan(golden):
    cases = golden.cases.merge(golden.features)
    assert set(cases["kind"][cases["label"] == 0]) > set(TWINS)
    fans = cases[(cases["senders"] >= 6) | (cases["receivers"] >= 6)]
    assert {"payroll", "marketplace", "collator_mule"} <= set(fans["kind"])
    assert 0.25 < fans["label"].mean() < 0.75


@pytest.mark.parametrize("kind", [*HARD_KINDS, *TWINS])
def test_cases_of_one_kind_differ(kind):
    cases = [case.facts.transfers for case in generate("v1.2") if case.kind == kind]
    assert len({len(transfers) for transfers in cases}) >= 3
    assert len({max((t.cents, t.hour) for t in transfers) for transfers in cases}) == len(cases)


def test_a_collator_gathers_on_days_0_to_5_and_pays_out_on_days_6_to_10():
    for facts in (case.facts for case in generate("v1.2") if case.kind == "collator_mule"):
        young = {n for n, account in enumerate(facts.accounts) if account.age and account.age <= 120}
        large = [t for t in facts.transfers if t.cents >= 100_000]
        gathered = [t.hour // 24 for t in large if t.target == 0 and t.source in young]
        paid = [t.hour // 24 for t in large if t.source == 0 and t.target in young]
        assert (facts.accounts[0].age, min(gathered), max(gathered)) == (200, 0, 5)
        assert len(paid) >= 3
        assert set(paid) <= set(range(6, 11))


def test_a_mixed_cases_category_is_the_one_that_carries_more_money():
    for case in (case for case in generate("v1.2") if case.kind == "mixed_struct_layer"):
        fired, transfers = judge(case.facts).fired, case.facts.transfers
        cash = sum(transfers[place].cents for place in fired["STRUCT-01"])
        chain = max(transfers[place].cents for place in fired["LAYER-01"])
        assert case.category == ("structuring" if cash > chain else "layering")


def test_demonstrations_share_nothing_with_the_test_cases():
    def payments(cases):
        return {
            (t.hour, t.cents) for case in cases for t in case.facts.transfers if t.payment_format != "Cash"
        }

    assert not payments(demonstrations()) & payments(generate("v1.2"))
    assert {case.category for case in demonstrations()} == {
        "structuring",
        "layering",
        "mule_network",
        "normal",
    }
