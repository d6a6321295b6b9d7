"""receiver.py console|pidfd|agent SOCKET: takes one descriptor from the runtime, as engines do."""

import contextlib
import errno
import fcntl
import os
import socket
import struct
import sys

NOTIF_RECV, NOTIF_SEND, NOTIF_SIZE = 0xC0502100, 0xC0182101, 80


def console(_message, fd):
    """Types a line, and copies what the terminal shows until it closes."""
    os.write(fd, b"typed\n")
    with contextlib.suppress(OSError):
        while data := os.read(fd, 65536):
            os.write(1, data.replace(b"\r", b""))


def pidfd(message, fd):
    """Prints the message and the pid."""
    with open(f"/proc/self/fdinfo/{fd}") as info:
        fields = dict(line.split(":", 1) for line in info)
    print(message.decode(), int(fields["Pid"]))


def agent(message, fd):
    """Prints the message, and fails every call that it is asked about with EMEDIUMTYPE."""
    print(message.decode(), flush=True)
    with contextlib.suppress(OSError):
        while True:
            (call,) = struct.unpack_from("Q", fcntl.ioctl(fd, NOTIF_RECV, bytes(NOTIF_SIZE)))
            fcntl.ioctl(fd, NOTIF_SEND, struct.pack("QqiI", call, 0, -errno.EMEDIUMTYPE, 0))


def main(kind, path):
    os.chdir(os.path.dirname(path))
    with socket.socket(socket.AF_UNIX) as server:
        # It gets its name only once it listens.
        server.bind(f"{kind}.new")
        server.listen()
        os.rename(f"{kind}.new", path)
        message, (fd,), _, _ = socket.recv_fds(server.accept()[0], 65536, 1)
    {"console": console, "pidfd": pidfd, "agent": agent}[kind](message, fd)


main(*sys.argv[1:])
