"""A bad file is refused with its line, column and remedy, and the remedy works."""

import gzip
import io
import os
import re
import subprocess
import sys
import tarfile
import zipfile

import pytest

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.sheets import sheet
from aml_compact_pipeline.core.sheets.limits import MAX_COLUMNS
from aml_compact_pipeline.sources.read import read_dataset
from aml_compact_pipeline.sources.settings import SourceSettings
from aml_compact_pipeline_tests.sources.made_up import HEADER, ROW, read_own, read_text


def with_fault(old, new):
    """The fault is on line 7, below a title and three kinds of empty row."""
    return f"Title\n{HEADER}\n\n{ROW}\n \n,,,,,,,,,,\n{ROW.replace(old, new, 1)}\n{ROW}\n"


@pytest.mark.parametrize(
    ("old", "new", "message", "remedy"),
    [
        ("12.50", "", "column 'Amount Received': the empty cell", {"missing_amounts": "zero"}),
        ("12.50", "NaN", "column 'Amount Received': 'NaN'", {"missing_amounts": "zero"}),
        ("12.50", "-3", "column 'Amount Received': '-3' is negative", {"negative_amounts": "absolute"}),
        ("12.50", "(3)", "is negative", {"negative_amounts": "absolute"}),
        ("AAAA00020", "8.09E+06", "column 'Account': '8.09E.06'.*rounded", {"rounded_accounts": "keep"}),
        ("2022/09/01", "01/02/2022", "day or the month first", {"date_order": "day-first"}),
        ("00:20", "00:20+02:00", "time zone", {"time_zone": "UTC"}),
        ("12.50", "inf", "not a finite number", None),
        ("12.50", "1e30", "above the limit", None),
        ("12.50", '"12,5"', "not a number with a decimal point", None),
        ("12.50", "5%", "not a number", None),
        ("AAAA00010", "", "is no account", None),
        (",010,", ",,", "is no bank", None),
        ("09/01", "02/30", "column 'Timestamp'.*not a date", None),
        ("00:20", "24:20", "not a time of day", None),
        ("ACH,0", "ACH,2", "column 'Is Laundering': '2'", None),
        ("ACH,0", "ACH,", "is no label", None),
        ("ACH,0", "ACH", "11 columns, and this row has 10", None),
        ("ACH,0", "ACH,0,0", "11 columns, and this row has 12", None),
    ],
)
def test_a_bad_row_is_named(tmp_path, old, new, message, remedy):
    text = with_fault(old, new)
    with pytest.raises(UserError, match=rf"t.csv, line 7\b.*{message}") as refusal:
        read_text(tmp_path, text, public=True)
    if remedy:
        assert f"source.{next(iter(remedy))}" in str(refusal.value)
        ledger = read_text(tmp_path, text, **remedy)
        assert ledger.transactions.num_rows == 3
        assert len(ledger.info.notes) == 2  # one says what was done, and one that there are no patterns


def test_lines_are_counted_across_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr(sheet, "MAX_LINE_BYTES", 500)
    with pytest.raises(UserError, match="line 302, column"):
        read_text(tmp_path, HEADER + "\n" + f"{ROW}\n \n\n" * 100 + ROW.replace("12.50", "x") + "\n")


def test_no_cut_in_the_last_line_passes(tmp_path):
    for length in range(1, len(ROW)):
        with pytest.raises(UserError, match=r"line 3.*cut off"):
            read_text(tmp_path, f"{HEADER}\n{ROW}\n{ROW[:length]}")


def test_a_cut_off_archive_is_refused(tmp_path):
    (path := tmp_path / "t.csv.gz").write_bytes(gzip.compress(f"{HEADER}\n{ROW}\n".encode())[:-12])
    with pytest.raises(UserError, match="cut off"):
        read_dataset({"transactions": path}, SourceSettings())


def test_an_open_quote_in_an_unused_column_loses_no_rows(tmp_path):
    with pytest.raises(UserError, match="line 3, column 'Memo': a quote is never closed"):
        read_text(tmp_path, f'{HEADER},Memo\n{ROW},a\n{ROW},"b\n{ROW},c\n')


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_must_be_named(tmp_path, encoding):
    content = with_fault("ACH", "Chèque").encode(encoding)
    with pytest.raises(UserError, match=r"line [17]: this is not UTF-8.*source.encoding"):
        read_text(tmp_path, content)
    formats = read_text(tmp_path, content, encoding=encoding).transactions["payment_format"]
    assert formats.to_pylist() == ["ACH", "Chèque", "ACH"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        (HEADER, "no rows"),
        (f"{HEADER}\n\n", "no rows"),
        (f"{HEADER},Amount Paid\n{ROW},1\n", "columns 8 and 12 are all named like 'Amount Paid'"),
        (f"{HEADER.replace('Is Laundering', 'y')}\n{ROW}\n", "lacks the column 'Is Laundering'"),
        (f"{HEADER.replace('From Bank,Account', 'Account,From Bank')}\n{ROW}\n", "any could be the sender"),
        (",".join(f"c{n}" for n in range(MAX_COLUMNS + 1)) + "\n", "above the limit of 2,000"),
        ("PAR1 and no more", "cannot be read as Parquet"),
    ],
    ids=range(8),
)
def test_a_bad_file_is_refused(tmp_path, text, message):
    with pytest.raises(UserError, match=message):
        read_text(tmp_path, text)


