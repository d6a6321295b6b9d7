"""The hosts of `world`: a resolver, web servers, an echo over TCP and UDP, and a proxy."""

import base64
import contextlib
import functools
import http.server
import ipaddress
import json
import os
import socket
import ssl
import struct
import threading
import time
import urllib.parse
from pathlib import Path

LISTED, OTHER, RESOLVER = "203.0.113.10", "203.0.113.20", "203.0.113.53"
NAT64 = "64:ff9b::203.0.113.10"
ZONE = {
    "other.example.test": [OTHER],
    "six.example.test": ["2001:db8:e::10"],
    "loopback.example.test": ["127.0.0.1"],
    "mapped.example.test": ["::ffff:127.0.0.1"],
    "own.example.test": ["203.0.113.1"],
    "own-six.example.test": ["2001:db8:e::1"],
    "mixed.example.test": ["127.0.0.1", LISTED],
    "half-dead.example.test": ["2001:db8:e::20", LISTED],
    "nat64.example.test": [NAT64],
    "nat64-private.example.test": ["64:ff9b::10.0.0.1"],
    "nat64-own.example.test": ["64:ff9b::203.0.113.1"],
    "missing.example.test": [],
}
NXDOMAIN = 3


def saw(*words):
    with open("seen", "a") as log:
        print(*words, file=log)


def spawn(function, *args):
    threading.Thread(target=function, args=args, daemon=True).start()


def addresses_of(name):
    """A test can change the zone through zone.json.  Any name that is in neither is LISTED."""
    changes = Path("zone.json")
    return (ZONE | (json.loads(changes.read_text()) if changes.exists() else {})).get(
        name, [LISTED]
    )


def resolve(query):
    labels, at = [], 12
    while query[at]:
        labels.append(query[at + 1 : at + 1 + query[at]].decode())
        at += 1 + query[at]
    name, kind = ".".join(labels).lower(), query[at + 2]
    saw("dns", name)
    found = [ipaddress.ip_address(text).packed for text in addresses_of(name)]
    records = [raw for raw in found if len(raw) == {1: 4, 28: 16}.get(kind)]
    head = struct.pack(">5H", 0x8180 | (0 if found else NXDOMAIN), 1, len(records), 0, 0)
    tail = [struct.pack(">3HIH", 0xC00C, kind, 1, 0, len(raw)) + raw for raw in records]
    return query[:2] + head + query[12 : at + 5] + b"".join(tail)


def serve_datagrams(host, port, answer):
    server = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, socket.SOCK_DGRAM)
    server.bind((host, port))

    def loop():
        while True:
            data, peer = server.recvfrom(65536)
            server.sendto(answer(data), peer)

    spawn(loop)


def serve_streams(host, port, handle):
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    server = socket.create_server((host, port), family=family, backlog=4096)

    def attend(client, peer):
        with client, contextlib.suppress(OSError):
            handle(client, peer)

    def loop():
        while True:
            spawn(attend, *server.accept())

    spawn(loop)


class Web(http.server.SimpleHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def __init__(self, client, peer):
        super().__init__(client, peer, None, directory="www")

    def log_message(self, *_):
        saw("http", getattr(self, "headers", {}).get("Host"), getattr(self, "path", ""))

    def do_GET(self):
        self.path = urllib.parse.urlsplit(self.path).path
        if token := self.headers.get("X-Token"):
            saw("token", self.headers["Host"], token)
        if self.path != "/socket":
            return super().do_GET()
        self.wfile.write(b"HTTP/1.1 101 Switching Protocols\r\n\r\n")
        self.close_connection = True
        return copy(self.connection, self.connection)

    def do_POST(self):
        size = len(self.rfile.read(int(self.headers["Content-Length"])))
        self.send_response(200)
        self.send_header("Content-Length", str(len(str(size))))
        self.end_headers()
        self.wfile.write(str(size).encode())


for method in "QUERY", "VERSION-CONTROL":
    setattr(Web, f"do_{method}", Web.do_POST)


def copy(source, sink):
    with contextlib.suppress(OSError):
        while data := source.recv(65536):
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)


def secure_web(client, peer):
    with TLS.wrap_socket(client, server_side=True) as wrapped:
        Web(wrapped, peer)


def greet_and_echo(client, _):
    client.sendall(b"hello\n")
    copy(client, client)


def swallow(client, _):
    while Path("hold").exists():
        time.sleep(0.02)
    saw("swallowed", sum(len(data) for data in iter(lambda: client.recv(65536), b"")))


def proxy(client, _, login=b""):
    request = client.recv(4096)
    if login and b"\nProxy-Authorization: Basic %s\r" % base64.b64encode(login) not in request:
        client.sendall(b"HTTP/1.1 407 Proxy Authentication Required\r\n\r\n")
        return
    target = request.split()[1].decode()
    host, port = target.rsplit(":", 1)
    saw("proxy", target)
    if host == "forbidden.example.test":
        client.sendall(b"HTTP/1.1 403 Forbidden\r\n\r\n")
        return
    with socket.create_connection((LISTED, int(port))) as server:
        client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        spawn(copy, client, server)
        copy(server, client)


TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
TLS.load_cert_chain("cert.pem", "key.pem")
TLS.sni_callback = lambda _socket, name, _context: saw("tls", name)
SERVERS = {80: Web, 8080: Web, 443: secure_web, 8443: secure_web, 7: greet_and_echo, 9: swallow}

Path("www/index.html").write_text("outside\n")
Path("seen").touch()
serve_datagrams(RESOLVER, 53, resolve)
serve_streams(OTHER, 3128, proxy)
serve_streams(OTHER, 3129, functools.partial(proxy, login=b"me:hunter2/@"))
for address in LISTED, OTHER, "2001:db8:e::10", NAT64:
    for number, handler in SERVERS.items():
        serve_streams(address, number, handler)
    for number in 7, 443:
        serve_datagrams(address, number, bytes.upper)
Path("pid.new").write_text(str(os.getpid()))
Path("pid.new").rename("pid")
threading.Event().wait()
