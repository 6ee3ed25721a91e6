"""A twin's text must be what the writers give for a ledger that really differs in that way."""

import re
from random import Random

import numpy as np
import pytest

from aml_compact_pipeline.contexts import Surface, control_for, without
from aml_compact_pipeline.contexts.twins.surface import SCALE
from aml_compact_pipeline_tests.contexts.ledgers import contexts_of, ledger_of, node_ledger, pay
from aml_compact_pipeline_tests.contexts.periods import by_week, random_payments

FORMATS = ["focused", "valued", "compact", "typed"]
# A user's own words, which look like an alias, an amount and a format.
ODD = "A2 paid 10.50 by Wire"


def payments(seed, formats=("ACH", "Wire")):
    """The first is the target. Every account deals with one of its two, and no times are tied."""
    random = Random(seed)
    ends = [
        (0, 1),
        *(random.sample([random.randrange(2), random.randrange(2, 7)], 2) for _ in range(9)),
        (0, 1),
    ]
    return [
        pay(minute, *pair, random.randrange(100, 10**6) / 100, payment_format=formats[minute % 2])
        | {"payment_currency": random.choice(["Euro", "Yen"])}
        for minute, pair in zip(random.sample(range(0, 11 * 181, 181), 11), ends, strict=True)
    ]


def case_of(ledger, row=0, **settings):
    contexts = contexts_of(ledger, [row], **settings)
    return contexts.cases["graph_text"][0].as_py(), contexts.transfers.to_pandas()


def twin(kind, text, transfers):
    return getattr(Surface.of(transfers, {}), kind)(text, transfers, Random(0))


def renamed(text, names):
    return re.sub(r"\bA\d+\b", lambda found: names[found[0]], text)


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("seed", range(3))
def test_larger_amounts_and_other_formats_are_those_of_such_a_ledger(form, seed):
    own = payments(seed, ("ACH", ODD))
    text, transfers = case_of(ledger_of(own), format=form)
    larger = [each | {"amount_paid": round(SCALE * each["amount_paid"], 2)} for each in own]
    assert twin("scale", text, transfers) == case_of(ledger_of(larger), format=form)[0] != text
    assert twin("format", text, transfers) == case_of(ledger_of(payments(seed, (ODD, "ACH"))), format=form)[0]


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("seed", range(6))
def test_a_text_without_transfers_is_that_of_a_ledger_without_them(form, seed):
    own = payments(seed)
    text, transfers = case_of(ledger_of(own, layout="own"), format=form)
    gone = Random(seed).sample(range(1, len(own)), 3 + seed)
    taken = transfers["row"].isin(gone).to_numpy()
    real, shown = case_of(
        ledger_of([each for at, each in enumerate(own) if at not in gone], layout="own"), format=form
    )
    ends = (table[["source", "target"]].to_numpy().ravel() for table in (shown, transfers[~taken]))
    expected = renamed(real, dict(zip(*ends, strict=True)))
    assert sorted(without(text, transfers, taken).split("\n")) == sorted(expected.split("\n"))


@pytest.mark.parametrize("form", FORMATS)
def test_aliases_change_one_to_one_and_the_explained_one_stays(form):
    text, transfers = case_of(ledger_of(payments(0, ("ACH", ODD)), layout="own"), format=form)
    other = twin("aliases", text, transfers)
    assert other.count(ODD) == text.count(ODD) > 0
    pairs = set(zip(*(re.findall(r"\bA\d+", each.replace(ODD, "")) for each in (text, other)), strict=True))
    assert len(pairs) == len(dict(pairs)) == len({new for _, new in pairs}) > 4
    assert [old for old, new in pairs if old == new] == ["A1"]


def test_real_account_numbers_are_exchanged_too():
    text, transfers = case_of(ledger_of(payments(0)), format="typed")
    other = twin("aliases", text, transfers)
    nodes = [{line for line in each.split("\n") if "(type: " in line} for each in (text, other)]
    assert nodes[0] == nodes[1] and '"7"/"0" transfers_to "7"/"1"' not in other


@pytest.mark.parametrize("form", FORMATS)
def test_lines_change_places_unless_only_their_order_tells_which_came_first(form):
    text, transfers = case_of(ledger_of(payments(1)), format=form)
    other = twin("order", text, transfers)
    assert other != text and sorted(other.split("\n")) == sorted(text.split("\n"))
    text, transfers = case_of(ledger_of([each | {"minute": 0} for each in payments(1)]), format=form)
    assert twin("order", text, transfers) == text


def test_the_control_takes_as_many_benign_transfers_from_the_same_accounts():
    own = [pay(0, 0, 1), pay(1, 1, 2), pay(2, 3, 0), pay(3, 1, 4), pay(4, 5, 0), pay(5, 4, 6), pay(6, 1, 7)]
    _, transfers = case_of(ledger_of(own))
    transfers["is_illicit"] = transfers["row"].isin([0, 1, 2, 6])
    evidence = transfers["row"].isin([1, 2]).to_numpy()
    for seed in range(5):
        assert set(transfers["row"][control_for(transfers, evidence, Random(seed))]) == {3, 4}
    assert control_for(transfers, transfers["row"].isin([1, 2, 3, 6]).to_numpy(), Random(0)) is None


def test_a_periods_sums_grow_with_its_lines_and_its_counts_stay():
    own = random_payments()
    text, transfers = case_of(by_week(own), 40)
    larger = case_of(by_week([each | {"amount_paid": SCALE * each["amount_paid"]} for each in own]), 40)[0]
    numbers = (
        np.array(re.findall(r"\d+(?:\.\d+)?", each), float)
        for each in (twin("scale", text, transfers), larger)
    )
    # A mean is known only as it was rounded.
    assert next(numbers) == pytest.approx(next(numbers), rel=0.005)


def test_a_nodes_features_are_no_amounts():
    text, transfers = case_of(node_ledger(6, [(1, 0), (2, 1), (0, 3), (4, 3)], features=8))
    changed = {
        kind for kind in ("aliases", "order", "scale", "format") if twin(kind, text, transfers) != text
    }
    assert changed == {"aliases", "order"}
