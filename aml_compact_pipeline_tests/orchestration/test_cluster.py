"""Builds on real Dask clusters of two worker processes, on loopback."""

import json
import os
import signal
import time
from pathlib import Path

import pytest

from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.orchestration.cluster import cluster_job
from aml_compact_pipeline.pipeline.settings import Settings
from aml_compact_pipeline_tests.small import build, contents, make_build, simulate_small, start

SLICED = "features.slice_rows=3000"


def test_the_job_s_shares_make_the_same_release_in_process(home, tmp_path):
    expected = build(simulate_small(Home(tmp_path / "plain")), SLICED)[0]
    settings = make_build(simulate_small(home), SLICED).settings
    job = cluster_job("job", str(home.root), "small", settings.model_dump_json(), 2)
    assert {"graph_features_slices_1", "booster_scores_seeds_1"} < {node.name for node in job.nodes}
    assert job.execute_in_process().success
    release, ran = build(home, SLICED)
    assert (ran, contents(release.folder)) == ([], contents(expected.folder))


def test_settings_reach_a_worker_unchanged(tmp_path):
    settings = Settings(boosters={"scores_file": tmp_path}, contexts={"token_budget": None})
    assert Settings.model_validate_json(settings.model_dump_json()) == settings


def released(process):
    out, err = process.communicate(timeout=900)
    assert process.returncode == 0, err
    return contents(Path(json.loads(out)["release"]))


@pytest.mark.slow
def test_a_local_cluster_gives_the_same_bytes_and_reports_a_user_s_mistake(home, release):
    simulate_small(home)
    assert released(start("build", "small", "--cluster", "local", "--json")) == contents(release.folder)
    process = start("build", "small", "--cluster", "local", "--set", "contexts.token_budget=1")
    err = process.communicate(timeout=900)[1]
    assert (process.returncode, "token_budget" in err, "Traceback" in err) == (1, True, False), err


@pytest.mark.slow
def test_two_datasets_share_a_cluster_and_survive_a_killed_worker(home, tmp_path):
    from distributed import Client, LocalCluster

    names, plain = ("first", "second"), Home(tmp_path / "plain")
    for seed, name in enumerate(names):
        for each in (home, plain):
            simulate_small(each, name, 20_000, seed)
    expected = [contents(build(plain, SLICED, name=name)[0].folder) for name in names]
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options) as cluster, Client(cluster) as client:
        processes = client.run(os.getpid)
        address = cluster.scheduler_address
        builds = [start("build", name, "--cluster", address, "--set", SLICED, "--json") for name in names]
        deadline, busy = time.time() + 600, []
        while not (busy and any(home.work.glob("*/booster_scores/*.parts/seeds/*"))):
            assert time.time() < deadline
            assert all(each.poll() is None for each in builds)
            busy = [
                worker for worker, tasks in client.processing().items() if any("seeds" in t for t in tasks)
            ]
            time.sleep(0.01)
        os.kill(processes[busy[0]], signal.SIGKILL)
        assert [released(each) for each in builds] == expected
