"""An API, a git host and two package registries at 203.0.113.30, over HTTPS and plain HTTP.

It runs in the directory of `world`, takes its certificates from certificates/, and logs the head of
each request to api.log.  The paths below /private, and git, need the key.
"""

import base64
import contextlib
import hashlib
import http.server
import json
import os
import ssl
import struct
import subprocess
import sys
import threading
import urllib.parse
from pathlib import Path

ADDRESS, KEY = "203.0.113.30", sys.argv[1]
WEBSOCKET_GUID = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
first_event_read = threading.Event()


def frame(first, payload):
    if len(payload) < 126:
        return bytes([first, len(payload)]) + payload
    return struct.pack(">BBQ", first, 127, len(payload)) + payload


class Api(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def __getattr__(self, name):
        if not name.startswith("do_"):
            raise AttributeError(name)
        return self.serve

    def serve(self):
        secure = isinstance(self.connection, ssl.SSLSocket)
        entry = {"secure": secure, "method": self.command, "path": self.path}
        with open("api.log", "a") as log:
            print(
                json.dumps(entry | {name.lower(): v for name, v in self.headers.items()}), file=log
            )

        url = urllib.parse.urlsplit(self.path)
        path, self.query = urllib.parse.unquote(url.path), url.query
        if path.startswith(("/private/", "/git/")) and not self.has_key():
            self.body()
            return self.answer(b"who are you?\n", 401, {"WWW-Authenticate": 'Basic realm="api"'})
        _, first, *rest = path.removeprefix("/private").split("/")
        return getattr(self, f"serve_{first}")("/".join(rest))

    def has_key(self):
        scheme, _, value = self.headers.get("Authorization", "").partition(" ")
        if scheme == "Basic":
            value = base64.b64decode(value).decode().partition(":")[2]
        return value == KEY

    def body(self):
        if "Transfer-Encoding" not in self.headers:
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        chunks = []
        while size := int(self.rfile.readline() or "0", 16):
            chunks.append(self.rfile.read(size + 2)[:-2])
        self.rfile.readline()
        return b"".join(chunks)

    def start(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def answer(self, body, status=200, headers=None):
        self.start(status, {"Content-Length": len(body)} | (headers or {}))
        if self.command != "HEAD":
            self.wfile.write(body)

    def chunk(self, data):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def serve_hello(self, _):
        self.body()
        self.answer(b"welcome\n")

    def serve_digest(self, _):
        self.answer(hashlib.sha256(self.body()).hexdigest().encode())

    def serve_redirect(self, _):
        self.answer(b"", 307, {"Location": self.query})

    def serve_echo(self, how):
        """Repeats the header Authorization, in a header and in a body that is framed as asked."""
        value = self.headers["Authorization"]
        body, headers = f"<{value}>".encode(), {"X-Echo": value}
        if how == "length":
            self.answer(body, 200, headers)
        elif how == "large":
            self.answer(body * 50000, 200, headers)
        elif how == "base64":
            self.answer(b" ".join(base64.b64encode(b"." * n + body) for n in range(3)))
        elif how == "bytes":
            self.start(200, headers | {"Transfer-Encoding": "chunked"})
            for piece in [*(bytes([byte]) for byte in body), b""]:
                self.chunk(piece)
        else:
            self.start(200, headers | {"Connection": "close"})
            self.wfile.write(body)

    def serve_cut(self, _):
        self.start(200, {"Content-Length": 1 << 20, "Connection": "close"})
        self.wfile.write(b"only this")

    def serve_events(self, step):
        """Sends the second event only once the client has asked for /events/next."""
        if step == "next":
            first_event_read.set()
            self.answer(b"")
            return
        first_event_read.clear()
        self.start(200, {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"})
        self.chunk(b"data: first\n\n")
        first_event_read.wait()
        self.chunk(b"data: second\n\n")
        self.chunk(b"")

    def serve_socket(self, _):
        """A WebSocket that sends the key in each kind of frame, and then echoes one message."""
        accept = hashlib.sha1((self.headers["Sec-WebSocket-Key"] + WEBSOCKET_GUID).encode())
        headers = {"Connection": "Upgrade", "Upgrade": "websocket"}
        self.start(
            101, headers | {"Sec-WebSocket-Accept": base64.b64encode(accept.digest()).decode()}
        )
        key = KEY.encode()
        self.wfile.write(frame(0x81, key) + frame(0x01, key[:9]) + frame(0x89, key))
        self.wfile.write(frame(0x80, key[9:]) + frame(0x82, key * 10000))
        size, mask = self.rfile.read(2)[1] & 0x7F, self.rfile.read(4)
        text = bytes(byte ^ mask[at % 4] for at, byte in enumerate(self.rfile.read(size)))
        self.wfile.write(frame(0x81, text))
        self.close_connection = True

    def serve_files(self, name):
        """Serves www/, which holds the registries, and accepts any upload."""
        path = Path("www", name)
        path = path / "index.html" if path.is_dir() else path
        if self.command not in ("GET", "HEAD"):
            self.body()
            self.answer(b"{}")
        elif path.is_file():
            kind = "text/html" if path.suffix == ".html" else "application/octet-stream"
            self.answer(path.read_bytes(), 200, {"Content-Type": kind})
        else:
            self.answer(b"{}", 404)

    def serve_git(self, path):
        environment = os.environ | {
            "GIT_PROJECT_ROOT": str(Path("git").absolute()),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": "agent",
            "PATH_INFO": f"/{path}",
            "QUERY_STRING": self.query,
            "REQUEST_METHOD": self.command,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
        }
        output = subprocess.check_output(
            ["git", "http-backend"], input=self.body(), env=environment
        )
        head, _, body = output.partition(b"\r\n\r\n")
        self.answer(body, 200, dict(line.split(": ") for line in head.decode().splitlines()))


def context_of(name):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(f"certificates/{name}.pem", "certificates/server.key")
    return context


def choose_certificate(connection, name, _):
    """A host such as expired.example.test has a certificate of its own."""
    if Path(f"certificates/{name}.pem").exists():
        connection.context = context_of(name)


class Server(http.server.ThreadingHTTPServer):
    request_queue_size = 1024

    def server_bind(self):
        self.socket.bind(self.server_address)  # without a reverse lookup

    def finish_request(self, request, client_address):
        with contextlib.suppress(OSError):
            if self.server_address[1] != 80:
                request = TLS.wrap_socket(request, server_side=True)
            with request:
                Api(request, client_address, self)


TLS = context_of("server")
TLS.sni_callback = choose_certificate
for port in 80, 443, 8443:
    threading.Thread(target=Server((ADDRESS, port), Api).serve_forever).start()
Path("api.log").touch()
