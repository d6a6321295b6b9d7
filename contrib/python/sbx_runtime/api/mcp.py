"""MCP over streamable HTTP, without sessions: a tenant's clients share its named workspaces."""

import asyncio
import errno
import functools
import hashlib
import logging
from collections import defaultdict
from collections.abc import Callable
from contextvars import ContextVar
from typing import TYPE_CHECKING

from starlette.types import Message

from .. import AsyncWorkspace
from ..protocol import WorkspaceError
from .errors import ApiError
from .exchange import Exchange
from .routes import Routes
from .tenants import Tenant

if TYPE_CHECKING:
    from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

routes: Routes[[]] = Routes()

_LIFE_MS = 3600_000  # from the start of the latest call of a tool

_exchange: ContextVar[Exchange] = ContextVar("exchange")  # of the request that calls a tool
_opening: dict[Tenant, asyncio.Lock] = defaultdict(asyncio.Lock)
_loading = asyncio.Lock()


async def _open_workspace(name: str) -> AsyncWorkspace:
    """Returns the tenant's workspace that the model calls `name`, after starting it if need be."""
    exchange = _exchange.get()
    workspaces, tenant = exchange.server.workspaces, exchange.tenant
    digest = hashlib.sha256(name.encode(errors="replace")).hexdigest()
    workspace = workspaces.handle("mcp", tenant, digest[:20])
    try:
        async with _opening[tenant]:
            try:
                await workspace.ask("update", expires_in_ms=_LIFE_MS)
            except ProcessLookupError:
                async with workspaces.room_for(tenant, workspace):
                    await workspace.ask("start", expires_in_ms=_LIFE_MS)
    except ApiError as error:
        raise WorkspaceError(errno.EAGAIN, str(error)) from None
    return AsyncWorkspace.connect(workspace.name, workspaces.path)


@functools.cache
def _load() -> "Callable[[], StreamableHTTPSessionManager]":
    """Imports FastMCP, which is optional, and larger than the rest of the server together."""
    from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

    from ..mcp_server import make_server

    logging.getLogger("fastmcp").setLevel(logging.CRITICAL)  # logs each failed call of a tool
    server = make_server(_open_workspace)._mcp_server
    return lambda: StreamableHTTPSessionManager(server, stateless=True)


@routes.add("POST", "/mcp", "/mcp/")
async def _serve(exchange: Exchange) -> None:
    unread: list[Message] = [{"type": "http.request", "body": await exchange.body()}]

    async def receive() -> Message:
        return unread.pop() if unread else await exchange.receive()

    try:
        async with _loading:
            make_manager = await asyncio.to_thread(_load)
    except ImportError:
        raise ApiError(501, "/mcp needs the library FastMCP, which is not installed") from None
    _exchange.set(exchange)
    # Each request has a manager of its own, so that a closed connection cancels the tool's call.
    manager = make_manager()
    async with manager.run():
        await manager.handle_request(exchange.scope, receive, exchange.send)
