"""The Dagster command of the manual, in a process of its own, makes every asset."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from aml_compact_pipeline import load_release
from aml_compact_pipeline.pipeline.studies import STUDIES
from aml_compact_pipeline.sources.simulated import simulate
from aml_compact_pipeline_tests.pipeline.test_real_slice import check_known_counts
from aml_compact_pipeline_tests.test_tutorials import PROJECT, blocks

pytestmark = pytest.mark.documented


def materialize_everything(dataset, folder, cli):
    [block] = [block for _, block in blocks("docs/pipeline.md") if "--select '*' --partition demo" in block]
    script = block.partition("dagster dev")[0].replace("--partition demo", f"--partition {dataset}")
    shutil.copy(PROJECT / "dagster.yaml", folder)
    paths = {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "PYTHONPATH": str(PROJECT),
    }
    done = subprocess.run(
        ["bash", "-ec", script], cwd=folder, env=os.environ | paths, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr[-10_000:]
    assert cli("verify", dataset)[0] == cli("verify", "golden")[0] == 0

    code, out, err = cli("study", "--dataset", dataset, "--out", folder / "studies", "--json")
    assert code == 0, err
    made = {name for name, study in json.loads(out)["studies"].items() if study["reused"] and study["files"]}
    assert made == set(STUDIES)


def test_on_the_real_slice(shared_data, home, cli, tmp_path):
    home.raw.mkdir(parents=True)
    for path in (shared_data / "amlworld").glob("HI-Slice_*"):
        shutil.copyfile(path, home.raw / path.name)
    materialize_everything("HI-Slice", tmp_path, cli)
    check_known_counts(load_release("HI-Slice"), least_precision=0.95)


def test_on_simulated_rows(home, cli, tmp_path):
    simulate(home, "small", 8000, 0)
    # Only what saves time is set, since a fault may show under the defaults alone.
    quick = "boosters.seeds = [1]\nboosters.trees = 12\nsplits.illicit = 40\nstudies.draws = 10\n"
    (home.raw / "small_Settings.toml").write_text(quick)
    materialize_everything("small", tmp_path, cli)
