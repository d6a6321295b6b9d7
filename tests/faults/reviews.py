"""Kills `workspace apply`, `diff`, `save` and `fork`, and the processes that serve them."""

import itertools
import json
import os
import shutil
import signal
import time

import tap
from host import BIN, HOME, SNAPSHOTS, Command, do, kill, named, processes, wait_until, write

REPO = f"{HOME}/repo"
REVIEW = f"{BIN}/sbx-review"
BIG = 300000
OLD = {"edit": "old", "big": "o" * BIG, "gone": "old", "to-dir": "old", "to-file/f": "old"}
OLD |= {"from/f": "kept"}
NEW = {"edit": "new", "big": "n" * BIG, "to-dir/f": "new", "to-file": "new", "to/f": "kept"}
NEW |= {"added/f": "new", "link": "-> edit"}
EDITS = f"""printf new >edit; head -c {BIG} /dev/zero | tr '\\0' n >big; rm -r gone to-dir to-file
    mkdir to-dir added; printf new | tee to-dir/f to-file added/f; mv from to; ln -s edit link"""
# Each call with which sbx-review changes the host's files, the workspace's or its own records.
CALLS = "sendfile linkat symlinkat ?renameat,renameat2 unlinkat mkdirat write utimensat"
VICTIMS = ["", "sbx-call", "sbx-call", "sbx-workspace"]  # "" is the client


def within(script, name="w"):
    return do("workspace", "exec", name, "--", "sh", "-ec", script).printed()


def begin():
    shutil.rmtree(REPO, ignore_errors=True)
    for path, text in OLD.items():
        os.makedirs(os.path.dirname(f"{REPO}/{path}"), exist_ok=True)
        write(f"{REPO}/{path}", text)
    do("workspace", "start", "w", f"--overlay={REPO}:/work", "--workdir=/work", "--disk=16M")
    within(EDITS)


def host_files():
    found = {}
    for top, _, names in os.walk(REPO):
        for path in (f"{top}/{name}" for name in names):
            with open(path if not os.path.islink(path) else os.devnull) as file:
                text = f"-> {os.readlink(path)}" if os.path.islink(path) else file.read()
            found[os.path.relpath(path, REPO)] = text
    return found


def check_whole():
    for path, text in host_files().items():
        allowed = NEW.values() if path.endswith(".sbx-apply~") else (OLD.get(path), NEW.get(path))
        assert text in allowed, f"{path} is half written"


def check_whole_and_finish():
    """Asserts that each file is old or new, and that a second apply, of more, completes it."""
    check_whole()
    within("printf newer | tee edit added/f gone")
    do("workspace", "apply", "w")
    assert host_files() == NEW | dict.fromkeys(("edit", "added/f", "gone"), "newer"), "wrong files"
    assert within("cat to/f") == "kept" and not do("workspace", "diff", "w").printed()


def names():
    return {entry["name"] for entry in json.loads(do("workspace", "list", "--json").printed())}


def stop_all():
    for name in names():
        do("workspace", "stop", name)


def apply_killed_before(call, number):
    """Returns whether sbx-review made that many calls, and so was killed."""
    os.rename(REVIEW, f"{REVIEW}.real")
    inject = f"-e trace={call} -e inject={call}:signal=KILL:when={number}"
    write(REVIEW, f"#!/bin/sh\nexec /usr/bin/strace -o /dev/null {inject} {REVIEW}.real\n")
    os.chmod(REVIEW, 0o755)
    command = Command("workspace", "apply", "w").wait()
    os.rename(f"{REVIEW}.real", REVIEW)
    assert command.status == 0 or "was killed" in command.errors, str(command)
    return command.status != 0


def every_step_of_apply(series):
    for call in CALLS.split():
        for number in series.until_failure_limit(itertools.count(1)):
            killed = False
            with series.trial(f"SIGKILL before {call} number {number}".strip):
                begin()
                killed = apply_killed_before(call, number)
                assert killed or number > 1, f"no {call} is made"
                check_whole_and_finish()
                stop_all()
            series.faults += killed
            if not killed:
                break


def check_copies():
    def settled():
        return len(named("sbx-workspace")) == 1 or all(
            not Command("workspace", "exec", name, "true").wait().status
            for name in ("one", "two", "three")
        )

    wait_until("the fork is over", lambda: not named("sbx-call"))
    wait_until("no copy runs, or all do", settled)
    assert all(within("cat edit", name) == "new" for name in names())


def check_snapshot():
    wait_until("the save is over", lambda: not named("sbx-call"))
    if os.path.lexists(f"{SNAPSHOTS}/s"):
        do("sandbox", "--from=s", "true")


def at_random(words, check, times):
    def body(series):
        span = 0.02  # follows the command's duration, so that most kills are in time
        for _ in series.until_failure_limit(range(times)):
            delay, victim = series.random.random() * span, series.random.choice(VICTIMS)
            with series.trial(f"SIGKILL for {victim or 'the client'} after {delay:.4f} s".strip):
                begin()
                command = Command("workspace", *words)
                time.sleep(delay)
                if victim:
                    kill(*named(victim))
                else:
                    command.signal(signal.SIGKILL)
                in_time = command.wait().status != 0
                span *= 1.2 if in_time else 0.7
                series.faults += in_time

                wait_until("sbx-review ends", lambda: not named("sbx-review"))
                if victim == "sbx-workspace":
                    wait_until("all processes end", lambda: not processes())
                    check_whole()
                    do("gc")
                else:
                    within("true")  # would hang if the workspace stayed frozen
                    check()
                    stop_all()
                assert not names(), "a workspace is left"
                saved = os.path.lexists(f"{SNAPSHOTS}/s")
                assert len(os.listdir(SNAPSHOTS)) == 2 * saved, "a snapshot with no name is left"
                if saved:
                    do("snapshot", "remove", "s")

    tap.series(f"random moments of workspace {words[0]}", body)


if __name__ == "__main__":
    for program in ("sbx-files", "sbx-review", "sbx-patch"):
        shutil.copy(f"{os.environ['SBX_BUILD']}/{program}", BIN)
    os.makedirs(SNAPSHOTS, 0o700)
    tap.series("every step of workspace apply", every_step_of_apply)
    at_random(["apply", "w"], check_whole_and_finish, 20)
    # Nothing reads the patch meanwhile, so it must fit in a pipe.
    at_random(["diff", "w", "--exclude=big"], lambda: None, 10)
    at_random(["save", "w", "s"], check_snapshot, 10)
    at_random(["fork", "w", "one", "two", "three"], check_copies, 20)
    tap.finish()
