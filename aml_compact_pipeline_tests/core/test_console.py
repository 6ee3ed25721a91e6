import io
import sys

import pandas as pd
import pytest
from rich.progress import Progress

from aml_compact_pipeline.core import console

HOSTILE = "a\x1b]0;title\x07\x1b[2J\x9b1m\u202e\rz"
OBEYED = set("\x1b\x07\x9b\u202e\r")


@pytest.mark.parametrize(
    "show",
    [
        console.out.print,
        console.err.print,
        console.warn,
        console.print_text,
        lambda text: console.print_table([text], [[text]]),
        lambda text: console.print_json({text: text}),
    ],
)
def test_no_way_of_printing_lets_a_control_character_through(capsys, show):
    show(HOSTILE)
    printed = "".join(capsys.readouterr())
    assert "title" in printed and not OBEYED & set(printed)


def test_a_bar_moves_the_cursor_and_its_description_cannot(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    terminal = type(console.err)(file=io.StringIO(), force_terminal=True, width=100)
    with Progress(console=terminal, transient=True) as bar:
        bar.add_task(HOSTILE)
    printed = terminal.file.getvalue()
    assert "title" in printed and "\x1b[2K" in printed and "\x1b]" not in printed and "\x1b[2J" not in printed


def test_a_mistaken_argument_is_quoted_as_text(cli):
    for arguments in (["verify", "a", HOSTILE], ["score", "a", f"--{HOSTILE}"], ["verify", HOSTILE]):
        code, _, err = cli(*arguments)
        assert code and "title" in err and not OBEYED & set(err)


def test_what_the_encoding_of_stdout_lacks_is_replaced(cli, monkeypatch, tmp_path):
    cases = pd.DataFrame({"case_id": ["a", "b"], "label": [1, 0], "stratum": "all", "ht_weight": 1})
    cases.assign(prediction=[1, 0], predictor="模型").to_csv(path := tmp_path / "cases.csv", index=False)
    monkeypatch.setattr(sys, "stdout", stream := io.TextIOWrapper(io.BytesIO(), "cp1252"))
    assert cli("score", path, path)[0] == 0
    assert b"Predictor: ??" in stream.buffer.getvalue() and b"100.0%" in stream.buffer.getvalue()
