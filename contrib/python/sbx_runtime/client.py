"""Clients of `sbx-runtime serve`.

Each run has a connection of its own.  So any number of threads or tasks can share a client, and a
run whose caller is interrupted or cancelled is killed.
"""

import asyncio
import os
import socket
import sys
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

from .models import SandboxExecutionRequest, SandboxExecutionResult
from .server import PrivateServer, SandboxError, default_runtime

if TYPE_CHECKING:
    from typing_extensions import Self

# Fewer than the server takes at once.  Past its backlog, a connection that cannot block fails.
_MOST_CONNECTIONS = 256


def _line(request: SandboxExecutionRequest | str) -> bytes:
    if isinstance(request, str):
        request = SandboxExecutionRequest(code_script=request)
    # What was never set takes the server's default, which its profile may have lowered.
    untouched = {"timeout_seconds", "memory_limit_mb"} - request.model_fields_set
    return request.model_dump_json(exclude=untouched).encode() + b"\n"


def _result(line: bytes) -> SandboxExecutionResult:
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
    def __init__(
        self,
        socket_path: str | os.PathLike[str] | None = None,
        *,
        preload: Sequence[str] = (),
        options: Sequence[str] = (),
        command: Sequence[str] = (),
    ) -> None:
        """Uses the server at `socket_path`, or else starts a private one.

        That imports `preload` ahead of each request, and takes `options` as `serve` does.  Its
        `command` is the runtime with any global options, by default $SBX_RUNTIME or sbx-runtime.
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
    def execute(self, request: SandboxExecutionRequest | str) -> SandboxExecutionResult:
        """Runs a request, or a string of Python, in a new sandbox."""
        line, path = _line(request), self._path()
        with _talking_to(path), socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(None)
            connection.connect(path)
            connection.sendall(line)
            with connection.makefile("rb") as answers:
                return _result(answers.readline())

    def close(self) -> None:
        """Stops the private server, if there is one."""
        self._server.stop()

    def __enter__(self) -> "Self":
        self._path()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncSandboxClient(_Client):
    _turns: asyncio.Semaphore | None = None

    async def execute(self, request: SandboxExecutionRequest | str) -> SandboxExecutionResult:
        """Runs a request, or a string of Python, in a new sandbox."""
        line = _line(request)
        self._turns = self._turns or asyncio.Semaphore(_MOST_CONNECTIONS)
        async with self._turns:
            path = await asyncio.to_thread(self._path)
            with _talking_to(path):
                reader, writer = await asyncio.open_unix_connection(path, limit=sys.maxsize)
                with closing(writer):
                    writer.write(line)
                    return _result(await reader.readline())

    async def close(self) -> None:
        """Stops the private server, if there is one."""
        await asyncio.to_thread(self._server.stop)

    async def __aenter__(self) -> "Self":
        await asyncio.to_thread(self._path)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
