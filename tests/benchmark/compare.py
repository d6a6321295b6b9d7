"""The parts of the benchmark.  It mounts and fills things, so run it only through tests/bench."""

import argparse
import contextlib
import ctypes
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import bundle
from measure import Contender, measure, peak_mib
from report import Row, amount, chart, cost_rows, print_comparison, print_table, verdict
from shares import STEPS, shares

AT_ONCE, BATCH = 16, 64
FEW, MANY = 1_000, 10_000
NEIGHBOURS, HOST_MOUNTS = 1_000, 2_000
MAX_GROWTH = 1.5  # of the cost of one item, from FEW to MANY; it would be 10 if quadratic
MAX_DRIFT = 1.1  # of the cost of a run among other containers: no growth, but for noise
MAX_MOUNTS_DRIFT = 1.2  # of the cost of a run among HOST_MOUNTS
NO_LIMITS = dict.fromkeys(("memory", "cpus", "pids"), "none")
POLICY = {
    "default_profile": "bench",
    "profiles": {
        "bench": {"extends": "strict", "limits": NO_LIMITS},
        "watched": {"extends": "oci", "limits": {"timeout": "1h"}},
    },
}
BUBBLEWRAP = """bwrap --unshare-all --cap-drop ALL --uid 1000 --gid 1000 --new-session
    --die-with-parent --ro-bind /usr /usr --symlink usr/bin /bin --symlink usr/lib /lib
    --symlink usr/lib64 /lib64 --proc /proc --dev /dev --tmpfs /tmp --tmpfs /sandbox""".split()
DOCKER_RUN = """docker run --rm --network none --cap-drop ALL --security-opt no-new-privileges
    --memory 512m --cpus 1 --pids-limit 512 --ulimit nofile=4096""".split()


def versioned(name, program):
    text = subprocess.check_output([program, "--version"], text=True)
    return f"{name} {re.search(r'[0-9]+[.][0-9.]+', text)[0]}"


