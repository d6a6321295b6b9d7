"""seeds.py DIR: writes well-formed inputs for each target, for the fuzzer to start from."""

import contextlib
import ssl
import sys
from pathlib import Path


def hello():
    sent = ssl.MemoryBIO()
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    with contextlib.suppress(ssl.SSLWantReadError):
        context.wrap_bio(ssl.MemoryBIO(), sent, server_hostname="a.test").do_handshake()
    return sent.read()


STREAMS = [
    hello(),
    b"GET http://a.test/ HTTP/1.1\r\nHost: a.test:80\r\n\r\n" * 2,
    b"POST / HTTP/1.1\r\nHost: a.test\r\nContent-Length: 2\r\n\r\nhiGET / HTTP/1.0\n\n",
    b"PUT / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\nA: b\r\n\r\n",
    b"GET / HTTP/1.1\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n\x81\x00",
]
SEEDS = {
    "reader": [
        b"\0\0" + b"\0\7\1\0\0\1\0\0\0\0\0\0" + b"\1a\4test\0\0\1\0\1",
        *(bytes([job, piece]) + data for job in (1, 2) for piece in (0, 40) for data in STREAMS),
    ],
    "rule": [
        b"*.a.test:80,8000-8099/tcp",
        b"192.0.2.0/24:7/udp",
        b"[2001:db8::]/32:*",
        b"public",
        b"[trusted=yes] http://a.test:80/debian sid main",
    ],
}

for target, inputs in SEEDS.items():
    folder = Path(sys.argv[1], target)
    folder.mkdir(parents=True, exist_ok=True)
    for number, data in enumerate(inputs):
        (folder / f"seed-{number}").write_bytes(data)
