"""Short commands spend most of their time on imports, so each may load only the libraries that it needs."""

import subprocess
import sys

import pytest

TABLES = {"numpy", "pandas", "pyarrow"}
HEAVY = TABLES | {
    *("scipy", "numba", "networkx", "jinja2", "lightgbm", "xgboost", "sklearn", "torch", "openpyxl"),
    *("dagster", "dask", "distributed", "inspect_ai", "matplotlib", "huggingface_hub", "datasets"),
}
COMMAND = "from aml_compact_pipeline.cli import main; main()"


def loaded_by(program, *arguments, cwd=None, among=HEAVY):
    report = "import atexit, sys; atexit.register(lambda: print(*sys.modules))"
    command = [sys.executable, "-c", f"{report}; {program}", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, cwd=cwd)
    assert done.returncode == 0, done.stderr
    return among.intersection(done.stdout.splitlines()[-1].split())


def test_the_help_loads_no_heavy_library():
    assert loaded_by(COMMAND, "--help", among=HEAVY | {"pydantic", "typer"}) == {"typer"}


@pytest.mark.parametrize(
    "program",
    [
        "from aml_compact_pipeline.cli import make_app; make_app()",
        "from aml_compact_pipeline.pipeline.flow import FLOW",
    ],
)
def test_commands_and_stages_are_declared_without_what_runs_them(program):
    assert loaded_by(program) <= TABLES


@pytest.mark.parametrize("command", ["build small", "score small a.csv", "compare small a.csv b.csv --json"])
def test_an_unchanged_build_and_scores_need_only_tables(command, small, release, tmp_path):
    cases = release.cases
    for name, every in (("a", 7), ("b", 3)):
        flagged = (cases["label"] == 1) ^ (cases.index % every == 0)
        cases[["case_id"]].assign(prediction=flagged).to_csv(tmp_path / f"{name}.csv", index=False)
    assert loaded_by(COMMAND, *command.split(), cwd=tmp_path) == TABLES


def test_a_build_that_trains_loads_only_what_its_stages_use(small):
    used = TABLES | {"scipy", "numba", "jinja2", "lightgbm", "xgboost"}
    assert loaded_by(COMMAND, "build", "small", "--set", "boosters.trees=5") == used
