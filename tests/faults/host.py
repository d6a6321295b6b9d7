"""Runs the runtime and makes bundles, on the private host that tests/integration/isolate makes."""

import fcntl
import json
import os
import select
import shutil
import signal
import termios
import time

HOME = os.environ["SBX_TESTS"]
BIN = f"{HOME}/bin"
RUNTIME = f"{BIN}/sbx-runtime"
ROOTFS = f"{HOME}/rootfs"
STATE = f"{HOME}/state"
STORES = f"{HOME}/stores"
SNAPSHOTS = f"{STORES}/snapshots"
IMAGES = f"{STORES}/images"
DISKS = f"{STORES}/disks-{os.urandom(8).hex()}"  # unique, since loop devices are the machine's
STORE_VARIABLES = {"SBX_SNAPSHOT_DIR": SNAPSHOTS, "SBX_IMAGE_DIR": IMAGES, "SBX_DISK_DIR": DISKS}
SHARED = "/run/sbx-runtime.shared"
TIMEOUT_S = int(os.environ.get("SBX_TEST_TIMEOUT_S", "60"))  # for one command or wait

POLICY = {
    "profiles": {
        "tenant": {"tenant_controls": ["user-namespace", "time-namespace"]},
        "brief": {"limits": {"timeout": 0.01}},
    }
}


class Hang(AssertionError):
    pass


def read(path):
    fd = os.open(path, os.O_RDONLY)
    try:
        return b"".join(iter(lambda: os.read(fd, 65536), b"")).decode()
    finally:
        os.close(fd)


def write(path, text):
    with open(path, "w") as file:
        file.write(text)


def poll_until(condition, timeout_s=None):
    """Calls condition() until it gives a true value, and returns that, or None on a timeout."""
    deadline, pause = time.monotonic() + (timeout_s or TIMEOUT_S), 0.0005
    while not (value := condition()):
        if time.monotonic() > deadline:
            return None
        time.sleep(pause)
        pause = min(pause * 2, 0.05)
    return value


def wait_until(what, condition):
    if not (value := poll_until(condition)):
        raise Hang(f"timed out waiting until {what}")
    return value


def processes():
    """Returns {pid: name} for every live process here, except pid 1 and this process."""
    # A scan misses both a process that forks and exits during it and that process's child.
    while True:
        last_pid = read("/proc/loadavg").split()[-1]
        found = scan_processes()
        if found or read("/proc/loadavg").split()[-1] == last_pid:
            return found


def scan_processes():
    found = {}
    for name in os.listdir("/proc"):
        if name.isdigit() and int(name) not in (1, os.getpid()):
            try:
                head, _, tail = read(f"/proc/{name}/stat").rpartition(") ")
            except (FileNotFoundError, ProcessLookupError):
                continue
            if tail[0] not in "ZX":
                found[int(name)] = head.partition("(")[2]
    return found


def named(name):
    return [pid for pid, its_name in processes().items() if its_name == name]


def kill(*pids):
    for pid in pids:
        try:
            os.kill(pid, signal.SIGKILL)
        except ProcessLookupError:
            pass


