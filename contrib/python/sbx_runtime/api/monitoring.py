"""The routes for probes and for Prometheus."""

from contextlib import suppress

import anyio
from starlette.responses import Response

from ..protocol import WorkspaceError
from .errors import ApiError
from .exchange import Exchange, reply
from .routes import Routes
from .serve import is_listening

public: Routes[[]] = Routes()
routes: Routes[[]] = Routes()

_LISTING_SECONDS = 3


async def _check_serve(exchange: Exchange) -> None:
    if not await is_listening(exchange.server.workspaces.path):
        raise ApiError(503, "the pool of sandboxes is not running")


@public.add("GET", "/health")
async def _health(exchange: Exchange) -> Response:
    await _check_serve(exchange)
    return reply({"status": "ok"})


@routes.add("GET", "/v1/ping")
async def _ping(exchange: Exchange) -> Response:
    await _check_serve(exchange)
    return reply("pong")


@routes.add("GET", "/metrics")
async def _metrics(exchange: Exchange) -> Response:
    server, workspaces = exchange.server, None
    # The other series matter most when `serve` is down or busy.
    with suppress(ApiError, WorkspaceError), anyio.move_on_after(_LISTING_SECONDS):
        workspaces = await server.workspaces.by_tenant()
    for tenant in server.tenants:
        own = None if workspaces is None else workspaces[tenant.name]
        server.metrics.measure(tenant, server.pool.queue, own)
    return Response(server.metrics.render(exchange.tenant), media_type="text/plain; version=0.0.4")
