"""The commands that faults are injected into, and what must hold whatever the fault was."""

import os

import leaks
import protections
from host import (
    ROOTFS,
    STATE,
    Command,
    binding,
    bundle,
    do,
    state,
    wait_until,
    with_cgroups_path,
    with_host_pid_namespace,
    without_mount_namespace,
)

MONITOR = 2  # the injector's number for the monitor: the second child of `create` or `run`

CAT = bundle("cat", ["cat"])
ENGINE_CAT = bundle("engine-cat", ["cat"], with_cgroups_path)
MOUNTING_CAT = bundle("mounting-cat", ["cat"], without_mount_namespace)
JOINING_CAT = bundle("joining-cat", ["cat"], with_host_pid_namespace)
IDLE = bundle("idle", ["sleep", "1000"])
ENGINE_IDLE = bundle("engine-idle", ["sleep", "1000"], with_cgroups_path)


class Scenario:
    """One trial is prepare(), a Command of `words`, follow() and clear()."""

    wanted = None  # the protections of the first trial, which has no fault
    engine_netns = None  # the network namespace that an engine would connect
    rolls_back = False  # whether the command must leave nothing when it fails
    status = 0  # the exit status when there is no fault
    ran = False  # whether the last trial's command did its work
    start_command = None  # the `start` that followed

    def __init__(self, name, *words, first=()):
        self.name, self.words, self.first = name, words, first

    def prepare(self):
        self.earlier = do(*self.first) if self.first else None

    def follow(self, command):
        command.wait()

    def inspect(self, command):
        """Asserts that the workload, if it runs, has every protection."""
        self.ran = command.has_read_input()
        if self.ran and (found := protections.observe(self.engine_netns)):
            self.wanted = self.wanted or found
            protections.compare(found, self.wanted)

    def record_network(self):
        try:
            self.engine_netns = os.readlink(f"/proc/{state().get('pid')}/ns/net")
        except (FileNotFoundError, PermissionError, ProcessLookupError):
            self.engine_netns = None

    def clear(self):
        leaks.delete_and_check()


class Create(Scenario):
    rolls_back = True

    def follow(self, command):
        self.ran, self.start_command = False, None
        if command.wait().status == 0:
            self.record_network()
            self.start_command = Command("start", "c").wait()
            self.inspect(command)


class Start(Scenario):
    def prepare(self):
        super().prepare()
        self.record_network()

    def follow(self, command):
        """Checks the container after `start`, and tries again if its status is still "created"."""
        if command.wait().status != 0 and state()["status"] == "created":
            Command("start", "c").wait()
        self.inspect(self.earlier)


class Foreground(Scenario):
    def follow(self, command):
        self.inspect(command)
        command.close_input()
        if command.wait().status == 0:
            self.ran = self.ran and command.printed() == "ping\n"


class Sandbox(Foreground):
    def clear(self):
        """Runs `gc` on whatever the monitor has left, since a sandbox's id is not known."""
        leaks.track_bpf_programs()
        wait_until("its processes end", lambda: not leaks.processes())
        if leaks.state_entries():
            do("gc")
        leaks.check()


class Delete(Scenario):
    def prepare(self):
        super().prepare()
        leaks.track_bpf_programs()

    def follow(self, command):
        self.ran = command.wait().status == 0
        if self.ran:
            leaks.check()


class Deadline(Scenario):
    def follow(self, command):
        """Waits for the deadline to end the workload, which would otherwise keep running."""
        command.wait()
        self.ran = True
        wait_until("the deadline ends the container", lambda: not leaks.processes())


class Refusal(Scenario):
    """A command that the profile refuses, and that must be refused whatever the fault is."""

    status = 1

    def follow(self, command):
        assert command.wait().status != 0, str(command)
        self.ran = self.ran or "refuses to show a container" in command.errors


TENANT = ("--profile", "tenant")
CREATE = Create("create", "create", ENGINE_CAT, "c")
START = Start("start", "start", "c", first=CREATE.words)
EXEC = Foreground("exec", "exec", "c", "cat", first=("run", "--detach", ENGINE_IDLE, "c"))
DELETE = Delete("delete", "delete", "--force", "c", first=EXEC.first)
RUN = Foreground("run", "run", CAT, "c")
SANDBOX = Sandbox("sandbox", "sandbox", "--rootfs", ROOTFS, "--", "cat")
TENANT_CREATE = Create("create with a range of ids", *TENANT, "create", CAT, "c")
TENANT_EXEC = Foreground(
    "exec with limits and a range of ids",
    *("exec", "--timeout", "1000", "--memory", "64m", "c", "cat"),
    first=(*TENANT, "run", "--detach", IDLE, "c"),
)
TENANT_DELETE = Delete("delete with a range of ids", *DELETE.words, first=TENANT_EXEC.first)
MOUNTING_CREATE = Create(
    "create with no mount namespace", "--profile", "oci", "create", MOUNTING_CAT, "c"
)
MOUNTING_DELETE = Delete(
    "delete with no mount namespace", *DELETE.words, first=MOUNTING_CREATE.words
)
DEADLINE = Deadline("run with a deadline", "--profile", "brief", "run", "--detach", IDLE, "c")
JOINING_RUN = Foreground("run that asks for the host's processes", "run", JOINING_CAT, "c")
REFUSALS = [
    Refusal(f"create that binds {path}", "create", bundle(name, ["cat"], binding(path)), "c")
    for name, path in (("root", "/"), ("dev", "/dev"), ("proc", "/proc"), ("own", STATE))
]
