"""Forwards an HTTP request to a port inside a sandbox, on a connection of its own.

The server inside is untrusted.  It never sees a key or a token, and its response is parsed and
written anew, so that it cannot affect the next request on the client's connection.
"""

import asyncio
from contextlib import suppress

import h11
from starlette.requests import ClientDisconnect

from ..credentials import TOKEN_HEADERS, authorization_key
from ..errors import ApiError
from ..exchange import Exchange
from ..workspaces import Handle

_PIECE_BYTES = 64 << 10
_OUR_HEADERS = {b"x-api-key", b"expect", *(name.encode() for name in TOKEN_HEADERS.values())}
_HOP_BY_HOP = {b"connection", b"keep-alive", b"transfer-encoding", b"te", b"trailer", b"upgrade"}


def _request_head(exchange: Exchange) -> h11.Request:
    dropped = _OUR_HEADERS | {b"connection", b"keep-alive"}
    if exchange.server.tenants.with_key(authorization_key(exchange)):
        dropped.add(b"authorization")
    headers = [pair for pair in exchange.headers.raw if pair[0] not in dropped]
    headers.append((b"connection", b"upgrade" if "upgrade" in exchange.headers else b"close"))
    query = exchange.scope["query_string"]
    target = exchange.scope["raw_path"] + (b"?" + query if query else b"")
    try:
        return h11.Request(method=exchange.method, target=target, headers=headers)
    except h11.LocalProtocolError as error:
        raise ApiError(400, str(error)) from None


def _response_headers(response: h11.Response) -> list[tuple[bytes, bytes]]:
    dropped = set(_HOP_BY_HOP)
    if response.status_code in (204, 304) or b"transfer-encoding" in dict(response.headers):
        dropped.add(b"content-length")  # it does not give the size of the body that follows
    return [pair for pair in response.headers if pair[0] not in dropped]


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with suppress(OSError):
        while data := await reader.read(_PIECE_BYTES):
            writer.write(data)
            await writer.drain()


class _Forwarder:
    """One request and its response."""

    def __init__(
        self, exchange: Exchange, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        self._exchange, self._reader, self._writer = exchange, reader, writer
        self._http = h11.Connection(h11.CLIENT)

    async def run(self, head: h11.Request) -> None:
        self._write(head)
        # The body is sent meanwhile, because a server may answer before it has read the body.
        sending = asyncio.create_task(self._send_body())
        try:
            await self._relay_response()
        finally:
            sending.cancel()

    def _write(self, event: h11.Event) -> None:
        self._writer.write(self._http.send(event) or b"")

    async def _send_body(self) -> None:
        try:
            async for chunk in self._exchange.chunks():
                if self._writer.is_closing():
                    return
                self._write(h11.Data(chunk))
                await self._writer.drain()
            self._write(h11.EndOfMessage())
        except ConnectionError:
            pass  # the server inside has stopped reading, and may still have answered
        except (ApiError, ClientDisconnect, h11.LocalProtocolError):
            self._writer.transport.abort()

    async def _relay_response(self) -> None:
        while not isinstance(event := self._http.next_event(), h11.EndOfMessage):
            if event is h11.NEED_DATA:
                self._http.receive_data(await self._reader.read(_PIECE_BYTES))
            elif isinstance(event, h11.Response):
                if event.status_code > 599:
                    raise ApiError(502, f"the port answered with status {event.status_code}")
                await self._exchange.start_with(event.status_code, _response_headers(event))
            elif isinstance(event, h11.Data):
                await self._exchange.write(bytes(event.data))
            elif not isinstance(event, h11.InformationalResponse):
                raise ApiError(502, "the port gave no HTTP response")
            elif event.status_code == 101:
                return await self._tunnel(event)

    async def _tunnel(self, response: h11.InformationalResponse) -> None:
        """Copies bytes both ways after an Upgrade, as for a WebSocket, until one side closes."""
        fields = b"".join(b"%s: %s\r\n" % pair for pair in response.headers)
        self._exchange.status = 101
        with self._exchange.scope["sbx.take_over"]() as (reader, writer):
            writer.write(b"HTTP/1.1 101 Switching Protocols\r\n" + fields + b"\r\n")
            writer.write(self._http.trailing_data[0])
            directions = (reader, self._writer), (self._reader, writer)
            copies = [asyncio.create_task(_copy(*ends)) for ends in directions]
            try:
                await asyncio.wait(copies, return_when=asyncio.FIRST_COMPLETED)
            finally:
                for copy in copies:
                    copy.cancel()


async def forward(exchange: Exchange, workspace: Handle, port: int) -> None:
    """Forwards the request, and streams the response.  Raises 502 if the port gives none."""
    exchange.route = "port"
    head = _request_head(exchange)
    with await workspace.open("connect", port=port) as call:
        try:
            connection = await call.take_socket()
        except ConnectionRefusedError:
            raise ApiError(502, f"the port is not open: nothing listens on {port}") from None
    reader, writer = await asyncio.open_unix_connection(sock=connection)
    try:
        await _Forwarder(exchange, reader, writer).run(head)
    except (h11.ProtocolError, ConnectionError) as error:
        raise ApiError(502, f"the port gave no valid HTTP response: {error}") from None
    finally:
        writer.transport.abort()
