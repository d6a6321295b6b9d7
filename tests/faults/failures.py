"""Tests a full disk, truncated files, hooks that hang, a dead monitor and a stuck command."""

import contextlib
import os
import signal
import subprocess

import injector
import leaks
import tap
from host import HOME, SHARED, STATE, Command, bundle, do, kill, named, read, state, wait_until
from scenarios import IDLE, TENANT

NO_SPACE = "no space left on device"


@contextlib.contextmanager
def small_tmpfs(directory, option):
    subprocess.run(
        ["mount", "-t", "tmpfs", "-o", f"mode=700,{option}", "small", directory], check=True
    )
    lines = set(read("/proc/self/mountinfo").splitlines()) - leaks.MOUNTS
    leaks.MOUNTS.update(lines)
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", directory], check=True)
        leaks.MOUNTS.difference_update(lines)


def fits(series, directory, option):
    with small_tmpfs(directory, option):
        command = Command(*TENANT, "run", "--detach", IDLE, "c").wait()
        if command.status:
            command.refuses(NO_SPACE)
            leaks.check()
            series.faults += 1
        leaks.delete_and_check()
    return command.status == 0


@tap.test("with room for one more file or page each time, create says so and leaves nothing")
def _(series):
    for directory, option, unit in [
        (STATE, "nr_inodes", 1),
        (STATE, "size", os.sysconf("SC_PAGESIZE")),
        (SHARED, "nr_inodes", 1),
    ]:
        enough = next(n for n in range(1, 30) if fits(series, directory, f"{option}={n * unit}"))
        assert enough > 1, f"{directory} was never full"


def fill(directory):
    with contextlib.suppress(OSError), open(f"{directory}/filler", "wb", buffering=0) as file:
        while True:
            file.write(bytes(4096))


@tap.test("a container whose state directory fills up keeps its state, and can be deleted")
def _(series):
    with small_tmpfs(STATE, "size=256k"), small_tmpfs(SHARED, "size=256k"):
        do(*TENANT, "run", "--detach", IDLE, "c")
        fill(STATE)
        fill(SHARED)
        Command("update", "--pids-limit=9", "c").refuses(NO_SPACE)
        assert state()["status"] == "running"
        do("exec", "c", "true")
        leaks.track_bpf_programs()
        do("delete", "--force", "c")
        os.unlink(f"{STATE}/filler")
        leaks.check()
    series.faults += 1


@tap.test("a state file that is cut off anywhere is named, and the range of ids is given back")
def _(series):
    for name in ["state.json", "init.json"] * 8:
        do(*TENANT, "run", "--detach", IDLE, "c")
        path = f"{STATE}/c/{name}"
        os.truncate(path, series.random.randrange(os.path.getsize(path) - 1))
        Command("kill", "c").refuses(f"damaged state: {name}")
        leaks.delete_and_check()
        series.faults += 1


@tap.test("a file of reports that is cut off is no harm")
def _(series):
    quick = bundle("quick", ["true"])
    for size in (0, 5, 16384 + 1):
        do("run", quick, "c")
        os.truncate(f"{SHARED}/reports", size)
        Command("report", "c").refuses("there is no report")
        do("run", quick, "c")
        assert '"exited"' in do("report", "c").printed()
        series.faults += 1


def hanging_at(stage, **more):
    hook = {"path": "/bin/sleep", "args": ["sleep", "1000"], **more}
    return bundle(stage, ["cat"], lambda config: config.update(hooks={stage: [hook]}))


def run_into(stage):
    command = Command(*TENANT, "run", "--detach", hanging_at(stage), "c")
    wait_until("the hook runs", lambda: named("sleep"))
    return command


@tap.test("delete --force ends a hook that has no timeout, and the command that waits for it")
def _(series):
    for stage in ("prestart", "createRuntime", "createContainer", "startContainer"):
        command = run_into(stage)
        leaks.track_bpf_programs()
        do("delete", "--force", "c")
        # When startContainer runs, the start has been accepted, so `run` may succeed.
        if command.wait().status or stage != "startContainer":
            command.refuses("was killed while", "ended during set-up")
        leaks.check()
        series.faults += 1


@tap.test("a hook that hangs does not outlive a runtime that is killed")
def _(series):
    for stage in ("createRuntime", "createContainer", "startContainer", "poststart"):
        command = run_into(stage)
        command.signal(signal.SIGKILL)
        command.wait()
        leaks.delete_and_check()
        series.faults += 1


@tap.test("a poststop hook that hangs keeps neither the container nor its id")
def _(series):
    do("create", hanging_at("poststop"), "c")
    stuck = Command("delete", "--force", "c")
    wait_until("the hook runs", lambda: named("sleep"))
    do("create", IDLE, "c")
    stuck.signal(signal.SIGKILL)
    stuck.wait()
    leaks.delete_and_check()
    series.faults += 1


def kill_monitor():
    kill(*wait_until("there is a monitor", lambda: named("sbx-monitor")))
    wait_until("it is dead", lambda: not named("sbx-monitor"))


@tap.test("without its monitor a container is not started, and takes no exec with limits")
def _(series):
    do(*TENANT, "create", IDLE, "c")
    kill_monitor()
    Command("start", "c").refuses("monitor")
    leaks.check()

    do(*TENANT, "run", "--detach", IDLE, "c")
    kill_monitor()
    Command("exec", "--timeout=9", "c", "true").refuses("monitor is dead")
    leaks.delete_and_check()
    series.faults += 2


@tap.test("delete --force ends the container of a command that is stuck, and says what remains")
def _(series):
    do("run", "--detach", IDLE, "c")
    do("pause", "c")
    stuck = injector.stop_before("write", "resume", "c")
    Command("delete", "--force", "c").refuses("another command still holds")
    wait_until("it has stopped", lambda: state()["status"] == "stopped")
    stuck.signal(signal.SIGKILL)
    stuck.wait()
    leaks.delete_and_check()
    series.faults += 1


@tap.test("a cgroup that was there before stays, without our device filter")
def _(series):
    os.mkdir(given := f"{leaks.UNIFIED}/given")
    own = bundle("given", ["cat"], lambda config: config["linux"].update(cgroupsPath="given"))
    do("create", own, "c")
    assert leaks.device_filters(given)
    do("delete", "--force", "c")
    assert not leaks.device_filters(given)
    os.rmdir(given)


@tap.test("output that cannot be written is an error")
def _(series):
    os.mkdir(full := f"{HOME}/full")
    with small_tmpfs(full, "size=4k"), open(f"{full}/out", "w") as file:
        words = ["sandbox", "--", "head", "-c", "10000", "/dev/zero"]
        Command(*words, stdout=file.fileno()).refuses(NO_SPACE)
    series.faults += 1


tap.finish()
