"""A draft takes a column only if its name and its values both fit."""

import tomllib

import numpy as np
import pandas as pd
import pytest

from aml_compact_pipeline.inspection.draft import draft_mapping
from aml_compact_pipeline.sources.column_names import words_of
from aml_compact_pipeline.sources.layouts import UnknownLayout, open_source
from aml_compact_pipeline.sources.settings import SourceSettings
from aml_compact_pipeline_tests.sources.made_up import traffic

T = traffic(200)
FEW = np.arange(200) % 3
FLAG = T.illicit.astype(int)
CORE = {"time": T.time, "payer": T.sender, "payee": T.receiver, "amount": T.amount, "label": FLAG}


def draft(folder, columns, name="x.csv"):
    frame, path = pd.DataFrame(columns), folder / name
    frame.to_parquet(path) if name.endswith("parquet") else frame.to_csv(path, index=False)
    with pytest.raises(UnknownLayout) as unknown:
        open_source(path, None, SourceSettings())
    return draft_mapping(unknown.value.sheet)


def roles(folder, columns, **options):
    return tomllib.loads(draft(folder, columns, **options))["columns"]


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        (
            {"step": T.index, "loginsOrig": FEW, "daysInBankOrig": T.index, "nameOrig": T.sender,
             "loginsDest": FEW, "nameDest": T.receiver, "amt": T.amount, "isSAR": FLAG,
             "alertID": T.index - 1},
            ["step", "nameOrig", "nameDest", "amt", "isSAR"],
        ),
        (
            {"loaded_time": T.time, "valid_from": T.time[0], "source_app": "core", "side": "Debit",
             "account_no": T.sender, "counterparty_iban": T.receiver, "posted": T.time, "sum": T.amount,
             "label": FLAG},
            ["posted", "account_no", "counterparty_iban", "sum", "label"],
        ),
        (
            {"txndate": T.time, "senderaccountid": T.sender, "beneficiaryid": T.receiver,
             "transferamount": T.amount, "issuspicious": FLAG},
            ["txndate", "senderaccountid", "beneficiaryid", "transferamount", "issuspicious"],
        ),
        (
            {"ts": T.time, "source": T.kind, "from_acct": T.sender, "to_acct": T.receiver, "target": FLAG,
             "fee_amount": T.amount / 100, "amount_band": T.kind, "value": T.amount},
            ["ts", "from_acct", "to_acct", "value", "target"],
        ),
        (
            {"when": T.time, "source": T.kind, "destination": T.kind, "amount": T.kind, "fraud": T.amount},
            ["when", "", "", "", ""],
        ),
        (
            {"time": T.time, "account": T.sender, "counterparty": T.receiver, "amount": T.amount,
             "label": FLAG},
            ["time", "", "", "amount", "label"],
        ),
    ],
    ids=["counts", "systems", "run-together", "look-alikes", "nothing fits", "no direction"],
)  # fmt: skip
def test_the_five_roles(tmp_path, columns, expected):
    assert roles(tmp_path, columns) == dict(
        zip(("time", "sender", "receiver", "amount", "label"), expected, strict=True)
    )


def test_the_order_of_the_columns_changes_no_guess(tmp_path):
    columns = CORE | {
        "Payer Name": "Ann Other",
        "Value Date": T.time.dt.date,
        "Channel": T.kind,
        "Alerted": FLAG,
    }
    expected = dict(zip(("time", "sender", "receiver", "amount", "label"), CORE, strict=True))
    for seed in range(4):
        names = np.random.default_rng(seed).permutation(list(columns))
        found = roles(tmp_path, {name: columns[name] for name in names})
        assert found == expected | {"payment_format": "Channel", "alert": "Alerted"}


def test_columns_that_fit_alike_are_left_to_the_user(tmp_path):
    columns = {name: values for name, values in CORE.items() if name != "amount"}
    text = draft(tmp_path, columns | {"amount_eur": T.amount, "amount_usd": T.amount * 1.1})
    assert tomllib.loads(text)["columns"]["amount"] == "" and 'one of "amount_eur", "amount_usd"' in text


def test_a_date_and_a_time_of_day_are_taken_together(tmp_path):
    found = roles(tmp_path, CORE | {"time": T.time.dt.time, "Tag": T.time.dt.normalize()}, name="x.parquet")
    assert (found["date"], found["time"]) == ("Tag", "time")


def test_a_nested_column_does_not_stop_a_draft(tmp_path):
    assert roles(tmp_path, CORE | {"tags": [[1, 2]] * 200}, name="x.parquet")["sender"] == "payer"


@pytest.mark.parametrize(
    "values", [np.where(T.illicit, "fraud", "normal"), [f"rent {n}" for n in range(200)]]
)
def test_a_finding_or_free_text_is_no_payment_format(tmp_path, values):
    assert "payment_format" not in roles(tmp_path, CORE | {"type": values})


def test_a_draft_lists_common_labels_only(tmp_path):
    outcomes = ["Cleared"] * 150 + ["SAR"] * 29 + ["SAR on Zq Planted"] * 20 + ["Zq Other"]
    text = draft(tmp_path, CORE | {"label": outcomes})
    assert 'in a list: "Cleared", "SAR"\n' in text and "names: 2." in text and "Zq" not in text


@pytest.mark.parametrize(
    ("name", "words"),
    [("NAME_ORIG", "name orig"), ("amountofmoney", "amount money"), ("total", "total"), ("token", "token")],
)
def test_a_name_is_split_only_into_known_words(name, words):
    assert words_of(name) == set(words.split())