def test_the_row_limit_is_exact_for_a_small_file(tmp_path):
    text = f"{HEADER}\n" + f"{ROW}\n\n" * 5
    assert read_text(tmp_path, text, max_rows=5).transactions.num_rows == 5
    with pytest.raises(UserError, match=r"than the limit of 4.*source.max_rows"):
        read_text(tmp_path, text, max_rows=4)


_CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
resource.setrlimit(resource.RLIMIT_CPU, (10, 10))
from pathlib import Path
from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.sources.read import SourceSettings, read_dataset
for name in sys.argv[1:]:
    try:
        read_dataset({"transactions": Path(name)}, SourceSettings())
    except UserError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs sparse files and a cap on address space")
def test_files_past_a_limit_are_refused_under_a_memory_cap(tmp_path):
    rows = f"{HEADER}\n" + f"{ROW}\n" * 60_000
    starts = {"rows": (rows, 40 << 30), "first": ("x" * 5000, 3 << 30), "later": (rows, 3 << 30)}
    starts["columns"] = (("c," * 500_000 + "c\n") * 2, 3 << 30)
    for name, (start, size) in starts.items():
        (tmp_path / name).write_text(start)
        os.truncate(tmp_path / name, size)
    packed = gzip.compress(rows.encode()) + gzip.compress(f"{ROW}\n".encode() * 100_000) * 4000
    (tmp_path / "rows.gz").write_bytes(packed)
    done = subprocess.run(
        [sys.executable, "-c", _CAPPED, *starts, "rows.gz"], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    limits = ["300,000,000", "4 MiB", "4 MiB", "2,000", "300,000,000"]
    for line, limit in zip(done.stdout.splitlines(), limits, strict=True):
        assert f"limit of {limit}" in line


def _tar():
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as archive:
        archive.addfile(tarfile.TarInfo("inner.csv"))
    return buffer.getvalue()


def _zip(member):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr(member, HEADER)
    return buffer.getvalue()


POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"ab" * 32 + b"\nsize 475664283\n"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        *((name, POINTER, "Git LFS pointer.*git lfs pull") for name in ("t.csv", "t.parquet", "t.csv.zip")),
        ("t.csv", b"/annex/objects/SHA256E-s12--ab.csv\n", "git-annex pointer"),
        ("t.csv", b"\n<!DOCTYPE html>\n<html><title>Sign in, or register</title>", "web page"),
        *((name, gzip.compress(_tar()), "an archive. Unpack") for name in ("t.tgz", "t.tar.gz")),
        ("t.tar", _tar(), "an archive. Unpack"),
        ("t.csv", _zip("inner.csv"), "an archive. Unpack"),
        ("t.csv", _zip("[Content_Types].xml"), "a workbook"),
    ],
    ids=range(10),
)
def test_a_file_that_is_no_table_is_named_for_what_it_is(tmp_path, cli, name, content, message):
    (tmp_path / name).write_bytes(content)
    code, _, error = cli("inspect", tmp_path / name)
    assert code == 1 and re.search(message, error)


def test_the_patterns_may_be_a_pointer_too(tmp_path):
    with pytest.raises(UserError, match=r"p\.txt is a Git LFS pointer"):
        read_text(tmp_path, f"{HEADER}\n{ROW}\n", patterns=POINTER.decode())


@pytest.mark.parametrize("above", [0, 100])
@pytest.mark.parametrize("row", [ROW.replace("AAAA00020", "AAAA\0"), "\0" * 40], ids=["cell", "line"])
def test_a_nul_is_named_with_its_line(tmp_path, above, row):
    with pytest.raises(UserError, match=rf"line {above + 2}\b.*holds a NUL"):
        read_text(tmp_path, "\n".join([HEADER, *[ROW] * above, row, ROW, ""]))


@pytest.mark.parametrize(
    ("column", "value"), [("sum", "\uff11\uff12"), ("sum", "٤٢"), ("when", "٢٠٢٤-01-01")]
)
def test_other_digits_are_named_as_the_cause(tmp_path, column, value):
    with pytest.raises(UserError, match=rf"line 2, column '{column}'.*digits other than 0 to 9"):
        read_own(tmp_path, **{column: [value]})
