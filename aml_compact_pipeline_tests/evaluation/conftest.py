import socket
from contextlib import ExitStack

import pytest

from aml_compact_pipeline_tests.evaluation.small_release import small_release
from aml_compact_pipeline_tests.evaluation.stand_in import by_checksum, stand_in


@pytest.fixture(autouse=True)
def on_this_machine(monkeypatch, tmp_path):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hf"))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "xdg"))
    monkeypatch.delenv("LOCAL_API_KEY", raising=False)
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    monkeypatch.chdir(tmp_path)
    # Inspect can fetch a tokenizer by itself. Any such look-up is stopped here, and fails the test.
    elsewhere, resolve = [], socket.getaddrinfo

    def resolve_loopback(host, *arguments, **options):
        if host not in ("127.0.0.1", b"127.0.0.1"):
            elsewhere.append(host)
            raise socket.gaierror(host)
        return resolve(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", resolve_loopback)
    yield
    assert not elsewhere


@pytest.fixture
def small(home):
    return small_release(home)


@pytest.fixture
def serve():
    with ExitStack() as stack:
        yield lambda behaviour=by_checksum: stack.enter_context(stand_in(behaviour))
