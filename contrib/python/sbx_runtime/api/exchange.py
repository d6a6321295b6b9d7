"""What a handler is given: the request, its tenant, the server's parts, and a streamed response."""

import json
from collections.abc import AsyncIterator, Iterable, Mapping
from dataclasses import dataclass
from typing import TypeVar

import anyio
from pydantic import BaseModel, ValidationError
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Message, Receive, Scope, Send

from .errors import ApiError, Overloaded, describe_invalid
from .metrics import Metrics
from .pool import Pool
from .tenants import Tenant, Tenants
from .workspaces import Workspaces

MOST_BODY_BYTES = 16 << 20

Model = TypeVar("Model", bound=BaseModel)


@dataclass(frozen=True)
class Server:
    """The parts and options that all requests share."""

    tenants: Tenants
    pool: Pool
    workspaces: Workspaces
    metrics: Metrics
    client_timeout: float
    domain: str
    public_ports: bool


def encode_json(value: object) -> bytes:
    """Returns JSON in UTF-8.  A byte of a name that was not UTF-8 becomes "?"."""
    return json.dumps(value, ensure_ascii=False).encode(errors="replace")


def reply(value: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    """Returns a response whose body is `value` as JSON."""
    return Response(encode_json(value), status, headers, "application/json")


def parse(model: type[Model], text: bytes) -> Model:
    """Returns JSON text as a `model`.  No text counts as {}.  Raises 400."""
    try:
        return model.model_validate_json(text or b"{}")
    except ValidationError as error:
        raise ApiError(400, describe_invalid(error)) from None


class Exchange(Request):
    """A request.  Its handler returns a Response, or calls `start` and `write` and returns None."""

    tenant: Tenant
    """Set for every route that needs credentials."""

    def __init__(self, server: Server, scope: Scope, receive: Receive, send: Send) -> None:
        super().__init__(scope, receive, send)
        self.server = server
        self.route = "other"  # the label for the metrics
        self.status: int | None = None  # set once the response has started
        self.finished = False  # whether the response has ended
        self._buffered_bytes = 0

    async def chunks(self) -> AsyncIterator[bytes]:
        """Yields the body as it arrives.  Raises 408 if the client stalls."""
        more = True
        while more:
            with anyio.move_on_after(self.server.client_timeout) as waiting:
                message = await self.receive()
            if waiting.cancelled_caught:
                raise ApiError(408, f"no data came for {self.server.client_timeout:g} s")
            if message["type"] == "http.disconnect":
                raise ClientDisconnect
            more = message["more_body"]
            yield message["body"]

    async def body(self) -> bytes:
        """Returns the whole body, which counts against the tenant's quota until `release`."""
        pieces = []
        declared = int(self.headers.get("content-length", 0))
        self._check_size(declared)
        async for piece in self.chunks():
            self.count_buffered(len(piece))
            pieces.append(piece)
        return b"".join(pieces)

    async def parse(self, model: type[Model]) -> Model:
        """Returns the body as a `model`."""
        return parse(model, await self.body())

    def count_buffered(self, size: int) -> None:
        """Counts more bytes that this request holds in memory.  Raises 413 or Overloaded."""
        self._buffered_bytes += size
        self.tenant.buffered_bytes += size
        self._check_size(self._buffered_bytes)
        if self.tenant.buffered_bytes > (most := self.tenant.settings.buffered_mb) << 20:
            raise Overloaded(f"this key's open requests exceed its quota buffered_mb of {most}")

    def release(self) -> None:
        """Gives back all that `count_buffered` counted."""
        if self._buffered_bytes:
            self.tenant.buffered_bytes -= self._buffered_bytes
            self._buffered_bytes = 0

    async def send(self, message: Message) -> None:
        """Sends an ASGI message."""
        if message["type"] == "http.response.start":
            self.status = message["status"]
        else:
            self.finished = not message.get("more_body")
        await self._send(message)

    async def start(self, media_type: str) -> None:
        """Starts a streamed response with status 200, unless the response has started."""
        if self.status is None:
            headers = (b"content-type", media_type.encode()), (b"x-accel-buffering", b"no")
            await self.start_with(200, headers)

    async def start_with(self, status: int, headers: Iterable[tuple[bytes, bytes]]) -> None:
        """Starts a streamed response with exactly these headers."""
        await self.send({"type": "http.response.start", "status": status, "headers": [*headers]})

    async def write(self, data: bytes, last: bool = False) -> None:
        """Sends a piece of a streamed response, and waits while the client is slow to read."""
        await self.send({"type": "http.response.body", "body": data, "more_body": not last})

    @staticmethod
    def _check_size(size: int) -> None:
        if size > MOST_BODY_BYTES:
            raise ApiError(413, f"a request holds at most {MOST_BODY_BYTES >> 20} MiB")
