"""servers.py ADDRESS FOLDER: a web server and a name server, which log all that reaches them."""

import socket
import socketserver
import sys
import threading
from pathlib import Path

address, directory = sys.argv[1], Path(sys.argv[2])


def note(text):
    with (directory / "seen").open("a") as log:
        print(text, file=log)


class Web(socketserver.StreamRequestHandler):
    def handle(self):
        note("tcp")
        while self.rfile.readline().strip():
            pass
        self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\noutside\n")


class Names(socketserver.BaseRequestHandler):
    """Every name has our own address."""

    def handle(self):
        query, server = self.request
        note(f"dns {query[12:]!r}")
        question = query[12 : query.index(0, 12) + 5]
        wants_address = question[-4:-2] == b"\0\1"
        header = query[:2] + b"\x81\x80\0\1\0" + bytes([wants_address]) + b"\0\0\0\0"
        answer = b"\xc0\x0c\0\1\0\1\0\0\0\0\0\4" + socket.inet_aton(address)
        server.sendto(header + question + answer * wants_address, self.client_address)


socketserver.TCPServer.allow_reuse_address = True
web = socketserver.ThreadingTCPServer((address, 80), Web)
names = socketserver.UDPServer((address, 53), Names)
threading.Thread(target=web.serve_forever, daemon=True).start()
(directory / "seen").touch()
names.serve_forever()
