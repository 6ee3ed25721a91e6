"""Files that can be read cell by cell, and would still give a wrong result."""

import numpy as np
import pandas as pd
import pytest

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.sheets import sheet
from aml_compact_pipeline_tests.sources.made_up import MAPPING, read_own, read_text, traffic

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
    monkeypatch.setattr(sheet, "read_head", lambda path, _: (path.read_bytes()[:2000], 300))
    with pytest.raises(UserError, match="holds bookings"):
        statement(tmp_path, way=["Debit"] * 290 + ["Credit"] * 10)


def test_only_the_user_can_say_that_rows_like_bookings_are_transfers(tmp_path):
    columns = {"sum": SIGNED, "side": np.where(OUT, "Dr", "Cr"), "settings": {"negative_amounts": "absolute"}}
    for read, mapping in ((statement, STATEMENT), (ledger, MAPPING)):
        with pytest.raises(UserError, match=r"signed amounts.*rows_are_transfers"):
            read(tmp_path, mapping, **columns)
        assert not read(tmp_path, mapping + "rows_are_transfers = true", **columns).info.warnings
    with pytest.raises(UserError, match="a direction in 'side'"):
        ledger(tmp_path, MAPPING.replace('"from"', '"x"'), x=T.sender, side=columns["side"])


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
