"""Every pair of commands: one is stopped at a seeded step while the other has its turn."""

import functools
import itertools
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


# Its words, and the status after it for each in which it succeeds.  "paused early" never started.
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
ROADS = {
    "absent": [],
    "created": ["create"],
    "running": ["run"],
    "paused": ["run", "pause"],
    "stopped": ["run", "kill"],
}


def words(name):
    return COMMANDS[name][0]


def reach(status):
    for name in ROADS[status]:
        do(*words(name))
    if status == "stopped":
        wait_until("it has stopped", lambda: state()["status"] == "stopped")


@functools.cache
def steps_of(name, status):
    reach(status)
    steps = injector.own_steps(*words(name))
    leaks.delete_and_check()
    return [step for step in steps if step.changes] or steps


def in_turn(status, names):
    """Whether each succeeds, and the status at the end, when they do not overlap."""
    won = []
    for name in names:
        won.append(status in COMMANDS[name][1])
        status = COMMANDS[name][1].get(status, status)
    return won, status.split()[0]


def is_explained(status, names, won, final):
    """By one of the two orders.  Only a kill need not wait its turn, and may fail the other."""
    backwards, end = in_turn(status, names[::-1])
    if (won, final) in (in_turn(status, names), (backwards[::-1], end)):
        return True
    killed = any(ok and name in ("kill", "force") for name, ok in zip(names, won))
    forced = all(ok for name, ok in zip(names, won) if name == "force")
    return (
        killed and forced and final in (["absent"] if "force" in names else ["absent", "stopped"])
    )


def settle(names, commands):
    """Waits for both, and returns the status that they leave."""
    resumed = False
    if sorted(names) == ["exec", "pause"]:
        # An exec that has been frozen rightly waits for a resume.
        resumed = commands[names.index("pause")].wait().status == 0 and do(*words("resume"))
    won = [command.wait().status == 0 for command in commands]
    if any(ok and name == "kill" for name, ok in zip(names, won)):
        wait_until("it has stopped", lambda: state()["status"] in ("stopped", "absent"))
    if resumed and not won[names.index("exec")]:
        assert "paused" in commands[names.index("exec")].errors
    return won, "paused" if resumed else state()["status"]


def race(status, names, step):
    reach(status)
    first = injector.stop_at(step, *words(names[0]))
    second = Command(*words(names[1]))
    second.ends_within(0.02)  # or it waits for the lock
    first.signal(signal.SIGCONT)

    won, final = settle(names, [first, second])
    assert is_explained(status, names, won, final), f"{first}; {second}; and it is {final}"
    for command in (first, second):
        killed_inside = command.words[0] == "exec" and command.status == 128 + signal.SIGKILL
        assert command.status == 0 or killed_inside or command.errors, str(command)
    leaks.delete_and_check()


@tap.test("every pair of commands, from every status in which one of them can succeed")
def _(series):
    for names in series.until_hopeless(itertools.product(COMMANDS, repeat=2)):
        # These two succeed nearly anywhere, so the partner decides where they are tried.
        deciding = [name for name in names if name not in ("state", "gc")] or names
        for status in ROADS:
            if not any(status in COMMANDS[name][1] for name in deciding):
                continue
            for _ in range(tap.ROUNDS):
                step = series.random.choice(steps_of(names[0], status))
                with series.trial(lambda n=names, s=status: f"{n} when {s}: {injector.describe()}"):
                    race(status, names, step)
                series.races += 1


tap.finish()
