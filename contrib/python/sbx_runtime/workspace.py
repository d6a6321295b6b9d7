"""Sets of files that are copied into each sandbox of a pool, and collected after its run.

They keep only the contents of files.  For a sandbox that lasts, use `sbx_runtime.Workspace`.
"""

import asyncio
import posixpath
from pathlib import PurePosixPath

from .client import AsyncSandboxClient
from .models import SandboxExecutionRequest, SandboxExecutionResult

# A workspace's files must fit in one request when they are encoded as base64.
MAX_BYTES = 10 << 20
MAX_FILES = 1024
MAX_PATH = 1024  # bytes

_SCRIPTS = ("__main__.py", "__main__.js", "__main__.sh")


class WorkspaceError(ValueError):
    """A path is invalid or missing, or a limit on workspaces would be exceeded."""


def _clean(path: str) -> str:
    """Returns `path` relative to /sandbox.  Raises WorkspaceError if no file can have that path."""
    name = posixpath.normpath(path.removeprefix("/sandbox/"))
    if name.split("/")[0] in ("", ".", "..") or "\0" in name or len(name.encode()) > MAX_PATH:
        raise WorkspaceError(f"{path[:100]!r} is not the path of a file within /sandbox")
    if name.split("/")[0] in _SCRIPTS:
        raise WorkspaceError(f"the code itself is saved as {name.split('/')[0]}; use another name")
    return name


def _check(files: dict[str, bytes]) -> None:
    """Raises WorkspaceError unless one workspace can hold `files`."""
    if len(files) > MAX_FILES or sum(map(len, files.values())) > MAX_BYTES:
        raise WorkspaceError(
            f"a workspace holds at most {MAX_FILES} files and {MAX_BYTES >> 20} MiB"
        )
    for name in files:
        _clean(name)
        for folder in map(str, PurePosixPath(name).parents):
            if folder in files:
                raise WorkspaceError(f"{folder!r} cannot be both a file and a folder")


class Workspace:
    """Holds files in memory, so that this process never opens a file that a sandbox created."""

    def __init__(self) -> None:
        self.files: dict[str, bytes] = {}
        self._lock = asyncio.Lock()

    def read(self, path: str) -> bytes:
        """Returns a file's contents.  Raises WorkspaceError if there is no such file."""
        if _clean(path) not in self.files:
            raise WorkspaceError(f"there is no file {path!r} in the workspace")
        return self.files[_clean(path)]

    async def write(self, path: str, content: bytes) -> None:
        """Creates or replaces a file.  Raises WorkspaceError if the file cannot be kept."""
        async with self._lock:
            name = _clean(path)
            if any(part.startswith(".") for part in name.split("/")[:-1]):
                raise WorkspaceError("hidden folders are not kept; use another name")
            files = self.files | {name: content}
            _check(files)
            self.files = files

    async def run(
        self, client: AsyncSandboxClient, request: SandboxExecutionRequest
    ) -> tuple[SandboxExecutionResult, str | None]:
        """Runs `request` with the workspace's files, and stores the files that the run leaves.

        Returns the result and a warning.  The result's `files` are those that are new or changed.
        The warning is None, or says why the run's changes were not stored.
        """
        async with self._lock:
            before = self.files
            result = await client.execute(
                request.model_copy(update={"files": before, "collect": ["**", "**/.*"]})
            )
            after = result.files
            result.files = {name: data for name, data in after.items() if before.get(name) != data}
            if result.verdict == "error":
                return result, None
            try:
                _check(after)
                if result.files_incomplete:
                    raise WorkspaceError("some files were too large, too many or unreadable")
            except WorkspaceError as error:
                return result, f"This run's changes to files were not kept: {error}."
            self.files = after
            return result, None
