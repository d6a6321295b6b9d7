"""Calls to a workspace, in the frames that docs/workspace-protocol.md defines.

Strings carry bytes that are not UTF-8 as lone surrogates, as `os.fsdecode` gives them.
"""

import asyncio
import errno
import functools
import json
import os
import socket
import struct
import threading
from collections.abc import AsyncIterable, Callable, Coroutine, Iterable, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

from .blocking import blocking, finish

if TYPE_CHECKING:
    from typing_extensions import Self

Json = dict[str, Any]
SocketPath = str | os.PathLike[str]
Chunks = Iterable[bytes] | AsyncIterable[bytes]

FAILED, CALL, DATA, NOTICE, REPLY = 1, 50, 51, 52, 53
MAX_DATA_BYTES = 1 << 20
MAX_JSON_BYTES = 16 << 20

_HEADER = struct.Struct("=4sHHiI")
_MAGIC, _VERSION = b"SBXP", 1
_NOT_EXECUTED = 1 << 16
_MAX_SOCKET_PATH = 107
_BACKLOG_RETRY_SECONDS = 0.01


class WorkspaceError(OSError):
    """A call failed.  `strerror` is the message.

    An instance is also of the built-in class for its errno, such as FileNotFoundError.
    ConnectionResetError means that the workspace ended during the call, and ProcessLookupError
    that there is no such workspace, process or context.
    """

    not_executed = False
    """Whether the errno comes from executing the command."""

    def __new__(cls, code: int, message: str) -> "WorkspaceError":  # noqa: PYI034
        builtin: type = type(OSError(code, ""))
        return super().__new__(_error_class(builtin), code, message)

    def __str__(self) -> str:
        return str(self.strerror)

    def __reduce__(self) -> tuple[Any, ...]:
        return WorkspaceError, self.args, self.__dict__


@functools.cache
def _error_class(builtin: type) -> type[WorkspaceError]:
    if builtin is OSError:
        return WorkspaceError
    return type("WorkspaceError", (WorkspaceError, builtin), {"__module__": __name__})


class Data(NamedTuple):
    """A piece of output."""

    stream: int
    """1 for stdout or a file's content, and 2 for stderr."""
    data: bytes


def _frame(kind: int, body: bytes | memoryview) -> bytes:
    return _HEADER.pack(_MAGIC, _VERSION, kind, 0, len(body)) + body


def _encode_call(request: Mapping[str, object]) -> bytes:
    given = {key: value for key, value in request.items() if value is not None}
    # The newline makes a `serve` that knows only lines of JSON answer, instead of wait.
    body = f"{json.dumps(given, ensure_ascii=False)}\n".encode(errors="surrogateescape")
    if len(body) > MAX_JSON_BYTES:
        raise WorkspaceError(errno.E2BIG, f"a call holds at most {MAX_JSON_BYTES >> 20} MiB")
    return _frame(CALL, body)


def _decode_header(header: bytes) -> tuple[int, int, int]:
    """Returns a frame's type, value and size."""
    magic, version, kind, value, size = _HEADER.unpack(header)
    if magic != _MAGIC or version != _VERSION or kind not in (FAILED, DATA, NOTICE, REPLY):
        raise WorkspaceError(errno.EPROTO, "the server does not speak this workspace protocol")
    if size > (MAX_DATA_BYTES if kind == DATA else MAX_JSON_BYTES):
        raise WorkspaceError(errno.EPROTO, f"the workspace sent a frame of {size} bytes")
    return kind, value, size


def _decode_object(body: bytes) -> Json:
    with suppress(ValueError, RecursionError):
        if isinstance(value := json.loads(body.decode(errors="surrogateescape")), dict):
            return value
    raise WorkspaceError(errno.EPROTO, "the workspace sent a frame that is no JSON object")


def _connect(connection: socket.socket, path: str) -> None:
    if len(os.fsencode(path)) <= _MAX_SOCKET_PATH:
        connection.connect(path)
        return
    fd = os.open(path, os.O_PATH)
    try:
        connection.connect(f"/proc/self/fd/{fd}")
    finally:
        os.close(fd)


