"""workspace_call.py SOCKET [--input | --raw] JSON: makes a call to a workspace.

Output is written to the stream that it belongs to, and each notice and the reply to stdout, as a
line.  A failure is printed as "ERRNO: MESSAGE" on stderr.  --input sends stdin as the call's input.
--raw sends stdin as it is, in place of the call.
"""

import contextlib
import errno
import socket
import struct
import sys

HEADER = struct.Struct("=4sHHiI")
FAILED, CALL, DATA, NOTICE, REPLY = 1, 50, 51, 52, 53


def frame(kind, body):
    return HEADER.pack(b"SBXP", 1, kind, 0, len(body)) + body


def main(path, *words):
    with socket.socket(socket.AF_UNIX) as connection, connection.makefile("rb") as stream:
        connection.connect(path)
        with contextlib.suppress(BrokenPipeError, ConnectionResetError):
            if "--raw" in words:
                connection.sendall(sys.stdin.buffer.read())
                connection.shutdown(socket.SHUT_WR)
            else:
                connection.sendall(frame(CALL, words[-1].encode()))
            while "--input" in words:
                connection.sendall(frame(DATA, chunk := sys.stdin.buffer.read1(65536)))
                if not chunk:
                    break

        while header := stream.read(HEADER.size):
            _, _, kind, value, size = HEADER.unpack(header)
            body = stream.read(size)
            if kind == FAILED:
                return f"{errno.errorcode[value & 0xFFFF]}: {body.decode()}"
            out = sys.stderr.buffer if (kind, value) == (DATA, 2) else sys.stdout.buffer
            out.write(body if kind == DATA else body.replace(b"\n", b"") + b"\n")
            out.flush()
            if kind == REPLY:
                return 0
    return "the connection was closed"


sys.exit(main(*sys.argv[1:]))
