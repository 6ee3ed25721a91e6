import os

import pytest

from aml_compact_pipeline.core.files import atomic, private_folder, write_json


@pytest.fixture(autouse=True)
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


def mode(path):
    return path.stat().st_mode & 0o777


@pytest.mark.parametrize("before", [0o600, 0o640, 0o400, 0o644])
def test_a_rewrite_keeps_the_mode(tmp_path, before):
    write_json(path := tmp_path / "a.json", 1)
    assert mode(path) == 0o644
    path.chmod(before)
    write_json(path, 2)
    assert (mode(path), path.read_text()) == (before, "2\n")


@pytest.mark.parametrize("exists", [False, True])
def test_a_private_file_is_its_owners_from_the_first_byte(tmp_path, exists):
    path = tmp_path / "sheet.csv"
    if exists:
        path.write_text("old")
    with atomic(path, private=True) as scratch:
        assert mode(scratch) == 0o600
        scratch.write_text("new")
    assert mode(path) == 0o600


def test_a_private_folder_is_closed_even_if_it_was_there(tmp_path):
    (tmp_path / "old").mkdir()
    assert [mode(private_folder(tmp_path / name)) for name in ("old", "new")] == [0o700, 0o700]
