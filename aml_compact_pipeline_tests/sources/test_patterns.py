import pytest

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline_tests.sources.made_up import HEADER, ROW, read_text

ILLICIT = ROW[:-1] + "1"


def attempt(name, *rows):
    lines = [
        f"BEGIN LAUNDERING ATTEMPT - {name}",
        *rows,
        f"END LAUNDERING ATTEMPT - {name.partition(':')[0]}",
    ]
    return "\n".join(lines) + "\n\n"


def test_equal_rows_are_matched_one_to_one(tmp_path):
    patterns = attempt("GATHER-SCATTER:  Max 2-degree Fan-In", ILLICIT.replace(",010,", ",10,"))
    patterns += attempt("CYCLE", ILLICIT.replace("12.50", "12.51"), ILLICIT)
    ledger = read_text(tmp_path, "\n".join([HEADER, ROW, *[ILLICIT] * 3]), patterns=patterns)
    assert ledger.transactions["typology"].to_pylist() == [None, "gather-scatter", "cycle", None]
    assert ledger.transactions["attempt"].to_pylist() == [None, 0, 1, None]
    assert (ledger.info.pattern_rows, ledger.info.unmatched_pattern_rows) == (3, 1)
    assert "1 of 3, the first on line 6" in ledger.info.notes[0]


def test_a_benign_row_gets_no_typology(tmp_path):
    ledger = read_text(tmp_path, f"{HEADER}\n{ROW}\n", patterns=attempt("STACK", ILLICIT))
    assert (ledger.transactions["typology"].to_pylist(), ledger.info.unmatched_pattern_rows) == ([None], 1)


def test_patterns_saved_by_a_spreadsheet_match(tmp_path):
    row = ILLICIT.replace(",", ";").replace(".", ",")
    patterns = (
        f"\ufeffBEGIN LAUNDERING ATTEMPT - STACK;;;\r\n{row}\r\n;;;\r\nEND LAUNDERING ATTEMPT - STACK;;;"
    )
    ledger = read_text(tmp_path, f"{HEADER}\n{ILLICIT}\n", patterns=patterns)
    assert ledger.transactions["typology"].to_pylist() == ["stack"]


@pytest.mark.parametrize(
    ("patterns", "message"),
    [
        (attempt("STACK", ILLICIT).partition("END")[0], "line 2.*cut off"),
        (attempt("SPIRAL", ILLICIT), "line 1: 'spiral' is no typology"),
        (attempt("STACK", ILLICIT) + ILLICIT, "line 5.*outside any attempt"),
        (attempt("STACK", attempt("CYCLE")), "line 2: the END line before it is missing"),
        (attempt("STACK", ILLICIT[:30]), "line 2.*not 11"),
        (attempt("STACK", ILLICIT, ILLICIT.replace("12.50", "x")), "line 3, column 'Amount Paid'"),
        ("<html>Sign in</html>", "is a web page"),
        ("Sign in", "no BEGIN"),
    ],
    ids=range(8),
)
def test_bad_patterns_are_refused(tmp_path, patterns, message):
    with pytest.raises(UserError, match=f"p.txt.*{message}"):
        read_text(tmp_path, f"{HEADER}\n{ROW}\n", patterns=patterns)
