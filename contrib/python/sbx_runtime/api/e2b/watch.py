"""envd's two ways to watch a directory: a stream, and a watcher that the client polls."""

import asyncio
import secrets
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field

from ...protocol import AsyncCall, Data, Json, WorkspaceError
from ..errors import ApiError
from ..exchange import Exchange
from ..workspaces import Handle, items_or_silence
from . import rpc
from .sandbox import Message, Sandbox

routes = rpc.Service(rpc.FILESYSTEM)

_MOST_WATCHERS = 64  # for each tenant
_MOST_PENDING_BYTES = 1 << 20  # for each watcher


class _Watch(Message):
    path: str = ""
    recursive: bool = False


class _WatcherId(Message):
    watcher_id: str


@dataclass
class _Watcher:
    """Holds changes until the client polls."""

    task: "asyncio.Task[None]" = field(init=False)
    events: list[Json] = field(default_factory=list)
    pending_bytes: int = 0


# A watcher's entry is removed when its task ends, as it does with the sandbox.
_watchers: dict[tuple[Handle, str], _Watcher] = {}


def _event(item: Data | Json | None) -> Json | None:
    if isinstance(item, dict) and item["event"] == "change":
        return {"name": item["name"], "type": f"EVENT_TYPE_{item['type'].upper()}"}
    return None


async def _start_watching(sandbox: Sandbox, request: _Watch) -> "closing[AsyncCall]":
    """Returns a call from which every later change comes."""
    path = sandbox.resolve(request.path)
    opened = await sandbox.workspace.open(
        "watch", path=path, user=sandbox.user, recursive=request.recursive
    )
    with ExitStack() as on_failure:
        await on_failure.enter_context(opened).receive()
        on_failure.pop_all()
    return opened


@routes.stream("WatchDir")
async def _watch(exchange: Exchange, sandbox: Sandbox) -> None:
    with await _start_watching(sandbox, await rpc.only_message(exchange, _Watch)) as call:
        await rpc.send(exchange, {"start": {}})
        async for item in items_or_silence(call, rpc.keepalive_seconds(exchange)):
            event = _event(item)
            await rpc.send(exchange, {"filesystem": event} if event else {"keepalive": {}})


async def _collect(watcher: _Watcher, opened: "closing[AsyncCall]") -> None:
    with opened as call, suppress(WorkspaceError):
        async for item in call:
            if event := _event(item):
                watcher.events.append(event)
                watcher.pending_bytes += len(str(event))
            if watcher.pending_bytes > _MOST_PENDING_BYTES:
                return


@routes.unary("CreateWatcher", _Watch)
async def _create_watcher(exchange: Exchange, sandbox: Sandbox, request: _Watch) -> Json:
    opened = await _start_watching(sandbox, request)
    if sum(workspace.tenant is exchange.tenant for workspace, _ in _watchers) >= _MOST_WATCHERS:
        with opened:
            raise ApiError(429, f"a key has at most {_MOST_WATCHERS} watchers; stop one first")
    key = sandbox.workspace, secrets.token_hex(10)
    _watchers[key] = watcher = _Watcher()
    watcher.task = asyncio.create_task(_collect(watcher, opened))
    watcher.task.add_done_callback(lambda _: _watchers.pop(key))
    return {"watcherId": key[1]}


def _find(sandbox: Sandbox, request: _WatcherId) -> _Watcher:
    if watcher := _watchers.get((sandbox.workspace, request.watcher_id)):
        return watcher
    raise ApiError(404, "no such watcher; one ends if it is not polled, or if the server restarts")


@routes.unary("GetWatcherEvents", _WatcherId)
async def _get_events(_: Exchange, sandbox: Sandbox, request: _WatcherId) -> Json:
    watcher = _find(sandbox, request)
    events, watcher.events, watcher.pending_bytes = watcher.events, [], 0
    return {"events": events}


@routes.unary("RemoveWatcher", _WatcherId)
async def _remove_watcher(_: Exchange, sandbox: Sandbox, request: _WatcherId) -> Json:
    task = _find(sandbox, request).task
    task.cancel()
    await asyncio.wait([task])
    return {}
