import re
from dataclasses import replace

import networkx as nx
import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aml_compact_pipeline.contexts.settings import PAPER
from aml_compact_pipeline.contexts.tokens import estimate_tokens
from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.ledger import ACCOUNTS
from aml_compact_pipeline.prompts.invariants import target_marks
from aml_compact_pipeline_tests.contexts.ledgers import contexts_of, ledger_of, pay, small_ledgers, texts_of

WAYS = [
    {"token_budget": 220},
    {"token_budget": 220, "selector": "two_hop", "neighbours": 2},
    {"token_budget": 400, "format": "typed"},
    PAPER | {"neighbours": 2},
]
ways = st.sampled_from(WAYS)


def test_a_compact_text_in_full():
    payments = [
        pay(0, "x", "y", 1200.5, payment_format="ACH"),
        pay(-3000, "w", "x", 0.012345, payment_currency="Bitcoin"),
        pay(75.5, "y", "z", 10, amount_received=1054, receiving_currency="Yen", payment_format="giro"),
        pay(5, "far", "away"),
    ]
    assert texts_of(ledger_of(payments), [0])[0].splitlines() == [
        "Transfers (time from the target, sender>receiver, amount):",
        "-2d2h A3>A1 0.012345 Bitcoin Wire",
        "0 A1>A2 1200.50 Euro ACH [TARGET]",
        '+1h15m A2>A4 10.00 Euro "giro", received 1054.00 Yen',
        "Total listed: 1210.50 Euro, 0.012345 Bitcoin",
        "These accounts have no other transfers.",
    ]


def test_a_typed_text_in_full():
    payments = [
        pay(0, "x", "y", target_bank="9"),
        pay(1500, "y", "x", 5, source_bank="9", payment_currency="Yen"),
    ]
    assert texts_of(ledger_of(payments), [0], **PAPER)[0].splitlines() == [
        "Nodes:",
        '"7"/"x" (type: account)',
        '"9"/"y" (type: account)',
        '"7" (type: bank)',
        '"9" (type: bank)',
        "Edges:",
        '"7"/"x" belongs_to "7"',
        '"9"/"y" belongs_to "9"',
        '"7"/"x" transfers_to "9"/"y" (amount: 100.00 Euro, format: Wire, time: 2024-03-01T00:00:00) '
        "[TARGET]",
        '"9"/"y" transfers_to "7"/"x" (amount: 5.00 Yen, format: Wire, time: 2024-03-02T01:00:00)',
        "Summary:",
        "Accounts: 2",
        "Banks: 2",
        "Transfers: 2",
        "Time span: 1d1h",
        "Total paid: 100.00 Euro, 5.00 Yen",
    ]


@given(small_ledgers, ways, st.booleans())
def test_text_rows_and_transfers_agree_and_fit(payments, way, past_only):
    contexts = contexts_of(ledger_of(payments), past_only=past_only, **way)
    transfers = contexts.transfers.to_pandas().groupby("case_row")
    for row, shown, text in zip(*contexts.cases.to_pydict().values(), strict=True):
        listed = transfers.get_group(row)
        assert target_marks(text) == 1 and len(set(shown)) == len(shown)
        assert estimate_tokens(text) <= (way["token_budget"] or np.inf)
        assert listed["row"].tolist() == shown and listed["row"][listed["is_target"]].tolist() == [row]
        minutes = [payments[each]["minute"] - payments[row]["minute"] for each in shown]
        assert (listed["seconds"] / 60).tolist() == minutes == sorted(minutes)
        lines = re.findall(r"^(?:[-+0]\S* (A\d+)>(A\d+) |(\S+) transfers_to (\S+) )", text, re.MULTILINE)
        assert [tuple(filter(None, line)) for line in lines] == list(
            listed[["source", "target"]].itertuples(False)
        )
        named = {
            (payments[r][e], n) for e in ("source", "target") for r, n in zip(shown, listed[e], strict=True)
        }
        assert len(named) == len(dict(named)) == len({called for _, called in named})


