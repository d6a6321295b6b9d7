"""A client's TCP connection: uvicorn's HTTP/1.1, with the bounds that uvicorn lacks.

When a connection closes, the task of its request is cancelled.  Handlers rely on that to leave a
queue, kill a run or interrupt a cell.
"""

import asyncio
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar

from starlette.types import Receive, Scope, Send
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

MOST_CONNECTIONS = 8192
_MOST_HEAD_BYTES = 64 << 10


def listen(address: tuple[str, int], timeout: float) -> socket.socket:
    """Opens the listening socket.

    Accepted connections inherit its options, so the kernel ends those whose peer has vanished, or
    has read nothing of a response for `timeout` seconds.
    """
    family = socket.AF_INET6 if ":" in address[0] else socket.AF_INET
    listener = socket.create_server(address, family=family)
    probe_seconds = max(1, round(timeout / 3))
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, probe_seconds)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPINTVL, probe_seconds)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, round(timeout * 1000))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


class Connection(HttpToolsProtocol):
    """Closes a connection that is slow to send a request's head, or whose head is too large."""

    # The connections with no request in progress, oldest first, with the timers that close them.
    _idle: ClassVar[dict["Connection", asyncio.TimerHandle]] = {}

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self._app = self.app
        self.app = self._run_request
        self._requests: set[asyncio.Task[Any]] = set()
        self._unparsed_bytes = 0
        self._lost = False

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._start_idling()
        if len(self.connections) > MOST_CONNECTIONS:
            next(iter(self._idle))._abort()

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._lost = True
        self._stop_idling()
        for task in self._requests:
            task.cancel()

    def data_received(self, data: bytes) -> None:
        self._unparsed_bytes += len(data)
        super().data_received(data)
        if self._unparsed_bytes > _MOST_HEAD_BYTES and not self.transport.is_closing():
            self.send_400_response(f"The request's head is over {_MOST_HEAD_BYTES} bytes.")

    def on_headers_complete(self) -> None:
        self._unparsed_bytes = 0
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._unparsed_bytes = 0
        super().on_body(body)

    def _start_idling(self) -> None:
        self._idle[self] = self.loop.call_later(self.timeout_keep_alive, self._expire)

    def _stop_idling(self) -> None:
        if timer := self._idle.pop(self, None):
            timer.cancel()

    def _expire(self) -> None:
        self._stop_idling()
        self.transport.close()  # still sends the rest of the last response

    def _abort(self) -> None:
        self._stop_idling()
        self.transport.abort()

    @contextmanager
    def _take_over(self) -> Iterator[tuple[asyncio.StreamReader, asyncio.StreamWriter]]:
        """Gives the connection's bytes to a handler that accepts an Upgrade, and then closes it."""
        reader = asyncio.StreamReader()
        protocol = asyncio.StreamReaderProtocol(reader)
        self.transport.set_protocol(protocol)
        protocol.connection_made(self.transport)
        try:
            yield reader, asyncio.StreamWriter(self.transport, protocol, reader, self.loop)
        finally:
            super().connection_lost(None)

    async def _run_request(self, scope: Scope, receive: Receive, send: Send) -> None:
        task = asyncio.current_task()
        if self._lost or task is None:
            return
        self._stop_idling()
        self._requests.add(task)
        scope["sbx.take_over"] = self._take_over
        try:
            await self._app(scope, receive, send)
        except asyncio.CancelledError:
            self.transport.abort()
        finally:
            self._requests.discard(task)
            if not self._requests and not self.transport.is_closing():
                self._start_idling()
