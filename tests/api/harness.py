"""Starts sbx-api, and sends it requests."""

import base64
import json
import os
import re
import socket
import struct
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import httpx

LEVEL = os.environ.get("SBX_LEVEL")  # the isolation level, if it is not process
RUNTIME = f"{os.environ['SBX_TESTS']}/bin/sbx-runtime"
COMMAND = [sys.executable, "contrib/python/launch"]
PATIENCE = 60

ALICE, ALICE_TOO, BOB, CAROL, ADMIN = (f"e2b_{digit * 40}" for digit in "a1bcd")
TENANTS = {
    "alice": {"keys": [ALICE, ALICE_TOO]},
    "bob": {"keys": [BOB]},
    "carol": {
        "keys": [CAROL],
        "templates": ["python:*"],
        "workspaces": 2,
        "snapshots": 1,
        "timeout_seconds": 600,
        "runs": 1,
        "queued_runs": 1,
        "buffered_mb": 1,
    },
    "admin": {"keys": [ADMIN], "all_metrics": True},
}


def eventually(condition):
    """Returns the first true value of `condition()`."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return value


def is_running(command):
    """Returns whether some process has exactly this command line."""
    return subprocess.run(["pgrep", "-fx", command], capture_output=True, check=False).stdout != b""


def read_to_end(connection):
    """Returns all that a socket receives until the server closes or resets it."""
    received = b""
    try:
        while piece := connection.recv(65536):
            received += piece
    except ConnectionResetError:
        pass
    return received


class Api:
    """A server with the tenants `tenants`, or else with `key` in SBX_API_KEY."""

    def __init__(self, *options, tenants=None, key=ALICE):
        self.directory = Path(tempfile.mkdtemp())
        self.options = [f"--state-dir={self.directory}", *options]
        if LEVEL and not any(option.startswith("--socket") for option in options):
            self.options.append(f"--isolation={LEVEL}")
        self.env = {"SBX_API_KEY": key} if key and not tenants else {}
        self.command, self.port = COMMAND, 0
        if tenants:
            (self.directory / "keys").write_text(json.dumps({"tenants": tenants}))
            self.options.append(f"--keys={self.directory}/keys")

    def start(self):
        with (self.directory / "log").open("w") as log:
            argv = [*self.command, f"--listen={self.port}", *self.options]
            self.process = subprocess.Popen(argv, env=os.environ | self.env, stderr=log)
        eventually(lambda: "listening on" in self.log() or self.process.poll() is not None)
        listening = re.search(r"listening on (\S+:(\d+))", self.log())
        assert listening, self.log()
        self.url, self.port = listening[1], int(listening[2])

    def stop(self):
        self.process.terminate()
        assert self.process.wait(PATIENCE) == 0, self.log()
        assert "Traceback" not in self.log(), self.log()

    def __enter__(self):
        self.start()
        self.client = httpx.Client(base_url=self.url, timeout=PATIENCE, verify=False)
        return self

    def __exit__(self, *_):
        self.client.close()
        self.stop()

    def log(self):
        return (self.directory / "log").read_text()

    def request(self, method, path, body=None, key=ALICE, headers=None, **keywords):
        headers = ({"X-API-Key": key} if key else {}) | (headers or {})
        return self.client.request(method, path, json=body, headers=headers, **keywords)

    def get(self, path, **keywords):
        return self.request("GET", path, **keywords)

    def post(self, path, body=None, **keywords):
        return self.request("POST", path, body, **keywords)

    def connect(self, sends=b""):
        """Returns a raw connection, on which `sends` has been sent."""
        connection = socket.create_connection(("127.0.0.1", self.port), PATIENCE)
        connection.sendall(sends)
        return connection

    def begin_run(self, script, key=ALICE):
        """Sends a bash script to /v1/run, and returns the connection without reading from it."""
        body = json.dumps({"code_script": script, "language": "bash", "timeout_seconds": 30})
        fields = f"X-API-Key: {key}\r\nContent-Length: {len(body)}\r\nConnection: close"
        return self.connect(f"POST /v1/run HTTP/1.1\r\n{fields}\r\n\r\n{body}".encode())

    @contextmanager
    def sandbox(self, key=ALICE, **fields):
        """Creates one of E2B's sandboxes, and kills it afterwards."""
        answer = self.post("/v2/sandboxes", fields, key=key)
        assert answer.status_code == 201, answer.text
        try:
            yield Sandbox(self, answer.json())
        finally:
            self.request("DELETE", f"/sandboxes/{answer.json()['sandboxID']}", key=key)

    def metric(self, series, key=ADMIN):
        """Returns the value of a series such as `name{label="x"}`, or None."""
        lines = (line.rpartition(" ") for line in self.get("/metrics", key=key).text.splitlines())
        return next((float(value) for name, _, value in lines if name == series), None)

    def serves_others(self, key=BOB):
        answer = self.post("/v1/run", {"code_script": "echo fine", "language": "bash"}, key=key)
        return answer.json().get("stdout") == "fine\n"

    def peak_memory(self):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) << 10


class Sandbox:
    """Sends requests to one of E2B's sandboxes, by default with its access token."""

    def __init__(self, api, created):
        self.api, self.id = api, created["sandboxID"]
        self.access = {"X-Access-Token": created["envdAccessToken"]}
        self.traffic = {"E2B-Traffic-Access-Token": created["trafficAccessToken"]}

    def address(self, port=49983):
        return {"E2b-Sandbox-Id": self.id, "E2b-Sandbox-Port": str(port)}

    def request(self, method, path, body=None, port=49983, credentials=None, headers=None, **more):
        credentials = self.access if credentials is None else credentials
        headers = self.address(port) | credentials | (headers or {})
        return self.api.request(method, path, body, key=None, headers=headers, **more)

    def run(self, script):
        """Runs a shell script, and returns its stdout."""
        message = json.dumps({"process": {"cmd": "sh", "args": ["-c", script]}}).encode()
        framed = struct.pack(">BI", 0, len(message)) + message
        events = self.request("POST", "/process.Process/Start", content=framed).content
        assert b'"exitCode": 0' in events, events
        return b"".join(map(base64.b64decode, re.findall(rb'"stdout": "(.*?)"', events))).decode()
