"""The commands that faults are injected into, and what must hold whatever the fault was."""

import os

import leaks
import protections
from host import (
    ROOTFS,
    STATE,
    Command,
    as_engines_do,
    binding,
    bundle,
    do,
    in_our_mount_namespace,
    joining_our_processes,
    state,
    wait_until,
)

MONITOR = 2  # its number for the injector, as the second child of `create` or `run`

CAT = bundle("cat", ["cat"])
ENGINE_CAT = bundle("engine-cat", ["cat"], as_engines_do)
MOUNTING_CAT = bundle("mounting-cat", ["cat"], in_our_mount_namespace)
JOINING_CAT = bundle("joining-cat", ["cat"], joining_our_processes)
IDLE = bundle("idle", ["sleep", "1000"])
ENGINE_IDLE = bundle("engine-idle", ["sleep", "1000"], as_engines_do)


class Scenario:
    """One trial is prepare(), a Command of `words`, follow() and clear()."""

    wanted = None  # the protections of the first trial, which has no fault
    wired = None
    undoes = False  # when the command fails, it leaves nothing
    status = 0  # with no fault
    ran = False
    sequel = None  # the `start` that followed

    def __init__(self, name, *words, first=()):
        self.name, self.words, self.first = name, words, first

    def prepare(self):
        self.earlier = do(*self.first) if self.first else None

    def follow(self, command):
        command.wait()

    def inspect(self, command):
        """If the program runs, it has every protection."""
        self.ran = command.is_read()
        if self.ran and (found := protections.observe(self.wired)):
            self.wanted = self.wanted or found
            protections.compare(found, self.wanted)

    def note_network(self):
        try:
            self.wired = os.readlink(f"/proc/{state().get('pid')}/ns/net")
        except (FileNotFoundError, PermissionError, ProcessLookupError):
            self.wired = None

    def clear(self):
        leaks.delete_and_check()


class Create(Scenario):
    undoes = True

    def follow(self, command):
        self.ran, self.sequel = False, None
        if command.wait().status == 0:
            self.note_network()
            self.sequel = Command("start", "c").wait()
            self.inspect(command)


class Start(Scenario):
    def prepare(self):
        super().prepare()
        self.note_network()

    def follow(self, command):
        """Whatever `state` says afterwards is true: it runs, has stopped, or can be started."""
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
        """Nobody knows its id, so what its monitor does not clear is for `gc`."""
        leaks.note_programs()
        wait_until("its processes end", lambda: not leaks.processes())
        if leaks.folders():
            do("gc")
        leaks.check()


class Delete(Scenario):
    def prepare(self):
        super().prepare()
        leaks.note_programs()

    def follow(self, command):
        self.ran = command.wait().status == 0
        if self.ran:
            leaks.check()


class Deadline(Scenario):
    def follow(self, command):
        """The program would run for ever, so it is the deadline that ends it."""
        command.wait()
        self.ran = True
        wait_until("the deadline ends the container", lambda: not leaks.processes())


class Refusal(Scenario):
    """What the profile refuses stays refused."""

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
