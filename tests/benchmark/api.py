"""Measures sbx-api's /run_code under many clients, against `batch` on the same programs.

Each client opens a connection for each request, as verl does.  The clients share the machine with
the server, so they are as cheap as they can be, and their CPU time still counts against sbx-api.
"""

import argparse
import asyncio
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import uvloop

KEY = "e2b_00"
PROGRAM = "print(int(input()) * 2)"


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().split()
    return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")


def batch_rate(runtime, count):
    requests = ({"code_script": PROGRAM, "stdin": str(number)} for number in range(count))
    lines = "".join(json.dumps(request) + "\n" for request in requests).encode()
    start = time.perf_counter()
    answers = subprocess.check_output([runtime, "batch"], input=lines)
    seconds = time.perf_counter() - start
    printed = [int(json.loads(line)["stdout"]) for line in answers.splitlines()]
    assert printed == [2 * number for number in range(count)]
    return count / seconds


async def ask(port, number):
    body = json.dumps(
        {"code": PROGRAM, "language": "python", "stdin": str(number), "memory_limit_MB": 1024}
    )
    fields = f"X-API-Key: {KEY}\r\nContent-Length: {len(body)}\r\nConnection: close"
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    writer.write(f"POST /run_code HTTP/1.1\r\n{fields}\r\n\r\n{body}".encode())
    head, _, answer = (await reader.read()).partition(b"\r\n\r\n")
    writer.close()
    assert head.startswith(b"HTTP/1.1 200"), answer
    assert int(json.loads(answer)["run_result"]["stdout"]) == 2 * number


async def http_rate(port, count, clients):
    numbers = iter(range(count))

    async def client():
        for number in numbers:
            await ask(port, number)

    start = time.perf_counter()
    await asyncio.gather(*(client() for _ in range(clients)))
    return count / (time.perf_counter() - start)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runtime")
    parser.add_argument("--requests", type=int, default=2000)
    parser.add_argument("--clients", type=int, default=256)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()

    env = os.environ | {"SBX_API_KEY": KEY, "SBX_RUNTIME": arguments.runtime}
    batch, http = [], []
    with tempfile.TemporaryDirectory() as state:
        argv = [sys.executable, "contrib/python/launch", "--listen=0", f"--state-dir={state}"]
        with subprocess.Popen(argv, env=env, stderr=subprocess.PIPE, text=True) as server:
            try:
                line = server.stderr.readline()
                port = int((re.search(r"listening on .*:(\d+)", line) or sys.exit(line))[1])
                before = cpu_seconds(server.pid)
                for _ in range(arguments.rounds):
                    batch.append(batch_rate(arguments.runtime, arguments.requests))
                    http.append(uvloop.run(http_rate(port, arguments.requests, arguments.clients)))
                own_ms = (cpu_seconds(server.pid) - before) * 1000 / len(http) / arguments.requests
            finally:
                server.terminate()

    batch, http = statistics.median(batch), statistics.median(http)
    print("| | Programs a second | Of `batch` | CPU time of sbx-api for each |\n|---|---|---|---|")
    print(f"| `batch` | {batch:.0f} | | |")
    clients = f"`/run_code`, {arguments.clients} clients"
    print(f"| {clients} | {http:.0f} | {http / batch:.0%} | {own_ms:.2f} ms |")


if __name__ == "__main__":
    main()
