"""Each detector sees what it is there for."""

import os
import shutil
import subprocess

import leaks
import protections
import tap
from host import HOME, STATE, Command, Hang, do, kill, named, processes, wait_until
from scenarios import CAT, IDLE, TENANT


def sees(kind):
    with tap.fails(f"'{kind}'"):
        leaks.check(timeout_s=0.05)
    leaks.tidy()


@tap.test("control: a process, a mount and a state folder are seen")
def _(series):
    os.posix_spawn("/bin/sleep", ["sleep", "1000"], {})
    sees("processes")
    os.mkdir(f"{HOME}/planted")
    subprocess.run(["mount", "-t", "tmpfs", "planted", f"{HOME}/planted"], check=True)
    sees("mounts")
    os.mkdir(f"{STATE}/planted")
    sees("folders")


@tap.test("control: a cgroup is seen in each hierarchy")
def _(series):
    for top in leaks.CGROUPS:
        os.mkdir(f"{top}/planted")
        sees("cgroups")


@tap.test("control: the range of ids and the BPF program of a forgotten container are seen")
def _(series):
    do(*TENANT, "run", "--detach", IDLE, "c")
    leaks.note_programs()
    shutil.rmtree(f"{STATE}/c")
    kill(*named("sleep"))
    wait_until("all are dead", lambda: not processes())
    with tap.fails("BPF programs"):
        leaks.check_programs(timeout_s=0.05)
    sees("claims")


@tap.test("control: a hang is seen")
def _(series):
    command = Command("run", CAT, "c")
    with tap.fails("hangs", Hang):
        command.wait(timeout_s=0.05)
    command.close_input()
    command.succeeds()


@tap.test("control: a container with fewer protections is told apart")
def _(series):
    seen = {}
    for profile in ("tenant", "oci"):
        command = Command("--profile", profile, "run", CAT, "c")
        assert command.is_read()
        seen[profile] = protections.observe()
        command.close_input()
        command.succeeds()
    for aspect in ("ids", "clocks", "mounts", "namespaces", "rlimits", "status", "pids.max"):
        with tap.fails(f" {aspect} "):
            protections.compare(seen["oci"], seen["tenant"])


tap.finish()
