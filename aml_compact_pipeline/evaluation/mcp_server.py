"""A desk's cases and tools over the Model Context Protocol, on stdio or on loopback."""

import signal
import socket
from contextlib import suppress
from importlib.metadata import version
from typing import Any

import anyio
import uvicorn
from mcp import types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from aml_compact_pipeline.contexts import TOOLS
from aml_compact_pipeline.core.console import err
from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.evaluation.desk import DONE, Desk

_LOOPBACK = "127.0.0.1"
_SESSION = "mcp-session-id"
_INSTRUCTIONS = (
    "Call next_case, investigate the case with account, transfers and paths, and call submit. "
    f'Repeat until next_case says "{DONE}"'
)
_NEXT_CASE = types.Tool(
    name="next_case",
    description="Open the next case. Submit the open one first, or it is recorded as skipped.",
    input_schema={"type": "object", "properties": {}},
)
_NO_SESSION = (
    "This connection has no session, so its case cannot be told from another client's. Connect with the "
    "initialize handshake, or add ?client=ID to the URL, with an ID that no other connection has used."
)


def mcp_server(desk: Desk) -> Server:
    stated = desk.agent.confidence == "stated"
    tools = [
        types.Tool(name=name, description=each.__doc__, input_schema=each.declared(stated))
        for name, each in TOOLS.items()
    ]

    async def list_tools(context: ServerRequestContext, params: Any) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[_NEXT_CASE, *tools])

    # It never awaits, so the desk sees one call at a time.
    async def call_tool(
        context: ServerRequestContext, params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        request = context.request
        client = (
            "stdio"
            if request is None
            else request.headers.get(_SESSION) or request.query_params.get("client")
        )
        try:
            if not client:
                text, ok = _NO_SESSION, False
            elif params.name == _NEXT_CASE.name:
                text, ok = desk.next_case(client), True
            else:
                text, ok = desk.call(client, params.name, params.arguments or {})
        except UserError as error:
            text, ok = str(error), False
        return types.CallToolResult(content=[types.TextContent(text=text)], is_error=not ok)

    return Server(
        "aml-compact",
        version=version("aml-compact"),
        instructions=_INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )


def serve(desk: Desk, port: int | None) -> None:
    """Until stdin closes, or with a `port` until the process is stopped."""
    try:
        if port is None:
            err.print(desk.progress)
            anyio.run(_on_stdio, mcp_server(desk))
        else:
            _on_loopback(desk, port)
    finally:
        desk.close()


async def _on_stdio(server: Server) -> None:
    async with stdio_server() as (reading, writing):
        await server.run(reading, writing, server.create_initialization_options())


def _on_loopback(desk: Desk, port: int) -> None:
    try:
        listener = socket.create_server((_LOOPBACK, port))
    except OSError as error:
        raise UserError(
            f"Port {port} is in use or not allowed. Give another, or --port 0 for any."
        ) from error
    err.print(f"{desk.progress}\nListening on http://{_LOOPBACK}:{listener.getsockname()[1]}/mcp")
    config = uvicorn.Config(http_app(desk), log_level="warning", timeout_graceful_shutdown=1)
    # Once it has shut down, uvicorn raises the signal again, which would end us before the run is written.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])


def http_app(desk: Desk) -> ASGIApp:
    server = mcp_server(desk)

    # Later versions of the protocol have no sessions, and a session is what tells clients apart.
    async def discover(context: ServerRequestContext, params: Any) -> types.DiscoverResult:
        versions = list(HANDSHAKE_PROTOCOL_VERSIONS)
        return types.DiscoverResult(supported_versions=versions, capabilities=server.get_capabilities())

    server.add_request_handler("server/discover", types.RequestParams, discover)
    # For a loopback host, the SDK refuses any other `Host` or `Origin`, and so a web page's requests.
    app = server.streamable_http_app(host=_LOOPBACK, json_response=True)

    async def watched(scope: Scope, receive: Receive, send: Send) -> None:
        """A client keeps a GET open for as long as it lives, and says goodbye with a DELETE."""
        try:
            await app(scope, receive, send)
        finally:
            if scope.get("method") in ("GET", "DELETE"):
                desk.lost(Headers(scope=scope).get(_SESSION, ""))

    return watched
