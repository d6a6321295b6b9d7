"""Times the runtimes in turn, in a shuffled order each round, and prints medians and ratios.

CPU time is that of the whole cgroup tree, less this program's, so it counts the processes that a
runtime leaves unreaped.  Peak memory is the largest resident set that a runtime reaps or has.
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import bundle

WARM_UP_ROUNDS = 5
MEMORY_ROUNDS = 15
POLICY = {
    "default_profile": "bench",
    "profiles": {
        "bench": {"extends": "strict", "limits": dict.fromkeys(("memory", "cpus", "pids"), "none")},
        "watched": {"extends": "oci", "limits": {"timeout": "1h"}},
    },
}


class Runtime:
    def __init__(self, name, folder, *command):
        self.name = name
        self.program = command
        self.command = [*command, "--root", str(folder / f"state-{name}")]
        self.output = folder / f"output-{name}"  # runtimes change the owner of their streams
        self.output.touch()

    def call(self, *words, wrapper=()):
        argv = [*wrapper, *self.command, *words]
        streams = [(os.POSIX_SPAWN_OPEN, fd, self.output, os.O_RDWR, 0) for fd in range(3)]
        _, status = os.waitpid(os.posix_spawn(argv[0], argv, os.environ, file_actions=streams), 0)
        if status:
            raise SystemExit(f"{' '.join(argv)} failed: {self.output.read_text()}")


def others_cpu_ms():
    own = time.process_time()
    return int(Path("/sys/fs/cgroup/cpu.stat").read_text().split()[1]) / 1000 - own * 1000


def measure(runtimes, job, rounds):
    """The median wall and CPU milliseconds of `job` for each runtime."""
    samples = {runtime.name: [] for runtime in runtimes}
    order = random.Random(0)
    for _ in range(WARM_UP_ROUNDS + rounds):
        for runtime in order.sample(runtimes, len(runtimes)):
            cpu, start = others_cpu_ms(), time.perf_counter()
            job(runtime)
            wall = (time.perf_counter() - start) * 1000
            time.sleep(0.01)  # what the kernel tidies up later is not the next one's cost
            samples[runtime.name].append((wall, others_cpu_ms() - cpu))
    return {
        name: [statistics.median(column) for column in zip(*rows[WARM_UP_ROUNDS:])]
        for name, rows in samples.items()
    }


def peak_mib(runtime, folder, path):
    def once():
        wrapper = ["/usr/bin/time", "--format=%M", f"--output={folder}/peak"]
        runtime.call("run", "--bundle", path, "peak", wrapper=wrapper)
        return int((folder / "peak").read_text()) / 1024

    return statistics.median(once() for _ in range(MEMORY_ROUNDS))


def show(title, headings, rows):
    """Each figure, and then how many times ours it is."""
    print(f"\n{title:24}" + "".join(f"{heading:>19}" for heading in headings))
    for name, figures in rows.items():
        cells = (f"{it:9.2f} ({it / ours:5.2f}x)" for it, ours in zip(figures, rows["sbx-runtime"]))
        print(f"  {name:22}" + "".join(f"{cell:>19}" for cell in cells))


def compare(runtimes, folder, rounds):
    brief = bundle.make(folder / "brief", ["true"])
    lasting = bundle.make(folder / "lasting", ["sleep", "1d"])

    def run(runtime):
        runtime.call("run", "--bundle", brief, "brief")

    def lifecycle(runtime):
        runtime.call("create", "--bundle", brief, "brief")
        runtime.call("start", "brief")
        runtime.call("delete", "--force", "brief")

    rows = measure(runtimes, run, rounds)
    for runtime in runtimes:
        rows[runtime.name].append(peak_mib(runtime, folder, brief))
    show("run", ["wall ms", "CPU ms", "peak MiB"], rows)
    show("create, start, delete", ["wall ms", "CPU ms"], measure(runtimes, lifecycle, rounds))

    try:
        for runtime in runtimes:
            runtime.call("run", "--detach", "--bundle", lasting, f"lasting-{runtime.name}")
        rows = measure(runtimes, lambda it: it.call("exec", f"lasting-{it.name}", "true"), rounds)
        show("exec", ["wall ms", "CPU ms"], rows)
    finally:
        for runtime in runtimes:
            runtime.call("delete", "--force", f"lasting-{runtime.name}")


def monitor_private_mib(runtime, path):
    """After `run` has returned, so that the monitor shares no page with it."""
    runtime.call("run", "--detach", "--bundle", path, "watched")
    try:
        time.sleep(0.5)
        pids = Path("/sys/fs/cgroup/caller/cgroup.procs").read_text().split()
        (pid,) = (it for it in pids if Path(f"/proc/{it}/comm").read_text() == "sbx-monitor\n")
        lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
        return sum(int(line.split()[1]) for line in lines if line.startswith("Private_")) / 1024
    finally:
        runtime.call("delete", "--force", "watched")


def show_monitor(ours, folder, rounds):
    """A hardened container always has one, so its time is measured on a profile that need not."""
    pair = [Runtime(name, folder, *ours.program, "--profile", name) for name in ("oci", "watched")]
    rows = measure(pair, lambda it: it.call("run", "--bundle", str(folder / "brief"), "x"), rounds)
    wall, cpu = (after - before for before, after in zip(rows["oci"], rows["watched"]))
    memory = monitor_private_mib(ours, str(folder / "lasting"))
    print(f"\nThe monitor adds {wall:.2f} ms, and {cpu:.2f} ms of CPU time, to a run.")
    print(f"It has {memory:.2f} MiB of private memory.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, required=True)
    for name in ("sbx", "crun", "runc"):
        parser.add_argument(name)
    options = parser.parse_args()

    for program in (options.sbx, options.crun, options.runc):
        print(subprocess.check_output([program, "--version"], text=True).splitlines()[0])
    print(f"Linux {os.uname().release}, {os.cpu_count()} CPUs, medians of {options.rounds} rounds")

    with tempfile.TemporaryDirectory(prefix="sbx-bench-") as name:
        folder = Path(name)
        policy = folder / "policy.json"
        policy.write_text(json.dumps(POLICY))
        runtimes = [
            Runtime("sbx-runtime", folder, options.sbx, "--policy", str(policy)),
            Runtime("crun", folder, options.crun),
            Runtime("runc", folder, options.runc),
        ]
        compare(runtimes, folder, options.rounds)
        show_monitor(runtimes[0], folder, options.rounds)


if __name__ == "__main__":
    main()
