"""The real kagglehub client against a stand-in for Kaggle on loopback."""

import hashlib
import json
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from aml_compact_pipeline.sources.checksums import ORIGINALS
from aml_compact_pipeline.sources.datasets import raw_files
from aml_compact_pipeline.sources.provenance import is_published
from aml_compact_pipeline_tests.sources.made_up import HEADER, ROW

CONTENT = {"transactions": f"{HEADER}\n{ROW}\n".encode(), "patterns": b"\n"}


class Kaggle(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path.endswith("/GetDataset"):
            status, kind, body = 200, "application/json", b'{"currentVersionNumber": 8}'
        else:
            self.server.asked.append((request["ownerSlug"], name := request["fileName"]))
            status, kind, body = 200, "text/csv", self.server.files.get(name)
        if body is None:
            status, body = 403, b"no"
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def kaggle(monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith("KAGGLE")]:
        monkeypatch.delenv(name)
    for name, value in (("HOME", tmp_path), ("KAGGLE_CONFIG_DIR", tmp_path), ("no_proxy", "127.0.0.1")):
        monkeypatch.setenv(name, str(value))
    pytest.importorskip("kagglehub")
    server = ThreadingHTTPServer(("127.0.0.1", 0), Kaggle)
    server.asked = []
    server.files = {
        f"{name}_{ending}": CONTENT[role]
        for name in ("HI-Small", "LI-Medium")
        for role, ending in (("transactions", "Trans.csv"), ("patterns", "Patterns.txt"))
    }
    address = f"http://127.0.0.1:{server.server_port}"
    monkeypatch.setattr("kagglesdk.kaggle_http_client.get_endpoint", lambda _: address)
    monkeypatch.setitem(
        ORIGINALS, "HI-Small", {role: hashlib.sha256(c).hexdigest() for role, c in CONTENT.items()}
    )
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


def test_a_set_is_downloaded_checked_and_not_fetched_twice(kaggle, home, cli):
    code, printed, _ = cli("download", "hi-small")
    assert (code, printed.count("checksum matches")) == (0, 2)
    assert (home.raw / "HI-Small_Trans.csv").read_bytes() == CONTENT["transactions"]
    assert cli("download", "HI-Small")[1].count("already there") == 2
    assert kaggle.asked == [("ealtman2019", "HI-Small_Patterns.txt"), ("ealtman2019", "HI-Small_Trans.csv")]
    assert not list(home.work.rglob("*.csv")) and "KAGGLEHUB_CACHE" not in os.environ


def test_a_set_with_no_known_checksum_says_so(kaggle, cli):
    assert cli("download", "LI-Medium")[1].count("no checksum is known") == 2


@pytest.mark.parametrize(("served", "cause"), [(b"changed", "another checksum"), (None, "403")])
def test_a_failure_places_nothing_and_says_what_to_do(kaggle, home, cli, served, cause):
    kaggle.files["HI-Small_Trans.csv"] = served
    code, _, error = cli("download", "HI-Small")
    assert code == 1 and cause in error and "by hand" in error and str(home.raw) in error
    assert not list(home.raw.glob("*"))
    kaggle.files["HI-Small_Trans.csv"] = CONTENT["transactions"]
    assert cli("download", "HI-Small")[0] == 0


def test_a_users_file_is_never_replaced(kaggle, home, cli):
    home.raw.mkdir(parents=True)
    (mine := home.raw / "HI-Small_Trans.csv").write_text("mine")
    assert "not the original" in cli("download", "HI-Small")[2]
    assert (mine.read_text(), kaggle.asked) == ("mine", [])


def test_an_unknown_set_is_refused(kaggle, cli):
    assert "'LI-Large'" in cli("download", "HI-Tiny")[2]


def test_what_was_fetched_is_public_until_it_changes(kaggle, home, cli):
    cli("download", "LI-Medium")
    assert is_published(raw_files(home, "LI-Medium"))
    (home.raw / "LI-Medium_Trans.csv").write_text("mine")
    assert not is_published(raw_files(home, "LI-Medium"))
