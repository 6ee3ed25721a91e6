"""An OpenAI-compatible server on loopback, which answers as a test tells it and records what it was asked."""

import json
import threading
import zlib
from collections import Counter
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

MODEL = "openai-api/local/stand-in"
HANG = object()
RATE_LIMIT = (429, {"message": "Rate limit reached", "code": "rate_limit_exceeded"})
SERVER_ERROR = (500, {"message": "The server had an error"})
OPENAI_TOO_LONG = (400, {"message": "Too many tokens", "code": "context_length_exceeded"})
LLAMA_TOO_LONG = (400, {"message": "request exceeds the available context size", "code": 400})


def tokens_of(prompt):
    return len(prompt) // 3 + 1


def flags(prompt):
    return zlib.crc32(prompt.encode()) % 2


def by_checksum(prompt, attempt):
    return "Conclusion: Suspicious\nPattern: cycle" if flags(prompt) else "Conclusion: Not Suspicious"


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        prompt = request["messages"][-1]["content"]
        with server.lock:
            server.requests.append(request)
            server.keys.add(self.headers["Authorization"])
            server.asked[prompt] += 1
            attempt = server.asked[prompt]
        reply = server.by_model.get(request["model"], server.behaviour)(prompt, attempt)
        if reply is HANG:
            server.closing.wait(30)
        elif isinstance(reply, tuple):
            self.send(reply[0], {"error": reply[1]})
        else:
            message = {"content": reply} if isinstance(reply, str) else dict(reply)
            choice = {"index": 0, "finish_reason": message.pop("finish_reason", "stop")}
            model = message.pop("model", request["model"])
            choice["logprobs"] = message.pop("logprobs", None)
            usage = {"prompt_tokens": tokens_of(prompt), "completion_tokens": 7} | message.pop("usage", {})
            usage.setdefault("total_tokens", usage["prompt_tokens"] + usage["completion_tokens"])
            with server.lock:
                server.answered[prompt] += 1
            choices = [choice | {"message": {"role": "assistant"} | message}]
            about = {"id": "1", "object": "chat.completion", "created": 0, "model": model}
            self.send(200, about | {"choices": choices, "usage": usage})

    def send(self, status, body):
        content = json.dumps(body).encode()
        with suppress(ConnectionError):
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(content)))
            self.send_header("retry-after-ms", "1")
            self.end_headers()
            self.wfile.write(content)

    def log_message(self, *arguments):
        pass


class StandIn(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, behaviour):
        super().__init__(("127.0.0.1", 0), Handler)
        self.behaviour, self.by_model = behaviour, {}
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests, self.keys, self.asked, self.answered = [], set(), Counter(), Counter()
        self.lock, self.closing = threading.Lock(), threading.Event()


@contextmanager
def stand_in(behaviour=by_checksum):
    """`behaviour(prompt, attempt)` gives a text, a message's fields, a (status, error) pair, or HANG.

    Among the fields may be the reply's `finish_reason`, `logprobs`, `model` and `usage`.
    """
    with StandIn(behaviour) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()