@given(small_ledgers, ways, st.randoms(use_true_random=False))
def test_file_order_changes_no_byte(payments, way, random):
    order = random.sample(range(len(payments)), len(payments))
    shuffled = ledger_of([payments[row] for row in order])
    assert texts_of(shuffled, **way) == texts_of(ledger_of(payments), order, **way)


@given(small_ledgers, ways, st.randoms(use_true_random=False))
def test_labels_and_other_cases_change_no_byte(payments, way, random):
    def marks():
        label = random.choice([0, 1, None])
        known = (
            {"typology": random.choice(["cycle", "mine"]), "attempt": random.randrange(3)} if label else {}
        )
        return {"label": label, "own_score": random.random(), "alert": random.randrange(2), **known}

    labelled = ledger_of([payment | marks() for payment in payments], typologies=["cycle", "mine"])
    rows = random.sample(range(len(payments)), (len(payments) + 1) // 2)
    everything = texts_of(ledger_of(payments), **way)
    assert texts_of(labelled, rows, **way) == [everything[row] for row in rows]


@given(small_ledgers, ways)
def test_past_only_cannot_tell_that_later_transfers_exist(payments, way):
    earlier = [payments[0], *(each for each in payments[1:] if each["minute"] <= payments[0]["minute"])]
    assert texts_of(ledger_of(payments), [0], past_only=True, **way) == texts_of(
        ledger_of(earlier), [0], **way
    )


@given(small_ledgers)
def test_two_hops_match_networkx(payments):
    graph = nx.Graph((each["source"], each["target"]) for each in payments)
    shown = contexts_of(ledger_of(payments), **PAPER).cases["context_rows"].to_pylist()
    for target, rows in zip(payments, shown, strict=True):
        near = nx.ego_graph(graph, target["source"], radius=2)
        assert set(rows) == {
            r for r, each in enumerate(payments) if each["source"] in near and each["target"] in near
        }


def test_two_hops_draw_fifty_neighbours_by_seed_and_keep_the_target():
    ledger = ledger_of([pay(minute, "hub", minute) for minute in range(500)])
    draws = [
        set(contexts_of(ledger, [3], seed=seed, **PAPER).cases["context_rows"][0].as_py())
        for seed in (0, 0, 1)
    ]
    assert draws[0] == draws[1] != draws[2]
    assert all(3 in rows and len(rows - {3}) in (49, 50) for rows in draws)


@given(small_ledgers)
def test_what_is_left_out_is_counted_exactly(payments):
    contexts = contexts_of(ledger_of(payments), [0], token_budget=170)
    shown, text = (contexts.cases[name][0].as_py() for name in ("context_rows", "graph_text"))
    accounts = {payments[row][end] for row in shown for end in ("source", "target")}
    rest = [each for row, each in enumerate(payments) if row not in shown]
    stated = re.findall(r"sent (\d+), received (\d+)", text.splitlines()[-1])
    for column, end in enumerate(("source", "target")):
        assert sum(int(pair[column]) for pair in stated) == sum(each[end] in accounts for each in rest)


@pytest.mark.parametrize(
    "attempt",
    [
        [(step, (step + 1) % 10) for step in range(10)],
        [(0, middle) for middle in range(1, 6)] + [(middle, 9) for middle in range(1, 6)],
        [(payer, 0) for payer in range(1, 6)] + [(0, paid) for paid in range(6, 10)],
    ],
    ids=["cycle", "scatter-gather", "gather-scatter"],
)
def test_an_attempt_outranks_routine_payments(attempt):
    rng = np.random.default_rng(0)
    payments = [pay(300 * step, *pair, 9000 - 50 * step) for step, pair in enumerate(attempt)]
    for account in range(10):
        for shop in range(4):
            amount = float(rng.integers(5, 500))
            minutes = rng.integers(-5000, 8000, 6).tolist()
            payments += [pay(minute, account, f"shop {account} {shop}", amount) for minute in minutes]
    shown = contexts_of(ledger_of(payments), [3], token_budget=800).cases["context_rows"][0].as_py()
    assert set(range(len(attempt))) <= set(shown) and len(shown) < 40


def test_repeated_payments_take_one_line():
    payments = [pay(0, "a", "b"), *(pay(60 * hour, "b", "c", 10.1) for hour in range(1, 101))]
    contexts = contexts_of(ledger_of(payments), [0], token_budget=200)
    listed = len(contexts.cases["context_rows"][0]) - 1
    rest = 100 - listed
    line = f"Repeated: A2>A3 {rest} more, +{listed + 1}h to +4d4h, total {rest * 10.1:.2f} Euro"
    assert line in contexts.cases["graph_text"][0].as_py().splitlines()


@pytest.mark.parametrize("budget", [200, 1500])
def test_a_hub_of_169_000_transfers_fits_and_is_summarised(budget):
    one, rows = ledger_of([pay(0, "hub", "x")]), np.arange(169_000)
    table = one.transactions.take(rows * 0)
    table = table.set_column(0, "timestamp", pa.array(rows // 12 * 60_000_000, pa.timestamp("us")))
    table = table.set_column(2, "target", pa.array(1 + rows % 14_000, pa.int32()))
    accounts = pa.table([["7"] * 14_001, list(map(str, range(14_001)))], schema=ACCOUNTS)
    ledger = replace(one, transactions=table, accounts=accounts)
    texts = texts_of(ledger, [0, 80_000, 168_999], token_budget=budget)
    assert all(0.7 * budget < estimate_tokens(text) <= budget for text in texts)
    assert all("Hub: A1 sent 169000 to 14000 accounts, received 0 from 0" in text for text in texts)
    assert "Hub: A1 sent 1200 to 1200 " in texts_of(ledger, [1190], token_budget=budget, past_only=True)[0]


def test_a_budget_too_small_is_refused_with_one_that_works():
    ledger = ledger_of(
        [pay(0, "a", "b"), pay(1, "c", "d", 123456789.25, payment_format="a long name indeed")]
    )
    with pytest.raises(UserError, match="too small for a target") as refusal:
        texts_of(ledger, token_budget=20)
    needed = int(re.search(r"token_budget=(\d+)", str(refusal.value))[1])
    assert max(map(estimate_tokens, texts_of(ledger, token_budget=needed))) == needed


@pytest.mark.parametrize("way", WAYS)
def test_a_mapped_ledger_shows_aliases_and_the_past_only(way):
    banks = {"source_bank": "SECRET BANK", "target_bank": "SECRET BANK"}
    payments = [pay(step, f"SECRET{step}", f"SECRET{step + 1}", label=step % 2, **banks) for step in range(6)]
    contexts = contexts_of(ledger_of(payments, layout="own"), [4, 5], np.array([0, 0, 0, 1, 2, 2]), **way)
    tables = [contexts.cases, contexts.transfers, contexts.demonstrations]
    assert all(len(table) and "SECRET" not in str(table.to_pylist()) for table in tables)
    assert max(contexts.transfers["seconds"].to_pylist()) == 0


@pytest.mark.parametrize("way", WAYS)
def test_a_ledger_without_bank_currency_or_format(way):
    blank = dict.fromkeys(("source_bank", "target_bank", "payment_currency", "payment_format"), "")
    (text,) = texts_of(
        ledger_of([pay(0, "a", "b", **blank), pay(1, "b", "c", label=None, **blank)]), [0], **way
    )
    assert text.count("100.00") == 2 and "200.00" in text
    assert not re.search(r'  | $|""|belongs_to|format', text, re.MULTILINE)


def test_evidence_recall_averages_over_cases_that_have_any():
    marks = {"label": 1, "typology": "stack"}
    payments = [
        pay(n, a, b, attempt=k, **marks)
        for n, (a, b, k) in enumerate([(1, 2, 0), (2, 3, 0), (4, 5, 0), (6, 7, 1)])
    ]
    summary = contexts_of(ledger_of(payments)).summary
    assert (summary["evidence_cases"], summary["evidence_recall"]) == (3, round((0.5 + 0.5 + 0) / 3, 4))
