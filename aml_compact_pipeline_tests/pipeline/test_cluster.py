"""Builds on real Dask clusters, on loopback."""

import json
import multiprocessing
import os
import signal
import socket
import threading
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

import pytest

from aml_compact_pipeline import UserError
from aml_compact_pipeline.core import cache
from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.core.threads import threads
from aml_compact_pipeline.pipeline import build as building
from aml_compact_pipeline.pipeline import cluster as clusters
from aml_compact_pipeline.pipeline.build import Build
from aml_compact_pipeline.pipeline.cluster import Cluster
from aml_compact_pipeline.pipeline.flow import FLOW
from aml_compact_pipeline.pipeline.run import build_release
from aml_compact_pipeline.sources import spans
from aml_compact_pipeline_tests.orchestration.runs import run
from aml_compact_pipeline_tests.partitions.test_pool import POOLED
from aml_compact_pipeline_tests.small import build, contents, make_build, simulate_small, start

SLICED = "features.slice_rows=3000"
STEPS = {(stage.name, step.name) for stage in FLOW for step in stage.steps}


@pytest.fixture(scope="module")
def address():
    """A scheduler whose one worker is a thread of this process."""
    from distributed import LocalCluster

    options = {"processes": False, "protocol": "tcp", "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=1, threads_per_worker=1, **options) as cluster:
        yield cluster.scheduler_address


@pytest.fixture
def in_many_parts(monkeypatch):
    """Settings under which a small dataset has parts in every step."""
    monkeypatch.setattr(spans, "_FEWEST_BYTES", 200_000)
    return SLICED, *POOLED


def on_cluster(home, address, *overrides):
    with Cluster(address, 2) as cluster:
        return build_release(Build(home, "small", make_build(home, *overrides).settings, cluster))[0]


def test_workers_run_every_step_and_give_the_bytes_of_one_process(
    home, tmp_path, address, in_many_parts, monkeypatch
):
    ran, load = set(), cache.load

    def noted(folder):
        if "Dask" in threading.current_thread().name:
            ran.add((folder.parts[-4], folder.parent.name))
        return load(folder)

    with monkeypatch.context() as patch:
        patch.setenv("AML_COMPACT_THREADS", "1")
        expected = contents(build(simulate_small(Home(tmp_path / "plain")), *in_many_parts)[0].folder)
    monkeypatch.setattr(cache, "load", noted)
    assert contents(on_cluster(simulate_small(home), address, *in_many_parts).folder) == expected
    assert ran >= STEPS


def test_a_run_from_dagster_uses_the_cluster(small, address, monkeypatch):
    asked, versions = [], clusters.library_versions
    monkeypatch.setattr(clusters, "library_versions", lambda names: asked.append(names) or versions(names))
    assert run(only=["graph_features"], cluster=address, overrides=[SLICED]).success
    assert len(asked) == 3


def test_a_worker_with_another_library_makes_nothing(home, address, monkeypatch):
    versions = clusters.library_versions
    monkeypatch.setattr(clusters, "library_versions", lambda names: versions(names) | {"numba": "0.1"})
    with pytest.raises(UserError, match=r"A worker has version 0\.1 of numba"):
        on_cluster(simulate_small(home), address)
    assert not list(home.work.glob("small/graph_features/**/*.parquet"))


def test_a_scheduler_that_does_not_answer_is_named(home):
    import dask
    import distributed  # noqa: F401  (its defaults must load before one is changed)

    with socket.socket() as silent, dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        silent.bind(("127.0.0.1", 0))
        with pytest.raises(UserError, match="No Dask scheduler answers"):
            on_cluster(simulate_small(home), f"tcp://127.0.0.1:{silent.getsockname()[1]}")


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
def test_a_local_cluster_in_a_dagster_run_ends_with_it_and_leaves_the_thread_limit_alone(small):
    before = threads()
    result = run(only=["graph_features"], cluster="local", overrides=[SLICED])
    assert result.success, result.get_step_failure_events()[0].step_failure_data.error
    assert (threads(), multiprocessing.active_children()) == (before, [])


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
            busy = [worker for worker, tasks in client.processing().items() if tasks]
            time.sleep(0.01)
        os.kill(processes[busy[0]], signal.SIGKILL)
        assert [released(each) for each in builds] == expected


def die_once_in_each_step(deaths):
    """In a worker, with a part's files written and not yet recorded."""
    write = building._write_part

    def dying(step, task, *rest):
        summary = write(step, task, *rest)
        with suppress(FileExistsError):
            (deaths / f"{task.out.parent.name} {step.name}").touch(exist_ok=False)
            os.kill(os.getpid(), signal.SIGKILL)
        return summary

    building._write_part = dying


@pytest.mark.slow
def test_a_worker_that_dies_in_any_step_loses_nothing(home, tmp_path, in_many_parts, monkeypatch):
    expected = contents(build(simulate_small(Home(tmp_path / "plain")), *in_many_parts)[0].folder)
    (deaths := tmp_path / "deaths").mkdir()
    connect = Cluster._connect

    def connect_to_dying_workers(cluster):
        client = connect(cluster)
        client.register_worker_callbacks(partial(die_once_in_each_step, deaths))
        return client

    monkeypatch.setattr(Cluster, "_connect", connect_to_dying_workers)
    release = on_cluster(simulate_small(home), "local", *in_many_parts)
    assert contents(release.folder) == expected
    assert {tuple(path.name.split()) for path in deaths.iterdir()} == STEPS
