"""Connect-RPC with JSON, which envd's process and filesystem services speak."""

import struct
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable

from starlette.responses import Response

from ...protocol import Json, WorkspaceError
from ..errors import ApiError, status_of
from ..exchange import Exchange, Model, encode_json, parse, reply
from ..routes import Routes
from .sandbox import Sandbox

PROCESS, FILESYSTEM = "/process.Process/", "/filesystem.Filesystem/"

_STREAM_TYPE = "application/connect+json"
_ENVELOPE = struct.Struct(">BI")  # flags and size
_LAST = 2
_KEEPALIVE_SECONDS = 30
_CODES = {
    400: "invalid_argument",
    401: "unauthenticated",
    403: "permission_denied",
    404: "not_found",
    408: "deadline_exceeded",
    409: "already_exists",
    413: "resource_exhausted",
    415: "unimplemented",
    429: "resource_exhausted",
    501: "unimplemented",
    502: "unavailable",
    503: "unavailable",
    507: "resource_exhausted",
}

_Unary = Callable[[Exchange, Sandbox, Model], Awaitable[Json]]
_Streaming = Callable[[Exchange, Sandbox], Awaitable[None]]


def is_call(exchange: Exchange) -> bool:
    """Returns whether a request is an RPC, whose errors have a word as their code."""
    return bool(exchange.scope["path"].startswith((PROCESS, FILESYSTEM)))


def code_for(status: int) -> str:
    """Returns Connect's error code for an HTTP status."""
    return _CODES.get(status, "internal")


def keepalive_seconds(exchange: Exchange) -> int:
    """Returns after how much silence a stream sends a keep-alive message."""
    asked = header_number(exchange, "keepalive-ping-interval")
    return min(asked or _KEEPALIVE_SECONDS, _KEEPALIVE_SECONDS)


def header_number(exchange: Exchange, name: str) -> int:
    """Returns the number in a header, or 0 if the header is absent."""
    text = exchange.headers.get(name, "0")
    if not text.isdecimal() or len(text) > 10:
        raise ApiError(400, f"{name}: expected a number of up to 10 digits")
    return int(text)


async def send(exchange: Exchange, message: Json, flags: int = 0) -> None:
    """Sends one message of a stream."""
    await exchange.start(_STREAM_TYPE)
    body = encode_json(message)
    await exchange.write(_ENVELOPE.pack(flags, len(body)) + body)


async def messages(exchange: Exchange, chunks: AsyncIterable[bytes]) -> AsyncIterator[bytes]:
    """Yields the JSON text of each message in a client's stream."""
    pending = bytearray()
    async for chunk in chunks:
        pending += chunk
        while len(pending) >= _ENVELOPE.size:
            flags, size = _ENVELOPE.unpack_from(pending)
            if flags:
                raise ApiError(501, "compressed messages are not supported")
            if len(pending) < (end := _ENVELOPE.size + size):
                break
            yield bytes(pending[_ENVELOPE.size : end])
            del pending[:end]
        exchange.release()
        exchange.count_buffered(len(pending))
    if pending:
        raise ApiError(400, "the stream ends inside a message")


def _check_encoding(exchange: Exchange) -> None:
    if "proto" in exchange.headers.get("content-type", ""):
        raise ApiError(415, "binary protobuf is not supported; send JSON")


async def only_message(exchange: Exchange, model: type[Model]) -> Model:
    """Returns the request of a stream that only the server continues."""
    body = await exchange.body()
    if body[: _ENVELOPE.size] != _ENVELOPE.pack(0, max(0, len(body) - _ENVELOPE.size)):
        raise ApiError(400, "expected one uncompressed message")
    return parse(model, body[_ENVELOPE.size :])


class Service(Routes[[Sandbox]]):
    """The routes of one service, whose paths begin with `prefix`."""

    def __init__(self, prefix: str) -> None:
        super().__init__()
        self._prefix = prefix

    def unary(self, name: str, model: type[Model]) -> Callable[[_Unary[Model]], None]:
        """Returns a decorator for a method that takes a `model` and returns one message."""

        def register(method: _Unary[Model]) -> None:
            @self.add("POST", self._prefix + name)
            async def handler(exchange: Exchange, sandbox: Sandbox) -> Response:
                _check_encoding(exchange)
                return reply(await method(exchange, sandbox, await exchange.parse(model)))

        return register

    def stream(self, name: str) -> Callable[[_Streaming], None]:
        """Returns a decorator for a method that calls `send`.  An error becomes the last message."""

        def register(method: _Streaming) -> None:
            @self.add("POST", self._prefix + name)
            async def handler(exchange: Exchange, sandbox: Sandbox) -> None:
                _check_encoding(exchange)
                last = {}
                try:
                    await method(exchange, sandbox)
                except (ApiError, WorkspaceError) as error:
                    last["error"] = {"code": code_for(status_of(error)), "message": str(error)}
                await send(exchange, last, _LAST)

        return register
