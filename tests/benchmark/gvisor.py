"""Measures the level gvisor: a warm request against a cold one, and a waiting sandbox's memory.

Warm and cold requests take turns, and each starts when the pool has a warm sandbox and is at rest.
"""

import argparse
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from pool import MIB, PRINT, PYTHON, cgroups_of, charged, children, kib, row, serving, timed

LEVEL = "--isolation=gvisor"


def cpu_microseconds(server):
    """Returns the CPU time of each sandbox's cgroup, or None while one is starting or ending."""
    try:
        inits = [next(filter(children, children(worker))) for worker in server.workers()]
        return [int((cgroups_of(pid)[""] / "cpu.stat").read_text().split()[1]) for pid in inits]
    except (OSError, StopIteration):
        return None


def wait_for_rest(server):
    """Waits until the warm sandboxes use less than 1% of a CPU each."""
    while True:
        before = cpu_microseconds(server)
        time.sleep(0.1)
        after = cpu_microseconds(server)
        if before and after and len(before) == len(after) == server.warm:
            used = sum(after) - sum(before)
            if 0 <= used < 1000 * server.warm:
                return


def requests(runtime, rounds):
    warm, cold = [], []
    with serving(runtime, 1, LEVEL) as server:
        for _ in range(rounds):
            wait_for_rest(server)
            warm.append(server.run(PRINT))
            wait_for_rest(server)
            cold.append(timed(runtime, "sandbox", LEVEL, "--", PYTHON, "-c", PRINT))
    warm_ms, cold_ms = statistics.median(warm), statistics.median(cold)
    row("`print(6*7)` in a warm sandbox", f"{warm_ms:.1f} ms")
    row("The same in a new sandbox", f"{cold_ms:.1f} ms, {cold_ms / warm_ms:.1f} times as long")


def memory(runtime):
    """What the cgroup is charged, and the share of the worker and monitor, which are outside."""
    with serving(runtime, 4, LEVEL) as server:
        wait_for_rest(server)
        sizes = []
        for worker in server.workers():
            init, monitor = sorted(children(worker), key=lambda pid: not children(pid))
            outside = sum(kib(f"/proc/{pid}/smaps_rollup", "Pss") for pid in (worker, monitor))
            sizes.append(charged(init) + outside)
    row("A warm Python sandbox", f"{statistics.median(sizes) / MIB:.1f} MiB")


def commands(runtime, rounds):
    with tempfile.TemporaryDirectory() as directory:
        workspace = runtime, "--root", str(Path(directory, "state")), "workspace"
        subprocess.run([*workspace, "start", "w", LEVEL], check=True)
        try:
            times = [timed(*workspace, "exec", "w", "-n", "true") for _ in range(rounds)]
        finally:
            subprocess.run([*workspace, "stop", "w"], check=True)
    row("`true` in a workspace", f"{statistics.median(times):.1f} ms")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runtime")
    parser.add_argument("--rounds", type=int, default=30)
    arguments = parser.parse_args()

    row("At the level `gvisor`", "Median")
    print("|---|---|")
    requests(arguments.runtime, arguments.rounds)
    memory(arguments.runtime)
    commands(arguments.runtime, arguments.rounds)


if __name__ == "__main__":
    main()