class AsyncCall:
    """One call, for asyncio.

    Iterating gives each `Data` and each notice, which is a dict.  The iteration ends at the reply,
    which is then in `reply`, or raises WorkspaceError.  One task may read while others send.
    Cancelling a read loses nothing.  Closing the call before its reply cancels it.
    """

    _blocks = False

    def __init__(self, path: SocketPath, request: Mapping[str, object]) -> None:
        """Prepares a call, which `open()` or `async with` sends.  Keys set to None are left out."""
        self.reply: Json | None = None
        self._path, self._request = os.fspath(path), _encode_call(request)
        self._socket: socket.socket | None = None
        self._received = bytearray()  # the part of the header, or of the body, that has arrived
        self._header: tuple[int, int, int] | None = None
        self._sending = asyncio.Lock()
        self._waiters: dict[asyncio.Future[None], Callable[[], object]] = {}
        self._feeder: asyncio.Task[None] | None = None
        self._input_error: Exception | None = None

    async def open(self) -> "Self":
        """Connects and sends the call.  The errno is ESRCH if nothing listens at the path."""
        self._socket = socket.socket(socket.AF_UNIX)
        try:
            self._socket.setblocking(self._blocks)
            await self._connect(self._socket)
            await self._write(self._request)
        except BaseException:
            self.close()
            raise
        return self

    async def send(self, data: bytes) -> bool:
        """Sends input of any size.  Returns False if the call has ended; reading then says why."""
        view = memoryview(data).cast("B")
        for start in range(0, len(view), MAX_DATA_BYTES):
            if not await self._write(_frame(DATA, view[start : start + MAX_DATA_BYTES])):
                return False
        return True

    async def end_input(self) -> None:
        """Marks the end of the input."""
        await self._write(_frame(DATA, b""))

    async def send_all(self, chunks: Chunks) -> None:
        """Sends `chunks`, and ends the input.  Stops early if the call has ended."""
        if isinstance(chunks, AsyncIterable):
            async for chunk in chunks:
                if not await self.send(chunk):
                    return
        else:
            for chunk in chunks:
                if not await self.send(chunk):
                    return
        await self.end_input()

    def feed(self, chunks: Chunks) -> None:
        """Runs `send_all` in the background, for a call whose output is read meanwhile.

        An exception from `chunks` cancels the call, and is raised to the reader.
        """
        self._start_feeder(self._feed(chunks))

    async def receive(self) -> Data | Json | None:
        """Returns the next data or notice, or None once the reply has arrived."""
        if self.reply is not None:
            return None
        self._header = self._header or _decode_header(await self._read(_HEADER.size))
        kind, value, size = self._header
        if kind == DATA:
            await self._yield()
        body = await self._read(size)
        self._header = None
        if kind == DATA:
            return Data(value, body)
        if kind == NOTICE:
            return _decode_object(body)
        if kind == FAILED:
            error = WorkspaceError(value & ~_NOT_EXECUTED, body.decode(errors="replace"))
            error.not_executed = bool(value & _NOT_EXECUTED)
            raise error
        self.reply = _decode_object(body)
        return None

    async def result(self) -> Json:
        """Returns the reply, after dropping all that comes before it."""
        while self.reply is None:
            await self.receive()
        return self.reply

    async def take_socket(self) -> socket.socket:
        """Waits for the reply to `connect`, and returns the connection.  The caller owns it."""
        await self.result()
        connection, self._socket = self._connection(), None
        return connection

    def close(self) -> None:
        """Closes the connection.  A pending read raises WorkspaceError."""
        if self._feeder:
            self._feeder.cancel()
        for waiter in list(self._waiters):
            self._wake(waiter)
        if self._socket:
            self._socket.close()
            self._socket = None

    async def __aenter__(self) -> "Self":
        return await self.open()

    async def __aexit__(self, *_: object) -> None:
        self.close()

    def __aiter__(self) -> "Self":
        return self

    async def __anext__(self) -> Data | Json:
        if (item := await self.receive()) is None:
            raise StopAsyncIteration
        return item

    def _connection(self) -> socket.socket:
        if self._socket is None:
            raise self._input_error or WorkspaceError(errno.ECANCELED, "the call is closed")
        return self._socket

    async def _connect(self, connection: socket.socket) -> None:
        while True:
            try:
                return _connect(connection, self._path)
            except BlockingIOError:  # the backlog is full, and no event marks the end of that
                await asyncio.sleep(_BACKLOG_RETRY_SECONDS)
            except OSError as error:
                absent = error.errno in (errno.ENOENT, errno.ECONNREFUSED)
                raise WorkspaceError(
                    errno.ESRCH if absent else error.errno or errno.EIO,
                    f"no workspace or server can be reached at {self._path}: {error.strerror}",
                ) from None

    async def _read(self, size: int) -> bytes:
        """Returns `size` bytes, and reads no further, since raw bytes may follow a reply."""
        while len(self._received) < size:
            try:
                piece = self._connection().recv(size - len(self._received))
            except BlockingIOError:
                await self._wait(writing=False)
                continue
            except ConnectionResetError:
                piece = b""
            if len(piece) == size:
                return piece
            if not piece:
                raise self._input_error or WorkspaceError(
                    errno.ECONNRESET, "the workspace ended before it had answered"
                )
            self._received += piece
        whole = bytes(self._received)
        self._received.clear()
        return whole

    async def _write(self, frame: bytes) -> bool:
        """Writes a whole frame.  Returns False if either end has closed the connection."""
        async with self._sending:
            await self._yield()
            rest = memoryview(frame)
            try:
                while rest and self._socket:
                    try:
                        rest = rest[self._socket.send(rest, socket.MSG_NOSIGNAL) :]
                    except BlockingIOError:
                        await self._wait(writing=True)
            except ConnectionError:
                return False
            except BaseException:
                self._abort()  # nothing can follow half of a frame
                raise
            return not rest

    async def _feed(self, chunks: Chunks) -> None:
        try:
            await self.send_all(chunks)
        except Exception as error:  # noqa: BLE001
            self._input_error = error
            self._abort()

    def _abort(self) -> None:
        """Ends the connection in both directions, which also wakes a reader."""
        if connection := self._socket:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def _start_feeder(self, feeder: Coroutine[Any, Any, None]) -> None:
        self._feeder = asyncio.create_task(feeder)

    async def _yield(self) -> None:
        """Lets other tasks run, which a fast peer would otherwise keep from running."""
        if not self._blocks:
            await asyncio.sleep(0)

    async def _wait(self, writing: bool) -> None:
        # The loop's sock_recv() loses data if its task is cancelled just as the data arrives.
        loop, fd = asyncio.get_running_loop(), self._connection().fileno()
        waiter: asyncio.Future[None] = loop.create_future()
        (loop.add_writer if writing else loop.add_reader)(fd, self._wake, waiter)
        remove = loop.remove_writer if writing else loop.remove_reader
        self._waiters[waiter] = functools.partial(remove, fd)
        try:
            await waiter
        finally:
            self._wake(waiter)

    def _wake(self, waiter: "asyncio.Future[None]") -> None:
        if remove := self._waiters.pop(waiter, None):
            remove()
        if not waiter.done():
            waiter.set_result(None)


