import errno
import json
import os
import shutil
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from aml_compact_pipeline import UserError
from aml_compact_pipeline.core import cache, files
from aml_compact_pipeline.core.stage import Stage, Step
from aml_compact_pipeline.pipeline import libraries
from aml_compact_pipeline.pipeline.flow import FLOW
from aml_compact_pipeline.pipeline.run import build_release
from aml_compact_pipeline.sources.outputs import ledger_of
from aml_compact_pipeline.sources.sorting import sorted_transfers
from aml_compact_pipeline_tests.small import build, contents, make_build

NAMES = [stage.name for stage in FLOW]


def test_an_unchanged_rebuild_reuses_every_stage(small, release, cli):
    result = json.loads(cli("build", "small", "--json")[1])
    assert [(stage["name"], stage["reused"]) for stage in result["stages"]] == [
        (name, True) for name in NAMES
    ]
    assert result["release"] == str(small.releases / "small" / release.version)


@pytest.mark.parametrize(
    ("setting", "first"),
    [
        ("coreset.seed=5", "coreset"),
        ("coreset.design=paper", "strata"),
        ("contexts.token_budget=700", "contexts"),
    ],
)
def test_a_setting_reruns_only_the_stages_from_its_own_on(small, release, setting, first):
    rebuilt, ran = build(small, setting)
    # The earlier splits share the contexts' settings, and none of the coreset's.
    assert ran == [name for name in NAMES[NAMES.index(first) :] if name != "splits" or first == "contexts"]
    assert rebuilt.version != release.version


def test_one_changed_byte_is_noticed_at_the_same_size_and_time(small, release):
    path = small.raw / "small_Trans.csv"
    before, body = path.stat(), path.read_bytes()
    at = body.rindex(b".", 0, body.index(b"\n", 200)) + 1
    path.write_bytes(body[:at] + (b"2" if body[at : at + 1] == b"1" else b"1") + body[at + 1 :])
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    rebuilt, ran = build(small)
    assert "transactions" in ran
    assert rebuilt.version != release.version


def test_a_new_library_version_reruns_its_stage_but_not_those_whose_inputs_came_out_the_same(
    small, release, monkeypatch
):
    version = libraries.version
    monkeypatch.setattr(libraries, "version", lambda name: "0.0" if name == "lightgbm" else version(name))
    rebuilt, ran = build(small)
    assert ran == ["booster_scores", "splits", "release"]
    assert contents(rebuilt.folder) == contents(release.folder)


def test_a_new_code_version_is_not_served_from_the_cache(small):
    assert make_build(small).ensure(FLOW[1]).reused
    assert not make_build(small).ensure(replace(FLOW[1], version=FLOW[1].version + 1)).reused


@pytest.mark.parametrize(
    ("stage", "pattern", "damage"),
    [
        ("graph_features", "*.parquet", lambda body: body[:99] + bytes([body[99] ^ 1]) + body[100:]),
        ("transactions", "source.json", lambda body: b""),
        ("coreset", "stage.json", lambda body: body.replace(b'"cases": ', b'"cases": 1')),
        ("strata", "stage.json", lambda body: body[:50]),
    ],
)
def test_a_damaged_cache_entry_is_made_again(small, release, stage, pattern, damage):
    path = next(small.work.glob(f"small/{stage}/*/{pattern}"))
    path.write_bytes(damage(path.read_bytes()))
    rebuilt, ran = build(small)
    assert ran == [stage]
    assert contents(rebuilt.folder) == contents(release.folder)


@pytest.mark.parametrize("harm", [shutil.rmtree, lambda folder: (folder / "README.md").write_text("x")])
def test_a_lost_or_changed_release_is_restored(small, release, harm):
    harm(small.releases / "small" / release.version)
    assert contents(build(small)[0].folder) == contents(release.folder)


def test_bad_input_loses_nothing_already_built(small, cli):
    before = contents(small.releases)
    with (small.raw / "small_Trans.csv").open("a") as file:
        file.write("not,a,row\n")
    code, out, err = cli("build", "small", "--json")
    assert (code, out, "8002" in err.replace(",", "")) == (1, "", True)
    assert contents(small.releases) == before


def test_finished_parts_survive_a_failure_of_a_later_one(home):
    ran = []

    def part(task, name):
        ran.append(name)
        if ran == ["a", "b"]:
            raise OSError(errno.ENOSPC, "No space left on device")
        (task.out / "part").write_text(name)
        return {}

    def join(task):
        return {"joined": "".join((folder / "part").read_text() for folder in task.parts["parts"].values())}

    stage = Stage("joined", 1, "", join, steps=(Step("parts", part, lambda task: ["a", "b"]),))
    with pytest.raises(UserError, match=r"disk .* is full.*aml-compact clean"):
        make_build(home).ensure(stage)
    assert make_build(home).ensure(stage).summary == {"joined": "ab"}
    assert ran == ["a", "b", "b"]


def test_a_warning_is_given_once_a_build_and_again_when_the_stage_is_reused(home, capsys):
    stage = Stage("odd", 1, "", lambda task: {"warnings": ["It looks odd."]})
    for reused in (False, True):
        run = make_build(home)
        assert [run.require(stage).reused for _ in range(2)] == [reused] * 2
        assert capsys.readouterr().err.count("Warning: It looks odd.") == 1


