"""Serve SmolLM2-135M-Instruct on loopback, OpenAI-style: greedy, bfloat16, one thread.

Needs torch and transformers, which the project does not install. A prompt's answer is remembered, so that
several harnesses can be compared on the same answers for the price of one.
"""

import argparse
import json
import os
import queue
import threading
from concurrent.futures import Future
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, DynamicCache

BATCH = 16
waiting = queue.Queue()
answers = {}


@torch.inference_mode()
def generate(model, prompts, max_tokens, end):
    """The prompts' shared opening is read once, and padding goes after it."""
    shared = min(len(os.path.commonprefix(prompts)), min(map(len, prompts)) - 1)  # noqa: RUF071
    cache = DynamicCache()
    model(torch.tensor([prompts[0][:shared]]), cache=cache, logits_to_keep=1)
    cache.batch_repeat_interleave(len(prompts))
    width = max(map(len, prompts))
    tokens = torch.tensor([[end] * (width - len(ids)) + ids[shared:] for ids in prompts])
    mask = torch.tensor(
        [[1] * shared + [0] * (width - len(ids)) + [1] * len(ids[shared:]) for ids in prompts]
    )
    written = []
    while len(written) < max_tokens and not (written and (torch.cat(written, 1) == end).any(1).all()):
        positions = (mask.cumsum(1) - 1)[:, -tokens.shape[1] :]
        output = model(tokens, attention_mask=mask, position_ids=positions, cache=cache, logits_to_keep=1)
        tokens = output.logits.argmax(-1)
        written.append(tokens)
        mask = torch.cat([mask, torch.ones_like(tokens)], 1)
    return [ids[: ids.index(end)] if end in ids else ids for ids in torch.cat(written, 1).tolist()]


def work(name):
    torch.set_num_threads(1)
    tokenizer = AutoTokenizer.from_pretrained(name)
    model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.bfloat16).eval()
    while True:
        batch = [waiting.get()]
        with suppress(queue.Empty):
            while len(batch) < BATCH:
                batch.append(waiting.get(timeout=2))
        prompts = [
            tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_dict=False)
            for messages, _, _ in batch
        ]
        written = generate(model, prompts, max(limit for _, limit, _ in batch), tokenizer.eos_token_id)
        for (_, limit, answer), prompt, ids in zip(batch, prompts, written, strict=True):
            ids = ids[:limit]
            message = {"role": "assistant", "content": tokenizer.decode(ids)}
            choice = {
                "index": 0,
                "message": message,
                "finish_reason": "stop" if len(ids) < limit else "length",
            }
            usage = {"prompt_tokens": len(prompt), "completion_tokens": len(ids)}
            answer.set_result({"choices": [choice], "usage": usage | {"total_tokens": sum(usage.values())}})


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        messages, limit = request["messages"], request.get("max_tokens") or 256
        fresh = Future()
        answer = answers.setdefault((*(message["content"] for message in messages), limit), fresh)
        if answer is fresh:
            waiting.put((messages, limit, answer))
        about = {"id": "1", "object": "chat.completion", "created": 0, "model": request["model"]}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(about | answer.result()).encode())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--port", type=int, default=8000)
    options = parser.parse_args()
    ThreadingHTTPServer.request_queue_size = 64
    server = ThreadingHTTPServer(("127.0.0.1", options.port), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    work(options.model)
