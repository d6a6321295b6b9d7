"""envd's `/files`: downloads and uploads, which stream and so may be of any size."""

import asyncio
import posixpath
import zlib
from collections.abc import AsyncIterator
from contextlib import ExitStack

from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header
from starlette.responses import Response

from ...protocol import Data, Json
from ..errors import ApiError
from ..exchange import Exchange, reply
from ..routes import Routes
from .sandbox import Sandbox

PATH = "/files"

routes: Routes[[Sandbox]] = Routes()

_PIECE_BYTES = 256 << 10
_MOST_HEADER_BYTES = 16 << 10  # of one part
_GZIP = 16 + zlib.MAX_WBITS

# An upload is a series of these: a file's path, pieces of its content, and None at its end.
_Step = str | bytes | None


@routes.add("GET", PATH)
async def _download(exchange: Exchange, sandbox: Sandbox) -> None:
    path = sandbox.resolve(exchange.query_params.get("path", ""))
    with await sandbox.workspace.open("read_file", path=path, user=sandbox.user) as call:
        async for item in call:
            if isinstance(item, Data):
                await exchange.start("application/octet-stream")
                await exchange.write(item.data)
    await exchange.start("application/octet-stream")


async def _gunzip(chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    """Decompresses in pieces of a bounded size, however well the data was compressed."""
    decoder = zlib.decompressobj(_GZIP)
    async for chunk in chunks:
        while chunk:
            if decoder.eof:  # gzip allows several members in a row
                decoder = zlib.decompressobj(_GZIP)
            yield decoder.decompress(chunk, _PIECE_BYTES)
            chunk = decoder.unused_data if decoder.eof else decoder.unconsumed_tail
            await asyncio.sleep(0)
    if not decoder.eof:
        raise ApiError(400, "the gzip data is cut short")


def _decoded_body(exchange: Exchange) -> AsyncIterator[bytes]:
    encoding = exchange.headers.get("content-encoding", "identity").lower()
    if encoding not in ("identity", "gzip"):
        raise ApiError(415, "Content-Encoding: expected gzip or identity")
    return _gunzip(exchange.chunks()) if encoding == "gzip" else exchange.chunks()


async def _raw_steps(chunks: AsyncIterator[bytes], path: str) -> AsyncIterator[_Step]:
    if not path:
        raise ApiError(400, "an upload that is not multipart needs a path in its query")
    yield path
    async for chunk in chunks:
        yield chunk
    yield None


class _Form:
    """Turns multipart/form-data into steps.  Parts that are not named `file` are skipped."""

    def __init__(self, boundary: bytes, path: str) -> None:
        self._path = path
        self._steps: list[_Step] = []
        self._header = bytearray()
        self._in_file = self._ended = False
        self._parser = MultipartParser(
            boundary,
            {
                "on_header_field": self._add_to_header,
                "on_header_value": self._add_to_header,
                "on_header_end": self._end_header,
                "on_part_data": lambda data, start, end: self._add_step(data[start:end]),
                "on_part_end": self._end_part,
                "on_end": self._end,
            },
        )

    async def steps(self, chunks: AsyncIterator[bytes]) -> AsyncIterator[_Step]:
        async for chunk in chunks:
            self._parser.write(chunk)
            for step in self._steps:
                yield step
            self._steps.clear()
        if not self._ended:
            raise ApiError(400, "the multipart body is cut short")

    def _add_to_header(self, data: bytes, start: int, end: int) -> None:
        self._header += data[start:end]
        if len(self._header) > _MOST_HEADER_BYTES:
            raise ApiError(413, f"a part's header holds at most {_MOST_HEADER_BYTES} bytes")

    def _end_header(self) -> None:
        # The header's name and value have run together, and only the parameters matter.
        kind, parameters = parse_options_header(bytes(self._header))
        self._header.clear()
        if kind.lower().startswith(b"content-disposition") and parameters.get(b"name") == b"file":
            name = parameters.get(b"filename", b"").decode(errors="surrogateescape")
            if self._in_file or not (path := self._path or name.replace("%22", '"')):
                raise ApiError(400, "each file needs one filename, or a path in the query")
            self._in_file = True
            self._steps.append(path)

    def _add_step(self, step: _Step) -> None:
        if self._in_file:
            self._steps.append(step)

    def _end_part(self) -> None:
        self._add_step(None)
        self._in_file = False

    def _end(self) -> None:
        self._ended = True


async def _write_files(
    exchange: Exchange, sandbox: Sandbox, steps: AsyncIterator[_Step]
) -> list[Json]:
    written = []
    with ExitStack() as current:
        async for step in steps:
            if isinstance(step, str):
                path = sandbox.resolve(step)
                call = current.enter_context(
                    await sandbox.workspace.open("write_file", path=path, user=sandbox.user)
                )
            elif step is None:
                await call.end_input()
                path = (await call.result())["path"]
                current.close()
                written.append({"name": posixpath.basename(path), "path": path, "type": "file"})
                exchange.count_buffered(len(str(written[-1])))
            elif not await call.send(step):
                await call.result()
    return written


@routes.add("POST", PATH)
async def _upload(exchange: Exchange, sandbox: Sandbox) -> Response:
    path, chunks = exchange.query_params.get("path", ""), _decoded_body(exchange)
    media_type, parameters = parse_options_header(exchange.headers.get("content-type"))
    try:
        if media_type == b"multipart/form-data":
            steps = _Form(parameters.get(b"boundary", b""), path).steps(chunks)
        else:
            steps = _raw_steps(chunks, path)
        written = await _write_files(exchange, sandbox, steps)
    except (FormParserError, zlib.error) as error:
        raise ApiError(400, f"the body is malformed: {error}") from None
    if not written:
        raise ApiError(400, "the form has no part named file")
    return reply(written)
