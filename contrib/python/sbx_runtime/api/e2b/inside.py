"""Requests for one sandbox: finds the sandbox, checks the credentials, and routes by port."""

import asyncio
import base64
import hashlib
import re
import time
from typing import NamedTuple

from starlette.responses import Response

from ...protocol import Json
from ..credentials import basic_credentials, key_of, same_secret, tenant_by_token, valid_tokens
from ..errors import ApiError
from ..exchange import Exchange
from ..routes import Routes
from ..workspaces import ID, Handle
from . import files, filesystem, interpreter, ports, processes, watch
from .sandbox import Record, Sandbox, resume

ENVD_PORT, INTERPRETER_PORT = 49983, 49999

_HOST = re.compile(rf"(\d{{1,5}})-({ID.pattern})\.")
_health: Routes[[Sandbox]] = Routes()


@_health.add("GET", "/health")
async def _is_running(_: Exchange, __: Sandbox) -> Response:
    return Response(status_code=204)


SERVICES = {
    ENVD_PORT: Routes([processes.routes, filesystem.routes, watch.routes, files.routes, _health]),
    INTERPRETER_PORT: Routes([interpreter.routes, _health]),
}

# Held while a request that is not yet authenticated lists the workspaces.  Such requests therefore
# occupy one call of `serve` at most.
_searching = asyncio.Lock()


class Target(NamedTuple):
    """Where a request goes."""

    workspace: Handle
    port: int


def _address(exchange: Exchange) -> tuple[str, str] | None:
    """Returns the port and the sandbox's id, from the headers or the host name."""
    headers = exchange.headers
    if sandbox_id := headers.get("e2b-sandbox-id"):
        return headers.get("e2b-sandbox-port", str(ENVD_PORT)), sandbox_id
    match = _HOST.match(headers.get("host", ""))
    return (match[1], match[2]) if match else None


def _is_signed(exchange: Exchange) -> bool:
    return exchange.scope["path"] == files.PATH and "signature" in exchange.query_params


def is_for_sandbox(exchange: Exchange) -> bool:
    """Returns whether a request is for a sandbox, and not for the control plane."""
    return _address(exchange) is not None or _is_signed(exchange)


async def _all_sandboxes(exchange: Exchange) -> list[tuple[Handle, Json]]:
    workspaces = exchange.server.workspaces
    async with _searching:
        found = await workspaces.by_tenant()
    return [
        (workspaces.handle("e2b", tenant, each["id"]), each)
        for tenant in exchange.server.tenants
        for each in found[tenant.name]
        if each["kind"] == "e2b"
    ]


async def _find_by_signature(exchange: Exchange) -> Handle:
    """Returns the sandbox whose token signed the URL, which does not name its sandbox."""
    query = exchange.query_params
    expiry = query.get("signature_expiration")
    if expiry is not None and not (expiry.isdecimal() and float(expiry) >= time.time()):
        raise ApiError(401, "the signature has expired")
    operation = "read" if exchange.method == "GET" else "write"
    before = f"{query.get('path', '')}:{operation}:{query.get('username', '')}:"
    after = f":{expiry}" if expiry else ""
    for workspace, _ in await _all_sandboxes(exchange):
        for token in valid_tokens(workspace.tenant, "access", workspace.id):
            digest = hashlib.sha256((before + token + after).encode()).digest()
            signature = "v1_" + base64.b64encode(digest).decode().rstrip("=")
            if same_secret(query["signature"], signature):
                return workspace
    raise ApiError(401, "the signature is wrong, or its sandbox has ended")


async def authenticate(exchange: Exchange) -> Target:
    """Returns the target of a request that may reach it.  Raises 401."""
    port_text, sandbox_id = _address(exchange) or (str(ENVD_PORT), "")
    if not port_text.isdecimal() or len(port_text) > 5 or not 0 < (port := int(port_text)) < 65536:
        raise ApiError(400, "the sandbox's port must be a number from 1 to 65535")
    if port == ENVD_PORT and _is_signed(exchange):
        return Target(await _find_by_signature(exchange), port)

    tenant = tenant_by_token(exchange, "access", sandbox_id)
    # The SDKs send only the traffic token to /contexts.  That token must not run code, since
    # users share it with the clients of their ports.
    if port not in SERVICES or (port == INTERPRETER_PORT and exchange.scope["path"] != "/execute"):
        tenant = tenant or tenant_by_token(exchange, "traffic", sandbox_id)
    if tenant := tenant or exchange.server.tenants.with_key(key_of(exchange)):
        return Target(exchange.server.workspaces.handle("e2b", tenant, sandbox_id), port)

    if port not in SERVICES and exchange.server.public_ports:
        for workspace, description in await _all_sandboxes(exchange):
            if workspace.id == sandbox_id and Record.of(description).public_ports:
                return Target(workspace, port)
    raise ApiError(401, "the sandbox's token, or the key, is missing or wrong")


async def _running_status(workspace: Handle) -> Json:
    """Returns a sandbox's status, after resuming it if it allows that.  Raises 502 as E2B does."""
    # The SDKs look for the words "was not found".
    if not (status := await workspace.status()):
        raise ApiError(502, f"the sandbox {workspace.id} was not found")
    if status["state"] == "paused":
        if not (record := Record.of(status)).auto_resume:
            raise ApiError(502, f"a running sandbox {workspace.id} was not found: it is paused")
        await resume(workspace, record, None)
    return status


async def handle(exchange: Exchange, target: Target) -> Response | None:
    """Serves a request that `authenticate` has accepted."""
    workspace, port = target
    status = await _running_status(workspace)
    if port in SERVICES:
        handler = SERVICES[port].require(exchange)
        # A signature covers the user in the query, so for /files no header may name another.
        if exchange.route == files.PATH:
            user = exchange.query_params.get("username", "")
        else:
            user = basic_credentials(exchange)[0]
        return await handler(exchange, Sandbox.as_user(user, workspace, status))
    await ports.forward(exchange, workspace, port)
    return None
