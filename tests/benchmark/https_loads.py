"""https_loads.py [ROUNDS]: HTTPS through the broker, beside the same client on the host.

It needs the private host of tests/integration/isolate.  The server is behind a veth pair, and the
contenders take turns in each round.
"""

import os
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

from report import amount, print_table, verdict

HOST, OTHER_HOST = "api.example.test", "other.example.test"
LEAST_SHARE, MOST_ADDED_MS = 0.5, 2
BIN = Path(os.environ["SBX_TESTS"], "bin")
LOAD = BIN / "https"
SANDBOX = [BIN / "sbx-runtime", "sandbox", "--cpus", "none", "--ro-bind", BIN]
TRUST = ["--ro-bind", f"{os.environ['TMPDIR']}/root.pem:/root.pem", "-e", "SSL_CERT_FILE=/root.pem"]
CONTENDERS = {
    "Direct": [],
    "`--allow`": [*SANDBOX, *TRUST, "--allow", HOST],
    "`--allow`, beside a secret": [*SANDBOX, "--allow", HOST, "--secret", f"KEY@{OTHER_HOST}"],
    "`--secret`": [*SANDBOX, "--secret", f"KEY@{HOST}"],
}
LOADS = {
    "down": "Download",
    "up": "Upload",
    "request": "A request on an open connection",
    "connect": "Connecting, and one request",
    "event": "The first event of a stream",
}
SET_UP = f"""
    ip netns add far
    ip link add near type veth peer name far netns far
    ip address add 203.0.113.1/24 dev near
    ip link set near up
    ip -netns far address add 203.0.113.10/24 dev far
    ip -netns far link set far up
    echo 203.0.113.10 {HOST} >hosts
    mount --bind hosts /etc/hosts
    new="openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
    $new -subj /O=root -keyout root.key -out root.pem 2>/dev/null
    $new -subj /O=server -CA root.pem -CAkey root.key -addext subjectAltName=DNS:{HOST} \
        -addext basicConstraints=CA:FALSE -keyout - >server.pem 2>/dev/null
"""


def figure(prefix, load):
    if load != "start":
        return float(subprocess.check_output([*prefix, LOAD, load, HOST]))
    start = time.perf_counter()
    subprocess.run([*prefix, "true"], check=True)
    return (time.perf_counter() - start) * 1000


def medians(load, rounds):
    rows = [[figure(prefix, load) for prefix in CONTENDERS.values()] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*rows)]


def line(load, rounds):
    figures = medians(load, rounds)
    direct, brokered = figures[0], figures[-1]
    if load in ("down", "up"):
        target = verdict(
            f"{brokered / direct:.0%}, at least half", brokered >= LEAST_SHARE * direct
        )
        return [LOADS[load], *(amount(it, "MB/s") for it in figures), target]
    added = brokered - direct
    target = verdict(f"{added:+.2f} ms, at most {MOST_ADDED_MS}", added <= MOST_ADDED_MS)
    return [LOADS[load], *(amount(it, "ms") for it in figures), target]


def main(rounds="7"):
    for program in "sbx-egress", "sbx-broker":
        shutil.copy(Path(os.environ["SBX_BUILD"], program), BIN)
    source = Path(__file__).with_name("https.c")
    subprocess.run(["gcc", "-O2", "-pthread", "-o", LOAD, source, "-lssl", "-lcrypto"], check=True)
    os.chdir(os.environ["TMPDIR"])
    subprocess.run(["sh", "-ec", SET_UP], check=True)
    os.environ.update(
        SSL_CERT_FILE=str(Path("root.pem").absolute()), KEY=f"made-up-{os.urandom(16).hex()}"
    )

    serve: list = ["ip", "netns", "exec", "far", LOAD, "serve"]
    with subprocess.Popen(serve, stdout=subprocess.PIPE) as server:
        try:
            assert server.stdout and server.stdout.readline()
            lines = [line(load, int(rounds)) for load in LOADS]
        finally:
            server.kill()
    starts = medians("start", int(rounds))[1:]
    lines.append(["A sandbox's start and end", "", *(amount(it, "ms") for it in starts), ""])
    print_table(["", *CONTENDERS, "`--secret` against direct"], lines)


main(*sys.argv[1:])
