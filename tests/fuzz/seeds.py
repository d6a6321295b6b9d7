"""seeds.py DIR: writes well-formed inputs for each target, for the fuzzer to start from."""

import contextlib
import json
import ssl
import struct
import sys
from pathlib import Path

UNIT = Path(__file__).parent.parent / "unit"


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
EVERY_FIELD = json.loads((UNIT / "every-field.json").read_text())
POLICY = json.loads((UNIT / "samples/policy.json").read_text())
SMALLEST = {"ociVersion": "1.3.0", "root": {"path": "/i"}, "process": {"args": ["a"], "cwd": "/"}}
NAMESPACES = [{"type": name} for name in ("mount", "pid", "ipc", "uts", "network", "cgroup")]
MOUNTS = [
    {"destination": "/proc", "type": "proc"},
    {"destination": "/sys", "type": "sysfs", "options": ["rw"]},
    {"destination": "/c", "type": "cgroup", "options": ["ro"]},
    {"destination": "/t", "type": "tmpfs", "options": ["size=1m", 'nr_inodes=200,a="b,c"']},
    {"destination": "/b", "source": "/sys/fs", "options": ["rbind", "rshared", "suid"]},
    {"destination": "/dev/shm", "source": "/dev/shm", "type": "bind"},
]
UNIFIED = {"cpu.max": "5000 1000", "memory.max": "max", "memory.swap.max": "9", "pids.max": "9"}
ANNOTATIONS = {"sbx.profile": "ci", "sbx.memory": "1g", "sbx.isolation": "process"}
REQUEST = {
    "id": "a",
    "code_script": "b",
    "language": "node",
    "timeout_seconds": 1.5,
    "memory_limit_mb": 64,
    "stdin": "\U0001f600",
    "files": {"/sandbox/c/d": "ZQ=="},
    "collect": ["*.png"],
}
CASES = {
    "code_script": "\0",
    "language": "c",
    "file_name": "a/b.c",
    "args": ["c"],
    "env": {"D": "e"},
    "stack_limit_mb": 8,
    "compare": "tokens",
    "cases": [{"stdin": "\ud83d", "expected_stdout": "f"}, {"expected_stdout_base64": "Zw=="}],
}
WORDS = [
    ["usage_usec 7\nfile 8\nmax\n", "0::/a\n4:cpu,cpuacct:/b\n", "1 (a) S 2 3"],
    ["512", "1.5 GiB", "250ms", "None", "0-3, 7"],
    ["/a/../b//./c", "\u00e9\u009b\x1b"],
    ['ro,noatime\nrrw\nrshared\nx-a\ncontext="b,c"'],
    ["--memory=1\n-e\nA=b\n--json=false\n--\nid"],
    [
        "*.a.test:80,8000-8099/tcp",
        "192.0.2.0/24:7/udp",
        "[2001:db8::]/32:*",
        "public",
        "[trusted=yes] http://a.test:80/debian sid main",
    ],
]


def configs():
    """Each has one more part than the smallest, so that few are refused."""
    base = SMALLEST | {"linux": {"namespaces": NAMESPACES}}
    yield base | {"mounts": MOUNTS, "annotations": ANNOTATIONS}
    for key, value in EVERY_FIELD.items():
        yield base | {key: value}
    for key, value in EVERY_FIELD["linux"].items():
        yield base | {"linux": base["linux"] | {key: value}}
    for mount in MOUNTS:
        yield base | {"mounts": [mount]}


def scenarios():
    for name in ("strict", "oci", "ci", "tenants"):
        policy = {"default_profile": name}
        if name in POLICY["profiles"]:
            policy["profiles"] = {name: POLICY["profiles"][name]}
        for config in configs():
            yield {"policy": policy, "config": config}
        yield {"policy": policy, "config": SMALLEST, "exec": EVERY_FIELD["process"]}
        for key, value in (EVERY_FIELD["linux"]["resources"] | {"unified": UNIFIED}).items():
            config = SMALLEST | {"linux": {"resources": {key: value}}}
            for hybrid in (False, True):
                yield {
                    "policy": policy,
                    "hybrid": hybrid,
                    "config": config,
                    "updates": [{key: value}],
                }


