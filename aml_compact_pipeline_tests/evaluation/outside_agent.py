"""The stand-in `analyst` as a client of `serve`, through the SDK.

python -m ...outside_agent CASES URL, or `serve`'s arguments in place of the URL. After so many cases it stops
in the middle of the next, says so, and waits to be killed.
"""

import json
import os
import sys
from types import SimpleNamespace

import anyio
from mcp import Client, StdioServerParameters

from aml_compact_pipeline_tests.evaluation.agent_stand_in import analyst

STUCK = "stuck"


def on_stdio(*arguments):
    command = ["-m", "aml_compact_pipeline", "serve", *map(str, arguments)]
    return StdioServerParameters(command=sys.executable, args=command, env=dict(os.environ))


async def text_of(client, tool, **arguments):
    return (await client.call_tool(tool, arguments)).content[0].text


async def work(server, stuck_after=None, **options):
    """All that it read, case by case."""
    read = []
    async with Client(server, **options) as client:
        while not (prompt := await text_of(client, "next_case")).startswith("No cases are left"):
            turn = SimpleNamespace(prompt=prompt, results=[], number=0)
            for turn.number in range(2):
                for call in (each["function"] for each in analyst(turn)["tool_calls"]):
                    turn.results.append(await text_of(client, call["name"], **json.loads(call["arguments"])))
                if len(read) == stuck_after:
                    print(STUCK, flush=True)
                    await anyio.sleep_forever()
            assert turn.results.pop() == "Submitted."
            read.append((prompt, *turn.results))
    return read


if __name__ == "__main__":
    cases, *where = sys.argv[1:]
    anyio.run(work, where[0] if where[0].startswith("http://") else on_stdio(*where), int(cases))
