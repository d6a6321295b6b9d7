"""The control plane's routes for a sandbox's life: create, list, pause, fork, kill and the rest."""

import asyncio
import hashlib
import os
import secrets
import time
from contextlib import suppress
from datetime import datetime
from typing import Any
from urllib.parse import parse_qsl, unquote

from pydantic import Field, TypeAdapter
from starlette.responses import Response

from ...protocol import Json
from ..credentials import key_of, make_token
from ..errors import ApiError
from ..exchange import Exchange, reply
from ..routes import Routes
from ..workspaces import Handle
from .network import Network
from .pages import page
from .sandbox import (
    DEFAULT_TIMEOUT_SECONDS,
    HOME,
    Message,
    Record,
    env_list,
    find_sandbox,
    format_time,
    resume,
)
from .snapshots import find_template, no_template

routes: Routes[[]] = Routes()

# The SDKs choose features by envd's version.  This one has raw uploads, and no file metadata.
_ENVD_VERSION = "0.5.7"
_CPU_SAMPLE_SECONDS = 0.1
_TIME = TypeAdapter(datetime)


class _Timeout(Message):
    timeout: int | None = Field(default=None, ge=0)


class _AutoResume(Message):
    enabled: bool = False


class _New(_Timeout):
    template: str = Field(default="base", alias="templateID", min_length=1, max_length=512)
    metadata: dict[str, str] | None = None
    env_vars: dict[str, str] | None = None
    allow_internet_access: bool | None = None
    network: Network | None = None
    auto_pause: bool | None = None
    auto_pause_memory: bool | None = None
    auto_resume: _AutoResume | None = None
    volume_mounts: Any = None
    mcp: Any = None
    iam: Any = None


class _Pause(_Timeout):
    """The body of `pause` or `connect`."""

    memory: bool | None = None


class _Fork(_Timeout):
    count: int = Field(default=1, ge=1, le=20)


def _seconds(exchange: Exchange, request: _Timeout) -> int:
    """Returns the timeout that a request asks for, or the default.  Raises 400 over the quota."""
    most = exchange.tenant.settings.timeout_seconds
    if request.timeout is None:
        return min(DEFAULT_TIMEOUT_SECONDS, most)
    if request.timeout > most:
        raise ApiError(400, f"timeout: this key's quota timeout_seconds is {most}")
    return request.timeout


def _refuse_reboot(keeps_memory: bool | None) -> None:
    if keeps_memory is False:
        raise ApiError(400, "a pause that keeps only files is not supported; take a snapshot")


def _new_handle(exchange: Exchange, seed: str | None = None) -> Handle:
    """Returns the handle of a new sandbox, whose id is random or follows from `seed`."""
    sandbox_id = hashlib.sha256(seed.encode()).hexdigest()[:20] if seed else secrets.token_hex(10)
    return exchange.server.workspaces.handle("e2b", exchange.tenant, sandbox_id)


def _identity(exchange: Exchange, sandbox_id: str, record: Record) -> Json:
    return {
        "templateID": record.template,
        "sandboxID": sandbox_id,
        "clientID": "sbx",
        "envdVersion": _ENVD_VERSION,
        "domain": exchange.server.domain,
    }


def _with_tokens(exchange: Exchange, sandbox_id: str, record: Record) -> Json:
    return {
        **_identity(exchange, sandbox_id, record),
        "envdAccessToken": make_token(key_of(exchange), "access", sandbox_id),
        "trafficAccessToken": make_token(key_of(exchange), "traffic", sandbox_id),
    }


