"""The ASGI application: checks credentials, admits a request, routes it, and reports its errors.

Only the routes in `monitoring.public` are reached without credentials.
"""

import logging
import time

from starlette.requests import ClientDisconnect
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from ..protocol import WorkspaceError
from . import fusion, mcp, monitoring, runs
from .admission import admitted
from .credentials import tenant_by_key
from .e2b import control, inside, rpc, snapshots, unsupported
from .errors import ApiError, Overloaded, status_of
from .exchange import Exchange, Server, reply
from .routes import Routes

ROUTES: Routes[[]] = Routes(
    part.routes for part in (fusion, runs, control, snapshots, mcp, monitoring, unsupported)
)

_CLIENT_LEFT = 499  # the status in the metrics, as in nginx's log

_logger = logging.getLogger(__name__)


async def _respond(exchange: Exchange, response: Response | None) -> None:
    if response is not None:
        await response(exchange.scope, exchange.receive, exchange.send)
    elif not exchange.finished:
        await exchange.write(b"", last=True)


async def _handle(exchange: Exchange) -> None:
    if inside.is_for_sandbox(exchange):
        target = await inside.authenticate(exchange)
        exchange.tenant = target.workspace.tenant
        async with admitted(exchange.tenant):
            await _respond(exchange, await inside.handle(exchange, target))
    elif handler := monitoring.public.find(exchange):
        await _respond(exchange, await handler(exchange))
    else:
        exchange.tenant = tenant_by_key(exchange)
        handler = ROUTES.require(exchange)
        async with admitted(exchange.tenant):
            await _respond(exchange, await handler(exchange))


def _error_response(exchange: Exchange, error: ApiError | WorkspaceError) -> Response:
    status, headers = status_of(error), {}
    if isinstance(error, Overloaded):
        headers["Retry-After"] = "1"
        if exchange.route == fusion.PATH:
            status = 504  # the only status that verl retries
    if status == 401:
        headers["WWW-Authenticate"] = "Bearer"  # a browser would keep and resend Basic credentials
    # At E2B a 502 comes from the proxy in front of envd, so its code is a number even for an RPC.
    code = rpc.code_for(status) if rpc.is_call(exchange) and status != 502 else status
    return reply({"code": code, "message": str(error)}, status, headers)


async def _fail(exchange: Exchange, error: ApiError | WorkspaceError) -> None:
    # After a response has started, uvicorn shows the failure by closing the connection.
    if exchange.status is None:
        await _respond(exchange, _error_response(exchange, error))


class App:
    """Serves all routes."""

    def __init__(self, server: Server) -> None:
        self._server = server

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        exchange, started = Exchange(self._server, scope, receive, send), time.monotonic()
        try:
            await _handle(exchange)
        except (ApiError, WorkspaceError) as error:
            await _fail(exchange, error)
        except ClientDisconnect:
            pass
        except Exception:
            _logger.exception("%s %s failed", exchange.method, exchange.route)
            await _fail(exchange, ApiError(500, "the server failed; its log has the cause"))
        finally:
            exchange.release()
            self._count(exchange, time.monotonic() - started)

    def _count(self, exchange: Exchange, seconds: float) -> None:
        tenant = exchange.tenant.name if hasattr(exchange, "tenant") else ""
        metrics = self._server.metrics
        metrics.requests.labels(tenant, exchange.route, exchange.status or _CLIENT_LEFT).inc()
        metrics.seconds.labels(tenant, exchange.route).observe(seconds)
