import os
import shutil
import socket
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import HealthCheck, settings

os.environ.update(HF_HUB_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_XET="1", DAGSTER_DISABLE_TELEMETRY="1")
# No test may reach the real Hub. This port is ours, and since nothing listens on it, it refuses at once.
_NO_HUB = socket.socket()
_NO_HUB.bind(("127.0.0.1", 0))
os.environ["HF_ENDPOINT"] = f"http://127.0.0.1:{_NO_HUB.getsockname()[1]}"
# Test workers share the cores, and a thread that spins while it waits would starve the other worker.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=40,
    suppress_health_check=list(HealthCheck),
)  # fmt: skip
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--documented", action="store_true", help="also run what the docs tell users to run")
    parser.addoption("--slow", action="store_true", help="also run the tests marked slow")


def pytest_configure(config):
    config.addinivalue_line("markers", "documented: runs the docs' own commands; run with --documented")


def pytest_collection_modifyitems(config, items):
    for item in items:
        for mark in ("documented", "slow"):
            if item.get_closest_marker(mark) and not config.getoption(f"--{mark}"):
                item.add_marker(pytest.mark.skip(reason=f"run with --{mark}"))
    # The longest go first, so that no worker is left alone with one of them at the end.
    items.sort(key=lambda item: not item.get_closest_marker("documented"))


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real AMLworld files are not in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """A home with one small simulated dataset, `small`, already built. Tests must not change it."""
    from aml_compact_pipeline.core.home import Home
    from aml_compact_pipeline_tests.small import build_small

    # Parallel workers' folders share a parent that is this run's own, so one worker builds for all.
    base = tmp_path_factory.getbasetemp()
    root = (base.parent if os.environ.get("PYTEST_XDIST_WORKER") else base) / "built"
    with FileLock(root.with_suffix(".lock")):
        return Home(root) if (root / "releases" / "small" / ".latest").exists() else build_small(root)


@pytest.fixture(scope="session")
def release(built):
    from aml_compact_pipeline.release.locate import load_release

    return load_release("small", built)


@pytest.fixture
def small(built, home):
    """The test's own home, as a copy of `built`."""
    shutil.copytree(built.root, home.root, dirs_exist_ok=True)
    return home


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """An empty home of the test's own, which commands find through the environment."""
    from aml_compact_pipeline.core.home import Home

    monkeypatch.setenv("AML_COMPACT_HOME", str(tmp_path / "home"))
    return Home.default()


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """A Hub on loopback, at which the real client is aimed, in this process and its children."""
    from huggingface_hub import constants

    from aml_compact_pipeline_tests.release.hub_stand_in import Hub

    server = Hub()
    monkeypatch.setenv("HF_ENDPOINT", server.url)
    monkeypatch.setenv("HF_TOKEN", "hf_planted_secret")
    downloads = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, server.url)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", downloads)
    monkeypatch.setattr(constants, "ENDPOINT", server.url)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub-cache"))
    monkeypatch.setattr("aml_compact_pipeline.release.hub.FIRST_WAIT", 0)
    yield server
    server.shutdown()
    server.server_close()


@pytest.fixture
def cli(monkeypatch, capsys):
    """Run `aml-compact` in this process, and give its exit code, stdout and stderr."""
    from aml_compact_pipeline.cli import main

    def run(*arguments):
        capsys.readouterr()
        monkeypatch.setattr("sys.argv", ["aml-compact", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return (stop.value.code, *capsys.readouterr())

    return run
