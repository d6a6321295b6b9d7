"""Commands, starts and uploads in a workspace against Docker and cp, and what idle ones take.

It needs the private host of the engines' tests, so run it only through tests/bench.
"""

import argparse
import contextlib
import fcntl
import itertools
import os
import stat
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from measure import ENVIRONMENT, Contender, measure, others_cpu_ms, peak_mib
from report import Row, amount, print_comparison, print_table, verdict

IMAGE = "bench:busybox"
MIN_DOCKER_RATIO = 10
MIN_COPY_RATIO = 0.5
MAX_IDLE_MIB = 2
MAX_CROWD_RATIO = 1.2  # of a command among the idle to one alone: equal, but for noise
IDLE_SECONDS = 5
COMMAND_PAUSES = 0.01, 0.2  # in seconds: as in a script, and as between an agent's steps
LOOP_MAJOR, LOOP_CTL_REMOVE = 7, 0x4C81
OWN_PROCESSES = {"sbx-workspace", "sbx-monitor", "sbx-init"}


def wall_row(job, costs, target):
    return Row(job, "Wall time", "ms", [it.wall for it in costs], target)


def against_docker(ours, docker, rounds):
    numbers = itertools.count()
    names = {ours: [], docker: []}

    def start(it):
        names[it].append(name := f"bench-{next(numbers)}")
        if it is ours:
            it.call("start", name, "--image", IMAGE)
        else:
            it.call(
                "run",
                "-d",
                "--name",
                name,
                "--runtime=runc",
                "--network=none",
                IMAGE,
                "sleep",
                "1d",
            )

    rows = [wall_row("Start", measure([ours, docker], start, rounds // 3), MIN_DOCKER_RATIO)]
    costs = measure([ours, docker], lambda it: it.call("exec", names[it][0], "true"), rounds)
    print_comparison([ours, docker], [*rows, wall_row("Command", costs, MIN_DOCKER_RATIO)])
    ours.call("stop", *names[ours])
    docker.call("rm", "--force", *names[docker])


def against_cp(ours, folder):
    """Times 1 GiB into a new workspace, whose default memory limit is half of that."""
    source, copy = folder / "gibibyte", folder / "copy"
    with source.open("wb") as file:
        for _ in range(64):
            file.write(os.urandom(16 << 20))
    cp = Contender("`cp`", folder, "cp", "--reflink=never")
    seconds = {ours: [], cp: []}
    for it in [ours, cp] * 5:
        ours.call("start", "upload")
        os.sync()
        start = time.perf_counter()
        it.call(*(["cp", str(source), "upload:file"] if it is ours else [str(source), str(copy)]))
        seconds[it].append(time.perf_counter() - start)
        ours.call("stop", "upload")
        copy.unlink(missing_ok=True)
    medians = [sorted(times)[len(times) // 2] * 1000 for times in seconds.values()]
    print_comparison([ours, cp], [Row("1 GiB in", "Wall time", "ms", medians, MIN_COPY_RATIO)])

    ours.call("start", "upload")
    peak = peak_mib(ours, ["cp", str(source), "upload:file"], 1)
    print(f"\nThe client's peak memory for it: {amount(peak, 'MiB')}")
    ours.call("stop", "upload")
    source.unlink()


def own_processes():
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if (process / "comm").read_text().strip() in OWN_PROCESSES:
                yield process
        except OSError:
            continue


def kib_in(path, *names):
    lines = (line.split() for line in path.read_text().splitlines())
    return sum(int(words[1]) for words in lines if words[0].rstrip(":") in names)


def host_kib():
    """Returns the host's memory that cannot be reclaimed, and the caches of files."""
    os.sync()
    meminfo = Path("/proc/meminfo")
    fixed = "AnonPages Shmem SUnreclaim PageTables Percpu VmallocUsed".split()
    return kib_in(meminfo, *fixed), kib_in(
        meminfo, "Active(file)", "Inactive(file)", "SReclaimable"
    )


def cpu_ns():
    return sum(int((it / "schedstat").read_text().split()[0]) for it in own_processes())


@contextlib.contextmanager
def removing_new_loop_devices():
    """Removes the loop devices that were added meanwhile, which the kernel would keep unused."""

    def numbers():
        return {int(it.name.removeprefix("loop")) for it in Path("/sys/block").glob("loop*")}

    def remove(number):
        with open("/dev/loop-control") as control, contextlib.suppress(OSError):  # it is in use
            fcntl.ioctl(control, LOOP_CTL_REMOVE, number)

    before = numbers()
    try:
        yield
    finally:
        with ThreadPoolExecutor(32) as threads:
            threads.map(remove, numbers() - before)


def make_loop_nodes(count):
    """Gives the private host's /dev, which is a copy, the nodes that devtmpfs would add."""
    for number in range(count):
        with contextlib.suppress(FileExistsError):
            os.mknod(f"/dev/loop{number}", stat.S_IFBLK | 0o600, os.makedev(LOOP_MAJOR, number))


def idle(ours, count, rounds):
    def command():
        """Returns the median time of a command, for each of COMMAND_PAUSES."""
        return [
            measure([ours], lambda it: it.call("exec", "alone", "true"), rounds, pause)[0].wall
            for pause in COMMAND_PAUSES
        ]

    ours.output.write_text("")
    ours.call("start", "alone")
    alone, before = command(), host_kib()
    names = [f"idle-{number}" for number in range(count)]
    ours.call_many([("start", name) for name in names], 2)
    if warning := ours.output.read_text():
        raise SystemExit(f"the workspaces are not as a user's would be: {warning}")
    ours.call_many([("exec", name, "true") for name in names], 2)
    time.sleep(IDLE_SECONDS)

    fixed, cached = ((now - then) / 1024 / count for now, then in zip(host_kib(), before))
    pss = sum(kib_in(it / "smaps_rollup", "Pss") for it in own_processes()) / 1024 / (count + 1)
    own, everyones = cpu_ns(), others_cpu_ms()
    time.sleep(IDLE_SECONDS)
    everyones, own = others_cpu_ms() - everyones, (cpu_ns() - own) / 1e6
    crowded = command()

    print_table(
        [f"{count:,} idle workspaces", "", "Target"],
        [
            ["Processes of each (PSS)", amount(pss, "MiB"), ""],
            [
                "Each, with the kernel's memory",
                amount(fixed, "MiB"),
                verdict(MAX_IDLE_MIB, fixed <= MAX_IDLE_MIB),
            ],
            ["Caches that the kernel can drop, each", amount(cached, "MiB"), ""],
            [
                f"CPU time of all in {IDLE_SECONDS} s",
                f"{amount(own, 'ms')}; of the whole host {amount(everyones, 'ms')}",
                "",
            ],
            *(
                [
                    f"A command among them, {pause * 1000:.0f} ms after the last",
                    f"{amount(among, 'ms')}; alone {amount(single, 'ms')}",
                    verdict("Equal", among / single <= MAX_CROWD_RATIO),
                ]
                for pause, among, single in zip(COMMAND_PAUSES, crowded, alone)
            ),
        ],
    )
    ours.call_many([("stop", name) for name in ["alone", *names]], 8)


def main():
    parser = argparse.ArgumentParser(prog="tests/bench workspaces")
    parser.add_argument("--idle", type=int, default=1000, help="workspaces")
    parser.add_argument("--rounds", type=int, default=60, help="of commands")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory(prefix="sbx-bench-") as name, removing_new_loop_devices():
        folder = Path(name)
        # The default stores are on an overlay here.  These share a disk with Docker's.
        for store in ("IMAGE", "SNAPSHOT", "DISK"):
            ENVIRONMENT[f"SBX_{store}_DIR"] = str(folder / store.lower())
        ours = Contender("`workspace`", folder, "sbx-runtime", "workspace")
        docker = Contender("`docker`", folder, "docker")
        docker.call("import", f"{os.environ['SBX_IMAGES']}/busybox.tar", IMAGE)
        docker.call("save", "--output", str(folder / "image.tar"), IMAGE)
        pull = [
            "sbx-runtime",
            "image",
            "pull",
            f"docker-archive:{folder}/image.tar",
            "--name",
            IMAGE,
        ]
        subprocess.run(pull, env=ENVIRONMENT, check=True)

        make_loop_nodes(options.idle + options.rounds + 64)
        against_docker(ours, docker, options.rounds)
        against_cp(ours, folder)
        idle(ours, options.idle, options.rounds)


if __name__ == "__main__":
    main()
