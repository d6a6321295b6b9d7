"""The control plane's routes for snapshots, and the meaning of a template's name."""

import fnmatch
import secrets
from typing import NamedTuple

from pydantic import Field
from starlette.responses import Response

from ...protocol import Json
from ..errors import ApiError
from ..exchange import Exchange, reply
from ..routes import Routes
from ..workspaces import SNAPSHOT_PREFIX
from .pages import page
from .sandbox import Message, Record, find_sandbox

routes: Routes[[]] = Routes()

_BUILT_IN = "base", "code-interpreter-v1"
_DEFAULT_TAG = ":default"


class _Snapshot(NamedTuple):
    """A snapshot has no labels, so its name holds these three words, with dots between them."""

    id: str
    source: str  # the sandbox that it was taken of
    workdir: str  # "home" or "image"

    @property
    def name(self) -> str:
        return ".".join(self)

    def shown(self) -> Json:
        return {"snapshotID": self.id, "names": [self.id]}


class _NewSnapshot(Message):
    name: str | None = Field(default=None, pattern=r"^[A-Za-z0-9_-]{1,63}(:default)?$")
    memory: bool | None = None


async def _snapshots(exchange: Exchange) -> dict[str, _Snapshot]:
    names = await exchange.server.workspaces.snapshots(exchange.tenant)
    found = (_Snapshot(*name.split(".")) for name in names if name.count(".") == 2)
    return {snapshot.id: snapshot for snapshot in found}


async def find_template(exchange: Exchange, name: str) -> tuple[str | None, bool]:
    """Returns the `template` for `start`, and whether the sandbox works in E2B's home directory."""
    tenant = exchange.tenant
    if name in _BUILT_IN:
        return None, True
    if own := (await _snapshots(exchange)).get(name.removesuffix(_DEFAULT_TAG)):
        return exchange.server.workspaces.snapshot_name(tenant, own.name), own.workdir == "home"
    allowed = any(fnmatch.fnmatchcase(name, pattern) for pattern in tenant.settings.templates)
    if not allowed or name.startswith(SNAPSHOT_PREFIX):
        raise no_template(name)
    return name, False


def no_template(name: str) -> ApiError:
    """Returns the error for a template that does not exist, or that the tenant may not use."""
    return ApiError(
        404, f"the template {name} was not found; the operator adds one with `image pull`"
    )


@routes.add("POST", "/sandboxes/{id}/snapshots")
async def _create(exchange: Exchange) -> Response:
    request = await exchange.parse(_NewSnapshot)
    workspace, status = await find_sandbox(exchange)
    if request.memory:
        raise ApiError(400, "a snapshot of memory is not supported; a snapshot holds files only")
    name = (request.name or secrets.token_hex(10)).removesuffix(_DEFAULT_TAG)
    if name in _BUILT_IN:
        raise ApiError(400, f"{name} is a built-in template; choose another name")
    snapshot = _Snapshot(name, workspace.id, "home" if Record.of(status).uses_home else "image")
    await exchange.server.workspaces.save(workspace, snapshot.name, replaces=f"{name}.")
    return reply(snapshot.shown(), 201)


@routes.add("GET", "/snapshots")
async def _list(exchange: Exchange) -> Response:
    query = exchange.query_params
    rows = {
        each.id: each.shown()
        for each in (await _snapshots(exchange)).values()
        if query.get("sandboxID", each.source) == each.source
        and query.get("name", each.id).removesuffix(_DEFAULT_TAG) == each.id
    }
    return page(exchange, rows)


@routes.add("DELETE", "/templates/{id}")
async def _delete(exchange: Exchange) -> Response:
    name = exchange.path_params["id"].removesuffix(_DEFAULT_TAG)
    if not (snapshot := (await _snapshots(exchange)).get(name)):
        raise ApiError(404, f"the snapshot {name} was not found")
    await exchange.server.workspaces.remove_snapshot(exchange.tenant, snapshot.name)
    return Response(status_code=204)
