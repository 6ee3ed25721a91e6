"""The address that the guard judges is the one that gets the request.

Every server here is a stand-in on loopback, and a connection to any other port fails the test. A "remote"
one is reached as 127.1, which is loopback too, in a spelling that the guard does not accept.
"""

import asyncio
import json
import os
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from unittest import mock

import dotenv
import inspect_ai
import pytest
from inspect_ai.model import GenerateConfig, get_model
from inspect_ai.solver import generate

from aml_compact_pipeline.evaluation.models import endpoint_of, open_model
from aml_compact_pipeline.evaluation.privacy import NotLocal
from aml_compact_pipeline_tests.evaluation.small_release import small_release

# Providers that can count as local with no further package, and the start of each one's variables.
PROVIDERS = {
    "openai/m": "OPENAI",
    "openai-api/local/m": "LOCAL",
    "openai-api-completions/local/m": "LOCAL",
    "vllm/m": "VLLM",
    "vllm-completions/m": "VLLM",
    "sglang/m": "SGLANG",
    "ollama/m": "OLLAMA",
    "llama-cpp-python/m": "LLAMA_CPP_PYTHON",
    "together/m": "TOGETHER",
    "fireworks/m": "FIREWORKS",
    "sambanova/m": "SAMBANOVA",
    "openrouter/a/m": "OPENROUTER",
    "deepseek/m": "DEEPSEEK",
    "moonshot/m": "MOONSHOT",
}
DEPLOYMENT = {"id": "m", "model_name": "m", "model_info": {"max_input_tokens": 9000}}
SOURCES = ["flag", "environment", ".env"]


class Listener(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send(200, {"models": self.server.models, "data": [DEPLOYMENT]})

    def do_POST(self):
        self.server.bodies.append(self.rfile.read(int(self.headers["Content-Length"])).decode())
        self.server.keys.add(self.headers["Authorization"])
        text = "Conclusion: Suspicious"
        choice = {"index": 0, "finish_reason": "stop", "text": text}
        choice["message"] = {"role": "assistant", "content": text}
        usage = {"prompt_tokens": 900, "completion_tokens": 3, "total_tokens": 903}
        self.send(307 if self.server.moved else 200, {"model": "m", "choices": [choice], "usage": usage})

    def send(self, status, body):
        content = json.dumps(body).encode()
        self.send_response(status)
        if status == 307:
            self.send_header("Location", f"{self.server.moved}/chat/completions")
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *arguments):
        pass


@pytest.fixture(autouse=True)
def listen(monkeypatch, on_this_machine):
    servers, strays = [], []
    connect, resolve = socket.socket.connect, socket.getaddrinfo

    def connect_to_ours(self, address):
        if address not in [server.server_address for server in servers]:
            strays.append(address)
            raise ConnectionRefusedError
        return connect(self, address)

    def resolve_ours(host, *arguments, **options):
        return resolve("127.0.0.1" if host in ("127.1", b"127.1") else host, *arguments, **options)

    def start():
        server = ThreadingHTTPServer(("127.0.0.1", 0), Listener)
        server.bodies, server.keys, server.models, server.moved = [], set(), [], None
        server.url, server.remote = (f"http://{h}:{server.server_port}/v1" for h in ("127.0.0.1", "127.1"))
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        servers.append(server)
        return server

    monkeypatch.setattr(socket.socket, "connect", connect_to_ours)
    monkeypatch.setattr(socket, "getaddrinfo", resolve_ours)
    # Reading `.env` changes the environment, which must not outlast the test.
    with mock.patch.dict(os.environ):
        for name in [name for name in os.environ if name.upper().endswith(("_PROXY", "_URL", "_API_KEY"))]:
            del os.environ[name]
        yield start
    for server in servers:
        server.shutdown()
        server.server_close()
    assert not strays


def configure(source, **variables):
    if source == ".env":
        with Path(".env").open("a") as file:
            file.writelines(f"{name}={value}\n" for name, value in variables.items())
    else:
        os.environ.update(variables)


def aim(name, source, url):
    """Give the model an address and a key, and return what `--base-url` should be."""
    configure(source, **{f"{PROVIDERS[name]}_API_KEY": "a-made-up-key"})
    if source == "flag":
        return url
    configure(source, **{f"{PROVIDERS[name]}_BASE_URL": url})
    return None


def say(model):
    async def ask():
        async with model:
            return await model.generate("a private case", config=GenerateConfig(max_retries=0))

    return asyncio.run(ask())


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("name", PROVIDERS)
def test_the_judged_address_gets_the_request(listen, name, source):
    server, outranked = listen(), listen()
    # A weaker source names another server, which must hear nothing.
    weaker = "INSPECT_EVAL_MODEL" if source == ".env" else PROVIDERS[name]
    configure(".env", **{f"{weaker}_BASE_URL": outranked.remote})
    model = open_model(name, aim(name, source, server.url), local_only=True)
    assert endpoint_of(model) == server.url
    assert say(model).completion == "Conclusion: Suspicious"
    assert len(server.bodies) == 1 and "a private case" in server.bodies[0] and not outranked.bodies


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("name", PROVIDERS)
def test_a_remote_address_is_refused_and_named(listen, name, source):
    server = listen()
    with pytest.raises(NotLocal, match=server.remote):
        open_model(name, aim(name, source, server.remote), local_only=True)
    assert not server.bodies


