"""Servers on loopback that speak the Responses, Anthropic, Gemini and Groq protocols to the real clients."""

import json
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from aml_compact_pipeline_tests.evaluation.stand_in import tokens_of


@dataclass
class Said:
    """What the model says, in no protocol. `usage` overrules the protocol's own fields of that name."""

    text: str = ""
    calls: list = field(default_factory=list)
    cut: bool = False
    finish: str | None = None
    read: int | None = None
    usage: dict = field(default_factory=dict)
    served: str = "served-1"


def responses(said, read):
    output = [
        {
            "type": "function_call",
            "id": f"fc_{at}",
            "call_id": f"c{at}",
            "name": name,
            "arguments": json.dumps(given),
        }
        for at, (name, given) in enumerate(said.calls)
    ]
    if said.text:
        content = [{"type": "output_text", "text": said.text, "annotations": []}]
        output.insert(
            0, {"type": "message", "id": "m", "role": "assistant", "status": "completed", "content": content}
        )
    usage = {"input_tokens": read, "output_tokens": 7, "total_tokens": read + 7}
    usage |= {"input_tokens_details": {"cached_tokens": 0}, "output_tokens_details": {"reasoning_tokens": 0}}
    return {
        "id": "r", "object": "response", "created_at": 0, "model": said.served, "output": output,
        "usage": usage, "status": said.finish or ("incomplete" if said.cut else "completed"), "tools": [],
        "incomplete_details": {"reason": "max_output_tokens"} if said.cut else None,
    }  # fmt: skip


def anthropic(said, read):
    content = [{"type": "text", "text": said.text}] * bool(said.text) + [
        {"type": "tool_use", "id": f"t{read}_{at}", "name": name, "input": given}
        for at, (name, given) in enumerate(said.calls)
    ]
    stop = said.finish or ("max_tokens" if said.cut else "tool_use" if said.calls else "end_turn")
    return {
        "id": "m", "type": "message", "role": "assistant", "model": said.served, "content": content,
        "stop_reason": stop, "usage": {"input_tokens": read, "output_tokens": 7} | said.usage,
    }  # fmt: skip


def gemini(said, read):
    parts = [{"text": said.text}] * bool(said.text)
    parts += [{"functionCall": {"name": name, "args": given}} for name, given in said.calls]
    candidate = {"finishReason": said.finish or ("MAX_TOKENS" if said.cut else "STOP"), "index": 0}
    return {
        "candidates": [candidate | ({"content": {"role": "model", "parts": parts}} if parts else {})],
        "usageMetadata": {"promptTokenCount": read, "candidatesTokenCount": 7, "totalTokenCount": read + 7},
        "modelVersion": said.served,
    }


def chat(said, read):
    calls = [
        {"id": f"c{at}", "type": "function", "function": {"name": name, "arguments": json.dumps(given)}}
        for at, (name, given) in enumerate(said.calls)
    ]
    message = {"role": "assistant", "content": said.text, "tool_calls": calls or None}
    finish = said.finish or ("length" if said.cut else "tool_calls" if calls else "stop")
    return {
        "id": "c", "object": "chat.completion", "created": 0, "model": said.served,
        "choices": [{"index": 0, "message": message, "finish_reason": finish}],
        "usage": {"prompt_tokens": read, "completion_tokens": 7, "total_tokens": read + 7},
    }  # fmt: skip


PATHS = {
    "/responses": responses,
    "/messages": anthropic,
    ":generateContent": gemini,
    "/chat/completions": chat,
}


@dataclass
class Request:
    path: str
    body: dict

    @property
    def messages(self):
        return self.body.get("messages") or self.body.get("contents") or self.body["input"]

    @property
    def turn(self):
        """How often the model has spoken in this conversation."""
        return sum(
            each.get("role") in ("assistant", "model") or each.get("type") == "function_call"
            for each in self.messages
        )

    @property
    def tokens(self):
        return tokens_of(json.dumps(self.messages))


def anthropic_events(message):
    yield {"type": "message_start", "message": message | {"content": [], "stop_reason": None}}
    for at, block in enumerate(message["content"]):
        empty, delta = (
            ({"text": ""}, {"type": "text_delta", "text": block["text"]})
            if block["type"] == "text"
            else ({"input": {}}, {"type": "input_json_delta", "partial_json": json.dumps(block["input"])})
        )
        yield {"type": "content_block_start", "index": at, "content_block": block | empty}
        yield {"type": "content_block_delta", "index": at, "delta": delta}
        yield {"type": "content_block_stop", "index": at}
    yield {
        "type": "message_delta",
        "delta": {"stop_reason": message["stop_reason"]},
        "usage": message["usage"],
    }
    yield {"type": "message_stop"}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send(404, "{}")

    def do_POST(self):
        path = self.path.partition("?")[0]
        request = Request(path, json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        if isinstance(request.messages, str):  # Inspect's question whether reasoning may be summarised
            return self.send(400, "{}")
        self.server.requests.append(request)
        said = self.server.behaviour(request)
        if isinstance(said, tuple):
            return self.send(said[0], json.dumps({"error": said[1]}), *said[2:])
        [protocol] = [protocol for end, protocol in PATHS.items() if path.endswith(end)]
        body = protocol(said, said.read or request.tokens)
        if not request.body.get("stream"):
            return self.send(200, json.dumps(body))
        events = (f"event: {each['type']}\ndata: {json.dumps(each)}\n\n" for each in anthropic_events(body))
        return self.send(200, "".join(events), {"Content-Type": "text/event-stream"})

    def send(self, status, text, headers=()):
        self.send_response(status)
        usual = {"Content-Type": "application/json", "Content-Length": len(text), "x-should-retry": "false"}
        for name, value in (usual | dict(headers)).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *arguments):
        pass


@contextmanager
def provider_stand_in(behaviour):
    """`behaviour(request)` gives a `Said`, or a status and an error, and perhaps headers."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.behaviour, server.requests = behaviour, []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
