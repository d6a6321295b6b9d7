"""A workspace as E2B sees it."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from typing import Literal

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel

from ...protocol import Json
from ..errors import ApiError
from ..exchange import Exchange
from ..workspaces import Handle

HOME = "/home/user"
DEFAULT_TIMEOUT_SECONDS = 300

_DEFAULT_USER = "user"
_LABEL = "e2b"
_EPOCH = datetime.fromtimestamp(0, timezone.utc)
_LATEST_MS = 253_402_300_799_000  # the end of the year 9999


class Message(BaseModel):
    """JSON from an SDK, whose keys are in camel case."""

    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True)


class Record(BaseModel):
    """What E2B knows of a sandbox and a workspace does not.  It is kept in a label."""

    template: str = "base"
    uses_home: bool = False  # whether HOME is the working directory, in place of the image's
    metadata: dict[str, str] = {}
    on_timeout: Literal["kill", "pause"] = "kill"
    auto_resume: bool = False
    public_ports: bool = False
    network: Json = {}

    @classmethod
    def of(cls, description: Json) -> "Record":
        """Returns the record in a workspace's description."""
        return cls.model_validate_json(description.get("labels", {}).get(_LABEL, "{}"))

    def labels(self) -> dict[str, str]:
        """Returns the labels that hold this record."""
        return {_LABEL: self.model_dump_json(exclude_defaults=True)}

    def expiry(self, seconds: float) -> Json:
        """Returns the keys of a call that let the sandbox time out in `seconds`."""
        action = "pause" if self.on_timeout == "pause" else "stop"
        return {"expires_in_ms": max(1, round(seconds * 1000)), "on_expiry": action}


def format_time(milliseconds: float) -> str:
    """Returns a time since 1970 in the form of RFC 3339."""
    moment = _EPOCH + timedelta(milliseconds=min(max(milliseconds, 0), _LATEST_MS))
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def env_list(variables: dict[str, str] | None) -> list[str]:
    """Returns variables in the form that workspaces take."""
    return [f"{name}={value}" for name, value in (variables or {}).items()]


async def find_sandbox(exchange: Exchange) -> tuple[Handle, Json]:
    """Returns the tenant's sandbox that the path's `{id}` names, and its status.  Raises 404."""
    workspace = exchange.server.workspaces.handle(
        "e2b", exchange.tenant, exchange.path_params["id"]
    )
    if status := await workspace.status():
        return workspace, status
    raise ApiError(404, f"the sandbox {workspace.id} was not found")


async def resume(workspace: Handle, record: Record, seconds: float | None) -> None:
    """Resumes a paused sandbox, which then times out in `seconds`, or in the default time."""
    default = min(DEFAULT_TIMEOUT_SECONDS, workspace.tenant.settings.timeout_seconds)
    await workspace.ask("update", **record.expiry(seconds or default))
    with suppress(BlockingIOError):  # EALREADY: another request has resumed it
        await workspace.ask("resume")


@dataclass(frozen=True)
class Sandbox:
    """A running sandbox, and the user that a request acts as."""

    workspace: Handle
    user: str | None  # None for the workspace's own
    home: str

    @classmethod
    def as_user(cls, user: str, workspace: Handle, status: Json) -> "Sandbox":
        """Returns the sandbox for `user`.  No name, or E2B's default, means the workspace's own."""
        if user in ("", _DEFAULT_USER):
            return cls(workspace, None, status["workdir"])
        return cls(workspace, user, "/root" if user == "root" else f"/home/{user}")

    def resolve(self, path: str) -> str:
        """Returns an absolute path.  A relative one, or `~`, starts at the user's home."""
        if path in ("", "~") or path.startswith("~/"):
            return self.home + path[1:]
        return path if path.startswith("/") else f"{self.home.rstrip('/')}/{path}"

    async def on_path(self, op: str, path: str, **keys: object) -> Json:
        """Makes a call about a file with the user's rights, and returns its reply."""
        return await self.workspace.ask(op, path=self.resolve(path), user=self.user, **keys)
