"""Runs the tasks of some tiers side by side, and counts their results.  tests/run starts it.

A task starts when the tasks that it needs have succeeded and a slot is free.  The head of
the longest remaining chain goes first, so that no long task is left to run alone at the end.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from typing import IO

import tasks

# More slots than cores, because most tests spend part of their time waiting.
SLOTS = int(os.environ.get("SBX_SLOTS") or 2 * len(os.sched_getaffinity(0)))


@dataclass
class Running:
    task: tasks.Task
    process: subprocess.Popen
    output: IO[bytes]
    started: float


class Results:
    """The lines of TAP so far."""

    def __init__(self):
        self.passed, self.skipped, self.failures = 0, 0, []
        self.tiers_seen = set()

    def add(self, tier, lines):
        """Prints and counts the lines."""
        for line in lines:
            print(line)
            if line.startswith("not ok"):
                self.failures.append(line)
            elif re.match(r"ok.*# (skip|SKIP)", line):
                self.skipped += 1
            elif line.startswith("ok"):
                self.passed += 1
            else:
                continue
            self.tiers_seen.add(tier)

    def print_summary(self):
        for line in self.failures:
            print(f"FAILED: {line}")
        print(f"{self.passed} passed, {len(self.failures)} failed, {self.skipped} skipped")


def in_order(tests):
    """Returns the tests and all tasks that they need, the head of the longest chain first."""
    chain_seconds = {}

    def visit(task, seconds_after):
        seconds = task.seconds + seconds_after
        chain_seconds[task] = max(seconds, chain_seconds.get(task, 0))
        for needed in task.needs:
            visit(needed, seconds)

    for task in tests:
        visit(task, 0)
    return sorted(chain_seconds, key=lambda task: -chain_seconds[task])


def start(task):
    # A file and not a pipe, which a process that a test leaked would keep open.
    output = tempfile.TemporaryFile()  # noqa: SIM115 (finish() closes it)
    process = subprocess.Popen(
        task.command,
        env=os.environ | task.env,
        stdin=subprocess.DEVNULL,
        stdout=output,
        stderr=subprocess.STDOUT,
    )
    return Running(task, process, output, time.monotonic())


def finish(ended, usage, results):
    """Reports a task that has ended.  A bad exit status with no failed test is one more failure."""
    task, status = ended.task, ended.process.returncode
    with ended.output as output:
        output.seek(0)
        lines = output.read().decode(errors="replace").splitlines()
    if status and not any(line.startswith("not ok") for line in lines):
        lines.append(f"not ok - {task.name} ended with status {status}")
    results.add(task.tier, lines)
    seconds = time.monotonic() - ended.started
    print(
        f"# {task.name}: {seconds:.0f} s, with {usage.ru_utime:.0f}+{usage.ru_stime:.0f} s of CPU"
    )


def run(tests, results):
    waiting, running, succeeded = in_order(tests), {}, set()
    while True:
        for task in [task for task in waiting if succeeded.issuperset(task.needs)]:
            if (
                task.downloads
                or sum(not other.task.downloads for other in running.values()) < SLOTS
            ):
                waiting.remove(task)
                started = start(task)
                running[started.process.pid] = started
        if not running:
            break
        pid, wait_status, usage = os.wait4(-1, 0)
        if ended := running.pop(pid, None):  # or else a child inherited from tests/run
            ended.process.returncode = os.waitstatus_to_exitcode(wait_status)
            finish(ended, usage, results)
            if ended.process.returncode == 0:
                succeeded.add(ended.task)
    for task in waiting:
        print(f"# {task.name}: not run, because a task that it needs has failed")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--default-set", action="store_true", help="only tasks of the default set")
    parser.add_argument("tiers", nargs="+")
    options = parser.parse_args()

    levels = (os.environ.get("SBX_ISOLATION") or "process gvisor microvm wasm").split()
    tests = [
        task
        for task in tasks.every_test(levels)
        if task.tier in options.tiers and (task.in_default_set or not options.default_set)
    ]
    results = Results()
    run(tests, results)
    for tier in options.tiers:
        if tier not in results.tiers_seen:
            results.add(tier, [f"not ok - the {tier} tier ran no test"])
    results.print_summary()
    return 1 if results.failures else 0


if __name__ == "__main__":
    sys.exit(main())
