"""Runs the jobs of some tiers side by side, and counts their results.  tests/run starts it.

A job starts when the jobs that it needs have succeeded and a slot is free.  The job at the head of
the longest remaining chain goes first, so that no long job is left to run alone at the end.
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

import jobs

# More slots than cores, because most tests spend part of their time waiting.
SLOTS = int(os.environ.get("SBX_SLOTS") or 2 * len(os.sched_getaffinity(0)))


@dataclass
class Running:
    job: jobs.Job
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
    """Returns the tests and all jobs that they need, the head of the longest chain first."""
    chain_seconds = {}

    def visit(job, seconds_after):
        seconds = job.seconds + seconds_after
        chain_seconds[job] = max(seconds, chain_seconds.get(job, 0))
        for needed in job.needs:
            visit(needed, seconds)

    for job in tests:
        visit(job, 0)
    return sorted(chain_seconds, key=lambda job: -chain_seconds[job])


def start(job):
    # A file and not a pipe, which a process that a test leaked would keep open.
    output = tempfile.TemporaryFile()  # noqa: SIM115 (finish() closes it)
    process = subprocess.Popen(
        job.command,
        env=os.environ | job.env,
        stdin=subprocess.DEVNULL,
        stdout=output,
        stderr=subprocess.STDOUT,
    )
    return Running(job, process, output, time.monotonic())


def finish(ended, usage, results):
    """Reports a job that has ended.  A bad exit status with no failed test is one more failure."""
    job, status = ended.job, ended.process.returncode
    with ended.output as output:
        output.seek(0)
        lines = output.read().decode(errors="replace").splitlines()
    if status and not any(line.startswith("not ok") for line in lines):
        lines.append(f"not ok - {job.name} ended with status {status}")
    results.add(job.tier, lines)
    seconds = time.monotonic() - ended.started
    print(f"# {job.name}: {seconds:.0f} s, with {usage.ru_utime:.0f}+{usage.ru_stime:.0f} s of CPU")


def run(tests, results):
    waiting, running, succeeded = in_order(tests), {}, set()
    while True:
        for job in [job for job in waiting if succeeded.issuperset(job.needs)]:
            if job.downloads or sum(not other.job.downloads for other in running.values()) < SLOTS:
                waiting.remove(job)
                started = start(job)
                running[started.process.pid] = started
        if not running:
            break
        pid, wait_status, usage = os.wait4(-1, 0)
        if ended := running.pop(pid, None):  # or else a child inherited from tests/run
            ended.process.returncode = os.waitstatus_to_exitcode(wait_status)
            finish(ended, usage, results)
            if ended.process.returncode == 0:
                succeeded.add(ended.job)
    for job in waiting:
        print(f"# {job.name}: not run, because a job that it needs has failed")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--default-set", action="store_true", help="only jobs of the default set")
    parser.add_argument("tiers", nargs="+")
    options = parser.parse_args()

    levels = (os.environ.get("SBX_ISOLATION") or "process gvisor microvm wasm").split()
    tests = [
        job
        for job in jobs.every_test(levels)
        if job.tier in options.tiers and (job.in_default_set or not options.default_set)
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
