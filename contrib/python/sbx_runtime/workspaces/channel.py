"""The way to one workspace, and the reading of a command's output."""

import inspect
from collections.abc import AsyncIterable, Callable, Iterable
from dataclasses import dataclass
from typing import IO, TypeVar

from ..protocol import MAX_DATA_BYTES, AsyncCall, Chunks, Data, Json

_T = TypeVar("_T")

Content = bytes | str | IO[bytes] | Iterable[bytes] | AsyncIterable[bytes]
"""Data to send: bytes, text, a binary file, or pieces."""

OnOutput = Callable[[Data], object]
"""Takes each piece of output as it arrives.  Under asyncio it may be a coroutine function."""


@dataclass(frozen=True)
class Channel:
    """Makes calls to a workspace, on its own socket or on that of `serve`."""

    call_class: type[AsyncCall]
    path: str
    name: str
    through_serve: bool

    def call(self, op: str, **keys: object) -> AsyncCall:
        """Returns a call that is not open yet."""
        workspace = self.name if self.through_serve else None
        return self.call_class(self.path, {"op": op, "workspace": workspace, **keys})

    async def ask(self, op: str, **keys: object) -> Json:
        """Makes a call, and returns its reply."""
        async with self.call(op, **keys) as call:
            return await call.result()


class Capture:
    """Keeps stdout and stderr, or else passes them to a callback."""

    def __init__(self, on_output: OnOutput | None) -> None:
        self._on_output = on_output
        self._stdout, self._stderr = bytearray(), bytearray()

    async def add(self, piece: Data) -> None:
        """Takes the next piece of output."""
        if self._on_output:
            await notify(self._on_output, piece)
        else:
            (self._stderr if piece.stream == 2 else self._stdout).extend(piece.data)

    async def read(self, call: AsyncCall) -> Json:
        """Takes all output of a call, and returns its reply with `stdout` and `stderr`."""
        async for item in call:
            if isinstance(item, Data):
                await self.add(item)
        return await call.result() | self.texts()

    def texts(self) -> Json:
        """Returns `stdout` and `stderr`, decoded."""
        return {
            "stdout": self._stdout.decode(errors="replace"),
            "stderr": self._stderr.decode(errors="replace"),
        }


async def notify(callback: Callable[[_T], object], value: _T) -> None:
    """Calls `callback`, and awaits what it returns if that is awaitable."""
    if inspect.isawaitable(returned := callback(value)):
        await returned


def as_chunks(content: Content) -> Chunks:
    """Returns `content` in pieces.  A file is read in blocks, since its lines have no bound."""
    if isinstance(content, str):
        return [content.encode()]
    if isinstance(content, bytes | bytearray | memoryview):
        return [bytes(content)]
    if hasattr(content, "read") and not isinstance(content, AsyncIterable):
        return iter(lambda: content.read(MAX_DATA_BYTES), b"")
    return content
