import datetime
import zipfile

import numpy as np
import openpyxl
import pytest

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.sheets.workbook import open_workbook
from aml_compact_pipeline.sources.settings import SourceSettings

HEADER = ["Customer", "Outcome", "Note"]


def save(path, rows, merged=(), cells=None):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for span in merged:
        book.active.merge_cells(span)
    for name, value in (cells or {}).items():
        book.active[name] = value
    book.save(path)
    return path


def rewrite(path, old, new):
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    assert any(old in data for data in parts.values())
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in parts.items():
            archive.writestr(name, data.replace(old, new))


def read(path, columns=(0, 1)):
    (sheet,) = open_workbook(path, SourceSettings(), lambda names: "Outcome" in names)
    (batch,) = sheet.batches(columns)
    return [batch[at].text.to_pylist() for at in columns], batch[columns[0]].lines.tolist()


@pytest.mark.parametrize("seed", range(3))
def test_merged_runs_read_as_the_clean_sheet_does(tmp_path, seed):
    lengths = np.random.default_rng(seed).integers(1, 5, 6)
    outcomes = np.repeat(["SAR", "Closed"] * 3, lengths).tolist()
    rows = [["Alerts of May"], [], HEADER, *([f"C{at}", each] for at, each in enumerate(outcomes))]
    ends = 3 + np.cumsum(lengths)
    spans = [f"B{end - length + 1}:B{end}" for end, length in zip(ends, lengths, strict=True) if length > 1]
    (_, found), lines = read(save(tmp_path / "a.xlsx", rows, ["A1:C1", *spans]))
    assert found == outcomes and lines == list(range(4, 4 + len(outcomes)))


@pytest.mark.parametrize(("value", "span"), [(120.5, "B2:B3"), ("SAR", "A2:B2")])
def test_a_merge_that_has_two_readings_is_refused(tmp_path, value, span):
    path = save(tmp_path / "a.xlsx", [HEADER, ["C1", value, "x"], ["C2", None, "y"]], [span])
    with pytest.raises(UserError, match=f"column 'Outcome': the cells {span} are merged"):
        read(path)
    assert read(path, [2])[0] == [["x", "y"]]


@pytest.mark.parametrize("saved", [b"<v></v>", b"", b"<v>0</v>"])
def test_a_formula_that_was_never_calculated_is_named(tmp_path, saved):
    path = save(tmp_path / "a.xlsx", [HEADER, ["C1", "SAR"], ["C2", "=B2"], ["C3", "=B2"]])
    with zipfile.ZipFile(path) as archive:
        empty = b"<v></v>" if b"<v></v>" in archive.read("xl/worksheets/sheet1.xml") else b"<v />"
    rewrite(path, empty, saved)
    with pytest.raises(UserError, match=r"cell B3 .* a formula with no saved value"):
        read(path)
    assert read(path, [0])[0] == [["C1", "C2", "C3"]]


@pytest.mark.parametrize("value", ["SAR", ""])
def test_a_calculated_formula_gives_its_value(tmp_path, value):
    path = save(tmp_path / "a.xlsx", [HEADER, ["C1", 77]])
    rewrite(path, b't="n"><v>77</v>', f't="str"><f>Z9</f><v>{value}</v>'.encode())
    assert read(path)[0] == [["C1"], [value]]


def test_an_error_is_refused_only_in_a_column_that_is_read(tmp_path):
    path = save(tmp_path / "a.xlsx", [HEADER, ["C1", "SAR", "#NAME?"], ["#REF!", "SAR", "x"]])
    with pytest.raises(UserError, match="row 3, column 'Customer': '#REF!' is a spreadsheet's error"):
        read(path)
    assert read(path, [1])[0] == [["SAR", "SAR"]]


def test_values_keep_their_meaning_however_far_apart_the_rows_are(tmp_path):
    cells = {"A1048576": 12.0, "B1048576": datetime.datetime(2025, 3, 1, 8)}
    found = read(save(tmp_path / "a.xlsx", [HEADER, [0.25, True]], cells=cells))
    assert found == ([["0.25", "12"], ["True", "2025-03-01T08:00:00"]], [2, 1048576])


@pytest.mark.parametrize("cell", ["XFD2", "XFD1048576", "BXY1"])
def test_a_cell_past_the_last_column_is_refused(tmp_path, cell):
    with pytest.raises(UserError, match="limit of 2,000 columns"):
        read(save(tmp_path / "a.xlsx", [HEADER, ["C1", "SAR"]], cells={cell: "x"}))


@pytest.mark.parametrize(
    ("size", "rows", "limit"), [(5 << 20, 1, "4 MiB"), (40 << 20, 1, "4 MiB"), (1 << 20, 40, "200 times")]
)
def test_huge_text_is_refused(tmp_path, size, rows, limit):
    path = save(tmp_path / "a.xlsx", [HEADER, *[["C1", "filler"]] * rows])
    rewrite(path, b"filler", b"x" * size)
    with pytest.raises(UserError, match=f"limit of {limit}"):
        read(path)
