"""The README, the tutorials and the Python page work as written, and print what they say they print."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

PROJECT = Path(__file__).parents[1]
PAGES = ["README.md", *(f"docs/tutorials/{name}.md" for name in ("compare", "tune", "shortcuts", "bank"))]
# The tests' own environment stands for the install, and fine-tuning downloads a model.
LEFT_OUT = re.compile(r"^(source |pip install |python examples/fine_tune\.py).*$", re.MULTILINE)
PRELUDE = 'python() { "$PYTHON" "$@"; }; aml-compact() { python -m aml_compact_pipeline "$@"; }\n'


def blocks(page):
    text = (PROJECT / page).read_text(encoding="utf-8")
    return re.findall(r"^```(\w+)\n(.*?)^```$", text, re.MULTILINE | re.DOTALL)


def commands(block):
    if block.startswith("python3 -m venv"):
        return "\n".join(re.findall(r"\.venv/bin/(aml-compact .*)", block))
    return LEFT_OUT.sub("", block)


def test_every_tutorial_and_command_is_run():
    assert {f"docs/tutorials/{page.name}" for page in PROJECT.glob("docs/tutorials/*.md")} == set(PAGES[1:])
    for page in PAGES:
        written = sum(block.count("aml-compact ") for _, block in blocks(page))
        run = sum(commands(block).count("aml-compact ") for kind, block in blocks(page) if kind == "sh")
        assert run == written > 0, page


@pytest.mark.documented
def test_the_commands_run_as_written(tmp_path, monkeypatch):
    shutil.copytree(PROJECT / "examples", tmp_path / "examples")
    monkeypatch.delenv("AML_COMPACT_HOME")
    environment = os.environ | {"PYTHON": sys.executable, "PYTHONPATH": str(PROJECT), "COLUMNS": "120"}

    def run(*command):
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, f"{command[-1]}\n{done.stdout}\n{done.stderr}"
        return " ".join((done.stdout + done.stderr).split())

    printed, not_printed = "", []
    for page in PAGES:
        for kind, block in blocks(page):
            if kind == "sh":
                printed = run("bash", "-ec", PRELUDE + commands(block))
            else:
                quoted = (" ".join(line.split()) for line in block.splitlines())
                not_printed += [(page, line, printed) for line in quoted if line not in printed]
    run(sys.executable, "-c", "\n".join(block for _, block in blocks("docs/python.md")))

    assert not_printed == []
    assert all((tmp_path / name).stat().st_size for name in ("report.html", "train.jsonl", "validation.html"))
