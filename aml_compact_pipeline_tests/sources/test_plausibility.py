"""Files that can be read cell by cell, and would still give a wrong result."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.sheets import sheet
from aml_compact_pipeline.sampling.partitions import assign_partitions
from aml_compact_pipeline.sampling.periods import period_warnings
from aml_compact_pipeline_tests.sources.made_up import MAPPING, amlsim, read_own, read_text, traffic

T = traffic(300)
OUT = np.arange(300) % 2 == 0
SIGNED = np.where(OUT, -T.amount, T.amount)
STATEMENT = MAPPING.replace('"from"', '"Account"').replace('"to"', '"Counterparty"')


def ledger(folder, mapping=MAPPING, settings=None, **columns):
    plain = {"when": T.time, "from": T.sender, "to": T.receiver, "sum": T.amount, "bad": T.illicit}
    return read_own(folder, mapping, settings=settings, **plain | columns)


def statement(folder, mapping=STATEMENT, **columns):
    frame = {
        "when": T.time,
        "Account": T.sender,
        "Counterparty": T.receiver,
        "sum": T.amount,
        "bad": T.illicit,
    }
    settings = columns.pop("settings", {})
    return read_text(folder, pd.DataFrame(frame | columns).to_csv(index=False), mapping=mapping, **settings)


@pytest.mark.parametrize("mapping", [STATEMENT, None], ids=["mapped", "unmapped"])
@pytest.mark.parametrize(
    ("columns", "evidence"),
    [
        (
            {"sum": SIGNED, "D/C": np.where(OUT, "D", "C")},
            "signed amounts, a direction in 'D/C' and a counter",
        ),
        ({"CdtDbtInd": np.where(OUT, "DBIT", "CRDT")}, "a direction in 'CdtDbtInd'"),
        ({"sum": SIGNED}, "signed amounts and a counterparty in 'Counterparty'"),
        ({"Paid out": T.amount.where(OUT), "Paid in": T.amount.where(~OUT)}, "'Paid out' and 'Paid in'"),
    ],
)
def test_bookings_are_refused(tmp_path, mapping, columns, evidence):
    with pytest.raises(UserError, match=f"holds bookings, not transfers.*{evidence}.*payer to the payee"):
        statement(tmp_path, mapping, **columns)


def test_bookings_sorted_by_direction_are_found_past_the_first_rows(tmp_path, monkeypatch):
    monkeypatch.setattr(sheet, "MAX_LINE_BYTES", 2000)
    monkeypatch.setattr(sheet, "read_head", lambda path: (path.read_bytes()[:2000], 1.0))
    with pytest.raises(UserError, match="holds bookings"):
        statement(tmp_path, way=["Debit"] * 290 + ["Credit"] * 10)


def test_dropping_the_signs_of_bookings_is_warned_of(tmp_path):
    columns = {"sum": SIGNED, "side": np.where(OUT, "Dr", "Cr"), "settings": {"negative_amounts": "absolute"}}
    for read in (statement, ledger):
        (warning,) = read(tmp_path, **columns).info.warnings
        assert "look like bookings" in warning and "signed amounts" in warning


def test_transfers_with_a_direction_or_a_kind_of_card_draw_no_warning(tmp_path):
    assert not ledger(tmp_path, direction=np.where(OUT, "outbound", "inbound")).info.warnings
    assert not statement(tmp_path, card_type=np.where(OUT, "debit", "credit")).info.warnings
    assert not statement(tmp_path, state=np.where(OUT, "D", "C"), side="Debit").info.warnings


@pytest.mark.parametrize(
    ("role", "columns", "warning"),
    [
        ("", {"from": T.index % 3}, "handful of accounts: 3 send"),
        ("", {"to": T.sender}, "100% of the rows, an account pays itself"),
        ("", {"to": "x" + T.receiver.astype(str)}, "No account both sends and receives"),
        ("", {"bad": ~T.illicit}, "wrong way round"),
        ("alert", {"x": T.illicit}, "equals the label"),
        ("payment_format", {"x": ["Wire"] * 290 + list("abcdefghij")}, "11 different values, 10 of them"),
    ],
)
def test_an_implausible_ledger_is_warned_of(tmp_path, role, columns, warning):
    (found,) = ledger(tmp_path, MAPPING + f'{role} = "x"' * bool(role), **columns).info.warnings
    assert warning in found


@pytest.mark.parametrize("role", ["typology", "payment_format", "currency"])
def test_a_category_of_nearly_unique_values_is_refused(tmp_path, role):
    names = [f"Mule ring, Zq {a}{b}" for a in "abcdefghijklmno" for b in "abcdefghijklmnopqrst"]
    with pytest.raises(UserError, match=f"column 'x' has .* free text.*Take {role} out") as refusal:
        ledger(tmp_path, MAPPING + f'{role} = "x"', x=names, bad=T.index < 20)
    assert "Zq" not in str(refusal.value)
    assert not ledger(tmp_path, MAPPING + f'{role} = "x"', x=names[:5] * 60, bad=T.index < 20).info.warnings


def warnings_of(minutes, method="file"):
    table = pa.table({"timestamp": pa.array(np.asarray(minutes, np.int64) * 60_000_000, pa.timestamp("us"))})
    return " ".join(period_warnings(table, assign_partitions(table, method)))


@pytest.mark.parametrize("shares", [(0.5, 0.5), (0.37, 0.23, 0.2, 0.2), (0.9, 0.1)])
def test_a_file_sorted_by_something_else_first_is_warned_of(shares):
    minutes = np.concatenate([np.linspace(0, 14_400, int(1000 * share)) for share in shares])
    later = np.mean(minutes.astype(int)[:600, None] > minutes.astype(int)[800:])
    assert f"same period: in {later:.0%} of pairs" in warnings_of(minutes)
    assert "partitions.method=time" in warnings_of(minutes) and not warnings_of(minutes, "time")


def test_newest_first_and_a_single_time_are_warned_of():
    assert "come before the training rows" in warnings_of(np.arange(100)[::-1])
    assert "Check that the time column" in warnings_of(np.zeros(100), "time")


def test_a_file_that_is_only_roughly_in_order_is_not():
    """As AMLworld is: unsorted half hours, and some rows written up to eight days ahead of their time."""
    rng = np.random.default_rng(0)
    minutes = np.sort(rng.integers(0, 480, 500_000)) * 30 + rng.integers(0, 30, 500_000)
    minutes += (rng.random(500_000) < 0.01) * rng.integers(0, 8 * 1440, 500_000)
    assert minutes[:300_000].max() > minutes[400_000:].min() and not warnings_of(minutes)


def test_a_build_warns_again_from_the_cache_and_on_the_card(home, cli):
    home.raw.mkdir(parents=True)
    shuffled = amlsim(traffic(800).assign(sender=lambda t: t.sender % 4)).sample(frac=1, random_state=0)
    shuffled.to_csv(home.raw / "x_Trans.csv", index=False)
    quick = ("--set", "boosters.seeds=[1]", "--set", "boosters.trees=5")
    said = [cli("build", "x", *quick)[2] for _ in range(2)]
    said += [next(home.releases.glob("x/*/README.md")).read_text()]
    said += [" ".join(json.loads(cli("inspect", "x", "--json")[1])["warnings"])]
    assert "reused" in said[1]
    for text in said:
        assert text.count("handful of accounts") == text.count("cover the same period") == 1
