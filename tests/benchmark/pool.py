"""Measures pools beside bare Python: sustained rates, latency, memory, and a long run.

A sustained rate is that of `batch` with one job for each CPU, between its first answer and its
last.  Bare Python runs as many programs at once, and the two take turns.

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
PRINT = "print(6*7)"
CPUS = len(os.sched_getaffinity(0))
TURNS = 3
PARKED = 32
MIB = 1 << 20
ENV = {"LANG": "C.UTF-8"} | {k: v for k, v in os.environ.items() if k == "SBX_MICROVM_DIR"}


def row(*cells):
    print("|", " | ".join(cells), "|")


def request_lines(programs):
    requests = ({"code_script": code, "timeout_seconds": 30} for code in programs)
    return "".join(json.dumps(request) + "\n" for request in requests).encode()


def children(pid):
    return [int(word) for word in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def family(pid):
    return [pid, *(member for child in children(pid) for member in family(child))]


def named(pids, name):
    return [pid for pid in pids if Path(f"/proc/{pid}/comm").read_text() == f"{name}\n"]


def kib(path, key):
    return int(Path(path).read_text().split(f"\n{key}:")[1].split()[0]) * 1024


def cgroups_of(pid):
    """Its directory for each controller, and for "" in v2."""
    rows = (line.split(":", 2) for line in Path(f"/proc/{pid}/cgroup").read_text().splitlines())
    hybrid = Path("/sys/fs/cgroup/unified").is_dir()
    return {
        name: Path(f"/sys/fs/cgroup/{name or ('unified' if hybrid else '')}{path}")
        for _, name, path in rows
    }


def charged(pid):
    """Returns the bytes that a process's cgroup is charged."""
    cgroups = cgroups_of(pid)
    if "memory" in cgroups:
        return int((cgroups["memory"] / "memory.usage_in_bytes").read_text())
    return int((cgroups[""] / "memory.current").read_text())


class Server:
    def __init__(self, pid, stream, warm):
        self.pid, self.stream, self.warm = pid, stream, warm

    def spawner(self):
        return named(children(self.pid), "sbx-spawner")[0]

    def workers(self):
        return named(children(self.spawner()), "sbx-worker")

    def lasting_processes(self):
        """Returns the pids of the processes that outlast a request, by name."""
        spawner = self.spawner()
        owner = named(children(spawner), "sbx-owner")[0]
        return {
            "server": self.pid,
            "spawner": spawner,
            "template's owner": owner,
            "template's monitor": named(children(owner), "sbx-monitor")[0],
            "template": named(family(owner), "python3")[0],
        }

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

    def run(self, code):
        line = request_lines([code])
        start = time.perf_counter()
        self.stream.write(line)
        self.stream.flush()
        answer = self.stream.readline()
        took = time.perf_counter() - start
        assert json.loads(answer)["exit_code"] == 0, answer
        return took * 1000

    def footprints(self):
        """Returns the memory and descriptors of each lasting process, and what the kernel holds."""
        self.settle()
        pids = self.lasting_processes()
        own = cgroups_of(self.pid)[""]
        return {
            name: f"{kib(f'/proc/{pid}/status', 'RssAnon') >> 10} KiB, "
            f"{len(os.listdir(f'/proc/{pid}/fd'))} descriptors"
            for name, pid in pids.items()
        } | {
            "template's cgroup": f"{charged(pids['template']) >> 10} KiB",
            "cgroups": str(len([*own.glob("sbx-sandbox-*"), *own.glob("../sbx-sandbox-*")])),
        }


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
    subprocess.run(argv, env=ENV, stdout=subprocess.PIPE, check=True)
    return (time.perf_counter() - start) * 1000


def run_bare(programs):
    """Returns the seconds that bare Python takes, with one program on each CPU."""
    start = time.perf_counter()
    with ThreadPoolExecutor(CPUS) as threads:
        list(threads.map(lambda code: timed(PYTHON, "-c", code), programs))
    return time.perf_counter() - start


def run_batch(runtime, programs, *options):
    """Returns the seconds from the start of `batch` to each answer, and last to its end."""
    with tempfile.TemporaryFile() as file:
        file.write(request_lines(programs))
        file.seek(0)
        argv, times = [runtime, "batch", f"--jobs={CPUS}", *options], []
        start = time.perf_counter()
        with subprocess.Popen(argv, stdin=file, stdout=subprocess.PIPE) as process:
            for answer in process.stdout:
                times.append(time.perf_counter() - start)
                assert json.loads(answer)["exit_code"] == 0, answer
    assert len(times) == len(programs)
    return [*times, time.perf_counter() - start]


