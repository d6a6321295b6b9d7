"""Measures the levels gvisor and microvm: a warm request against a cold one, and its memory.

Warm and cold requests take turns, and each starts when the pool has a warm sandbox and is at rest.
"""

import argparse
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from pool import MIB, PRINT, PYTHON, cgroups_of, charged, children, kib, row, serving, timed

LEVELS = "gvisor", "microvm"
AT_REST = 0.05  # of one CPU; an idle guest's timers still tick


def cpu_microseconds(server):
    """Returns the CPU time of each sandbox's cgroup, or None while one is starting or ending."""
    try:
        inits = [next(filter(children, children(worker))) for worker in server.workers()]
        return [int((cgroups_of(pid)[""] / "cpu.stat").read_text().split()[1]) for pid in inits]
    except (OSError, StopIteration):
        return None


def wait_for_rest(server):
    while True:
        before = cpu_microseconds(server)
        time.sleep(0.2)
        after = cpu_microseconds(server)
        if before and after and len(before) == len(after) == server.warm:
            used = sum(after) - sum(before)
            if 0 <= used < 200_000 * AT_REST * server.warm:
                return


def requests(runtime, option, rounds):
    warm, cold = [], []
    with serving(runtime, 1, option) as server:
        for _ in range(rounds):
            wait_for_rest(server)
            warm.append(server.run(PRINT))
            wait_for_rest(server)
            cold.append(timed(runtime, "sandbox", option, "--", PYTHON, "-c", PRINT))
    warm_ms, cold_ms = statistics.median(warm), statistics.median(cold)
    return f"{warm_ms:.1f} ms", f"{cold_ms:,.0f} ms", f"{cold_ms / warm_ms:.1f}"


def memory(runtime, option):
    """What the cgroup is charged, and the share of the worker and monitor, which are outside."""
    with serving(runtime, 4, option) as server:
        wait_for_rest(server)
        sizes = []
        for worker in server.workers():
            init, monitor = sorted(children(worker), key=lambda pid: not children(pid))
            outside = sum(kib(f"/proc/{pid}/smaps_rollup", "Pss") for pid in (worker, monitor))
            sizes.append(charged(init) + outside)
    return f"{statistics.median(sizes) / MIB:.1f} MiB"


def command(runtime, option, rounds):
    with tempfile.TemporaryDirectory() as directory:
        workspace = runtime, "--root", str(Path(directory, "state")), "workspace"
        subprocess.run([*workspace, "start", "w", option], check=True)
        try:
            times = [timed(*workspace, "exec", "w", "-n", "true") for _ in range(rounds)]
        finally:
            subprocess.run([*workspace, "stop", "w"], check=True)
    return f"{statistics.median(times):.1f} ms"


def measure(runtime, level, rounds):
    option = f"--isolation={level}"
    return (
        *requests(runtime, option, rounds),
        memory(runtime, option),
        command(runtime, option, rounds),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runtime")
    parser.add_argument("--rounds", type=int, default=9)
    arguments = parser.parse_args()

    names = (
        "`print(6*7)` in a warm sandbox",
        "The same in a new sandbox",
        "Times as fast",
        "Memory of a waiting Python",
        "`true` in a workspace",
    )
    columns = [measure(arguments.runtime, level, arguments.rounds) for level in LEVELS]
    row("", *(f"`{level}`" for level in LEVELS))
    print("|---|---|---|")
    for cells in zip(names, *columns, strict=True):
        row(*cells)


if __name__ == "__main__":
    main()
