"""An MCP server, on standard input and output, that runs code in workspaces."""

import argparse
import asyncio
import functools
import inspect
import logging
import sys
from collections.abc import Awaitable, Callable
from contextlib import aclosing, suppress
from importlib.metadata import PackageNotFoundError, version
from typing import Any

from pydantic import BaseModel

try:
    import mcp.shared.exceptions
    import mcp.types
    from fastmcp import FastMCP
    from fastmcp.exceptions import ToolError
    from fastmcp.server.middleware import Middleware
except ModuleNotFoundError as missing:
    raise ImportError('the MCP server needs the package\'s extra "mcp"') from missing

from .client import AsyncSandboxClient
from .mcp_tools.answers import CellRun, CodeRun, ProcessOutput, Run, printable
from .mcp_tools.command import Starter, parse_arguments
from .mcp_tools.tools import Tools
from .mcp_tools.workspace_set import OpenWorkspace, WorkspaceSet
from .server import SandboxError

_INSTRUCTIONS = (
    "These tools run in a Linux sandbox that keeps its files and processes between calls. "
    "Use run_command for shell commands, run_cell to analyse data step by step, and start_process "
    "for servers. workspace_status returns the limits and the allowed network destinations."
)

_READS = {"readOnlyHint": True, "openWorldHint": False}
_WRITES = {"readOnlyHint": False, "destructiveHint": True, "openWorldHint": False}
_RUNS = _WRITES | {"openWorldHint": True}  # code may reach allowed destinations

# Each tool's annotations, and its output model where the return type does not give one.
_TOOLS: dict[str, tuple[dict[str, bool], type[BaseModel] | None]] = {
    "run_command": (_RUNS, Run),
    "run_cell": (_RUNS, CellRun),
    "run_code": (_RUNS, CodeRun),
    "start_process": (_RUNS, ProcessOutput),
    "read_process": (_READS, ProcessOutput),
    "write_process": (_RUNS, None),
    "stop_process": (_WRITES | {"idempotentHint": True}, ProcessOutput),
    "list_processes": (_READS, None),
    "write_file": (_WRITES, None),
    "edit_file": (_WRITES, None),
    "read_file": (_READS, None),
    "list_files": (_READS, None),
    "workspace_status": (_READS, None),
    "reset_workspace": (_WRITES | {"idempotentHint": True}, None),
}


def make_server(workspaces: OpenWorkspace | AsyncSandboxClient, about: str = "") -> FastMCP[None]:
    """Returns an MCP server.  `about` describes the workspaces to the model.

    `workspaces` is called at each call of a tool, with the name that the model gave.  Given a
    client instead, the server starts workspaces through that client, and its callers share them.
    """
    release = "unknown"
    with suppress(PackageNotFoundError):  # `make install` leaves no metadata
        release = version("sbx-runtime")
    server = FastMCP[None]("sbx-runtime", f"{_INSTRUCTIONS} {about}".strip(), version=release)

    tools = Tools(workspaces)
    for name, (annotations, output) in _TOOLS.items():
        tool = _reporting_errors(getattr(tools, name))
        if annotations is _RUNS and output and about:  # many clients drop the instructions
            tool.__doc__ = f"{inspect.getdoc(tool)}\n\n{about}"
        schema: Any = {"output_schema": output.model_json_schema()} if output else {}
        server.tool(tool, annotations=annotations, **schema)
    _refuse_unknown_tools(server)
    logging.getLogger("fastmcp.server.server").addFilter(_is_unexpected)
    return server


def _is_unexpected(record: logging.LogRecord) -> bool:
    """Returns False for the traceback that FastMCP logs for a mistake such as a missing file."""
    return not (record.exc_info and isinstance(record.exc_info[1], ToolError))


def _reporting_errors(tool: Callable[..., Awaitable[Any]]) -> Callable[..., Awaitable[Any]]:
    """Returns `tool`, with its expected failures as plain messages for the model."""

    @functools.wraps(tool)
    async def run(*args: Any, **kwargs: Any) -> Any:
        try:
            return await tool(*args, **kwargs)
        except (OSError, ValueError, SandboxError) as error:
            raise ToolError(printable(str(error))) from None

    return run


def _refuse_unknown_tools(server: FastMCP[None]) -> None:
    """Makes an unknown tool a protocol error, as MCP specifies.  FastMCP gives a failed result."""
    exceptions: Any = mcp.shared.exceptions

    async def check(name: str) -> None:
        if await server.get_tool(name) is None:
            error: Any = {"code": mcp.types.INVALID_PARAMS, "message": f"Unknown tool: {name}"}
            if hasattr(exceptions, "MCPError"):
                raise exceptions.MCPError(**error)
            raise exceptions.McpError(mcp.types.ErrorData(**error))

    class Check(Middleware):
        async def on_call_tool(self, context: Any, call_next: Any) -> Any:
            await check(context.message.name)
            return await call_next(context)

    if hasattr(exceptions, "MCPError"):
        server.add_middleware(Check())
        return

    # Under FastMCP 3, the SDK turns every exception of a middleware into a failed result.
    handlers = server._mcp_server.request_handlers
    call_tool = handlers[mcp.types.CallToolRequest]

    async def check_and_call(request: Any) -> Any:
        await check(request.params.name)
        return await call_tool(request)

    handlers[mcp.types.CallToolRequest] = check_and_call


async def _serve(arguments: argparse.Namespace, options: list[str]) -> None:
    starter = Starter(arguments, options)
    async with aclosing(WorkspaceSet(starter.start)) as workspaces:
        about = starter.describe(await (await workspaces.open("default")).status())
        server = make_server(workspaces.open, about)
        await server.run_async("stdio", show_banner=False, log_level="WARNING")


def main() -> None:
    """Runs the `sbx-mcp` command."""
    try:
        asyncio.run(_serve(*parse_arguments()))
    except (SandboxError, OSError) as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)  # 128 + SIGINT, as a shell reports it
