"""Every saved form of a file gives the clean file's ledger."""

import csv
from datetime import datetime

import pandas as pd
import pytest

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.sheets import sheet
from aml_compact_pipeline.sources import codes
from aml_compact_pipeline.sources.datasets import raw_files
from aml_compact_pipeline.sources.read import read_dataset
from aml_compact_pipeline.sources.settings import SourceSettings
from aml_compact_pipeline_tests.small import build
from aml_compact_pipeline_tests.sources.made_up import FORMS, traffic


def read(files, **settings):
    return read_dataset(files, SourceSettings(**settings))


def as_text(path):
    return pd.read_csv(path, dtype=str)


@pytest.fixture(scope="module")
def real(shared_data):
    folder = shared_data / "amlworld"
    return {"transactions": folder / "HI-Slice_Trans.csv", "patterns": folder / "HI-Slice_Patterns.txt"}


@pytest.fixture(scope="module")
def made_up(tmp_path_factory):
    t = traffic(400)
    columns = {
        "Timestamp": t.time.dt.floor("h"), "From Bank": t.sender % 7, "Account": "0E" + t.sender.astype(str),
        "To Bank": t.receiver % 7, "Account.1": "0E" + t.receiver.astype(str), "Amount Received": t.amount,
        "Receiving Currency": "Euro", "Amount Paid": t.amount * 128, "Payment Currency": "Yen",
        "Payment Format": t.kind, "Is Laundering": t.illicit.astype(int),
    }  # fmt: skip
    path = tmp_path_factory.mktemp("clean") / "clean.csv"
    pd.DataFrame(columns).to_csv(path, index=False)
    return {"transactions": path}


def assert_same(ledger, clean):
    # Arrow compares dictionaries by their entries and codes, so the order of categories counts.
    assert ledger.transactions.equals(clean.transactions)
    assert ledger.accounts.equals(clean.accounts)
    # Only the very bytes of a public file are known to be public.
    assert ledger.info.private
    own = {"notes", "private"}
    assert ledger.info.model_dump(exclude=own) == clean.info.model_dump(exclude=own)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("data", ["made_up", pytest.param("real", marks=pytest.mark.slow)])
def test_a_saved_form_gives_the_same_ledger(request, tmp_path, data, form):
    files = request.getfixturevalue(data)
    (saved := tmp_path / form).write_bytes(FORMS[form](as_text(files["transactions"])))
    assert_same(read(files | {"transactions": saved}), read(files))


def test_the_size_of_blocks_changes_nothing(made_up, monkeypatch):
    clean = read(made_up)
    monkeypatch.setattr(sheet, "MAX_LINE_BYTES", 1000)
    monkeypatch.setattr(codes, "_SMALLEST_MERGE", 10)
    assert_same(read(made_up), clean)


def assert_rows_are_the_files(ledger, path, header=True, positions=range(11)):
    """Against the standard library's reading of the file."""
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = [[row[at] for at in positions] for row in csv.reader(file)][header:]
    accounts = [(one["bank"], one["number"]) for one in ledger.accounts.to_pylist()]
    assert len(set(accounts)) == len(accounts)
    for got, (time, bank, number, to_bank, to_number, received, _, paid, currency, kind, label) in zip(
        ledger.transactions.to_pylist(), rows, strict=True
    ):
        epoch = time.isdigit() and pd.Timestamp(int(time), unit="s")
        assert got["timestamp"] == (epoch or datetime.fromisoformat(time.replace("/", "-")))
        assert accounts[got["source"]] == (bank.lstrip("0") or "0", number)
        assert accounts[got["target"]] == (to_bank.lstrip("0") or "0", to_number)
        assert (got["amount_received"], got["amount_paid"]) == (float(received), float(paid))
        assert (got["payment_currency"], got["payment_format"], got["label"]) == (currency, kind, int(label))


def test_the_slice_reads_as_published(real):
    ledger = read(real)
    assert_rows_are_the_files(ledger, real["transactions"])
    assert (ledger.accounts.num_rows, ledger.info.pattern_rows, ledger.info.notes) == (6357, 3209, [])
    typed = ledger.transactions.select(["typology", "attempt"]).to_pandas().dropna()
    assert typed.groupby("typology")["attempt"].agg(["nunique", "size"]).T.to_dict("list") == {
        "fan-out": [48, 342], "fan-in": [40, 318], "cycle": [54, 287], "random": [41, 191],
        "bipartite": [49, 263], "stack": [43, 466], "scatter-gather": [44, 626], "gather-scatter": [51, 716],
    }  # fmt: skip


@pytest.mark.parametrize(
    ("name", "positions"),
    [
        ("HI-Small_head_bom.csv", range(11)),
        ("HI-Small_1000_balanced_pandas.csv", range(11)),
        ("HI-Small_renamed_columns.csv", [0, 1, 2, 4, 5, *range(7, 13)]),
    ],
)
def test_real_copies_are_read(shared_data, real, name, positions):
    path = shared_data / "resaved" / name
    ledger = read(real | {"transactions": path})
    assert_rows_are_the_files(ledger, path, positions=positions)
    assert 3209 - ledger.info.unmatched_pattern_rows == (315 if "balanced" in name else 0)


def test_a_real_copy_with_no_header_is_read_with_the_remedy(shared_data):
    files = {"transactions": shared_data / "resaved" / "headerless_epoch.csv"}
    with pytest.raises(UserError, match=r"line 1: the file has no header.*--set source.header=amlworld"):
        read(files)
    assert_rows_are_the_files(read(files, header="amlworld"), files["transactions"], header=False)


@pytest.mark.slow
def test_saved_forms_of_the_slice_give_the_same_release(home, real):
    home.raw.mkdir(parents=True)
    (home.raw / "slice_Patterns.txt").write_bytes(real["patterns"].read_bytes())
    cases = []
    for form in ("kaggle.csv", "german.csv", "typed.parquet"):
        path = home.raw / f"slice_Trans.{form.partition('.')[2]}"
        path.write_bytes(FORMS[form](as_text(real["transactions"])))
        assert raw_files(home, "slice")["transactions"] == path
        release, _ = build(home, "boosters.seeds=[1]", "boosters.trees=8", name="slice")
        cases.append(release.cases[["case_id", "row", "ht_weight", "graph_text"]])
        path.unlink()
    assert cases[0].equals(cases[1]) and cases[0].equals(cases[2])
