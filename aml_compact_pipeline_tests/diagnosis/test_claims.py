import pytest
from hypothesis import given
from hypothesis import strategies as st

from aml_compact_pipeline.answers.parser import parse_answer
from aml_compact_pipeline.diagnosis.claims import LONGEST_TEXT, ClaimReader
from aml_compact_pipeline.diagnosis.lexical import plain
from aml_compact_pipeline_tests.scoring.hostile import hostile

ALIASES = ClaimReader(["A1", "A2"], ["Euro", "US Dollar"])


def cited(text, reader=ALIASES):
    return "; ".join(
        c.text.replace(" → ", ">") for c in reader.read(text) if c.kind != "account" and c.asserted
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("A1 sent 12,345.67 Euro to A2.", "A1>A2 12,345.67 Euro"),
        ("**A1** paid `A2` 500 Euro.", "A1>A2 500 Euro"),
        (
            "A1 received about 12k from A3 and forwarded $11,900 to A2, which then paid A5.",
            "A3>A1 12k; A1>A2 11,900; A2>A5",
        ),
        ("A1 sends a large payment of 7,000 Euro via ACH to A2", "A1>A2 7,000 Euro"),
        ("A1 sent money to A2, A3 and A4 within 3.5 hours (fan‑out).", "A1>A2; A1>A3; A1>A4; fan-out"),
        ("A3, A4 and A5 send funds to A1", "A3>A1; A4>A1; A5>A1"),
        ("A1 received 500.00 from A3 and A4", "A3>A1; A4>A1; 500.00"),
        ("A1 -> A2 → A3 --> A1 is a cycle", "A1>A2; A2>A3; A3>A1; cycle"),
        ("-2d4h A3>A1 2848.96 Euro ACH", "A3>A1 2848.96 Euro"),
        ("A1>A2 100.00, A2>A3 90.00", "A1>A2 100.00; A2>A3 90.00"),
        ("500.00 US Dollars from A1 to A2 and 400.00 from A2 to A3", "A1>A2 500.00 US Dollars; A2>A3 400.00"),
        ("from A1 to A2 (500.00), from A2 to A3 (400.00)", "A1>A2 500.00; A2>A3 400.00"),
        ("A2 received two transfers from A1 and transfers 500.00 to A3", "A1>A2; A2>A3 500.00"),
        ("A1 made a large payment of 500.00 to A2", "A1>A2 500.00"),
        ("A1 sent to A2 and A3 sent to A4", "A1>A2; A3>A4"),
        ("A1 sent 5,000 to A2, and the funds moved to A3", "A1>A2 5,000"),
        ("Conclusion: Not Suspicious, as A1 paid A2\nPattern: gather_scatter", "A1>A2; gather-scatter"),
        ("There is no cycle, but A1 fans out.", "fan-out"),
        ("A1 did not send 5,000 to A2. If A2 paid A1 it would be a cycle. Is it a fan-in?", ""),
        ("Cycle: none. **Self-loop:** not present. Fan-in pattern - no", ""),
        ("A supply chain with a monthly cycle", ""),
        ("A2 is paid 500.00 by A1 and sends money to A3", "500.00"),
        ("A1 sent funds to A2 (which had paid A3) and to A4", "A1>A2; A2>A3"),
        ("A cycle is not present. Fan-in requires many senders.", ""),
        ("A1 is similar to A2. Accounts A3 to A9 are new. A2 was paid by A1. A3 and A4 paid A5 and A6.", ""),
        ("A1 sent 1,200 transfers, 45.25% of them in 2.50 hours; probability 0.85 on 2022-09-01", ""),
    ],
)
def test_reads_what_is_asserted(text, expected):
    assert cited(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        '"07"/"C0FFEE001" transfers_to "3"/"123456789" (amount: 12.50 Euro, time: 2030-01-01T00:20:00)',
        "Account C0FFEE001 sent 12.50 Euro to 3/123456789.",
    ],
)
def test_reads_the_paper_format_s_names(text):
    assert cited(text, ClaimReader(['"07"/"C0FFEE001"'], ["Euro"])) == "C0FFEE001>123456789 12.50 Euro"


def test_a_short_account_number_is_not_taken_from_a_count():
    reader = ClaimReader(['"7"', '"1234"'], [])
    claims = reader.read('In 3 days account 77 sent 12.50 Euro to "1234".')
    assert [claim.text for claim in claims] == ["77", "1234", "77 → 1234 12.50 Euro"]


WORDS = "A1 A2 A3 sent received paid to from and , -> which 1,000 12k 9" + "9" * 400 + " $ . not Euro \ue000"


@given(st.lists(st.sampled_from(WORDS.split()) | st.text(max_size=3), max_size=30))
def test_any_text_yields_only_accounts_that_it_names(words):
    text = " ".join(words)
    assert all(account in text for claim in ALIASES.read(text) for account in claim.accounts)


def test_a_long_text_is_read_at_both_ends_and_no_further():
    middle = "".join(f"A5 paid A{n}. " for n in range(10, 30_000))
    claims = cited(f"A1 paid A2. {middle}A3 paid A4.").split("; ")
    assert (claims[0], claims[-1]) == ("A1>A2", "A3>A4") and len(claims) < LONGEST_TEXT / 10


def test_an_endless_clause_yields_few_claims():
    payers = ", ".join(f"A{n}" for n in range(300))
    assert len(ALIASES.read(payers + "".join(f" and paid A{n}" for n in range(300, 9000)))) < 1000
    assert cited("A1 -> A2 -> " * 100_000) == "A1>A2; A2>A1"


def test_no_hostile_text_crashes_a_reader():
    for seed in range(250):
        text = hostile(seed, 1500)
        assert all(account in plain(text) for claim in ALIASES.read(text) for account in claim.accounts)
        for cut_short in (False, True):
            answer = parse_answer(text, ["cycle"], cut_short=cut_short)
            assert (answer.prediction is None) != (answer.status is None)