@pytest.mark.parametrize("in_a_part", [False, True])
def test_a_file_that_changes_while_it_is_read_is_not_cached(home, tmp_path, in_a_part):
    path = tmp_path / "growing.csv"
    path.write_text("1")

    def grow(*_):
        return {"size": path.write_text("12")}

    steps = (Step("part", grow),) * in_a_part
    stage = Stage("grown", 1, "", grow, steps=steps, outside=lambda *_: {"file": path})
    with pytest.raises(UserError, match="changed during the build"):
        make_build(home).ensure(stage)
    assert not (home.work / "small" / "grown").exists()


def test_a_stage_reads_the_files_that_were_hashed_and_no_later_arrival(small):
    patterns = small.raw / "small_Patterns.txt"
    body = patterns.read_bytes()
    patterns.unlink()

    def arrive_late(*arguments):
        files = FLOW[0].outside(*arguments)
        patterns.write_bytes(body)
        return files

    assert make_build(small).ensure(replace(FLOW[0], outside=arrive_late)).summary["pattern_rows"] == 0


def test_a_stray_file_among_a_release_s_data_is_named_and_kept(small, release):
    stray = small.releases / "small" / release.version / "data" / "predictions.csv"
    stray.write_text("mine")
    with pytest.raises(UserError, match=r"predictions\.csv is not part of the release"):
        build(small)
    assert stray.read_text() == "mine"


def test_clean_frees_work_and_nothing_else(small, cli, tmp_path):
    (small.evaluations / "small").mkdir(parents=True)
    (small.evaluations / "small" / "answers.jsonl").write_text("{}")
    (small.work / "linked").symlink_to(small.raw)
    (small.work / "thesis").mkdir()
    (small.work / "thesis" / "draft.txt").write_text("mine")
    before = contents(small.root)
    assert json.loads(cli("clean", "--dry-run", "--json")[1])["bytes"] > 0
    assert contents(small.root) == before
    assert cli("clean", "../raw")[0] == 1
    assert cli("clean")[0] == 0
    assert [name for name, body in contents(small.work).items() if body] == ["thesis/draft.txt"]
    kept = {name: body for name, body in contents(small.root).items() if not name.startswith("work/")}
    assert kept == {name: body for name, body in before.items() if not name.startswith("work/")}


@pytest.fixture
def hashed(monkeypatch):
    """The names of the files that are hashed, where 50 KB is large and a clock has no tick."""
    names, hash_output, hash_raw = [], cache._hash, files.sha256
    monkeypatch.setattr(files, "LARGE_FILE", 50_000)
    monkeypatch.setattr(files, "_CLOCK_TICK_NS", 0)
    monkeypatch.setattr(cache, "_hash", lambda path: names.append(path.name) or hash_output(path))
    monkeypatch.setattr(files, "sha256", lambda path: names.append(path.name) or hash_raw(path))
    return names


def test_an_unchanged_rebuild_hashes_no_large_file_that_it_will_not_read(small, hashed):
    build(small)
    assert "small_Trans.csv" in hashed
    hashed.clear()
    assert build(small)[1] == []
    assert "source.json" in hashed
    assert [name for name in hashed if name.startswith(("small_Trans", "slice-", "time.bin"))] == []


def test_a_large_file_is_hashed_before_it_is_read(small, hashed):
    expected = contents(build(small, "coreset.seed=5")[0].folder)
    for folder in small.work.glob("small/release/*"):
        shutil.rmtree(folder)
    path = next(small.work.glob("small/graph_features/*/*.parquet"))
    body = path.read_bytes()
    path.write_bytes(body[:99_999] + bytes([body[99_999] ^ 1]) + body[100_000:])
    rebuilt = make_build(small, "coreset.seed=5")
    assert rebuilt.ensure("graph_features", to_read=False).reused
    assert contents(build_release(rebuilt)[0].folder) == expected and path.read_bytes() == body


@pytest.mark.parametrize("damaged", ["sorted/amount.bin", "transactions.parquet"])
def test_no_stage_or_check_keeps_to_a_ledger_that_proves_damaged(small, hashed, monkeypatch, damaged):
    expected = contents(build(small, "contexts.token_budget=700")[0].folder)
    for stage in ("contexts", "prompts", "splits", "release"):
        shutil.rmtree(small.work / "small" / stage)
    path = next(small.work.glob(f"small/transactions/*/{damaged}"))
    monkeypatch.setattr(files, "LARGE_FILE", path.stat().st_size)
    path.write_bytes(path.read_bytes()[::-1])
    assert contents(build(small, "contexts.token_budget=700")[0].folder) == expected


def test_a_worker_reads_the_ledger_that_replaced_the_one_it_holds(small):
    folder = make_build(small).ensure("transactions").folder
    task, copy = (
        SimpleNamespace(inputs={"transactions": folder}),
        shutil.copytree(folder, small.root / "copy"),
    )
    (folder / "sorted/amount.bin").write_bytes(bytes((copy / "sorted/amount.bin").stat().st_size))
    assert not sorted_transfers(ledger_of(task)).amount.any()
    shutil.rmtree(folder)
    copy.rename(folder)
    assert sorted_transfers(ledger_of(task)).amount.all()


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux lists a process's mapped files.")
@pytest.mark.parametrize("command", [("build", "small", "--set", "coreset.seed=5"), ("reproduce", "small")])
def test_no_file_stays_mapped_after_a_build(small, cli, command):
    assert cli(*command)[0] == 0
    assert str(small.work) not in Path("/proc/self/maps").read_text()


def test_a_large_raw_file_that_changes_at_the_same_size_and_time_is_noticed(small, release, hashed):
    build(small)
    test_one_changed_byte_is_noticed_at_the_same_size_and_time(small, release)
