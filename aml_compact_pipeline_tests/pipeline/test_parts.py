"""How a stage's work is divided changes nothing that it gives."""

import os
import re
import shutil

import pytest

from aml_compact_pipeline import UserError
from aml_compact_pipeline.contexts import build as cases
from aml_compact_pipeline.core.stage import Stage, Step
from aml_compact_pipeline_tests.small import build, contents, make_build


@pytest.fixture
def small_parts(monkeypatch):
    monkeypatch.setenv("AML_COMPACT_THREADS", "2")
    monkeypatch.setattr(cases, "_FEWEST_CASES", 17)
    monkeypatch.setattr(cases, "GROUP", 45)


def test_many_parts_in_forks_give_the_same_tables(small, release, small_parts):
    for folder in (small.releases, *(small.work / "small" / each for each in ("contexts", "splits"))):
        shutil.rmtree(folder)
    assert len(release.split("train").cases) > 2 * cases.GROUP
    assert contents(build(small)[0].folder / "data") == contents(release.folder / "data")


def test_the_budget_that_a_refusal_names_serves_every_part(small, small_parts):
    with pytest.raises(UserError, match="too small for a target") as refusal:
        make_build(small, "contexts.token_budget=1").ensure("contexts")
    needed = int(re.findall(r"token_budget=(\d+)", str(refusal.value))[0])
    assert not make_build(small, f"contexts.token_budget={needed}").ensure("contexts").reused
    with pytest.raises(UserError, match=f"token_budget={needed} or more"):
        make_build(small, f"contexts.token_budget={needed - 1}").ensure("contexts")


@pytest.mark.parametrize(("copy", "saved"), [("same", True), ("else", False)])
def test_a_part_is_saved_from_another_copy_of_a_file_only_if_the_bytes_agree(home, tmp_path, copy, saved):
    """Each worker's machine downloads a tokenizer for itself, to the same path."""
    path = tmp_path / "tokenizer.json"
    path.write_text("same")

    def parts(task):
        path.write_text(copy)
        os.utime(path, (0, 0))
        return ["all"]

    steps = (Step("part", lambda *_: {}, parts),)
    stage = Stage("copied", 1, "", lambda task: {}, steps=steps, outside=lambda *_: {"file": path})
    with pytest.raises(UserError, match="changed during the build"):
        make_build(home).ensure(stage)
    assert any(home.work.glob("small/copied/*.parts/part/all")) == saved
