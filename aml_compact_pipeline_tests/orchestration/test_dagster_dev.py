"""Dagster's own commands, daemon and UI, run as a user runs them."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import dagster as dg
import httpx2
import pytest

from aml_compact_pipeline import load_release
from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.release.verify import problems
from aml_compact_pipeline_tests.small import SETTINGS, build, contents, simulate_small

pytestmark = pytest.mark.slow

PROJECT = Path(__file__).parents[2]
DAGSTER = [sys.executable, "-m", "dagster"]


@pytest.fixture(autouse=True)
def instance(tmp_path, monkeypatch, home):
    (tmp_path / "dagster").mkdir()
    shutil.copy(PROJECT / "dagster.yaml", tmp_path / "dagster")
    monkeypatch.setenv("DAGSTER_HOME", str(tmp_path / "dagster"))
    home.raw.mkdir(parents=True)
    (home.raw / "demo_Settings.toml").write_text(SETTINGS)
    with dg.DagsterInstance.get() as instance:
        yield instance


def wait_for(condition, seconds=600):
    deadline = time.time() + seconds
    while not (result := condition()):
        assert time.time() < deadline, "timed out"
        time.sleep(1)
    return result


@contextmanager
def dagster_dev(**environment):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [*DAGSTER, "dev", "-w", "workspace.yaml", "-h", "127.0.0.1", "-p", str(port)]
    process = subprocess.Popen(
        command, cwd=PROJECT, env={**os.environ, **environment}, start_new_session=True
    )

    def answers():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    try:
        wait_for(answers)
        yield f"http://127.0.0.1:{port}"
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def switch(url, mutation, kind, name):
    selector = (
        f'{kind}Name: "{name}", repositoryName: "__repository__", repositoryLocationName: "aml_compact"'
    )
    query = f"mutation {{ {mutation}({kind}Selector: {{{selector}}}) {{ __typename }} }}"
    answer = httpx2.post(f"{url}/graphql", json={"query": query}, timeout=120).json()
    assert "Error" not in answer["data"][mutation]["__typename"]


def finished_runs(instance, **tags):
    runs = instance.get_runs(dg.RunsFilter(tags={f"dagster/{name}": value for name, value in tags.items()}))
    return [run for run in runs if run.is_finished]


def test_materializing_every_asset_makes_the_command_s_release(home, tmp_path):
    module = ["-m", "aml_compact_pipeline.definitions"]
    subprocess.run(
        [*DAGSTER, "asset", "materialize", *module, "--select", "*", "--partition", "demo"], check=True
    )
    other = Home(tmp_path / "other")
    shutil.copytree(home.raw, other.raw)
    assert contents(build(other, name="demo")[0].folder) == contents(load_release("demo").folder)


def test_the_sensor_builds_a_dataset_added_while_the_daemon_runs_once(home, instance):
    with dagster_dev(AML_COMPACT_QUIET_SECONDS="4") as url:
        switch(url, "startSensor", "sensor", "raw_files_changed")
        simulate_small(home, "added")
        assert wait_for(lambda: finished_runs(instance, sensor_name="raw_files_changed"))[0].is_success
        time.sleep(15)
    assert instance.get_runs_count() == 1
    assert problems(load_release("added")) == []


def test_the_schedule_launches_a_run_that_ends_in_a_release(home, instance):
    simulate_small(home)
    with dagster_dev(AML_COMPACT_SCHEDULE="* * * * *") as url:
        switch(url, "startSchedule", "schedule", "rebuild_releases")
        runs = wait_for(lambda: finished_runs(instance, schedule_name="rebuild_releases", partition="small"))
    assert runs[0].is_success
    assert problems(load_release("small")) == []


def test_the_ui_materializes_demo_and_shows_its_checks_and_metadata(instance, tmp_path):
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on the PATH")
    with dagster_dev() as url, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_page(viewport={"width": 1700, "height": 1300})
        page.set_default_timeout(120_000)
        page.route(lambda address: address.startswith("http") and url not in address, lambda to: to.abort())
        page.goto(f"{url}/locations/aml_compact/jobs/build_release")
        page.get_by_role("button", name="Materialize all").click()
        page.get_by_role("dialog").get_by_text("All", exact=True).click()
        page.get_by_role("button", name="Launch").click()
        # Routed requests go out only while Playwright is being called, so sleeping now would hold the launch.
        page.get_by_role("dialog").wait_for(state="hidden")
        assert wait_for(lambda: finished_runs(instance, partition="demo"))[0].is_success

        page.goto(f"{url}/assets/coreset?view=checks")
        page.get_by_text("every_illicit_row_present").first.wait_for()
        page.get_by_text("Succeeded").first.wait_for()
        page.screenshot(path=tmp_path / "checks.png")
        page.goto(f"{url}/assets/coreset?view=events")
        for text in ("typed_cases", "preview", "strata_plot"):
            page.get_by_text(text).first.wait_for()
        page.screenshot(path=tmp_path / "metadata.png")
    assert problems(load_release("demo")) == []
