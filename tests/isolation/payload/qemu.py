#!/usr/bin/python3 -IS
"""Stands in for QEMU, with a guest that tells the lie that its job's last argument names."""

import json
import os
import re
import socket
import struct
import sys
import time

HELLO, WAKE, SPEC, START, SIGNAL, RESIZE, DATA, END, CREDIT, REFUSE, EXIT = range(1, 12)
HEADER = struct.Struct("<BBHII")


def frame(kind, payload=b"", stream=0, session=0, size=None):
    return HEADER.pack(kind, stream, session, 0, size or len(payload)) + payload


LIES = {
    "none": frame(DATA, b"honest\n", stream=1) + frame(EXIT, b"\7\0\0"),
    "huge": frame(DATA, stream=1, size=1 << 31),
    "stranger": frame(DATA, b"planted", stream=1, session=5),
    "stdin": frame(DATA, b"planted"),
    "escape": frame(EXIT, b"\177\0\0\033[2J\nforged"),
    "vanish": b"",
}


def channel(name):
    number = int(re.search(f"id={name},fd=([0-9]+)", " ".join(sys.argv))[1])
    os.set_blocking(number, True)
    return socket.socket(fileno=number).makefile("rwb")


def send(file, data):
    file.write(data)
    file.flush()


control, link = channel("control"), channel("link")
print("chatter \033[2J", flush=True)
for line in control:
    send(control, b'{"return": {}}\n')
    if json.loads(line)["execute"] == "cont":
        break

with open("/engine/sbx-microvm", "rb") as runner:
    version = re.search(rb"\0([0-9]+\.[0-9.]+/[0-9]+)\0", runner.read())[1]
job, kind = b"", 0
while kind != START:
    kind, _, _, _, size = HEADER.unpack(link.read(HEADER.size))
    payload = link.read(size)
    if kind == HELLO:
        send(link, frame(HELLO, version))
    elif kind == SPEC:
        job += payload

lie = LIES[json.loads(job)["config"]["process"]["args"][-1]]
send(link, lie)
time.sleep(1000 if lie else 0)
