"""Measures warm pools: latency, memory for each parked sandbox, batches, and a long run.

Latency is from a client's write to its read of the whole answer.  Requests are spaced so that each
finds a warm sandbox, and alternate with the runs that they are compared with.
"""

import argparse
import gzip
import json
import os
import socket
import statistics
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

PYTHON = "/usr/bin/python3"  # the one that sandboxes find
PANDAS = "import pandas as pd; print(pd.DataFrame({'a': [1, 2, 3]}).a.sum())"
PARKED = 32
MIB = 1 << 20


def children(pid):
    return [int(word) for word in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def family(pid):
    return [pid, *(member for child in children(pid) for member in family(child))]


def kib(path, key):
    return int(Path(path).read_text().split(f"\n{key}:")[1].split()[0]) * 1024


def cgroups_of(pid):
    """Its folder for each controller, and for "" in v2."""
    rows = (line.split(":", 2) for line in Path(f"/proc/{pid}/cgroup").read_text().splitlines())
    hybrid = Path("/sys/fs/cgroup/unified").is_dir()
    return {
        name: Path(f"/sys/fs/cgroup/{name or ('unified' if hybrid else '')}{path}")
        for _, name, path in rows
    }


class Server:
    def __init__(self, pid, stream, warm):
        self.pid, self.stream, self.warm = pid, stream, warm

    def workers(self):
        return children(children(self.pid)[0])

    def is_idle(self):
        try:
            states = (Path(f"/proc/{pid}/stat").read_text().split()[2] for pid in family(self.pid))
            return len(self.workers()) == self.warm and set(states) == {"S"}
        except (FileNotFoundError, ProcessLookupError):
            return False

    def settle(self):
        calm = 0
        while calm < 3:
            time.sleep(0.002)
            calm = calm + 1 if self.is_idle() else 0

    def run(self, code, language="python"):
        line = json.dumps({"code_script": code, "language": language}).encode() + b"\n"
        start = time.perf_counter()
        self.stream.write(line)
        self.stream.flush()
        answer = self.stream.readline()
        took = time.perf_counter() - start
        assert json.loads(answer)["exit_code"] == 0, answer
        return took * 1000

    def footprint(self):
        self.settle()
        own = cgroups_of(self.pid)[""]
        return (
            f"{kib(f'/proc/{self.pid}/status', 'RssAnon') >> 10} KiB, "
            f"{len(os.listdir(f'/proc/{self.pid}/fd'))} descriptors, "
            f"{len([*own.glob('sbx-sandbox-*'), *own.glob('../sbx-sandbox-*')])} cgroups"
        )


@contextmanager
def serving(runtime, warm, *options):
    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/socket"
        argv = [runtime, "serve", "--until-eof", "--socket", path, f"--warm={warm}", *options]
        with (
            subprocess.Popen(argv, stdin=subprocess.PIPE) as process,
            socket.socket(socket.AF_UNIX) as connection,
        ):
            while connection.connect_ex(path):
                assert process.poll() is None
                time.sleep(0.01)
            with connection.makefile("rwb") as stream:
                yield Server(process.pid, stream, warm)


def timed(*argv):
    """With a sandbox's environment, and to a pipe."""
    start = time.perf_counter()
    subprocess.run(argv, env={"LANG": "C.UTF-8"}, stdout=subprocess.PIPE, check=True)
    return (time.perf_counter() - start) * 1000


def compare(name, server, code, other_name, other, rounds):
    warm, others = [], []
    for _ in range(rounds):
        server.settle()
        warm.append(server.run(code))
        server.settle()
        others.append(timed(*other))
    ours, theirs = statistics.median(warm), statistics.median(others)
    p99 = statistics.quantiles(warm, n=100, method="inclusive")[-1]
    print(f"{name}: median {ours:.2f} ms, p99 {p99:.2f} ms, of {rounds}")
    print(f"{other_name}: median {theirs:.1f} ms, {theirs / ours:.1f} times as long")


def latency(runtime, rounds):
    with serving(runtime, 2) as server:
        bare = PYTHON, "-c", "pass"
        compare("warm print(6*7)", server, "print(6*7)", "bare python3 -c pass", bare, rounds)


def pandas(runtime, rounds):
    with serving(runtime, 1, "--preload=pandas") as server:
        cold = runtime, "sandbox", "--", PYTHON, "-c", PANDAS
        compare("preloaded pandas", server, PANDAS, "cold pandas", cold, max(rounds // 10, 2))


def memory(runtime, _):
    """What its cgroup is charged, and the share of its worker and monitor, which are outside."""
    with serving(runtime, PARKED) as server:
        server.settle()
        inside, outside = [], []
        for worker in server.workers():
            init, monitor = sorted(children(worker), key=lambda pid: not children(pid))
            cgroups = cgroups_of(init)
            usage = cgroups[""] / "memory.current"
            if "memory" in cgroups:
                usage = cgroups["memory"] / "memory.usage_in_bytes"
            inside.append(int(usage.read_text()))
            outside.append(sum(kib(f"/proc/{p}/smaps_rollup", "Pss") for p in (worker, monitor)))
    inner, outer = statistics.median(inside) / MIB, statistics.median(outside) / MIB
    print(f"parked: {inner + outer:.2f} MiB each ({inner:.2f} in its cgroup, {outer:.2f} outside)")


def humaneval(runtime, _):
    path = os.environ.get("SBX_HUMANEVAL")
    if not path:
        print("HumanEval: skipped; set SBX_HUMANEVAL to HumanEval.jsonl.gz")
        return
    with gzip.open(path) as file:
        programs = [
            "{prompt}{canonical_solution}\n{test}\ncheck({entry_point})\n".format(**json.loads(row))
            for row in file
        ]
    lines = "".join(json.dumps({"code_script": code}) + "\n" for code in programs).encode()

    ours, theirs = [], []
    for _ in range(5):
        start = time.perf_counter()
        answers = subprocess.check_output([runtime, "batch", "--jobs=2"], input=lines)
        ours.append(time.perf_counter() - start)
        assert [json.loads(row)["exit_code"] for row in answers.splitlines()] == [0] * len(programs)
        start = time.perf_counter()
        with ThreadPoolExecutor(2) as two:
            list(two.map(lambda code: timed(PYTHON, "-c", code), programs))
        theirs.append(time.perf_counter() - start)
    batch, bare = statistics.median(ours), statistics.median(theirs)
    print(f"HumanEval: batch {batch:.2f} s, bare python3 {bare:.2f} s, ratio {batch / bare:.2f}")


def endurance(runtime, rounds):
    """In bash, which starts soonest and is the same work for the server."""
    with serving(runtime, 2) as server:
        server.warm *= 2  # Python stays warm too
        done, start = 0, time.perf_counter()
        for mark in rounds, rounds * 10, rounds * 40:
            for _ in range(mark - done):
                server.run("echo 42", "bash")
            done, rate = mark, mark / (time.perf_counter() - start)
            print(f"server after {done} requests ({rate:.0f} a second): {server.footprint()}")


def main():
    parts = {part.__name__: part for part in (latency, pandas, memory, humaneval, endurance)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runtime")
    parser.add_argument("--rounds", type=int, default=500)
    parser.add_argument("--only", action="append", choices=parts)
    arguments = parser.parse_args()

    print(f"{os.cpu_count()} CPUs, Linux {os.uname().release}, load {os.getloadavg()[0]:.1f}")
    for name in arguments.only or parts:
        parts[name](arguments.runtime, arguments.rounds)


if __name__ == "__main__":
    main()
