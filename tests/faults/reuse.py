"""Gives a dead container's pid to an unrelated process, the bystander, which must get no signal."""

import contextlib
import json
import os
import re
import signal

import injector
import leaks
import protections
import tap
from host import STATE, Command, do, kill, read, state, wait_until, write
from scenarios import IDLE

SIGNAL_COMMANDS = [
    ["kill", "c", "TERM"],
    ["kill", "c", "KILL"],
    ["kill", "--all", "c", "TERM"],
    ["delete", "--force", "c"],
]
OTHERS = [["start", "c"], ["exec", "c", "true"], ["pause", "c"], ["update", "--pids-limit=9", "c"]]


def start():
    do("run", "--detach", IDLE, "c")
    return state()["pid"]


def was_signalled(pid):
    """Returns whether the bystander got a signal.  It blocks them all, so they stay pending."""
    pending = re.findall(r"^S..Pnd:\s*(\w+)", read(f"/proc/{pid}/status"), re.MULTILINE)
    return any(int(mask, 16) for mask in pending) or protections.is_ending(pid)


@contextlib.contextmanager
def bystander_at(pid):
    """Ends the process with that pid, and starts another under it."""

    def take_pid():
        write("/proc/sys/kernel/ns_last_pid", str(pid - 1))  # private to this pid namespace
        got = os.posix_spawn("/bin/sleep", ["sleep", "1000"], {}, setsigmask=signal.valid_signals())
        if got != pid:
            kill(got)
            os.waitpid(got, 0)
        return got == pid

    kill(pid)
    wait_until("the pid is free", lambda: not os.path.exists(f"/proc/{pid}") and take_pid())
    yield
    assert not was_signalled(pid), "the bystander got a signal"
    kill(pid)
    os.waitpid(pid, 0)


def try_every_command():
    assert state()["status"] == "stopped"
    for words in [*OTHERS, *SIGNAL_COMMANDS[:2]]:
        Command(*words).refuses("not running", "stopped")
    for words in SIGNAL_COMMANDS[2:]:
        do(*words)


@tap.test("control: a bystander shows a signal")
def _(series):
    for number in (signal.SIGTERM, signal.SIGKILL):
        pid = start()
        with tap.fails("got a signal"), bystander_at(pid):
            os.kill(pid, number)
        leaks.clean_up()


@tap.test("no command takes a bystander for the container")
def _(series):
    with bystander_at(start()):
        try_every_command()


def pidfds_differ():
    fds = [os.pidfd_open(pid) for pid in (1, os.getpid())]
    inodes = {os.fstat(fd).st_ino for fd in fds}
    for fd in fds:
        os.close(fd)
    return len(inodes) == 2


@tap.test("nor one that started in the same tick", None if pidfds_differ() else "needs Linux 6.9")
def _(series):
    pid = start()
    with bystander_at(pid):
        record = json.loads(read(f"{STATE}/c/init.json"))
        record["start_time"] = int(read(f"/proc/{pid}/stat").split()[21])
        write(f"{STATE}/c/init.json", json.dumps(record))
        try_every_command()


@tap.test("nor when the pid changes hands at any step of kill or delete")
def _(series):
    for words in SIGNAL_COMMANDS:
        start()
        steps = injector.own_steps(*words)
        leaks.delete_and_check()
        for step in series.until_failure_limit(steps):
            with series.trial(lambda w=words: f"{w}: {injector.describe()}"):
                pid = start()
                command = injector.stop_at(step, *words)
                with bystander_at(pid):
                    command.signal(signal.SIGCONT)
                    command.wait()
                leaks.delete_and_check()
            series.races += 1


tap.finish()
