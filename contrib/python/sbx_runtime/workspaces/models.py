"""Models of what a workspace answers."""

import base64
from contextlib import suppress
from typing import Literal

from pydantic import BaseModel, Field

from ..models import RunResult


class CommandUsage(BaseModel):
    """The time and memory that a command used.  Without a cgroup, only the wall time is known."""

    wall_ms: float = 0
    cpu_ms: float | None = None
    peak_memory_bytes: int | None = None


class CommandResult(RunResult):
    """How a command ended.  Output that is not UTF-8 has U+FFFD in `stdout` and `stderr`."""

    stdout: str = ""
    stderr: str = ""
    usage: CommandUsage = CommandUsage()  # type: ignore[assignment]
    error: str | None = Field(default=None, description="The cause, if the verdict is `error`")


class CellException(BaseModel):
    """An exception that ended a cell."""

    name: str = ""
    value: str = ""
    traceback: str = ""


class CellResult(CommandResult):
    """How a cell ended, and what it showed."""

    results: list[dict[str, str]] = Field(
        default=[], description="By MIME type: each display, and last the final expression"
    )
    text: str | None = Field(default=None, description="The final expression, as plain text")
    exception: CellException | None = None
    state_lost: bool = Field(default=False, description="The interpreter had to be replaced")

    @property
    def images(self) -> list[bytes]:
        """Returns the PNG, or else the JPEG, of each result that has one in valid base64."""
        images = []
        for data in self.results:
            with suppress(ValueError):
                images.append(base64.b64decode(data.get("image/png") or data.get("image/jpeg", "")))
        return [image for image in images if image]


class Output(BaseModel):
    """A part of a background process's output."""

    stdout: str
    stderr: str
    skipped_bytes: int = Field(description="Output that was too old to be kept")
    offsets: tuple[int, int] = Field(description="Where the next part starts in each stream")
    result: CommandResult | None = Field(description="None while the process runs")


class ProcessInfo(BaseModel):
    """A command that runs, or that has ended in the background."""

    process: int
    pid: int
    args: list[str]
    running: bool
    exit_code: int | None = None
    workdir: str | None = None
    tag: str | None = None
    started: str | None = None


class Entry(BaseModel):
    """A file of any type, as the workspace reports it."""

    path: str
    type: Literal["file", "directory", "link", "other"]
    size: int
    mode: int
    uid: int
    gid: int
    owner: str
    group: str
    modified_ms: int
    target: str | None = None
    target_type: str | None = None


class Change(BaseModel):
    """A change below a watched directory."""

    name: str
    type: str = Field(description="create, write, remove, rename or chmod")


class Review(BaseModel):
    """What `diff`, `apply` or `save` has found."""

    patch: bytes = Field(default=b"", description="From `diff`, as `git apply` takes it")
    conflicts: list[str] = Field(default=[], description="Paths that the host has changed too")
    left_out: dict[str, str] = Field(default={}, description="The reason, by path")