class Bench:
    def __init__(self, options, folder):
        self.folder, self.rounds = folder, options.rounds
        policy = folder / "policy.json"
        policy.write_text(json.dumps(POLICY))
        self.ours = Contender("sbx-runtime", folder, options.sbx, "--policy", policy)
        self.crun = Contender(versioned("crun", options.crun), folder, options.crun)
        self.runc = Contender(versioned("runc", options.runc), folder, options.runc)
        self.runtimes = [self.ours, self.crun, self.runc]
        self.brief = bundle.make(folder / "brief", ["true"])
        self.lasting = bundle.make(folder / "lasting", ["sleep", "1d"])

    def share(self, divisor):
        """Fewer rounds, for a slow job."""
        return max(3, self.rounds // divisor)

    def runs(self, runtimes, rounds):
        return measure(runtimes, lambda it: it.call("run", "--bundle", self.brief, "brief"), rounds)

    @contextlib.contextmanager
    def running(self, runtime, names):
        try:
            runtime.call_many([("run", "-d", "--bundle", self.lasting, it) for it in names], 4)
            yield
        finally:
            runtime.call_many([("delete", "--force", it) for it in names], 4)


def check_fairness(ours, path):
    words = [*ours.command, "explain", "--json", "--bundle", path]
    for change in json.loads(subprocess.check_output(words))["changes"]:
        print(f"Only sbx-runtime applies this, so add it to bundle.py: {change}", file=sys.stderr)


def run(bench):
    words = ["run", "--bundle", bench.brief, "peak"]
    peaks = [peak_mib(it, words, bench.share(10)) for it in bench.runtimes]
    rows = cost_rows("`run`", bench.runs(bench.runtimes, bench.rounds), 2.5)
    return [*rows, Row("`run`", "Peak memory", "MiB", peaks, 1)]


def parallel(bench):
    calls = [("run", "--bundle", bench.brief, f"one-of-{it}") for it in range(BATCH)]
    costs = measure(bench.runtimes, lambda it: it.call_many(calls, AT_ONCE), bench.share(20))
    job = f"`run`, {AT_ONCE} at once"
    return [
        Row(job, "Throughput", "runs/s", [1000 * BATCH / it.wall for it in costs], 2.5),
        Row(job, "CPU time", "ms", [it.cpu / BATCH for it in costs], 2.5),
    ]


def lifecycle(bench):
    def job(runtime):
        runtime.call("create", "--bundle", bench.brief, "brief")
        runtime.call("start", "brief")
        runtime.call("delete", "--force", "brief")

    return cost_rows("`create`, `start`, `delete`", measure(bench.runtimes, job, bench.share(2)), 2)


def execs(bench):
    names = {runtime: f"lasting-{number}" for number, runtime in enumerate(bench.runtimes)}
    with contextlib.ExitStack() as stack:
        for runtime, name in names.items():
            stack.enter_context(bench.running(runtime, [name]))
        costs = measure(bench.runtimes, lambda it: it.call("exec", names[it], "true"), bench.rounds)
    return cost_rows("`exec`", costs, 2.5)


def monitor(bench):
    """A hardened container always has one, so its time is measured on a profile that need not."""
    names = ("oci", "watched")
    pair = [Contender(it, bench.folder, *bench.ours.command, "--profile", it) for it in names]
    without, watched = bench.runs(pair, bench.rounds)

    with bench.running(bench.ours, ["watched"]):  # so that it shares no page with `run`
        time.sleep(0.5)
        pids = Path("/sys/fs/cgroup/caller/cgroup.procs").read_text().split()
        (pid,) = (it for it in pids if Path(f"/proc/{it}/comm").read_text() == "sbx-monitor\n")
        lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
    memory = sum(int(line.split()[1]) for line in lines if line.startswith("Private_Dirty")) / 1024
    print(
        f"\nThe [monitor](verdicts.md) is in all our figures. It adds {watched.cpu - without.cpu:.2f}"
        f" ms of CPU time to a run, and keeps\n{memory:.2f} MiB of memory to itself."
    )


def growth(bench, title, option, rounds):
    paths = [
        bundle.make(bench.folder / f"{option}-{count}", ["true"], **{option: count})
        for count in (0, FEW, MANY)
    ]
    lines = []
    for runtime in (bench.ours, bench.crun):
        costs = measure(paths, lambda path, it=runtime: it.call("run", "-b", path, "big"), rounds)
        none, few, many = (it.cpu for it in costs)
        factor = (many - none) / MANY / ((few - none) / FEW)
        cells = [amount(it, "ms") for it in (none, few, many)]
        target = verdict(f"at most {MAX_GROWTH}", factor <= MAX_GROWTH)
        lines.append([title, runtime.name, *cells, f"{factor:.2f}", "" if lines else target])
        title, rounds = "", 3  # the peer can take seconds
    return lines


def size(bench):
    lines = growth(bench, "Environment variables", "variables", bench.share(2))
    lines += growth(bench, "Bind mounts", "binds", bench.share(20))
    headings = ["CPU time of `run`", "", "None added", f"{FEW:,}", f"{MANY:,}", "Growth", "Target"]
    print_table(headings, lines)


@contextlib.contextmanager
def host_mounts(folder):
    libc = ctypes.CDLL(None, use_errno=True)
    for path in (folder, *(folder / str(number) for number in range(1, HOST_MOUNTS))):
        path.mkdir()
        if libc.mount(b"crowd", bytes(path), b"tmpfs", 0, None):
            raise OSError(ctypes.get_errno(), f"mount {path}")
    try:
        yield
    finally:
        subprocess.check_call(["umount", "--lazy", folder])


def crowd(bench):
    """Others cannot come and go between turns, so the quiet host is measured before and after."""
    pair, rounds = [bench.ours, bench.crun], bench.share(2)
    names = [f"neighbour-{number}" for number in range(NEIGHBOURS)]
    crowds = [
        (f"{HOST_MOUNTS:,} mounts on the host", host_mounts(Path("/run/crowd")), MAX_MOUNTS_DRIFT),
        (f"{NEIGHBOURS:,} other containers", bench.running(bench.ours, names), MAX_DRIFT),
    ]
    lines, before = [], bench.runs(pair, rounds)
    for title, context, limit in crowds:
        with context:
            time.sleep(1)
            crowded = bench.runs(pair, rounds)
        time.sleep(1)
        after = bench.runs(pair, rounds)
        for runtime, first, during, last in zip(pair, before, crowded, after):
            quiet, mine = (first.cpu + last.cpu) / 2, runtime is bench.ours
            factor = during.cpu / quiet
            cells = [amount(quiet, "ms"), amount(during.cpu, "ms"), f"{factor:.2f}"]
            target = verdict(f"at most {limit}", factor <= limit) if mine else ""
            lines.append([title * mine, runtime.name, *cells, target])
        before = after
    print_table(["CPU time of `run`", "", "Without", "With", "Growth", "Target"], lines)


def limits(bench):
    """On cgroups that have the controllers, as sandbox() is."""
    strict = Contender("sbx-runtime", bench.folder, *bench.ours.command, "--profile", "strict")
    runtimes = [strict, bench.crun, bench.runc]
    path = bundle.make(bench.folder / "limited", ["true"], limits=True)
    check_fairness(strict, path)
    costs = measure(runtimes, lambda it: it.call("run", "--bundle", path, "brief"), bench.share(2))
    print_comparison(runtimes, cost_rows("`run` with limits", costs))


def sandbox(bench):
    command = [*bench.ours.command, "--profile", "strict", "sandbox"]
    table = subprocess.check_output([*command, "--", "cat", "/proc/self/mounts"], text=True)
    points = [line.split()[1] for line in table.splitlines()]
    shown = [it for it in points if it.startswith(("/etc/", "/var/lib/"))]
    binds = [word for it in shown for word in ("--ro-bind", it, it)]
    name = versioned("bubblewrap", "bwrap")
    trio = [
        Contender("sbx-runtime", bench.folder, *command),
        Contender(name, bench.folder, *BUBBLEWRAP),
        Contender(f"With the same {len(shown)} further binds", bench.folder, *BUBBLEWRAP, *binds),
    ]
    costs = measure(trio, lambda it: it.call("--", "/usr/bin/true"), bench.rounds)
    print_comparison(trio, cost_rows("`sandbox`", costs, 1))


def profile(bench):
    commands = (["run", "--bundle", bench.brief, "brief"], ["sandbox", "--", "/usr/bin/true"])
    data = bench.folder / "perf.data"
    columns = [shares([*bench.ours.command, *it], 2 * bench.rounds, data) for it in commands]
    lines = [[step, *(f"{it:.0f}%" for it in row)] for (step, _), *row in zip(STEPS, *columns)]
    print_table(["Share of CPU time", "`run`", "`sandbox`"], lines)


def docker(bench):
    """On the private host of the engines' tests."""
    image = f"{os.environ['SBX_IMAGES']}/busybox.tar"
    subprocess.check_call(["docker", "import", image, "bench"], stdout=subprocess.PIPE)
    pair = [
        Contender(name, bench.folder, *DOCKER_RUN, "--runtime", runtime)
        for name, runtime in (("sbx-runtime", "sbx"), (bench.runc.name, "runc"))
    ]
    costs = measure(pair, lambda it: it.call("bench", "true"), bench.share(5))
    print_comparison(pair, cost_rows("`docker run`", costs))


# The first four share a table and the chart.  The others print their own.
MAIN_PARTS = {"run": run, "parallel": parallel, "lifecycle": lifecycle, "exec": execs}
OTHER_PARTS = {it.__name__: it for it in (monitor, profile, size, crowd, limits, sandbox, docker)}


def main():
    parser = argparse.ArgumentParser(prog="tests/bench")
    parser.add_argument("--rounds", type=int, default=150)
    parser.add_argument("--chart", type=Path)
    for name in ("sbx", "crun", "runc"):
        parser.add_argument(f"--{name}", required=True)
    parser.add_argument("parts", nargs="+", choices=[*MAIN_PARTS, *OTHER_PARTS])
    options = parser.parse_args()

    with tempfile.TemporaryDirectory(prefix="sbx-bench-") as name:
        bench = Bench(options, Path(name))
        check_fairness(bench.ours, bench.brief)
        rows = [row for it in MAIN_PARTS if it in options.parts for row in MAIN_PARTS[it](bench)]
        if rows:
            print("\n<!-- bench: start -->")
            print_comparison(bench.runtimes, rows)
        if options.chart:
            times = [row for row in rows if row.unit != "MiB"]
            options.chart.write_text(chart(bench.crun.name, times))
        for part, show in OTHER_PARTS.items():
            if part in options.parts:
                print(f"\n<!-- bench: {part} -->")
                show(bench)


if __name__ == "__main__":
    main()
