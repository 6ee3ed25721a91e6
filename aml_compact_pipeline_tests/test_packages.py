"""Each package offers its API in `__init__.pyi`, and the others use nothing else of it."""

import ast
import importlib
from collections import Counter
from pathlib import Path

import pytest

import aml_compact_pipeline

ROOT = Path(aml_compact_pipeline.__file__).parent
PACKAGES = sorted(stub.parent.name for stub in ROOT.glob("*/__init__.pyi"))
TREES = {path.relative_to(ROOT): ast.parse(path.read_text("utf-8")) for path in ROOT.rglob("*.py")}


@pytest.mark.parametrize("name", PACKAGES)
def test_a_package_offers_what_the_others_take_from_it(name):
    package = importlib.import_module(f"aml_compact_pipeline.{name}")
    taken = set()
    for path, tree in TREES.items():
        for node in ast.walk(tree):
            parts = node.module.split(".") if isinstance(node, ast.ImportFrom) else []
            if path.parts[0] != name and parts[:2] == ["aml_compact_pipeline", name]:
                taken.update(parts[2:3] or [each.name for each in node.names])
    assert taken and taken <= set(package.__all__)
    assert [each for each in package.__all__ if not hasattr(package, each)] == []


def test_no_name_belongs_to_two_classes():
    names = Counter(
        node.name for tree in TREES.values() for node in tree.body if isinstance(node, ast.ClassDef)
    )
    assert [name for name, count in names.items() if count > 1 and not name.startswith("_")] == []
