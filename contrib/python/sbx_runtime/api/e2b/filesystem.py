"""envd's filesystem service, apart from watching."""

import posixpath
import stat

from pydantic import Field

from ...protocol import Json
from ..errors import ApiError
from ..exchange import Exchange
from . import rpc
from .sandbox import Message, Sandbox, format_time

routes = rpc.Service(rpc.FILESYSTEM)

_TYPE_BITS = {"directory": stat.S_IFDIR, "link": stat.S_IFLNK}


class _Path(Message):
    path: str = ""


class _ListDir(_Path):
    depth: int = Field(default=0, ge=0)


class _Move(Message):
    source: str
    destination: str


def _entry(entry: Json) -> Json:
    """Translates a workspace's entry.  A symbolic link has the type of its target."""
    is_directory = entry.get("target_type", entry["type"]) == "directory"
    return {
        "name": posixpath.basename(entry["path"]),
        "path": entry["path"],
        "type": "FILE_TYPE_DIRECTORY" if is_directory else "FILE_TYPE_FILE",
        "size": str(entry["size"]),
        "mode": entry["mode"] & 0o777,
        "permissions": stat.filemode(_TYPE_BITS.get(entry["type"], stat.S_IFREG) | entry["mode"]),
        "owner": entry.get("owner") or str(entry["uid"]),
        "group": entry.get("group") or str(entry["gid"]),
        "modifiedTime": format_time(entry["modified_ms"]),
        "symlinkTarget": entry.get("target"),
    }


@routes.unary("Stat", _Path)
async def _stat(_: Exchange, sandbox: Sandbox, request: _Path) -> Json:
    try:
        return {"entry": _entry(await sandbox.on_path("stat", request.path))}
    except NotADirectoryError as error:
        raise ApiError(404, str(error)) from None


@routes.unary("ListDir", _ListDir)
async def _list(exchange: Exchange, sandbox: Sandbox, request: _ListDir) -> Json:
    entries, path = [], sandbox.resolve(request.path)
    with await sandbox.workspace.open(
        "list_files", path=path, user=sandbox.user, depth=request.depth
    ) as call:
        async for item in call:
            if isinstance(item, dict) and item["event"] == "entry":
                entries.append(_entry(item))
                # The sandbox decides how long the list is, so it counts as a request's body does.
                exchange.count_buffered(len(str(item)))
    return {"entries": entries}


@routes.unary("MakeDir", _Path)
async def _make_directory(_: Exchange, sandbox: Sandbox, request: _Path) -> Json:
    return {"entry": _entry(await sandbox.on_path("make_directory", request.path))}


@routes.unary("Move", _Move)
async def _move(_: Exchange, sandbox: Sandbox, request: _Move) -> Json:
    target = sandbox.resolve(request.destination)
    return {"entry": _entry(await sandbox.on_path("move", request.source, target=target))}


@routes.unary("Remove", _Path)
async def _remove(_: Exchange, sandbox: Sandbox, request: _Path) -> Json:
    if not request.path:
        raise ApiError(400, "path: it is empty")
    await sandbox.on_path("remove", request.path)
    return {}