class Command:
    """One run of the runtime, with a pipe for each stream.

    Its stdin starts with one line, so that a test can see whether the container's `cat` has run.
    """

    def __init__(self, *words, program=RUNTIME, env=None, stdout=None):
        self.words, self.status, self.output, self.errors = words, None, "", ""
        (child_stdin, self.stdin), (self.stdout, child_stdout), (self.stderr, errors) = (
            os.pipe() for _ in range(3)
        )
        os.write(self.stdin, b"ping\n")
        self.pid = os.posix_spawn(
            program,
            [program, "--root", STATE, "--policy", f"{HOME}/policy.json", *words],
            {**STORE_VARIABLES, **(env or {})},
            file_actions=[
                (os.POSIX_SPAWN_DUP2, *to)
                for to in ((child_stdin, 0), (stdout or child_stdout, 1), (errors, 2))
            ],
        )
        self.pidfd = os.pidfd_open(self.pid)
        for fd in (child_stdin, child_stdout, errors):
            os.close(fd)

    def __del__(self):
        self.close_input()
        for fd in (self.stdout, self.stderr, self.pidfd):
            os.close(fd)

    def __str__(self):
        return f"`{' '.join(self.words)}` gave status {self.status} and {self.errors!r}"

    def close_input(self):
        if self.stdin is not None:
            os.close(self.stdin)
        self.stdin = None

    def signal(self, number):
        if self.status is None:
            signal.pidfd_send_signal(self.pidfd, number)

    def ends_within(self, seconds):
        return bool(select.select([self.pidfd], [], [], seconds)[0])

    def wait(self, timeout_s=TIMEOUT_S):
        if self.status is None:
            if not self.ends_within(timeout_s):
                waiting = os.popen("ps -eo pid,ppid,stat,wchan:24,comm").read()
                raise Hang(f"`{' '.join(self.words)}` hangs, among these processes:\n{waiting}")
            self.status = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
            self.errors = self._take(self.stderr)
        return self

    def succeeds(self):
        assert self.wait().status == 0, str(self)
        return self

    def refuses(self, *causes):
        """Asserts that the command fails, with one of the causes in its message."""
        self.wait()
        assert self.status > 0 and any(c in self.errors for c in causes), f"{self}, not {causes}"

    def printed(self):
        self.output += self._take(self.stdout)
        return self.output

    def has_read_input(self):
        """Returns whether `cat` read the line on stdin.  Waits until it has, or stdout closes."""
        deadline = time.monotonic() + TIMEOUT_S
        while not select.select([self.stdout], [], [], 0.05)[0] and self._unread():
            if time.monotonic() > deadline:
                raise Hang(f"the program of `{' '.join(self.words)}` neither runs nor ends")
        return not self._unread()

    def _unread(self):
        return fcntl.ioctl(self.stdin, termios.FIONREAD, bytes(4)) != bytes(4)

    @staticmethod
    def _take(fd):
        ready = select.select([fd], [], [], 0)[0]
        return os.read(fd, 65536).decode(errors="replace") if ready else ""


def do(*words):
    """Runs a command of the runtime, asserts that it succeeds, and returns the Command."""
    return Command(*words).succeeds()


def state(name="c"):
    """Returns the container's state, with the status "absent" if it does not exist."""
    command = Command("state", name).wait()
    if command.status and "does not exist" in command.errors:
        return {"status": "absent"}
    return json.loads(command.succeeds().printed())


def bundle(name, args, edit=None):
    """Makes a bundle that uses each kind of protection, and returns its --bundle option."""
    with open("tests/integration/config.json") as file:
        config = json.load(file)
    config["root"] = {"path": ROOTFS, "readonly": True}
    config["process"] |= {"args": args, "user": {"uid": 5, "gid": 6}}
    config["linux"]["seccomp"] = {
        "defaultAction": "SCMP_ACT_ALLOW",
        "syscalls": [{"names": ["sync"], "action": "SCMP_ACT_ERRNO"}],
    }
    if edit:
        edit(config)
    os.makedirs(f"{HOME}/{name}", exist_ok=True)
    write(f"{HOME}/{name}/config.json", json.dumps(config))
    return f"--bundle={HOME}/{name}"


def with_cgroups_path(config):
    config["linux"]["cgroupsPath"] = "engine/c"


def without_mount_namespace(config):
    config["linux"]["namespaces"].remove({"type": "mount"})


def with_host_pid_namespace(config):
    config["linux"]["namespaces"][1] = {"type": "pid", "path": "/proc/1/ns/pid"}


def binding(source):
    mount = {"destination": "/tmp", "type": "bind", "source": source, "options": ["rbind", "ro"]}
    return lambda config: config["mounts"].append(mount)


def _set_up_host():
    for program in ("tests/faults/injected", "sbx-egress"):
        shutil.copy(f"{os.environ['SBX_BUILD']}/{program}", BIN)
    write(f"{HOME}/policy.json", json.dumps(POLICY))
    for directory in (STATE, SHARED):
        os.mkdir(directory, 0o700)


_set_up_host()
