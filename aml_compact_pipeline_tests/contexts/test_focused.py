from hypothesis import given
from hypothesis import strategies as st

from aml_compact_pipeline.contexts.tokens import estimate_tokens
from aml_compact_pipeline.release.variants import render_variant
from aml_compact_pipeline_tests.contexts.ledgers import contexts_of, ledger_of, pay, small_ledgers
from aml_compact_pipeline_tests.contexts.test_valued import DAY, STORY


def shown(payments, **settings):
    settings = {"format": "focused"} | settings
    return set(contexts_of(ledger_of(payments), [0], **settings).cases["context_rows"][0].as_py())


def topics(payments, **settings):
    return set(contexts_of(ledger_of(payments), [0], **{"format": "focused"} | settings).conventions)


def test_a_hub_has_few_lines_even_in_the_targets_format():
    fees = [pay(minute, "hub", f"x{minute}") for minute in range(300)]
    onward = [pay(100, "hub", "a"), pay(110, "a", "b"), pay(120, "b", "c")]
    assert len(shown(onward + fees, format="valued")) > 50
    assert shown(onward + fees) >= {0, 1, 2} and len(shown(onward + fees)) == 3 + 6
    assert len(shown([onward[1], onward[0], onward[2], *fees])) == 3 + 1


def test_an_account_that_is_merely_old_is_no_hub():
    daily = [pay(day * DAY, "a", f"x{day}") for day in range(300)]
    assert len(shown([pay(150 * DAY + 1, "a", "b"), *daily])) > 50


def test_a_sum_is_followed_through_other_formats_currencies_and_old_pairs():
    formats = ["Wire", "Cash", "Cheque", "ACH", "Cash"]
    money = [
        (9000.0, "US Dollar"),
        (7500.0, "Euro"),
        (900_000.0, "Yen"),
        (8400.0, "US Dollar"),
        (7000.0, "Euro"),
    ]
    chain = [
        pay(9 * DAY + 90 * hop, hop, hop + 1, amount, payment_currency=currency, payment_format=formats[hop])
        for hop, (amount, currency) in enumerate(money)
    ]
    history = [
        pay(day * DAY, hop, hop + 1, 40.0, payment_format="Cash") for day in range(5) for hop in range(5)
    ]
    others = [pay(9 * DAY + 7 * n, n % 3, f"x{n}", 30.0) for n in range(60)]
    ledger = chain + history + others
    assert shown(ledger, token_budget=400) >= set(range(5))
    assert not shown(ledger, token_budget=400, format="valued") >= set(range(5))


def test_only_the_conventions_that_hold_are_stated():
    always = {"lines", "selection"}
    assert topics([pay(1, "a", "b")]) == always
    assert topics([pay(1, "a", "b"), pay(2, "a", "a")]) == always | {"own"}
    assert topics([pay(1, "a", "b", receiving_currency="Yen")]) == always
    assert topics([pay(0, "a", "b"), pay(DAY, "b", "c")]) == always | {"dates"}
    assert topics(STORY) == always | {"values", "conversion", "own"}
    assert topics(STORY, format="valued") == topics(STORY, format="compact") == set()
    for past_only in (False, True):
        said = contexts_of(ledger_of(STORY), [0], format="focused", past_only=past_only).conventions
        assert ("Nothing after" in said["lines"]) == past_only


def test_every_variant_and_split_states_them(release):
    sentence = release.manifest.conventions["conversion"]
    case = release.cases["case_id"][:1]
    for variant in ("zero-shot", "few-shot", "json"):
        assert render_variant(release, variant, case, stated=True)["prompt"][0].count(sentence) == 1
    for split in release.splits:
        assert release.split(split).cases["prompt"].str.contains(sentence, regex=False).all()


@given(small_ledgers, st.booleans(), st.sampled_from([110, 200, 1500]))
def test_a_case_fits_hangs_together_and_keeps_to_the_past(payments, past_only, budget):
    cases = contexts_of(ledger_of(payments), format="focused", past_only=past_only, token_budget=budget).cases
    for own, case in zip(payments, cases.to_pylist(), strict=True):
        listed = [payments[row] for row in case["context_rows"]]
        assert estimate_tokens(case["graph_text"]) <= budget and len(set(case["context_rows"])) == len(listed)
        assert not past_only or max(each["minute"] for each in listed) == own["minute"]
        reached = {own["source"], own["target"]}
        for each in listed * len(listed):
            if reached & (ends := {each["source"], each["target"]}):
                reached |= ends
        assert all(each["source"] in reached for each in listed)
