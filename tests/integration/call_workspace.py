"""call_workspace.py SOCKET JSON: makes one call, and prints its data and reply, or fails."""

import socket
import struct
import sys

HEADER = struct.Struct("=4sHHiI")
FAILED, CALL = 1, 50

with socket.socket(socket.AF_UNIX) as connection:
    call = sys.argv[2].encode()
    connection.connect(sys.argv[1])
    connection.sendall(HEADER.pack(b"SBXP", 1, CALL, 0, len(call)) + call)
    frames = connection.makefile("rb")
    while header := frames.read(HEADER.size):
        _, _, kind, _, size = HEADER.unpack(header)
        body = frames.read(size).decode()
        if kind == FAILED:
            sys.exit(body)
        print(body)
