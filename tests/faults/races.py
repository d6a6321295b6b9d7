"""Races every pair of commands: the first is stopped at a random step while the second runs."""

import functools
import itertools
import os
import signal

import injector
import leaks
import tap
from host import Command, do, state, wait_until
from scenarios import ENGINE_IDLE

ALIVE = ["created", "running", "paused", "paused early"]
PRESENT = [*ALIVE, "stopped"]


def keeping(states):
    return {status: status for status in states}


# For each command: its arguments, and {status before: status after} wherever it succeeds.
# "paused early" is a container that was paused before it was started.
COMMANDS = {
    "create": (["create", ENGINE_IDLE, "c"], {"absent": "created"}),
    "run": (["run", "--detach", ENGINE_IDLE, "c"], {"absent": "running"}),
    "start": (["start", "c"], {"created": "running"}),
    "exec": (["exec", "c", "true"], keeping(["created", "running"])),
    "pause": (["pause", "c"], {"running": "paused", "created": "paused early"}),
    "resume": (["resume", "c"], {"paused": "running", "paused early": "created"}),
    "update": (["update", "--pids-limit", "99", "--cpuset-cpus", "0", "c"], keeping(ALIVE)),
    "signal all": (["kill", "--all", "c", "WINCH"], keeping(PRESENT)),
    "kill": (["kill", "c", "KILL"], dict.fromkeys(ALIVE, "stopped")),
    "delete": (["delete", "c"], dict.fromkeys(["created", "stopped"], "absent")),
    "force": (["delete", "--force", "c"], dict.fromkeys([*PRESENT, "absent"], "absent")),
    "state": (["state", "c"], keeping(PRESENT)),
    "gc": (["gc"], keeping([*PRESENT, "absent"])),
}
COMMANDS_TO_REACH = {
    "absent": [],
    "created": ["create"],
    "running": ["run"],
    "paused": ["run", "pause"],
    "stopped": ["run", "kill"],
}


def words(name):
    return COMMANDS[name][0]


def reach(status):
    for name in COMMANDS_TO_REACH[status]:
        do(*words(name))
    if status == "stopped":
        wait_until("it has stopped", lambda: state()["status"] == "stopped")


@functools.cache
def steps_of(name, status):
    reach(status)
    steps = injector.own_steps(*words(name))
    leaks.delete_and_check()
    return [step for step in steps if step.changes] or steps


def sequential_outcome(status, names):
    """Returns which commands succeed, and the final status, if they run one after the other."""
    succeeded = []
    for name in names:
        succeeded.append(status in COMMANDS[name][1])
        status = COMMANDS[name][1].get(status, status)
    return succeeded, status.split()[0]


def is_explained(status, names, succeeded, final):
    """Returns whether one of the two sequential orders gives this outcome.

    A kill is the exception: it does not wait for the other command, and may make that one fail.
    """
    backwards, end = sequential_outcome(status, names[::-1])
    if (succeeded, final) in (sequential_outcome(status, names), (backwards[::-1], end)):
        return True
    killed = any(ok and name in ("kill", "force") for name, ok in zip(names, succeeded))
    forced = all(ok for name, ok in zip(names, succeeded) if name == "force")
    return (
        killed and forced and final in (["absent"] if "force" in names else ["absent", "stopped"])
    )


def wait_for_both(names, commands):
    """Waits for both commands, and returns which succeeded and the container's status."""
    resumed = False
    if sorted(names) == ["exec", "pause"]:
        # An exec that has been frozen rightly waits for a resume.
        resumed = commands[names.index("pause")].wait().status == 0 and do(*words("resume"))
    succeeded = [command.wait().status == 0 for command in commands]
    if any(ok and name == "kill" for name, ok in zip(names, succeeded)):
        wait_until("it has stopped", lambda: state()["status"] in ("stopped", "absent"))
    if resumed and not succeeded[names.index("exec")]:
        assert "paused" in commands[names.index("exec")].errors
    return succeeded, "paused" if resumed else state()["status"]


def race(status, names, step):
    reach(status)
    first = injector.stop_at(step, *words(names[0]))
    second = Command(*words(names[1]))
    second.ends_within(0.02)  # it may be waiting for the first command's lock
    first.signal(signal.SIGCONT)

    succeeded, final = wait_for_both(names, [first, second])
    assert is_explained(status, names, succeeded, final), f"{first}; {second}; and it is {final}"
    for command in (first, second):
        killed_inside = command.words[0] == "exec" and command.status == 128 + signal.SIGKILL
        assert command.status == 0 or killed_inside or command.errors, str(command)
    leaks.delete_and_check()


@tap.test("every pair of commands, from every status in which one of them can succeed")
def _(series):
    for names in series.until_failure_limit(itertools.product(COMMANDS, repeat=2)):
        # These two succeed nearly anywhere, so the partner decides where they are tried.
        deciding = [name for name in names if name not in ("state", "gc")] or names
        for status in COMMANDS_TO_REACH:
            if not any(status in COMMANDS[name][1] for name in deciding):
                continue
            for _ in range(tap.ROUNDS):
                step = series.random.choice(steps_of(names[0], status))
                with series.trial(lambda n=names, s=status: f"{n} when {s}: {injector.describe()}"):
                    race(status, names, step)
                series.races += 1


@tap.test("SIGTERM ends a created container whose init has not run since `create` returned")
def _(series):
    create = injector.stop_before("sendmsg", *words("create"))
    init = state()["pid"]
    assert init > 0
    os.kill(init, signal.SIGSTOP)
    create.signal(signal.SIGCONT)
    create.succeeds()
    do("kill", "c", "TERM")
    os.kill(init, signal.SIGCONT)
    wait_until("it has stopped", lambda: state()["status"] == "stopped")
    leaks.delete_and_check()
    series.races += 1


tap.finish()