def sustained(runtime, rounds):
    for name, code, bare_count, options in (
        ("`print(6*7)`", PRINT, rounds // 3, []),
        ("`print(6*7)` with `--no-fork`", PRINT, rounds // 3, ["--no-fork"]),
        ("a sum in pandas", PANDAS, rounds // 100, ["--preload=pandas"]),
    ):
        count, bare_count = rounds // (3 if "--no-fork" in options else 1), max(bare_count, 1)
        pooled, bare = [], []
        for _ in range(TURNS):
            first, *_, last, _ = run_batch(runtime, [code] * count, *options)
            pooled.append((count - 1) / (last - first))
            bare.append(bare_count * CPUS / run_bare([code] * bare_count * CPUS))
        rate, bare_rate = statistics.median(pooled), statistics.median(bare)
        row(
            f"Sustained, {name}",
            f"{rate:.0f} a second, {rate / bare_rate:.2f} times bare",
            f"{bare_rate:.1f} a second for bare `python3`",
        )


def compare(name, server, code, other_name, other, rounds):
    warm, others = [], []
    for _ in range(rounds):
        server.settle()
        warm.append(server.run(code))
        server.settle()
        others.append(timed(*other))
    p99 = statistics.quantiles(warm, n=100, method="inclusive")[-1]
    row(
        f"Latency, {name}",
        f"median {statistics.median(warm):.2f} ms, p99 {p99:.2f} ms",
        f"{statistics.median(others):.1f} ms {other_name}",
    )


def latency(runtime, rounds):
    with serving(runtime, 2) as server:
        bare = PYTHON, "-c", "pass"
        compare("`print(6*7)`", server, PRINT, "for bare `python3 -c pass`", bare, rounds // 2)


def pandas(runtime, rounds):
    with serving(runtime, 1, "--preload=pandas") as server:
        cold = runtime, "sandbox", "--", PYTHON, "-c", PANDAS
        compare("a sum in pandas", server, PANDAS, "in a new sandbox", cold, max(rounds // 25, 2))


def memory(runtime, _):
    """What its cgroup is charged, and the share of its worker and monitor, which are outside."""
    with serving(runtime, PARKED) as server:
        server.settle()
        sizes = []
        for worker in server.workers():
            init, monitor = sorted(children(worker), key=lambda pid: not children(pid))
            outside = sum(kib(f"/proc/{pid}/smaps_rollup", "Pss") for pid in (worker, monitor))
            sizes.append(charged(init) + outside)
    row("A warm Python sandbox", f"{statistics.median(sizes) / MIB:.2f} MiB", "")


def humaneval(runtime, _):
    path = os.environ.get("SBX_HUMANEVAL")
    if not path:
        row("HumanEval", "skipped: set SBX_HUMANEVAL to HumanEval.jsonl.gz", "")
        return
    layout = "{prompt}{canonical_solution}\n{test}\ncheck({entry_point})\n"
    with gzip.open(path) as file:
        programs = [layout.format(**json.loads(line)) for line in file]

    pooled, preloaded, bare = [], [], []
    for _ in range(TURNS):
        pooled.append(run_batch(runtime, programs)[-1])
        preloaded.append(run_batch(runtime, programs, "--preload=typing")[-1])
        bare.append(run_bare(programs))
    row(
        f"HumanEval's {len(programs)} programs, with the pool's start",
        f"{statistics.median(pooled):.2f} s, or {statistics.median(preloaded):.2f} s "
        "with `--preload typing`",
        f"{statistics.median(bare):.2f} s for bare `python3`",
    )


def soak(runtime, rounds):
    """Compares a server after 200 times `rounds` requests with itself after `rounds`."""
    total = rounds * 200
    with serving(runtime, 2) as server:
        for _ in range(rounds):
            server.run(PRINT)
        early = server.footprints()
        for _ in range(total - rounds):
            server.run(PRINT)
        for name, late in server.footprints().items():
            row(f"The {name} after {total:,} requests", late, f"{early[name]} after {rounds:,}")


def main():
    usual = {part.__name__: part for part in (sustained, latency, pandas, memory, humaneval)}
    parts = usual | {"soak": soak}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runtime")
    parser.add_argument("--rounds", type=int, default=500)
    parser.add_argument("--only", action="append", choices=parts, help="soak runs only if named")
    arguments = parser.parse_args()

    row("", "Pool", "Compared with")
    print("|---|---|---|")
    for name in arguments.only or usual:
        parts[name](arguments.runtime, arguments.rounds)


if __name__ == "__main__":
    main()
