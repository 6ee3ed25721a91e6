import csv
import gzip
import io

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.tables import flags, numbers, read_table, write_csv

CLEAN = b"case_id,prediction,probability\n007,1,0.5\n1e3,,\n"
FORMS = {
    "clean.csv": CLEAN,
    "packed.csv.gz": gzip.compress(CLEAN),
    "sheet.csv": b"\xef\xbb\xbfRun 1;;\r\nCase ID;Prediction;PROBABILITY\r\n007;WAHR;0,5\r\n;;\r\n1e3;;",
    "joined.csv": CLEAN.replace(b"1e3", b"\xef\xbb\xbfcase_id,prediction,probability\n1e3"),
    "index.csv": b",caseId,prediction,probability\n0,007,1.0,50%\n1,1e3,NA,NaN",
    "tabs.txt": b'"CASEID"\t"prediction"\t"probability"\n"007"\tyes\t.5\n 1e3 \t\t\n',
    "lines.jsonl": b'{"case_id":"007","prediction":true,"probability":0.5}\r\n\n{"Case ID":"1e3"}',
    "array.json": b'[{"case_id":"007","prediction":"1","probability":"0.5"},\n{"case_id":"1e3"}]',
    "typed.parquet": pd.DataFrame(
        {"case_id": ["007", "1e3"], "prediction": [1, None], "probability": [0.5, None]}
    ).to_parquet(),
}


@pytest.mark.parametrize("name", FORMS)
def test_saved_forms_give_one_table(tmp_path, name):
    (tmp_path / name).write_bytes(FORMS[name])
    table = read_table(tmp_path / name)
    assert list(table) == ["case_id", "prediction", "probability"]
    assert list(table["case_id"]) == ["007", "1e3"]
    assert flags(table, "prediction").fillna(-1).tolist() == [1, -1]
    assert numbers(table, "probability").fillna(-1).tolist() == [0.5, -1]


@pytest.mark.parametrize("convert", [flags, numbers])
def test_a_bad_value_is_named_by_line_also_after_filtering(tmp_path, convert):
    (path := tmp_path / "p.csv").write_text("Title\n\ncase_id,value\na,1\n\nb,0\nc,maybe\n")
    with pytest.raises(UserError, match=r"p.csv, line 7, column 'value': 'maybe'"):
        convert(read_table(path).iloc[1:], "value")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"a,1\nb,0\n", "no header"),
        (b"case_id,Case ID\na,b\n", "more than one column named 'case_id'"),
        (b"case_id,prediction\n\xe9,1\n", "line 2: this is not UTF-8"),
        (b'{"case_id":"a"}\n{"case_id":', "line 2.*cut off"),
        (b'{"case_id":"a"}\n3', "line 2.*no JSON object"),
        (b"case_id;value\na;1.234\n", "line 2.*decimal mark or a thousands mark"),
        (b'{"value":Infinity}', "line 1.*not a finite number"),
    ],
)
def test_a_bad_table_is_refused(tmp_path, content, message):
    (path := tmp_path / "p.csv").write_bytes(content)
    with pytest.raises(UserError, match=message):
        numbers(read_table(path), "value")


def test_long_text_survives_the_round_trip(tmp_path):
    frame = pd.DataFrame({"case_id": ["a", "b"], "prompt": ['one, "two"\n' * 20_000 + "end", "x,\ny"]})
    write_csv(frame, tmp_path / "out.csv")
    assert read_table(tmp_path / "out.csv").to_dict("list") == frame.to_dict("list")


@given(st.text("=+-@\t\r\n a,\"'", min_size=1))
def test_no_text_is_written_as_a_formula(text):
    frame = pd.DataFrame({text: [text], "category": pd.Categorical([text]), "number": [-1.5]})
    header, row = csv.reader(io.StringIO(write_csv(frame), newline=""))
    assert row[2] == "-1.5"
    for cell in (header[0], *row[:2]):
        assert cell in (text, f"'{text}")
        assert not cell.lstrip().startswith(tuple("=+-@"))
