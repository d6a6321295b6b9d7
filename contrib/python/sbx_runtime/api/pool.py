"""Passes requests to the pool of `serve`.

Unlike `AsyncSandboxClient`, this reuses connections and leaves validation to `serve`, which knows
the profile's ceilings.  Both save CPU time, which the sandboxes compete for.
"""

import asyncio
import json
import re
import sys

from ..protocol import Json
from .admission import RunQueue
from .errors import ApiError, Overloaded
from .metrics import Metrics
from .tenants import Tenant

# How `serve` begins the error of an invalid request.
_POSITION = re.compile(r"line \d+[,:] (column \d+: )?")

_Connection = tuple[asyncio.StreamReader, asyncio.StreamWriter]


class Pool:
    """The pool at a socket.  Each connection carries one request at a time."""

    def __init__(self, path: str, queue: RunQueue, metrics: Metrics) -> None:
        self.queue = queue
        self._path, self._metrics = path, metrics
        self._unused: list[_Connection] = []

    async def run(
        self, tenant: Tenant, request: object, queue_timeout: float | None = None
    ) -> Json:
        """Runs `request` in the tenant's turn, and returns its result.  Cancelling kills the run.

        Raises ApiError with status 400 if the request is invalid, and Overloaded if it is shed.
        """
        # A lone surrogate, which JSON can spell and UTF-8 cannot, becomes "?".
        line = json.dumps(request, ensure_ascii=False).encode(errors="replace") + b"\n"
        async with self.queue.slot(tenant, queue_timeout):
            try:
                answer = await self._exchange(line)
            except (OSError, EOFError) as error:
                raise Overloaded("the pool of sandboxes is not running", 503) from error
        result: Json = json.loads(answer)
        if result["verdict"] == "error" and (position := _POSITION.match(result["error"])):
            raise ApiError(400, result["error"][position.end() :])
        self._metrics.runs.labels(tenant.name, result["verdict"]).inc()
        return result

    async def _exchange(self, line: bytes) -> bytes:
        reader, writer = await self._connect()
        try:
            writer.write(line)
            answer = await reader.readuntil()
        except BaseException:
            writer.transport.abort()
            raise
        self._unused.append((reader, writer))
        return answer

    async def _connect(self) -> _Connection:
        while self._unused:
            reader, writer = self._unused.pop()
            if not reader.at_eof() and not writer.is_closing():
                return reader, writer
            writer.close()
        return await asyncio.open_unix_connection(self._path, limit=sys.maxsize)
