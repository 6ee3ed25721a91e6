import pytest

from aml_compact_pipeline.core import machine

V1, V2 = "memory/{}/memory.limit_in_bytes", "./{}/memory.max"


@pytest.mark.parametrize(("line", "file"), [("0::/a/b:c", V2), ("4:memory:/a/b:c", V1)])
@pytest.mark.parametrize("lowest", ["", "a", "a/b:c"])
def test_the_lowest_limit_on_the_process_s_own_path_counts(tmp_path, monkeypatch, line, file, lowest):
    (tmp_path / "own").write_text(f"7:cpu,cpuacct:/other\n{line}\n")
    for group, limit in {"": "max", "a": 9000, "a/b:c": 8000, "other": 10, lowest: 5000}.items():
        (path := tmp_path / file.format(group)).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{limit}\n")
    monkeypatch.setattr(machine, "_OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(machine, "_GROUPS", tmp_path)
    assert machine.memory_limit() == 5000
