import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

import aml_compact_pipeline
from aml_compact_pipeline import UserError, build
from aml_compact_pipeline.cli import COMMANDS, GROUPS

NOTEBOOK = Path(__file__).parents[1] / "examples" / "compare.ipynb"


def test_build_gives_the_release_of_the_command_and_prints_no_result(small, cli, capsys):
    release = build("small", settings={"coreset.seed": 5, "Contexts": {"token-budget": 200}})
    assert capsys.readouterr().out == ""
    assert (
        release.version
        in cli("build", "small", "--set", "coreset.seed=5", "--set", "contexts.token_budget=200")[1]
    )
    assert "<table" in release._repr_html_()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"coreset.sed": 5}, "Did you mean coreset.seed"),
        ({"coreset.seed": "x"}, "cannot be"),
        ("a.toml", "as a dict"),
    ],
)
def test_a_wrong_setting_is_a_users_error(settings, message):
    with pytest.raises(UserError, match=message):
        build("demo", settings=settings)


def test_the_package_offers_the_names_on_the_python_page():
    page = (NOTEBOOK.parents[1] / "docs" / "python.md").read_text(encoding="utf-8").partition("\n## ")[0]
    listed = re.findall(r"`(\w+)`", " ".join(re.findall(r"^\| (`[^|]*)\|", page, re.MULTILINE)))
    assert {*listed, "Release"} == set(aml_compact_pipeline.__all__)
    assert all(callable(getattr(aml_compact_pipeline, name)) for name in listed)


def test_the_help_groups_every_command_and_there_is_a_version(cli):
    out = cli("--help")[1]
    assert re.findall(r"^(\w.*):$", out, re.MULTILINE) == ["Options", *GROUPS]
    assert re.findall(r"^  ([a-z]+)  ", out, re.MULTILINE) == list(COMMANDS)
    assert re.fullmatch(r"aml-compact \d+\.\d+\.\d+\n", cli("--version")[1])


@pytest.mark.documented
def test_the_notebook_runs_in_a_real_kernel(tmp_path):
    notebook = nbformat.read(NOTEBOOK, as_version=4)
    NotebookClient(notebook, timeout=900, resources={"metadata": {"path": tmp_path}}).execute()
    shown = [
        output.data
        for cell in notebook.cells
        for output in cell.get("outputs", [])
        if output.output_type == "execute_result"
    ]
    assert sum("<table" in each.get("text/html", "") for each in shown) >= 3
    assert "new pairs" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_misspelt_command_gets_a_suggestion(cli):
    assert "'score'" in cli("scor")[2]
