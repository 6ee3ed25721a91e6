from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.golden.case import Account, Facts, Payment
from aml_compact_pipeline.golden.rules import RULES, Verdict, judge
from aml_compact_pipeline.golden.versions import generate

CASES = generate("v1.2")


def fired(transfers, age=1000, payment_format="Wire"):
    """Transfers are (hour, source, target, dollars), and the subject is account 0."""
    listed = [Payment(*ends, round(100 * dollars), payment_format) for *ends, dollars in transfers]
    return judge(Facts((Account("personal", age),) * 10, tuple(listed))).fired


@pytest.mark.parametrize(
    ("hour", "dollars", "fires"),
    [(168, 9900, True), (168, 8000, True), (169, 9000, False), (168, 9900.01, False), (168, 7999.99, False)],
)
def test_structuring_at_its_edges(hour, dollars, fires):
    deposits = [(0, 1, 0, 9000), (1, 1, 0, 50), (2, 1, 0, 9000), (hour, 1, 0, dollars)]
    assert fired(deposits, payment_format="Cash") == ({"STRUCT-01": [0, 2, 3]} if fires else {})
    assert fired(deposits) == {}


@pytest.mark.parametrize(
    ("last", "fires"),
    [
        ((96, 2, 3, 8500), True),
        ((97, 2, 3, 8500), False),
        ((96, 2, 3, 8499.99), False),
        ((96, 2, 3, 10_000.01), False),
        ((96, 4, 3, 8500), False),
    ],
)
def test_layering_at_its_edges(last, fires):
    assert fired([(0, 1, 0, 10_000), (48, 0, 2, 10_000), last]) == ({"LAYER-01": [0, 1, 2]} if fires else {})


def test_a_chain_among_others_is_not_the_subjects():
    assert fired([(0, 1, 2, 9000), (1, 2, 3, 9000), (2, 3, 4, 9000)]) == {}


@pytest.mark.parametrize(
    ("age", "sender", "dollars", "fires"),
    [(30, 3, 1000, True), (31, 3, 1000, False), (30, 2, 1000, False), (30, 3, 999.99, False)],
)
def test_a_young_account_at_its_edges(age, sender, dollars, fires):
    credits = [(0, 1, 0, 2000), (1, 2, 0, 2000), (2, sender, 0, dollars)]
    assert fired(credits, age) == ({"MULE-01": [0, 1, 2]} if fires else {})


def test_pass_through_needs_two_credits_each_with_its_own_debit():
    start = [(0, 1, 0, 1000), (1, 2, 0, 1000), (2, 0, 3, 900)]
    assert fired(start) == {}
    assert fired([*start, (25, 0, 3, 850)]) == {"MULE-02": [0, 1, 2, 3]}
    assert fired([*start, (26, 0, 3, 850)]) == {}


@pytest.mark.parametrize(
    ("last", "fires"),
    [
        ((172, 0, 7, 600), True),
        ((173, 0, 7, 600), False),
        ((172, 0, 6, 600), False),
        ((172, 0, 7, 599), False),
    ],
)
def test_fan_in_then_fan_out_at_its_edges(last, fires):
    transfers = [*((n, n, 0, 900) for n in (1, 2, 3, 4)), (50, 0, 5, 600), (60, 0, 6, 600), last]
    assert fired(transfers) == ({"MULE-03": list(range(7))} if fires else {})


@given(st.sampled_from(CASES))
def test_the_transfers_that_a_rule_names_are_enough_to_fire_it(case):
    for rule, places in judge(case.facts).fired.items():
        named = replace(case.facts, transfers=tuple(case.facts.transfers[place] for place in places))
        assert judge(named).fired[rule] == list(range(len(places)))


@pytest.mark.parametrize("rule", RULES)
def test_switching_a_rule_off_loses_cases_that_only_it_finds(rule):
    verdicts = [judge(case.facts) for case in CASES if case.label]
    assert any(verdict.prediction and not verdict.without([rule]).prediction for verdict in verdicts)


def test_the_first_rule_names_the_category_and_an_unknown_one_is_refused():
    verdict = Verdict({"LAYER-01": [1], "STRUCT-01": [0]})
    assert (verdict.category, verdict.without(["STRUCT-01"]).category) == ("structuring", "layering")
    assert verdict.without(RULES).category == "normal"
    with pytest.raises(UserError, match="MULE-9"):
        verdict.without(["MULE-9"])