@pytest.mark.parametrize("name", ["openai/m", "openai-api/local/m", "vllm/m"])
def test_a_key_in_dotenv_is_sent(listen, name):
    server = listen()
    configure(".env", **{f"{PROVIDERS[name]}_API_KEY": "key-from-the-file"})
    say(open_model(name, server.url, local_only=True))
    assert server.keys == {"Bearer key-from-the-file"}


@pytest.mark.parametrize("name", ["openai-api/local/m", "vllm/m"])
@pytest.mark.parametrize(("source", "variable"), [("environment", "http_proxy"), (".env", "ALL_PROXY")])
def test_only_public_cases_go_through_a_proxy(listen, name, source, variable):
    server, proxy = listen(), listen()
    configure(source, **{variable: proxy.url.removesuffix("/v1")})
    say(open_model(name, server.url, local_only=True))
    assert len(server.bodies) == 1 and not proxy.bodies
    say(open_model("openai-api/local/m", server.url))
    assert len(server.bodies) == len(proxy.bodies) == 1


@pytest.mark.parametrize("name", ["openai/m", "vllm/m"])
def test_a_redirect_is_followed_only_on_loopback(listen, name):
    server, other = listen(), listen()
    server.moved = other.remote
    with pytest.raises(NotLocal, match=other.remote):
        say(open_model(name, server.url, local_only=True))
    assert server.bodies and not other.bodies
    server.moved = other.url
    say(open_model(name, server.url, local_only=True))
    assert len(other.bodies) == 1


@pytest.mark.parametrize(
    "name",
    [
        *("ollama/m:cloud", "ollama/m:120b-CLOUD", "openai-api/local/m:cloud", "litellm-proxy/m"),
        *("ollama/copy", "openai-api/local/copy", "openai/Copy:latest"),
    ],
)
def test_a_server_that_passes_requests_on_is_refused(listen, name):
    server = listen()
    server.models = [{"name": "copy:latest", "remote_host": server.remote}, {"name": "cloud:7b"}]
    configure("environment", LITELLM_PROXY_API_KEY="a-made-up-key")
    with pytest.raises(NotLocal, match=r"chooses where|cloud model"):
        open_model(name, server.url, local_only=True)
    assert not server.bodies
    say(open_model("ollama/cloud:7b", server.url, local_only=True))
    assert len(server.bodies) == 1


def test_private_cases_do_not_go_to_the_server_that_vllm_remembers(listen):
    first, second = listen(), listen()
    asyncio.run(open_model("vllm/remembered", first.remote).generate("a public case"))
    say(open_model("vllm/remembered", second.url, local_only=True))
    assert len(first.bodies) == len(second.bodies) == 1 and "a private case" in second.bodies[0]


def test_eval_judges_and_records_the_address_in_dotenv(listen, home, cli):
    small_release(home, private=True)
    server = listen()
    command = ("eval", "small", "--limit", 1, "--model", "vllm/in-dotenv")
    configure(".env", VLLM_BASE_URL=server.remote)
    code, _, err = cli(*command)
    assert code == 1 and "private ledger" in err and not server.bodies
    assert cli(*command, "--set", "privacy.allow_remote_models=true")[0] == 0 and len(server.bodies) == 1
    [replies] = home.root.rglob("replies.jsonl")
    assert json.loads(replies.read_text())["endpoint"] == server.remote


def run_task(name, **options):
    [log] = inspect_ai.eval(
        "aml_compact_pipeline/cases", model=get_model(name, memoize=False), limit=1,
        display="none", ctl_server=False, log_dir="logs", task_args={"release": "small"}, max_retries=0,
        **options,
    )  # fmt: skip
    return log


@pytest.mark.parametrize("way", ["loopback", "remote", "redirect", "proxy"])
@pytest.mark.parametrize(("name", "solver"), [("vllm/m", None), ("ollama/m", generate)])
def test_the_inspect_task_has_the_same_guard_with_any_solver(listen, home, name, way, solver):
    small_release(home, private=True)
    server, other = listen(), listen()
    server.moved = other.remote if way == "redirect" else None
    aim(name, ".env", other.remote if way == "remote" else server.url)
    configure(".env", **({"ALL_PROXY": other.url.removesuffix("/v1")} if way == "proxy" else {}))
    dotenv.load_dotenv(".env")
    log = run_task(name, solver=solver and solver())
    assert not other.bodies and bool(server.bodies) is (way != "remote")
    assert ("private ledger" in log.model_dump_json(include={"error", "samples"})) is (
        way in ("remote", "redirect")
    )


def test_the_inspect_task_keeps_its_log_here(listen, home):
    small_release(home, private=True)
    server = listen()
    aim("vllm/m", "environment", server.url)
    # A scheme that fsspec keeps in this process.
    configure(".env", INSPECT_LOG_DIR="memory://logs")
    assert "INSPECT_LOG_DIR" in run_task("vllm/m").error.message and not server.bodies