def filters():
    yield EVERY_FIELD["linux"]["seccomp"]
    for default, action in (("ALLOW", "ERRNO"), ("ERRNO", "ALLOW"), ("KILL", "LOG")):
        tests = [{"index": 0, "value": value, "op": "SCMP_CMP_EQ"} for value in (1, 2)]
        rule = {"names": ["read", "sendmsg"], "action": f"SCMP_ACT_{action}"}
        rules = [rule, rule | {"names": ["socket"], "args": tests}]
        yield {"defaultAction": f"SCMP_ACT_{default}", "syscalls": rules}


def frame(kind, session=0, stream=0, value=0, payload=b""):
    return struct.pack("<BBHII", kind, stream, session, value, len(payload)) + payload


def guests():
    greeting, data, end, credit, refuse, exit_ = 1, 7, 8, 9, 10, 11
    talk = frame(data, 0, 1, payload=b"out") + frame(data, 1, 2, payload=b"error")
    talk += frame(credit, value=9) + frame(refuse, 1) + frame(end, 0, 1) + frame(end, 0, 2)
    yield b"\x20" + frame(greeting, payload=b"0/1") + talk
    yield b"\x05" + talk + frame(exit_, payload=b"\7\0\0why")


ANSWERS = [
    b"HTTP/1.1 100 Go\r\n\r\nHTTP/1.1 200 OK\r\nContent-Length: 11\r\n\r\nmade-up-key",
    b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n5\r\nmade-\r\n6\r\nup-key\r\n0\r\n\r\n",
    b"HTTP/1.0 200 OK\r\nA: made-up-key\r\n\r\nmade-up-key",
    b"HTTP/1.1 101 Yes\r\n\r\n\x01\x05made-\x89\x00\x80\x06up-key",
]
KEY_FIELDS = b"HTTP/1.1\r\nA: <placeholder>\r\nB: Basic OjxwbGFjZWhvbGRlcj4=\r\nHost: a.test\r\n"
BROKERED = [
    b"GET / " + KEY_FIELDS + b"Upgrade: websocket\r\n\r\n",
    b"PUT / " + KEY_FIELDS + b"Transfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\n\r\n",
    (b"HEAD / " + KEY_FIELDS + b"Content-Length: 0\r\n\r\n") * 2,
]

SEEDS = {
    "broker": [
        bytes([settings, piece]) + request + b"\xff" + answer
        for settings, piece in ((0, 0), (1, 3), (3, 0))
        for request in BROKERED
        for answer in ANSWERS
    ],
    "bundle": scenarios(),
    "filter": filters(),
    "guest": guests(),
    "http": [
        *(b"\0\2" + data for data in STREAMS[1:]),
        b'\1\0HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1;a="b"\r\nc\r\n0\r\n\r\n',
    ],
    "policy": [{"policy": POLICY, "annotations": ANNOTATIONS, "env": ["SBX_TIMEOUT=5m"]}],
    "reader": [
        b"\0\0" + b"\0\7\1\0\0\1\0\0\0\0\0\0" + b"\1a\4test\0\0\1\0\1",
        b"\3\7HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 101 Yes\r\n\r\n",
        *(bytes([job, piece]) + data for job in (1, 2) for piece in (0, 40) for data in STREAMS),
    ],
    "request": [
        REQUEST,
        CASES,
        b'\xef\xbb\xbf{"id":"\\ud83d\\ude00"}\r\n \n{"id":-7,"code_script":"a"}',
    ],
    "stored": [
        *(path.read_bytes() for path in sorted((UNIT / "samples").iterdir())),
        b"sbx-reports 1 7\n",
        b"".join(bytes([ruling, 6, 80, 0]) + b"a.test".ljust(124, b"\0") for ruling in (0, 1)),
    ],
    "words": [bytes([at]) + text.encode() for at, texts in enumerate(WORDS) for text in texts],
}

for target, inputs in SEEDS.items():
    directory = Path(sys.argv[1], target)
    directory.mkdir(parents=True, exist_ok=True)
    for number, data in enumerate(inputs):
        text = data if isinstance(data, bytes) else json.dumps(data).encode()
        (directory / f"seed-{number}").write_bytes(text)