class BlockingCall(AsyncCall):
    """An AsyncCall on a blocking socket, whose coroutines never suspend.  See blocking.py."""

    _blocks = True

    def __init__(self, path: SocketPath, request: Mapping[str, object]) -> None:
        super().__init__(path, request)
        self._writer = threading.RLock()

    def close(self) -> None:
        self._abort()  # wakes a thread that is blocked on the socket
        with self._writer:
            super().close()

    async def _write(self, frame: bytes) -> bool:
        with self._writer:
            return await super()._write(frame)

    def _start_feeder(self, feeder: Coroutine[Any, Any, None]) -> None:
        threading.Thread(target=finish, args=[feeder], daemon=True).start()


class Call:
    """One call that blocks.  Its methods are those of AsyncCall, with threads in place of tasks."""

    def __init__(self, path: SocketPath, request: Mapping[str, object]) -> None:
        """Connects, and sends the call."""
        self._inner = finish(BlockingCall(path, request).open())
        self.feed, self.close = self._inner.feed, self._inner.close

    send = blocking(AsyncCall.send)
    end_input = blocking(AsyncCall.end_input)
    send_all = blocking(AsyncCall.send_all)
    receive = blocking(AsyncCall.receive)
    result = blocking(AsyncCall.result)
    take_socket = blocking(AsyncCall.take_socket)

    @property
    def reply(self) -> Json | None:
        """Returns the reply, or None before it has arrived."""
        return self._inner.reply

    def __enter__(self) -> "Self":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __iter__(self) -> "Self":
        return self

    def __next__(self) -> Data | Json:
        if (item := self.receive()) is None:
            raise StopIteration
        return item