def _cpu_count(limits: Json) -> int:
    return -(-limits.get("millicpus", 0) // 1000) or os.cpu_count() or 1


def _details(exchange: Exchange, sandbox_id: str, status: Json) -> Json:
    record, limits = Record.of(status), status.get("limits", {})
    return {
        **_identity(exchange, sandbox_id, record),
        "startedAt": format_time(_started_ms(status)),
        "endAt": format_time(status.get("expires_at_ms") or time.time() * 1000),
        "cpuCount": _cpu_count(limits),
        "memoryMB": limits.get("memory_bytes", 0) >> 20,
        "diskSizeMB": limits.get("disk_bytes", 0) >> 20,
        "state": status["state"],
        "metadata": record.metadata,
        "lifecycle": {"onTimeout": record.on_timeout, "autoResume": record.auto_resume},
        "network": {**record.network, "allowPublicTraffic": record.public_ports},
    }


def _started_ms(description: Json) -> float:
    return _TIME.validate_python(description["created"]).timestamp() * 1000


def _check_new(exchange: Exchange, request: _New, network: Network) -> None:
    _refuse_reboot(request.auto_pause_memory)
    if request.volume_mounts or request.iam or request.mcp is not None:
        raise ApiError(400, "volumeMounts, iam and mcp are not supported")
    if network.allow_public_traffic and not exchange.server.public_ports:
        raise ApiError(403, "allowPublicTraffic needs a server that runs with --public-ports")


@routes.add("POST", "/v2/sandboxes", "/sandboxes")
async def _create(exchange: Exchange) -> Response:
    request = await exchange.parse(_New)
    network = request.network or Network()
    network.allow_internet_access = request.allow_internet_access
    _check_new(exchange, request, network)
    seconds = _seconds(exchange, request)

    repeatable = exchange.headers.get("idempotency-key")
    workspace = _new_handle(exchange, repeatable and f"{key_of(exchange)}:{repeatable}")
    if repeatable and (status := await workspace.status()):
        return reply(_with_tokens(exchange, workspace.id, Record.of(status)), 201)

    template, uses_home = await find_template(exchange, request.template)
    record = Record(
        template=request.template,
        uses_home=uses_home,
        metadata=request.metadata or {},
        on_timeout="pause" if request.auto_pause else "kill",
        auto_resume=bool(request.auto_resume and request.auto_resume.enabled),
        public_ports=exchange.server.public_ports and network.allow_public_traffic is not False,
        network=network.shown(),
    )
    async with exchange.server.workspaces.room_for(exchange.tenant, workspace):
        try:
            await workspace.ask(
                "start",
                template=template,
                home=HOME if uses_home else None,
                env=env_list(request.env_vars),
                labels=record.labels(),
                **record.expiry(seconds),
                **network.keys_of_call(),
            )
        except FileNotFoundError:
            if template is None:
                raise
            raise no_template(request.template) from None
    return reply(_with_tokens(exchange, workspace.id, record), 201)


@routes.add("POST", "/v2/sandboxes/{id}/connect", "/sandboxes/{id}/connect")
async def _connect(exchange: Exchange) -> Response:
    request = await exchange.parse(_Pause)
    workspace, status = await find_sandbox(exchange)
    record, seconds = Record.of(status), _seconds(exchange, request)
    paused = status["state"] == "paused"
    if paused:
        _refuse_reboot(request.memory)
        await resume(workspace, record, seconds)
    elif (time.time() + seconds) * 1000 > status.get("expires_at_ms", 0):
        await workspace.ask("update", **record.expiry(seconds))
    return reply(_with_tokens(exchange, workspace.id, record), 201 if paused else 200)


@routes.add("GET", "/v2/sandboxes")
async def _list(exchange: Exchange) -> Response:
    query = exchange.query_params
    states = ",".join(query.getlist("state") or ["running,paused"]).split(",")
    # The SDKs encode each key and value once more than a query needs.
    wanted = {unquote(key): unquote(value) for key, value in parse_qsl(query.get("metadata"), True)}
    try:
        earliest_ms = _TIME.validate_python(query.get("startedAfter", 0)).timestamp() * 1000
    except ValueError:
        raise ApiError(400, "startedAfter: expected a time in the form of RFC 3339") from None

    rows = {}
    for each in (await exchange.server.workspaces.by_tenant())[exchange.tenant.name]:
        record, started_ms = Record.of(each), _started_ms(each)
        if (
            each["kind"] == "e2b"
            and each["state"] in states
            and wanted.items() <= record.metadata.items()
            and query.get("template", record.template) == record.template
            and started_ms >= earliest_ms
            and (status := await _status_of(exchange, each["id"]))
        ):
            rows[f"{started_ms:015.0f}{each['id']}"] = _details(exchange, each["id"], status)
    return page(exchange, rows, descending=query.get("order") != "asc")


async def _status_of(exchange: Exchange, sandbox_id: str) -> Json | None:
    return await exchange.server.workspaces.handle("e2b", exchange.tenant, sandbox_id).status()


@routes.add("GET", "/sandboxes/{id}")
async def _get(exchange: Exchange) -> Response:
    workspace, status = await find_sandbox(exchange)
    tokens = _with_tokens(exchange, workspace.id, Record.of(status))
    return reply(_details(exchange, workspace.id, status) | tokens)


@routes.add("DELETE", "/sandboxes/{id}")
async def _kill(exchange: Exchange) -> Response:
    workspace, _ = await find_sandbox(exchange)
    with suppress(ConnectionResetError):  # something else stopped it at the same time
        await workspace.ask("stop")
    return Response(status_code=204)


@routes.add("POST", "/sandboxes/{id}/timeout")
async def _set_timeout(exchange: Exchange) -> Response:
    request = await exchange.parse(_Timeout)
    workspace, status = await find_sandbox(exchange)
    if status["state"] == "paused":
        raise ApiError(409, "the sandbox is paused; connect to it first")
    await workspace.ask("update", **Record.of(status).expiry(_seconds(exchange, request)))
    return Response(status_code=204)


@routes.add("POST", "/sandboxes/{id}/pause")
async def _pause(exchange: Exchange) -> Response:
    request = await exchange.parse(_Pause)
    workspace, _ = await find_sandbox(exchange)
    _refuse_reboot(request.memory)
    await workspace.ask("pause")
    await workspace.ask("update", expires_in_ms=-1)
    return Response(status_code=204)


@routes.add("POST", "/sandboxes/{id}/fork")
async def _fork(exchange: Exchange) -> Response:
    request = await exchange.parse(_Fork)
    workspace, status = await find_sandbox(exchange)
    record = Record.of(status)
    expiry = record.expiry(_seconds(exchange, request))
    copies = [_new_handle(exchange) for _ in range(request.count)]
    async with exchange.server.workspaces.room_for(exchange.tenant, *copies):
        names = [copy.name for copy in copies]
        await workspace.ask("fork", names=names, labels=record.labels(), **expiry)
    return reply([{"sandbox": _with_tokens(exchange, copy.id, record)} for copy in copies], 201)


@routes.add("PUT", "/sandboxes/{id}/network")
async def _update_network(exchange: Exchange) -> Response:
    network = await exchange.parse(Network)
    workspace, status = await find_sandbox(exchange)
    if network.allow_public_traffic is not None:
        raise ApiError(400, "allowPublicTraffic can only be set for a new sandbox")
    record = Record.of(status)
    record.network = network.shown()
    await workspace.ask("network", **network.keys_of_call())
    await workspace.ask("update", labels=record.labels())
    return Response(status_code=204)


@routes.add("GET", "/sandboxes/{id}/metrics")
async def _metrics(exchange: Exchange) -> Response:
    """Returns one sample, which is taken now."""
    workspace, earlier = await find_sandbox(exchange)
    await asyncio.sleep(_CPU_SAMPLE_SECONDS)
    status = await workspace.ask("status")
    now, limits, seconds = status["now"], status["limits"], time.time()
    cpu_ms, wall_ms = (status["usage"][k] - earlier["usage"][k] for k in ("cpu_ms", "wall_ms"))
    sample = {
        "timestamp": format_time(seconds * 1000),
        "timestampUnix": int(seconds),
        "cpuCount": _cpu_count(limits),
        "cpuUsedPct": round(min(100, 100 * cpu_ms / max(wall_ms, 1) / _cpu_count(limits)), 2),
        "memUsed": now["memory_bytes"],
        "memTotal": limits.get("memory_bytes", 0),
        "memCache": now["cache_bytes"],
        "diskUsed": now["disk_bytes"],
        "diskTotal": limits.get("disk_bytes", 0),
    }
    return reply([sample])
