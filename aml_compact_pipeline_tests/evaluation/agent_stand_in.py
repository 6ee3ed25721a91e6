"""A stand-in that makes real tool calls, and knows only what the conversation has told it."""

import json
import re
import threading
from contextlib import contextmanager

from aml_compact_pipeline_tests.evaluation.stand_in import stand_in, tokens_of

_LINE = re.compile(r"^(T\d+) \S+ (A\d+)>(A\d+) (.*)", re.MULTILINE)


class Turn:
    def __init__(self, request):
        self.request, self.messages = request, request["messages"]
        self.prompt = self.messages[0]["content"]
        self.results = [message["content"] for message in self.messages if message["role"] == "tool"]
        self.number = sum(message["role"] == "assistant" for message in self.messages)
        self.tokens = tokens_of(json.dumps(self.messages))


def calls(*made, said=None):
    """Each is a tool's name and its arguments, as a dict or as the text to send."""
    functions = [
        {"name": name, "arguments": given if isinstance(given, str) else json.dumps(given)}
        for name, given in made
    ]
    listed = [{"id": f"c{at}", "type": "function", "function": each} for at, each in enumerate(functions)]
    return {"content": said, "tool_calls": listed, "finish_reason": "tool_calls"}


def analyst(turn):
    """It reads the sender, follows the receiver onward, and flags an ACH payment among others."""
    if turn.number == 0:
        receiver = re.search(r"A1>(A\d+).*TARGET", turn.prompt)[1]
        return calls(("transfers", {"account": "A1"}), ("paths", {"source": receiver}), said="I follow it.")
    lines = _LINE.findall("\n".join([turn.prompt, *turn.results]))
    ach = {id: (a, b, rest.split()[0]) for id, a, b, rest in lines if " ACH" in rest and a != b}
    if "T1" not in ach or len(ach) < 2:
        return calls(("submit", {"conclusion": "Not Suspicious", "confidence": 0.75}))
    sender, receiver, amount = list(ach.values())[-1]
    verdict = {"conclusion": "Suspicious", "pattern": "cycle", "evidence": list(ach), "confidence": 0.9}
    return calls(("submit", verdict | {"explanation": f"{sender} sent {amount} to {receiver}."}))


class _Requests(list):
    """Each request is handled on a thread of its own."""

    here = threading.local()

    def append(self, request):
        self.here.request = request
        super().append(request)


@contextmanager
def agent_stand_in(behaviour=analyst):
    """`behaviour(turn)` answers as `stand_in`'s does."""

    def answer(prompt, attempt):
        turn = Turn(_Requests.here.request)
        reply = behaviour(turn)
        reply = {"content": reply} if isinstance(reply, str) else reply
        return {"usage": {"prompt_tokens": turn.tokens}} | reply if isinstance(reply, dict) else reply

    with stand_in(answer) as server:
        server.requests = _Requests()
        yield server
