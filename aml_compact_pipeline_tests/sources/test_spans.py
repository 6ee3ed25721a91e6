"""A file that is read in parts gives what it gives when it is read whole."""

import csv
import io
from dataclasses import replace

import numpy as np
import pytest

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.sheets.sheet import open_sheet
from aml_compact_pipeline.sources import codes, spans
from aml_compact_pipeline.sources.settings import SourceSettings
from aml_compact_pipeline.sources.transfers import TransferReader
from aml_compact_pipeline_tests.small import make_build
from aml_compact_pipeline_tests.sources.made_up import MAPPING, traffic

FULL = f"""{MAPPING}currency = "paid in"
receiving_currency = "got in"
payment_format = "kind"
typology = "why"
attempt = "case"
score = "risk"
alert = "hit"
keep = {{ status = ["booked"] }}
"""


def export(rows=600):
    """Names turn up late and in several spellings. Only later rows tell the date order and decimal mark."""
    t, rng = traffic(rows), np.random.default_rng(1)
    late = t.index > rows * 0.7
    columns = {
        "when": t.time.dt.strftime("%d.%m.%Y %H:%M+02:00"),
        "from": t.sender,
        "to": t.receiver,
        "sum": np.where(late, t.amount.astype(str).str.replace(".", ","), t.amount.astype(int)),
        "bad": np.where(rng.random(rows) < 0.05, "", (rng.random(rows) < 0.3).astype(int)),
        "paid in": np.where(late, rng.choice(["Yen", "EURO"], rows), rng.choice(["Euro", "Krone"], rows)),
        "got in": rng.choice(["Peso", "euro"], rows),
        "kind": np.where(late, rng.choice(["Chèque", "WIRE", ""], rows), t.kind),
        "why": np.where(late, "Mules", rng.choice(["Cycle", ""], rows)),
        "case": rng.choice(["", "K-1", "K-2", *map(str, range(30))], rows),
        "risk": rng.integers(0, 9, rows),
        "hit": rng.choice(["Y", "n", ""], rows),
        "status": np.where((t.index // 100 == 2) | (rng.random(rows) < 0.1), "declined", "booked"),
        "note": "",
    }
    return t[[]].assign(**columns)


def read(home, monkeypatch, text, size, *overrides):
    """The stage's files and summary, or its refusal, and how many times it read from the start."""
    home.raw.mkdir(parents=True, exist_ok=True)
    (home.raw / f"x{size}_Trans.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    (home.raw / f"x{size}_Mapping.toml").write_text(FULL)
    whole, original = [], TransferReader.read
    with monkeypatch.context() as patch:
        patch.setenv("AML_COMPACT_THREADS", "4")
        patch.setattr(spans, "_FEWEST_BYTES", size)
        patch.setattr(spans, "_MOST_BYTES", size)
        patch.setattr(codes, "_SMALLEST_MERGE", 100)
        patch.setattr(TransferReader, "read", lambda *given: whole.append(1) or original(*given))
        try:
            output = make_build(home, *overrides, name=f"x{size}").ensure("transactions")
        except UserError as error:
            return str(error).replace(f"x{size}", "x"), len(whole)
    return (output.files, output.summary), len(whole)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_parts_give_the_bytes_of_one_reading(home, monkeypatch, encoding):
    header, *lines = export().to_csv(index=False, sep=";").splitlines()
    text = "\r\n".join(["Export of March", header, *lines[:400], "", ";;", header, *lines[400:]]).encode(
        encoding
    )
    expected, whole = read(home, monkeypatch, text, 10**6, f"source.encoding={encoding}")
    assert whole == 1 and 400 < expected[1]["rows"] < 500
    for size in (2500, 17_000):
        assert read(home, monkeypatch, text, size, f"source.encoding={encoding}") == (expected, 0)


def test_no_cut_decides_between_two_spellings_of_a_currency(home, monkeypatch):
    frame = export().assign(**{"paid in": "Euro", "got in": "Euro", "status": "booked"})
    frame.loc[0, "got in"], frame.loc[599, "paid in"] = "yen", "YEN"
    expected, _ = read(home, monkeypatch, frame.to_csv(index=False), 10**6)
    assert read(home, monkeypatch, frame.to_csv(index=False), 5000) == (expected, 0)


def test_line_ends_in_quotes_make_no_rows(home, monkeypatch):
    frame = export()
    text = frame.assign(note=frame.to_csv(index=False, header=False).splitlines()[0] + "\n").to_csv(
        index=False
    )
    expected = read(home, monkeypatch, text, 10**6)
    assert not isinstance(expected[0], str) and read(home, monkeypatch, text, 5000) == expected


@pytest.mark.parametrize(
    ("column", "rows", "value", "setting", "said"),
    [
        ("sum", [550], "much", "source.max_rows=1000", "line 552"),
        ("when", slice(250, None), "2024-03-20 10:00", "source.max_rows=1000", "no time zone"),
        ("note", [0], "", "source.max_rows=300", "limit of 300"),
        ("kind", slice(None), [f"Kind {n // 20}" for n in range(600)], "source.max_rows=1000", "limit of 20"),
    ],
)
def test_a_fault_is_named_as_in_one_reading(home, monkeypatch, column, rows, value, setting, said):
    monkeypatch.setattr(codes, "MAX_CATEGORIES", 20)
    frame = export()
    frame.loc[550, "status"] = "booked"
    frame.loc[rows, column] = value
    expected = read(home, monkeypatch, frame.to_csv(index=False), 10**6, setting)
    assert (
        said in expected[0] and read(home, monkeypatch, frame.to_csv(index=False), 2500, setting) == expected
    )


@pytest.mark.parametrize("seed", range(6))
def test_a_span_that_ends_within_quotes_is_always_refused(tmp_path, seed):
    cells = ["a", "", "\n", "\n\n", "x\ny", 'q"\n', "1,2,3\n4,5,6\n", "\r\n", '"']
    rows, out = np.random.default_rng(seed).choice(cells, (12, 3)).tolist(), io.StringIO()
    ends = set()
    for row in (["one", "two", "three"], ["1", "2", "3"], *rows):
        csv.writer(out, lineterminator="\n").writerow(row)
        ends.add(out.tell())
    (path := tmp_path / "t.csv").write_bytes(data := out.getvalue().encode())
    sheet = open_sheet(path, SourceSettings(), lambda names: names == ["one", "two", "three"])
    inside = [at + 1 for at, byte in enumerate(data) if byte == ord("\n") and at + 1 not in ends]
    assert len(inside) > 10
    for cut in inside:
        with pytest.raises(UserError):
            list(sheet.only(range(cut)).batches([0, 1]))


def test_a_look_at_one_column_leaves_the_count_of_a_whole_pass(tmp_path):
    (path := tmp_path / "rows.csv").write_text("day,sum,status\n1,5,booked\n,7,\n2,9,declined\n")
    sheet = replace(open_sheet(path, SourceSettings(), lambda names: True), keep={2: frozenset({"booked"})})
    list(sheet.batches([0, 1]))
    list(sheet.column(0))
    assert sheet.tally["left_out"] == 2
