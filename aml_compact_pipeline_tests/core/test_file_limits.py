import bz2
import gzip
import json
import zipfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from aml_compact_pipeline.answers.harness_logs import harness_runs
from aml_compact_pipeline.core import tables
from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.sheets.opening import encoding_remedy
from aml_compact_pipeline.core.sheets.sheet import open_sheet
from aml_compact_pipeline.core.tables import column_cells, read_table
from aml_compact_pipeline.prompts.render import bounded_prompt, environment
from aml_compact_pipeline.sources.settings import SourceSettings

MIB = 1 << 20
LINE = b'{"case_id": "a", "prediction": 1}\n'


def packed(start, piece, mebibytes):
    return gzip.compress(start) + gzip.compress(piece * (MIB // len(piece))) * mebibytes


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("p.jsonl.gz", lambda: packed(LINE * 2 + b'{"a": "', b"x", 1000), "4 MiB, at or after line 3"),
        ("p.jsonl", lambda: LINE + b'{"a": "' + b"x" * 4 * MIB + b'"}\n', "4 MiB, at or after line 2"),
        ("p.jsonl.gz", lambda: packed(LINE, LINE, 1000), "10,000,000"),
        ("p.jsonl.gz", lambda: packed(LINE, b" " * 5000 + LINE, 1000), "200 times"),
        ("p.json.gz", lambda: packed(b'[{"a": "', b"x", 1000), "128 MiB"),
        ("p.csv.gz", lambda: packed(b"case_id,prediction\n", b"a,1\n", 1000), "10,000,000"),
        (
            "p.csv.bz2",
            lambda: bz2.compress(b"case_id,row\n") + bz2.compress(b"a," + b"1" * MIB + b"\n") * 99,
            "200 times",
        ),
        ("p.jsonl", lambda: b"".join(b'{"k%d": 1}\n' % at for at in range(3000)), "2,000"),
        ("p.csv", lambda: b"case_id,row\n" + b" \n" * 200_000, "100,000"),
    ],
    ids=range(9),
)
def test_a_side_table_past_a_limit_is_refused(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content())
    with pytest.raises(UserError, match=f"limit of {message}"):
        read_table(tmp_path / name)


@pytest.mark.parametrize(("length", "rows", "limit"), [(5 * MIB, 1, "4 MiB"), (MIB, 100_000, "200 times")])
def test_parquet_that_would_fill_the_memory_is_refused(tmp_path, length, rows, limit):
    repeated = pa.DictionaryArray.from_arrays(np.zeros(rows, np.int32), ["x" * length])
    pq.write_table(pa.table({"case_id": repeated}), tmp_path / "p.parquet", store_schema=False)
    with pytest.raises(UserError, match=f"limit of {limit}"):
        read_table(tmp_path / "p.parquet")


def test_only_the_kept_columns_count_against_the_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "_MAX_BYTES", MIB)
    (path := tmp_path / "p.csv").write_text("case_id,answer\n" + f"a,{'x' * 2000}\n" * 1000)
    assert len(read_table(path, ["case_id"])) == 1000
    with pytest.raises(UserError, match="limit of 1 MiB"):
        read_table(path)


def test_json_read_in_parts_keeps_late_columns_and_lines(tmp_path):
    wide = {f"k{at}": at for at in range(500)}
    records = [wide] + [{"case_id": f"c{at}"} | ({"late": "x"} if at > 900 else {}) for at in range(1200)]
    (tmp_path / "p.jsonl").write_text("\n\n".join(map(json.dumps, records)))
    table = read_table(tmp_path / "p.jsonl")
    assert table["case_id"].tolist()[1:] == [each["case_id"] for each in records[1:]]
    assert table["late"].notna().tolist() == ["late" in each for each in records]
    assert column_cells(table, "late").lines.tolist() == list(range(1, 2402, 2))


@pytest.mark.parametrize(
    "text",
    [
        '<?xml version="1.0"?>\n<Document><Amt>1,5</Amt></Document>',
        '\ufeff<Document xmlns="urn:x">\n<Amt>1,5</Amt>',
        ":20:A\r\n:25:B\r\n:61:250101D1,50N\r\n",
        "{1:F01BANK}{4:\n:20:A\n:25:B\n",
        "OFXHEADER:100\nDATA:OFXSGML\n",
        "!Type:Bank\nD1/1/25\nT-1,500.00\n^\n",
        "01,A,B,250101,0800,1,80,,2/\n02,B,A,1,250101,,USD,2/\n",
        "%PDF-1.7\n1 0 obj,2\n",
        '{"from": "a", "to": "b"}\n{"from": "b", "to": "c"}\n',
        "DATE      FROM  TO    AMOUNT\n20250101  A1    A2    150\n",
    ],
    ids=range(10),
)
def test_what_is_no_table_is_refused_as_such(tmp_path, text):
    (path := tmp_path / "s.txt").write_bytes(text.encode())
    with pytest.raises(UserError, match="not a table"):
        open_sheet(path, SourceSettings(), lambda names: False)


@pytest.mark.parametrize("separator", [",", "\t"])
def test_names_in_angle_brackets_are_not_xml(tmp_path, separator):
    (path := tmp_path / "t.csv").write_text("<DATE>,<AMOUNT>\n20250101,5\n".replace(",", separator))
    assert open_sheet(path, SourceSettings(), lambda names: False).names == ["<DATE>", "<AMOUNT>"]


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_an_encoding_is_told_and_never_guessed(tmp_path, encoding):
    (path := tmp_path / "alerts.csv").write_bytes("Kunde,Art\nK1,Gebühr\n".encode(encoding))
    with pytest.raises(UserError, match=r"alerts\.csv, line \d.*encoding under \[alerts\]") as refusal:
        open_sheet(path, SourceSettings(), lambda names: True, encoding_remedy("[alerts]"))
    assert f'encoding = "{encoding}"' in str(refusal.value)
    sheet = open_sheet(path, SourceSettings(encoding=encoding), lambda names: True)
    assert sheet.first_batch()[1].text.to_pylist() == ["Gebühr"]


def test_a_template_that_runs_away_is_stopped():
    endless = "{% for a in range(99999) %}{% for b in range(99999) %}{{ graph_text }}{% endfor %}{% endfor %}"
    with pytest.raises(UserError, match="limit of 4 MiB"):
        bounded_prompt(environment().from_string(endless), graph_text="x" * 100)


def test_harness_logs_have_the_limits_too(tmp_path):
    (tmp_path / "s.jsonl").write_bytes(b'{"doc_id": 0, "doc": "' + b"x" * 9 * MIB + b'"}\n')
    with zipfile.ZipFile(tmp_path / "l.eval", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("header.json", b" " * 40 * MIB)
    for name, limit in (("s.jsonl", "4 MiB"), ("l.eval", "200 times")):
        with pytest.raises(UserError, match=f"limit of {limit}"):
            harness_runs(tmp_path / name)
