"""https.py raw|events|socket [ARGUMENT...]: what curl cannot ask of api.example.test."""

import os
import socket
import ssl
import sys
import urllib.request

HOST = "api.example.test"
CONTEXT = ssl.create_default_context(cafile="/dev/sbx/authority.pem")


def connect():
    return CONTEXT.wrap_socket(socket.create_connection((HOST, 443)), server_hostname=HOST)


def raw(*requests):
    """Sends each text, with $KEY and escapes expanded, and prints the statuses of its answers."""
    for request in requests:
        with connect() as connection:
            connection.sendall(
                os.path.expandvars(request).encode().decode("unicode_escape").encode()
            )
            lines = connection.makefile("rb")
            print(*(line.split()[1].decode() for line in lines if line.startswith(b"HTTP/1.1 ")))


def events():
    with urllib.request.urlopen(f"https://{HOST}/events", context=CONTEXT) as answer:
        print(answer.readline().decode().strip())
        urllib.request.urlopen(f"https://{HOST}/events/next", context=CONTEXT).close()
        print(answer.read().decode().strip())


def websocket():
    """Prints each message, with "K" for the placeholder and a count for a long run of those."""
    connection = connect()
    connection.sendall(
        f"GET /private/socket HTTP/1.1\r\nHost: {HOST}\r\nAuthorization: Bearer {os.environ['KEY']}"
        "\r\nConnection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Key: AAAA\r\n"
        "Sec-WebSocket-Extensions: permessage-deflate\r\n\r\n".encode()
    )
    reader = connection.makefile("rb")
    while reader.readline() != b"\r\n":
        pass
    connection.sendall(b"\x81\x84\0\0\0\0ping")

    message = b""
    while header := reader.read(2):
        more = {126: 2, 127: 8}.get(header[1])
        payload = reader.read(int.from_bytes(reader.read(more), "big") if more else header[1])
        if header[0] & 8:
            print("control", payload.decode().replace(os.environ["KEY"], "K"))
            continue
        message += payload
        if header[0] & 0x80:
            print(message.decode().replace(os.environ["KEY"], "K").replace("K" * 10000, "10000K"))
            message = b""


{"raw": raw, "events": events, "socket": websocket}[sys.argv[1]](*sys.argv[2:])
