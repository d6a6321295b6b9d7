"""client.py ACTION ARGUMENT...: one use of the network.  It prints the outcome on one line."""

import contextlib
import errno
import os
import socket
import ssl
import struct
import sys
import time

socket.setdefaulttimeout(40)


def connect(host, port):
    return socket.create_connection((host, int(port)))


def echo(host, port):
    with connect(host, port) as server, server.makefile("rb") as replies:
        greeting = replies.readline()
        server.sendall(b"\x00there")
        server.shutdown(socket.SHUT_WR)
        return f"{greeting.decode().strip()} {replies.read()[1:].decode()}"


def chat(host, port, *parts):
    """Sends each part to an echo server, and waits for it to come back before the next."""
    with connect(host, port) as server, server.makefile("rb") as replies:
        replies.readline()
        for part in parts:
            server.sendall(part.encode())
            print(replies.read(len(part)).decode(), end="")
    return ""


def udp(host, port):
    family, kind, _, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_DGRAM)[0]
    with socket.socket(family, kind) as server:
        server.connect(address)
        server.send(b"datagram")
        return server.recv(100).decode()


def tls(host, port, name):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    try:
        with context.wrap_socket(connect(host, port), server_hostname=name or None):
            return "secured"
    except ssl.SSLEOFError:
        return "ECONNRESET"


def talk(host, port, *parts):
    """Sends each part, with | for a line's end, and gives the last word of each reply."""
    replies = []
    with connect(host, port) as server:
        for part in parts:
            server.sendall(part.replace("|", "\r\n").replace("^", "\x81").encode("latin-1"))
            reply = b""
            while not reply.endswith((b"outside\n", b"Protocols\r\n\r\n", b"frame")):
                try:
                    reply += server.recv(4096) or sys.exit("ended")
                except ConnectionResetError:
                    return " ".join([*replies, "ECONNRESET"])
            replies.append(reply.split()[-1].decode("ascii", "ignore"))
    return " ".join(replies)


def hello(name):
    """A TLS hello that is spread over records of 100 bytes."""
    sent = ssl.MemoryBIO()
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    with contextlib.suppress(ssl.SSLWantReadError):
        context.wrap_bio(ssl.MemoryBIO(), sent, server_hostname=name).do_handshake()
    whole = sent.read()
    parts = [whole[at : at + 100] for at in range(5, len(whole), 100)]
    return b"".join(whole[:3] + struct.pack(">H", len(part)) + part for part in parts)


def drip(host, port, step, text):
    """Sends it `step` bytes at a time, and tells whether the connection survives that."""
    data = hello(text[4:]) if text.startswith("tls:") else text.replace("|", "\r\n").encode()
    with connect(host, port) as server, contextlib.suppress(OSError):
        server.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for at in range(0, len(data), int(step)):
            server.sendall(data[at : at + int(step)])
            time.sleep(0.001)
        server.shutdown(socket.SHUT_WR)
        while server.recv(4096):
            pass
        return "passed"
    return "reset"


def query(server, name, kind="1", transport="udp"):
    """Gives the response code and the number of records."""
    labels = b"".join(bytes([len(label)]) + label for label in name.encode().split(b"."))
    message = struct.pack(">6H", 7, 256, 1, 0, 0, 0) + labels + struct.pack(">B2H", 0, int(kind), 1)
    framing = struct.pack(">H", len(message)) if transport == "tcp" else b""
    family = socket.AF_INET6 if ":" in server else socket.AF_INET
    with socket.socket(family, socket.SOCK_STREAM if framing else socket.SOCK_DGRAM) as resolver:
        resolver.connect((server, 53))
        resolver.send(framing + message)
        reply = resolver.recv(2000)[len(framing) :]
    return f"{reply[3] & 15}/{reply[7]}"


def odd_query(questions, opcode, *versions):
    """Asks with an OPT record of each version.  Gives the response code, answers and OPTs."""
    counts = int(questions), 0, 0, len(versions)
    message = struct.pack(">6H", 7, int(opcode) << 11, *counts)
    message += b"\1a\7example\4test\0\0\1\0\1" * int(questions)
    for version in versions:
        message += struct.pack(">B2H2B2H", 0, 41, 4096, 0, int(version), 0, 0)
    with socket.socket(type=socket.SOCK_DGRAM) as resolver:
        resolver.sendto(message, ("127.0.0.1", 53))
        reply = resolver.recv(2000)
    has_opt = reply[11] == 1 and reply[-11:-8] == b"\0\0\x29"
    return f"{reply[3] & 15 | (reply[-6] << 4 if has_opt else 0)}/{reply[7]}/{int(has_opt)}"


def crowd(host, port, count):
    """Holds that many connections at once, and gives the number that were greeted."""
    held, greeted = [], 0
    for _ in range(int(count)):
        try:
            held.append(connect(host, port))
            greeted += held[-1].recv(6) == b"hello\n"
        except ConnectionResetError:
            pass
    return greeted


def hog(host, port, *command):
    """Runs the command while its connections hold every place for larger buffers."""
    held = [connect(host, port) for _ in range(200)]
    for number, server in enumerate(held):
        with server.makefile("rb") as replies:
            replies.readline()
            for _ in range(140 if number < 12 else 2):
                server.sendall(bytes(4096))
                replies.read(4096)
    os.spawnvp(os.P_WAIT, command[0], command)
    return len(held)


try:
    print(globals()[sys.argv[1]](*sys.argv[2:]))
except socket.gaierror:
    print("unresolved")
except OSError as error:
    print(errno.errorcode.get(error.errno, error))
