"""cells.py [ROUNDS]: a cell in a workspace, beside the same cell in ipykernel on the bare host.

Both run this Python, through their own blocking client.  A cell counts from its request until the
client has its reply and all its output.
"""

import os
import random
import statistics
import sys
import time

from jupyter_client.manager import start_new_kernel
from report import amount, print_table, verdict
from sbx_runtime import Workspace

CELLS = {"An empty cell": "", "`6 * 7`": "6 * 7", "`print(42)`": "print(42)"}


def median_ms(runs, code, rounds):
    """Returns the median time of `run(code)` for each of `runs`, which take turns."""
    samples = {run: [] for run in runs}
    order = random.Random(0)
    for _ in range(rounds):
        for run in order.sample(runs, len(runs)):
            start = time.perf_counter()
            run(code)
            samples[run].append((time.perf_counter() - start) * 1000)
    return [statistics.median(times) for times in samples.values()]


def line(name, figures, has_target):
    ours, theirs = figures
    ratio = f"{theirs / ours:.1f} times"
    outcome = verdict(f"{ratio}, at least 1", ours <= theirs) if has_target else ratio
    return [name, amount(ours, "ms"), amount(theirs, "ms"), outcome]


def main(rounds="500"):
    path = f"PATH={os.path.dirname(sys.executable)}:/usr/bin:/bin"
    manager, kernel = start_new_kernel(kernel_name="python3")
    try:
        with Workspace(options=["--ro-bind", sys.prefix, "--env", path]) as workspace:

            def in_workspace(code):
                assert workspace.run_cell(code).ok

            def in_kernel(code):
                reply = kernel.execute_interactive(code, output_hook=lambda _: None)
                assert reply["content"]["status"] == "ok"

            runs = [in_workspace, in_kernel]
            lines = [
                line(name, median_ms(runs, code, int(rounds)), has_target=not code)
                for name, code in CELLS.items()
            ]
    finally:
        kernel.stop_channels()
        manager.shutdown_kernel(now=True)
    print_table(["Cell", "In a workspace", "In ipykernel", "As fast"], lines)


main(*sys.argv[1:])
