"""Machines that lack what this one has, and the versions that the project declares."""

import os
import subprocess
import sys
import tomllib
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from aml_compact_pipeline.core.openmp import require_openmp

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
DECLARED = [
    Requirement(line)
    for lines in (PROJECT["dependencies"], *PROJECT["optional-dependencies"].values())
    for line in lines
    if not line.startswith("aml-compact")
]


def python(script, folder, **variables):
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    return subprocess.run(
        [sys.executable, "-c", script],
        cwd=folder,
        env=environment | variables,
        capture_output=True,
        text=True,
    )


@pytest.mark.skipif(sys.platform != "linux", reason="alters a Linux library")
def test_a_missing_openmp_runtime_is_named(tmp_path):
    require_openmp()
    # A copy of LightGBM's library that asks the loader for a runtime which does not exist.
    library = (Path(find_spec("lightgbm").origin).parent / "lib" / "lib_lightgbm.so").read_bytes()
    (tmp_path / "lightgbm" / "lib").mkdir(parents=True)
    (tmp_path / "lightgbm" / "__init__.py").touch()
    (tmp_path / "lightgbm/lib/lib_lightgbm.so").write_bytes(library.replace(b"libgomp.so.1", b"libgomp.so.X"))
    result = python("from aml_compact_pipeline.core.openmp import *; require_openmp()", tmp_path)
    assert "UserError: lightgbm needs an OpenMP runtime" in result.stderr and "libgomp1" in result.stderr


def test_kernels_run_where_no_cache_can_be_written(tmp_path):
    # Permissions do not bind root, but nobody can make a folder where a file is.
    blocked = tmp_path / "__pycache__"
    blocked.touch()
    functions = "".join(f"@kernel\ndef {name}(x):\n    return 2 * x\n" for name in "fg")
    (tmp_path / "kernels.py").write_text(f"from aml_compact_pipeline.core.kernel import kernel\n{functions}")
    script = "import kernels; print(kernels.f(21))"
    result = python(script, tmp_path, HOME=str(blocked), XDG_CACHE_HOME=str(blocked))
    assert result.stdout == "42\n" and result.stderr.count("NUMBA_CACHE_DIR") == 1


def test_no_module_asks_for_numba_s_cache_itself():
    asking = [path.name for path in ROOT.glob("aml_compact_pipeline/**/*.py") if "njit(" in path.read_text()]
    assert asking == ["kernel.py"]


def test_every_declared_package_has_a_pin_within_its_bounds():
    lines = (ROOT / "constraints.txt").read_text().splitlines()
    pins = [Requirement(line) for line in lines if line and not line.startswith("#")]
    pinned = {canonicalize_name(pin.name): next(iter(pin.specifier)).version for pin in pins}
    assert [
        str(each) for each in DECLARED if pinned.get(canonicalize_name(each.name), "0") not in each.specifier
    ] == []


def test_every_python_that_is_declared_is_one_that_the_dependencies_take():
    ours = [
        f"3.{minor}.9" for minor in range(8, 30) if f"3.{minor}.9" in SpecifierSet(PROJECT["requires-python"])
    ]
    for each in map(Requirement, PROJECT["dependencies"]):
        if each.marker is None or each.marker.evaluate():
            theirs = SpecifierSet(metadata.metadata(each.name).get("Requires-Python", ""))
            assert list(theirs.filter(ours)) == ours, each.name


def test_the_oldest_openai_that_is_declared_is_one_that_inspect_takes(monkeypatch):
    from inspect_ai.model._providers.providers import validate_openai_client

    [openai] = [each for each in DECLARED if each.name == "openai"]
    oldest, version = next(iter(openai.specifier)).version, metadata.version
    asked = []

    def pretend(name):
        asked.append(name)
        return f"{oldest}.0" if name == "openai" else version(name)

    monkeypatch.setattr("inspect_ai._util.version.version", pretend)
    validate_openai_client("test")
    assert "openai" in asked
