"""Tests that `gc` removes and reports what a crash has left, and touches nothing else."""

import glob
import os
import shutil
import signal
import subprocess

import injector
import leaks
import tap
from host import (
    HOME,
    ROOTFS,
    SHARED,
    SNAPSHOTS,
    STATE,
    Command,
    bundle,
    do,
    kill,
    named,
    processes,
    state,
    wait_until,
    write,
)
from scenarios import CAT, IDLE, SANDBOX, TENANT

QUICK = bundle("quick", ["true"])


def everything():
    files = [
        os.path.join(at, name)
        for top in (STATE, SHARED, SNAPSHOTS)
        for at, directories, others in os.walk(top)
        for name in directories + others
    ]
    return sorted(files + leaks.cgroups())


def collects(*wanted):
    """Asserts that `gc` and its dry run print a line for each of `wanted`, and a rerun none."""
    before = everything()
    planned = do("gc", "--dry-run").printed()
    assert everything() == before, "the dry run changed something"
    leaks.track_bpf_programs()
    done = do("gc").printed()
    assert planned.replace("would remove", "removed") == done, f"{planned!r}, then {done!r}"
    lines = done.splitlines()
    assert len(lines) == len(wanted), f"it printed {done!r}"
    assert all(part in line for part, line in zip(wanted, lines)), f"it printed {done!r}"
    assert do("gc").printed() == ""


def collects_nothing():
    before = everything()
    command = do("gc")
    assert command.printed() == "" and everything() == before, command.printed()
    return command


def crash():
    """Kills every process.  All are stopped first, so that none cleans up after another."""
    pids = processes()
    for pid in pids:
        os.kill(pid, signal.SIGSTOP)
    wait_until("all are dead", lambda: kill(*processes()) or not processes())


@tap.test("gc clears a sandbox whose runtime and monitor were both killed")
def _(series):
    command = Command(*SANDBOX.words)
    assert command.has_read_input()
    collects_nothing()
    crash()
    command.wait()
    assert leaks.claims() and leaks.cgroups()
    collects("its caller is gone")


@tap.test("gc clears the workers of a pool that was killed")
def _(series):
    command = Command("serve", "--socket", f"{HOME}/pool", "--warm", "2")
    # A fork has further Python processes for a moment, so their number alone can mislead.
    wait_until("all three have a state", lambda: len(glob.glob(f"{STATE}/sandbox-*")) == 3)
    wait_until(
        "the template and two sandboxes are warm",
        lambda: sum("python" in name for name in processes().values()) == 3,
    )
    assert do("gc").printed() == ""
    crash()
    command.wait()
    collects(*["container sandbox-"] * 3)


@tap.test("at each step of create, gc spares it while it lives and clears what its death leaves")
def _(series):
    words = (*TENANT, "create", IDLE, "c")
    steps = [step for step in injector.own_steps(*words) if step.changes]
    leaks.delete_and_check()
    for step, dies in series.until_failure_limit((step, dies) for step in steps for dies in (0, 1)):
        with series.trial(injector.describe):
            command = injector.stop_at(step, *words)
            if dies:
                command.signal(signal.SIGKILL)
                command.wait()
                if command.status:
                    wait_until("its processes end", lambda: not processes())
            do("gc")
            command.signal(signal.SIGCONT)
            if not dies:
                command.succeeds()
                assert state()["status"] == "created" and leaks.claims()
            if os.path.exists(f"{STATE}/c/init.json"):
                do("delete", "c")
            leaks.check()
        series.faults += dies
        series.races += not dies


@tap.test("gc spares a run that has ended and is about to clear up")
def _(series):
    steps = [step for step in injector.own_steps("run", QUICK, "c") if step.changes]
    for step in series.until_failure_limit(steps[-25:]):
        with series.trial(injector.describe):
            command = injector.stop_at(step, "run", QUICK, "c")
            assert do("gc").printed() == ""
            command.signal(signal.SIGCONT)
            command.succeeds()
        series.races += 1


@tap.test("gc spares what is alive, kept, damaged, another runtime's, or an engine's to delete")
def _(series):
    do(*TENANT, "create", IDLE, "created")
    for name in ("running", "paused", "stopped", "damaged"):
        do(*TENANT, "run", "--detach", IDLE, name)
    do("pause", "paused")
    do("kill", "stopped", "KILL")
    do("run", "--keep", QUICK, "kept")
    attached = Command("run", CAT, "attached")
    assert attached.has_read_input()
    os.truncate(f"{STATE}/damaged/state.json", 50)
    os.mkdir(f"{STATE}/foreign", 0o700)
    write(f"{STATE}/foreign/status", "{}")
    os.mkdir(f"{STATE}/foreign-new", 0o711)
    write(draft := f"{SHARED}/filter-00.{os.getpid()}~", "")

    assert '"damaged" is left alone' in collects_nothing().errors
    attached.close_input()
    attached.succeeds()
    os.unlink(draft)
    for name in leaks.state_entries():
        do("delete", "--force", name)


@tap.test("gc frees the ids of a container whose state was wiped, once its processes are gone")
def _(series):
    do(*TENANT, "run", "--detach", IDLE, "c")
    shutil.rmtree(f"{STATE}/c")
    collects_nothing()
    kill(*named("sleep"))
    wait_until("all are dead", lambda: not processes())
    # A process counts until it is reaped.
    wait_until("it is seen", lambda: do("gc", "--dry-run").printed())
    collects(f"claim {SHARED}/ids-")
    subprocess.run(["rmdir", *leaks.cgroups()], check=True)


@tap.test("gc removes a half-written filter and an unfinished snapshot, but no finished one")
def _(series):
    saving = ("sandbox", "--rootfs", ROOTFS, "--save", "kept", "--", "touch", "file")
    do(*saving)
    finished = everything()

    # The new files are written, but have no name.
    command = injector.stop_before("syncfs", *saving)
    collects_nothing()
    command.signal(signal.SIGKILL)
    command.wait()
    write(f"{SHARED}/filter-00.{command.pid}~", "")

    collects("half written", f"snapshot {SNAPSHOTS}/.files-")
    assert everything() == finished
    do("sandbox", "--rootfs", ROOTFS, "--from", "kept", "--", "cat", "file")


tap.finish()
