"""Controls: plants each kind of leak, a hang and a missing protection, and expects detection."""

import os
import shutil
import subprocess

import leaks
import protections
import tap
from host import HOME, STATE, Command, Hang, do, kill, named, processes, wait_until
from scenarios import CAT, IDLE, TENANT


def assert_leak_seen(kind):
    with tap.fails(f"'{kind}'"):
        leaks.check(timeout_s=0.05)
    leaks.clean_up()


@tap.test("control: a process, a mount and a state directory are seen")
def _(series):
    os.posix_spawn("/bin/sleep", ["sleep", "1000"], {})
    assert_leak_seen("processes")
    os.mkdir(f"{HOME}/planted")
    subprocess.run(["mount", "-t", "tmpfs", "planted", f"{HOME}/planted"], check=True)
    assert_leak_seen("mounts")
    os.mkdir(f"{STATE}/planted")
    assert_leak_seen("state_entries")


@tap.test("control: a cgroup is seen in each hierarchy")
def _(series):
    for top in leaks.CGROUPS:
        os.mkdir(f"{top}/planted")
        assert_leak_seen("cgroups")


@tap.test("control: the range of ids and the BPF program of a forgotten container are seen")
def _(series):
    do(*TENANT, "run", "--detach", IDLE, "c")
    leaks.track_bpf_programs()
    shutil.rmtree(f"{STATE}/c")
    kill(*named("sleep"))
    wait_until("all are dead", lambda: not processes())
    with tap.fails("BPF programs"):
        leaks.check_bpf_programs(timeout_s=0.05)
    assert_leak_seen("claims")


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
        assert command.has_read_input()
        seen[profile] = protections.observe()
        command.close_input()
        command.succeeds()
    for aspect in ("ids", "clocks", "mounts", "namespaces", "rlimits", "status", "pids.max"):
        with tap.fails(f" {aspect} "):
            protections.compare(seen["oci"], seen["tenant"])


tap.finish()
