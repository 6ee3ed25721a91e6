"""Builds in processes of their own: other threads, other builds, and kills."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from aml_compact_pipeline import load_release
from aml_compact_pipeline_tests.small import contents, simulate_small, start


def finish(process):
    out, err = process.communicate(timeout=600)
    assert process.returncode == 0, err
    return json.loads(out)


def test_two_builds_at_once_both_end_well_and_share_the_work(home, release):
    simulate_small(home)
    environment = {**os.environ, "AML_COMPACT_THREADS": "1", "PYTHONHASHSEED": "7"}
    results = [
        finish(each) for each in [start("build", "small", "--json", env=environment) for _ in range(2)]
    ]
    assert sorted(all(stage["reused"] for stage in result["stages"]) for result in results) == [False, True]
    assert contents(Path(results[0]["release"])) == contents(release.folder)


def test_the_public_api_loads_neither_dagster_nor_a_booster():
    program = (
        "import sys; from aml_compact_pipeline import *; import aml_compact_pipeline.cli as c; c.make_app();"
        "print({'dagster', 'lightgbm', 'xgboost'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "set()"


@pytest.mark.slow
def test_a_build_killed_at_any_of_twenty_moments_ends_the_same(tmp_path, monkeypatch):
    from aml_compact_pipeline.core.home import Home

    def fresh(name):
        monkeypatch.setenv("AML_COMPACT_HOME", str(tmp_path / name))
        return simulate_small(Home.default(), rows=30_000)

    def begin(home):
        process = start("build", "small", "--set", "features.slice_rows=8000", "--json")
        while not (home.work / "small").exists() and process.poll() is None:
            time.sleep(0.005)
        return process

    finish(begin(fresh("warm")))
    process, began = begin(fresh("whole")), time.time()
    folder = Path(finish(process)["release"])
    expected, seconds = contents(folder), (folder.parent / ".latest").stat().st_mtime - began
    reached = set()
    for moment in range(20):
        home = fresh(f"killed-{moment}")
        process = begin(home)
        time.sleep(seconds * (moment + 1) / 20)
        process.kill()
        process.communicate()
        reached.add(len(list(home.work.glob("small/*/*/stage.json"))))
        for shown in home.releases.glob("small/[!.]*"):
            assert contents(load_release(shown).folder) == expected
        assert contents(Path(finish(begin(home))["release"])) == expected
    assert len(reached) >= 4, "the kills should fall in different stages"
