"""Clients of `sbx-runtime serve`.

Each run uses its own connection.  Any number of threads or tasks can therefore share a client.
If a caller is interrupted or cancelled, its connection closes, and the server kills the run.
"""

import asyncio
import os
import socket
import sys
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from functools import cached_property
from typing import TYPE_CHECKING

from .models import SandboxExecutionRequest, SandboxExecutionResult
from .server import PrivateServer, SandboxError, default_runtime
from .workspaces.asynchronous import AsyncWorkspace

if TYPE_CHECKING:
    from typing_extensions import Self

# Below the number of clients that the server accepts at once, because a non-blocking connect()
# fails when the server's backlog is full.
_MOST_CONNECTIONS = 256


def _encode_request(request: SandboxExecutionRequest | str) -> bytes:
    if isinstance(request, str):
        request = SandboxExecutionRequest(code_script=request)
    # Omit what the caller did not set: the server's profile may have other defaults.
    untouched = {
        name
        for name, field in SandboxExecutionRequest.model_fields.items()
        if name not in request.model_fields_set and getattr(request, name) == field.default
    }
    return request.model_dump_json(exclude=untouched).encode() + b"\n"


def _parse_result(line: bytes) -> SandboxExecutionResult:
    if not line.endswith(b"\n"):
        raise SandboxError("the server ended before it had answered")
    return SandboxExecutionResult.model_validate_json(line)


@contextmanager
def _talking_to(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise SandboxError(f"cannot reach the server at {path}: {error}") from error


class _Client:
    """The constructor and the choice of server, which both clients share."""

    def __init__(
        self,
        socket_path: str | os.PathLike[str] | None = None,
        *,
        preload: Sequence[str] = (),
        options: Sequence[str] = (),
        command: Sequence[str] = (),
    ) -> None:
        """Uses the server at `socket_path`, or else starts a private one.

        The other arguments configure the private server.  `preload` lists modules to import before
        each request arrives.  `options` are options of `serve`.  `command` is the runtime with any
        global options, by default $SBX_RUNTIME or sbx-runtime.
        """
        if any(isinstance(words, str) for words in (preload, options, command)):
            raise TypeError("preload, options and command are lists of strings")
        if socket_path is not None and (preload or options or command):
            raise ValueError("preload, options and command are only for a private server")
        self._socket_path = socket_path
        self._server = PrivateServer(
            command or [default_runtime()],
            [*(f"--preload={name}" for name in preload), *options],
        )

    def _path(self) -> str:
        return os.fspath(self._server.socket() if self._socket_path is None else self._socket_path)


class SandboxClient(_Client):
    """Runs code in sandboxes, and blocks until each result arrives."""

    def execute(self, request: SandboxExecutionRequest | str) -> SandboxExecutionResult:
        """Runs a request, or a string of Python, in a new sandbox."""
        line, path = _encode_request(request), self._path()
        with _talking_to(path), socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(None)
            connection.connect(path)
            connection.sendall(line)
            with connection.makefile("rb") as answers:
                return _parse_result(answers.readline())

    def close(self) -> None:
        """Stops the private server, if there is one."""
        self._server.stop()

    def __enter__(self) -> "Self":
        self._path()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncSandboxClient(_Client):
    """Runs code in sandboxes, for callers that use asyncio."""

    @cached_property
    def _semaphores(self) -> dict[asyncio.AbstractEventLoop, asyncio.Semaphore]:
        return {}

    @cached_property
    def _workspaces(self) -> list[AsyncWorkspace]:
        return []

    def _turns(self) -> asyncio.Semaphore:
        """Returns the running event loop's semaphore.  A semaphore works in one loop only."""
        for loop in list(self._semaphores):
            if loop.is_closed():
                self._semaphores.pop(loop, None)
        return self._semaphores.setdefault(
            asyncio.get_running_loop(), asyncio.Semaphore(_MOST_CONNECTIONS)
        )

    async def execute(self, request: SandboxExecutionRequest | str) -> SandboxExecutionResult:
        """Runs a request, or a string of Python, in a new sandbox."""
        line = _encode_request(request)
        async with self._turns():
            path = await asyncio.to_thread(self._path)
            with _talking_to(path):
                reader, writer = await asyncio.open_unix_connection(path, limit=sys.maxsize)
                with closing(writer):
                    writer.write(line)
                    return _parse_result(await reader.readline())

    async def start_workspace(self) -> AsyncWorkspace:
        """Starts a workspace through the server.  It stops at the latest when the client closes."""
        workspace = await AsyncWorkspace(await asyncio.to_thread(self._path))
        self._workspaces[:] = [*(each for each in self._workspaces if not each.stopped), workspace]
        return workspace

    async def close(self) -> None:
        """Stops the client's workspaces, and the private server if there is one."""
        while self._workspaces:
            await self._workspaces.pop().close()
        await asyncio.to_thread(self._server.stop)

    async def __aenter__(self) -> "Self":
        await asyncio.to_thread(self._path)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
