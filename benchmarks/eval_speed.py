"""Requests a second of `evaluate`, against a server in another process that answers at once."""

import argparse
import asyncio
import json
import multiprocessing
import shutil
import socket
import time
import uuid

from aml_compact_pipeline.evaluation.api import evaluate
from aml_compact_pipeline.release.locate import load_release

ANSWER = "Conclusion: Not Suspicious\nExplanation: A1 has paid A2 such amounts before.\nPattern: none"


async def answer(reader, writer):
    while not reader.at_eof():
        try:
            head = await reader.readuntil(b"\r\n\r\n")
        except asyncio.IncompleteReadError:
            break
        size = int(head.lower().split(b"content-length:")[1].split()[0])
        await reader.readexactly(size)
        choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": ANSWER}}
        usage = {"prompt_tokens": size // 2, "completion_tokens": 24, "total_tokens": size // 2 + 24}
        body = json.dumps({"id": "1", "model": "fast", "choices": [choice], "usage": usage}).encode()
        writer.write(b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\n")
        writer.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
    writer.close()


def serve(listener):
    async def forever():
        await (await asyncio.start_server(answer, sock=listener)).serve_forever()

    asyncio.run(forever())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("release", nargs="?", default="demo")
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    multiprocessing.Process(target=serve, args=(listener,), daemon=True).start()
    release = load_release(options.release)
    named = {"base_url": f"http://127.0.0.1:{listener.getsockname()[1]}/v1", "name": uuid.uuid4().hex}
    evaluate(release, "openai-api/local/fast", limit=1, **named)  # Takes the imports out of the timing.
    wall, cpu = time.perf_counter(), time.process_time()
    result = evaluate(release, "openai-api/local/fast", runs=options.runs, **named)
    wall, cpu, asked = time.perf_counter() - wall, time.process_time() - cpu, result.spending.asked
    shutil.rmtree(result.folder)
    print(
        f"{asked:,} requests, kept and scored: {asked / wall:.0f} a second, {cpu / asked:.4f} s of CPU each"
    )
