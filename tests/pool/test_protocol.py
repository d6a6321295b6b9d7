"""Tests the frames of workspace calls, against a scripted server."""

import asyncio
import errno
import json
import pickle
import socket
import struct
import threading

import pytest
from sbx_runtime.protocol import AsyncCall, Call, Data, WorkspaceError

HEADER = struct.Struct("=4sHHiI")


def frame(kind, body=b"", value=0):
    return HEADER.pack(b"SBXP", 1, kind, value, len(body)) + body


def read_body(connection):
    header = connection.recv(HEADER.size, socket.MSG_WAITALL)
    if not header:
        return None
    size = HEADER.unpack(header)[-1]
    return connection.recv(size, socket.MSG_WAITALL) if size else b""


@pytest.fixture
def serve(tmp_path, monkeypatch):
    """Gives a function that answers one call with a script, at a path too long for connect()."""
    directory = tmp_path / ("d" * 120)
    directory.mkdir()
    monkeypatch.chdir(directory)
    threads = []

    def answer(script):
        with listener.accept()[0] as connection:
            script(connection, read_body(connection))

    def start(script):
        threads.append(threading.Thread(target=answer, args=[script]))
        threads[-1].start()
        return directory / "socket"

    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind("socket")
        listener.listen()
        yield start
        for thread in threads:
            thread.join()


def with_threads(path, request, chunks=()):
    with Call(path, request) as call:
        call.feed(chunks)
        return list(call), call.reply


def with_tasks(path, request, chunks=()):
    async def main():
        async with AsyncCall(path, request) as call:
            call.feed(chunks)
            return [item async for item in call], call.reply

    return asyncio.run(main())


both = pytest.mark.parametrize("make_call", [with_threads, with_tasks])


def echo(connection, request):
    connection.sendall(frame(52, request))
    while body := read_body(connection):
        connection.sendall(frame(51, body, 2))
    if body is not None:
        connection.sendall(frame(53, b'{"ended": true}'))


@both
def test_a_call_sends_while_it_reads_and_keeps_odd_bytes(serve, make_call):
    data = bytes(range(256)) * 20_000
    request = {"op": "é\udcff"}
    (notice, *output), reply = make_call(serve(echo), request | {"absent": None}, [b"", data])
    assert (notice, reply) == (request, {"ended": True})
    assert b"".join(piece.data for piece in output) == data


@both
def test_a_failure_keeps_its_errno_though_the_input_was_not_read(serve, make_call):
    path = serve(lambda peer, _: peer.sendall(frame(1, b"no such program", errno.ENOENT + 65536)))
    with pytest.raises(FileNotFoundError, match="^no such program$") as caught:
        make_call(path, {}, iter(lambda: bytes(1 << 20), None))
    copy = pickle.loads(pickle.dumps(caught.value))
    assert isinstance(copy, WorkspaceError) and isinstance(copy, FileNotFoundError)
    assert copy.errno == errno.ENOENT and copy.not_executed


@both
def test_an_error_in_the_input_cancels_the_call(serve, make_call):
    with pytest.raises(ZeroDivisionError):
        make_call(serve(lambda peer, _: read_body(peer)), {}, (bytes(1 // n) for n in [0]))


@both
@pytest.mark.parametrize(
    ("answer", "code"),
    [
        (b"", errno.ECONNRESET),
        (frame(53, b"{}")[:-1], errno.ECONNRESET),
        (b'{"verdict": "error"}\n', errno.EPROTO),
        (HEADER.pack(b"SBXP", 1, 51, 1, (1 << 20) + 1), errno.EPROTO),
        (HEADER.pack(b"SBXP", 1, 52, 0, 1 << 31), errno.EPROTO),
        (frame(52, b"[]"), errno.EPROTO),
        (frame(52, b"[" * 100_000), errno.EPROTO),
    ],
    ids=["nothing", "cut", "a line", "long data", "long notice", "no object", "deep"],
)
def test_a_bad_answer_is_an_error(serve, make_call, answer, code):
    with pytest.raises(WorkspaceError) as caught:
        make_call(serve(lambda peer, _: peer.sendall(answer)), {})
    assert caught.value.errno == code


def test_raw_bytes_after_the_reply_stay_in_the_socket(serve):
    path = serve(lambda peer, _: peer.sendall(frame(53, b"{}") + b"banner"))
    with Call(path, {"op": "connect"}) as call:
        connection = call.take_socket()
    with connection:
        assert connection.recv(100) == b"banner"


def test_a_cancelled_read_loses_nothing(serve):
    def halves(connection, request):
        assert json.loads(request) == {}
        whole = frame(51, b"abcd", 1)
        connection.sendall(whole[:-2])
        read_body(connection)
        connection.sendall(whole[-2:])

    async def main():
        async with AsyncCall(serve(halves), {}) as call:
            with pytest.raises(asyncio.TimeoutError):
                await asyncio.wait_for(call.receive(), 0.05)
            await call.end_input()
            assert await call.receive() == Data(1, b"abcd")

    asyncio.run(main())
