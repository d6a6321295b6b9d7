"""Runs contenders in turn, in a shuffled order each round, and takes medians.

CPU time is that of the whole cgroup tree, less this program's, so it counts the processes that a
runtime leaves unreaped.
"""

import os
import random
import statistics
import time
from pathlib import Path
from typing import NamedTuple

PAUSE_S = 0.01  # what the kernel tidies up later is not the next contender's cost
ENVIRONMENT = {name: os.environ[name] for name in ("PATH", "SBX_MICROVM_DIR") if name in os.environ}


class Cost(NamedTuple):
    wall: float
    cpu: float


class Contender:
    """A command, with a file of its own for streams, since runtimes change their owner."""

    def __init__(self, name, folder, *command):
        self.name = name
        self.command = [str(word) for word in command]
        self.output = folder / f"output-{name}"
        self.output.touch()

    def start(self, *words, wrapper=()):
        argv = [*wrapper, *self.command, *words]
        streams = [(os.POSIX_SPAWN_OPEN, fd, self.output, os.O_RDWR, 0) for fd in range(3)]
        return os.posix_spawnp(argv[0], argv, ENVIRONMENT, file_actions=streams)

    def finish(self, pid=-1):
        if os.waitpid(pid, 0)[1]:
            raise SystemExit(f"{self.name} failed: {self.output.read_text()}")

    def call(self, *words, wrapper=()):
        self.finish(self.start(*words, wrapper=wrapper))

    def call_many(self, calls, at_once):
        for number, words in enumerate(calls):
            if number >= at_once:
                self.finish()
            self.start(*words)
        for _ in calls[:at_once]:
            self.finish()


def others_cpu_ms():
    top = Path("/sys/fs/cgroup/unified")
    stat = (top if top.exists() else top.parent) / "cpu.stat"
    own = time.process_time()
    return int(stat.read_text().split()[1]) / 1000 - own * 1000


def cost_of(job, case, pause=PAUSE_S):
    """The cost of one call of `job(case)` in milliseconds."""
    cpu, start = others_cpu_ms(), time.perf_counter()
    job(case)
    wall = (time.perf_counter() - start) * 1000
    time.sleep(pause)
    return Cost(wall, others_cpu_ms() - cpu)


def measure(cases, job, rounds, pause=PAUSE_S):
    """The median cost of `job(case)` in milliseconds, for each of `cases` in order."""
    samples = [[] for _ in cases]
    order = random.Random(0)
    warm_up = 1 + rounds // 30
    for _ in range(warm_up + rounds):
        for index in order.sample(range(len(cases)), len(cases)):
            samples[index].append(cost_of(job, cases[index], pause))
    return [Cost(*map(statistics.median, zip(*rows[warm_up:]))) for rows in samples]


def peak_mib(contender, words, rounds):
    """The largest resident set among the command and the processes that it waits for."""
    figure = contender.output.with_name("peak")

    def once():
        contender.call(*words, wrapper=["/usr/bin/time", "--format=%M", f"--output={figure}"])
        return int(figure.read_text()) / 1024

    return statistics.median(once() for _ in range(rounds))
