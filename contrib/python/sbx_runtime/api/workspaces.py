"""The workspaces and snapshots of `serve`, divided among the tenants.

The name of a workspace is `KIND.TENANT.ID`, and that of a snapshot begins with `api.TENANT.`.
Every name is built here from the tenant of the request, so no request can spell another tenant's.
The names and labels are all the state that there is, so a restart loses nothing.
"""

import asyncio
import re
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, suppress
from dataclasses import dataclass
from typing import Literal

from ..protocol import AsyncCall, Data, Json
from .errors import ApiError, Overloaded
from .tenants import Tenant

Kind = Literal["e2b", "mcp"]

ID = re.compile(r"[a-z0-9]{20}")
SNAPSHOT_PREFIX = "api."


async def _open(path: str, request: Json) -> AsyncCall:
    try:
        return await AsyncCall(path, request).open()
    except ProcessLookupError as error:
        raise Overloaded("the server of workspaces is not running", 503) from error


async def _ask(path: str, request: Json) -> Json:
    with closing(await _open(path, request)) as call:
        return await call.result()


async def items_or_silence(call: AsyncCall, seconds: float) -> AsyncIterator[Data | Json | None]:
    """Yields the data and notices of a call, and None each time that none comes for `seconds`."""
    while call.reply is None:
        try:
            if (item := await asyncio.wait_for(call.receive(), seconds)) is not None:
                yield item
        except asyncio.TimeoutError:
            yield None


@dataclass(frozen=True)
class Handle:
    """One tenant's workspace, which may not exist."""

    path: str
    kind: Kind
    tenant: Tenant
    id: str

    @property
    def name(self) -> str:
        """Returns the name that `serve` and `sbx-runtime workspace` know."""
        return f"{self.kind}.{self.tenant.name}.{self.id}"

    async def ask(self, op: str, **keys: object) -> Json:
        """Makes a call, and returns its reply."""
        return await _ask(self.path, {"op": op, "workspace": self.name, **keys})

    async def open(self, op: str, **keys: object) -> "closing[AsyncCall]":
        """Sends a call, and returns a context manager that closes it."""
        return closing(await _open(self.path, {"op": op, "workspace": self.name, **keys}))

    async def status(self) -> Json | None:
        """Returns the reply to `status`, or None if the workspace does not exist."""
        with suppress(ProcessLookupError, ConnectionResetError):
            return await self.ask("status")
        return None


class Workspaces:
    """Finds tenants' workspaces and snapshots, and enforces the quotas on them."""

    def __init__(self, path: str) -> None:
        self.path = path
        self._starting: dict[Tenant, set[str]] = defaultdict(set)
        self._saving: dict[Tenant, asyncio.Lock] = defaultdict(asyncio.Lock)

    def handle(self, kind: Kind, tenant: Tenant, workspace_id: str) -> Handle:
        """Returns the handle for an id that a client gave.  Raises 404 if it is malformed."""
        if not ID.fullmatch(workspace_id):
            raise ApiError(404, f"the sandbox {workspace_id[:64]} was not found")
        return Handle(self.path, kind, tenant, workspace_id)

    async def by_tenant(self) -> dict[str, list[Json]]:
        """Returns the descriptions of all live workspaces, with `kind` and `id`, by tenant name."""
        found = defaultdict(list)
        for description in (await _ask(self.path, {"op": "list"}))["workspaces"]:
            parts = description["name"].split(".")
            if len(parts) == 3 and description["state"] != "stopped":
                kind, tenant, workspace_id = parts
                found[tenant].append({**description, "kind": kind, "id": workspace_id})
        return found

    @asynccontextmanager
    async def room_for(self, tenant: Tenant, *new: Handle) -> AsyncIterator[None]:
        """Reserves quota while the caller starts the workspaces `new`.  Raises 429 without room."""
        names, starting = {each.name for each in new}, self._starting[tenant]
        if names & starting:
            raise Overloaded("another request is starting that sandbox")
        # Copy before listing: a start that ends during the listing may be missing from the list.
        earlier = set(starting)
        starting |= names
        try:
            live = {each["name"] for each in (await self.by_tenant())[tenant.name]}
            if len(live | earlier | names) > (most := tenant.settings.workspaces):
                raise ApiError(429, f"this key's quota is {most} workspaces; stop one first")
            yield
        finally:
            starting -= names

    async def snapshots(self, tenant: Tenant) -> list[str]:
        """Returns the names of the tenant's snapshots, without the prefix, oldest first."""
        prefix = self.snapshot_name(tenant, "")
        listed = (await _ask(self.path, {"op": "snapshots"}))["snapshots"]
        names = (each["name"] for each in sorted(listed, key=lambda each: each["created"]))
        return [name.removeprefix(prefix) for name in names if name.startswith(prefix)]

    def snapshot_name(self, tenant: Tenant, name: str) -> str:
        """Returns the name that `serve` knows for one of the tenant's snapshots."""
        return f"{SNAPSHOT_PREFIX}{tenant.name}.{name}"

    async def save(self, workspace: Handle, name: str, replaces: str) -> None:
        """Saves a snapshot, and removes the tenant's others whose names begin with `replaces`."""
        tenant = workspace.tenant
        async with self._saving[tenant]:
            existing = await self.snapshots(tenant)
            old = {each for each in existing if each.startswith(replaces)}
            if len(existing) - len(old) >= (most := tenant.settings.snapshots):
                raise ApiError(429, f"this key's quota is {most} snapshots; delete one first")
            await workspace.ask("save", snapshot=self.snapshot_name(tenant, name))
            for each in old - {name}:
                await self.remove_snapshot(tenant, each)

    async def remove_snapshot(self, tenant: Tenant, name: str) -> None:
        """Removes one of the tenant's snapshots."""
        snapshot = self.snapshot_name(tenant, name)
        await _ask(self.path, {"op": "remove_snapshot", "snapshot": snapshot})
