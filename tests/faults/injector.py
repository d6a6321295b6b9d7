"""Controls the fault injector of inject.c, through a file that both sides map into memory."""

import ctypes
import errno
import mmap
import os
import subprocess
from typing import NamedTuple

from host import BIN, HOME, Command, wait_until

COUNT, FAIL, KILL, STOP = range(4)
PROGRAM = f"{BIN}/injected"
FILE = f"{HOME}/order"
# The errors to inject.  Unlike ENOENT or EEXIST, none implies anything false about what exists.
ERRORS = [errno.EIO, errno.ENOMEM, errno.ENOSPC, errno.EMFILE]


class Step(NamedTuple):
    process: int
    number: int
    changes: bool
    place: int


class Listed(ctypes.Structure):
    _fields_ = [
        ("process", ctypes.c_uint16),
        ("changes", ctypes.c_uint16),
        ("step", ctypes.c_uint32),
        ("place", ctypes.c_uint64),
    ]


class Order(ctypes.Structure):
    _fields_ = [
        *((name, ctypes.c_uint32) for name in "action process step code hit listed".split()),
        ("call", ctypes.c_char * 24),
        ("frames", ctypes.c_uint64 * 8),
        ("taken", ctypes.c_uint32 * 512),
        ("list", Listed * 8192),
    ]


def _map_order():
    with open(FILE, "w+b") as file:
        file.truncate(ctypes.sizeof(Order))
        return Order.from_buffer(mmap.mmap(file.fileno(), 0))


order = _map_order()


def arm(action, step=None, code=0):
    """Sets the action to take at `step`, and returns Command's options for running with it."""
    ctypes.memset(ctypes.addressof(order), 0, Order.list.offset)
    order.action, order.code = action, code
    order.process, order.step = step[:2] if step else (0, 0)
    return {"program": PROGRAM, "env": {"SBX_FAULT": FILE}}


def steps_taken():
    """Returns the steps of the last command, which must have been armed with COUNT."""
    assert 0 < order.listed <= len(order.list), f"{order.listed} steps"
    return sorted(
        Step(s.process, s.step, bool(s.changes), s.place) for s in order.list[: order.listed]
    )


def describe():
    """Returns a description of the last fault, with the source lines at which it was injected."""
    action = ["no fault", os.strerror(order.code), "SIGKILL", "SIGSTOP"][order.action]
    text = f"{action} at step {order.step} of process {order.process}"
    if not order.hit:
        return f"{text}, not reached"
    addresses = [hex(frame) for frame in order.frames if 0 < frame < 1 << 32]
    lines = subprocess.run(
        ["addr2line", "--basenames", "--inlines", "-e", PROGRAM, *addresses],
        input="",
        capture_output=True,
        text=True,
        check=True,
    ).stdout.splitlines()
    places = [line.split()[0] for line in lines if ".c:" in line]
    return f"{text}, {order.call.decode()} in {' < '.join(places[:6])}"


def own_steps(*words):
    """Runs the command to its end, and returns the steps of its first process."""
    Command(*words, **arm(COUNT)).wait()
    return [step for step in steps_taken() if step.process == 0]


def stop_at(step, *words):
    """Starts a command, and returns it once it has stopped before `step` or has ended."""
    return _stopped(Command(*words, **arm(STOP, step)))


def stop_before(call, *words):
    """Starts a command, and returns it once it has stopped before its first `call`.

    Use this where a polling loop makes the numbers of the steps vary.
    """
    options = arm(STOP)
    order.call = call.encode()
    command = _stopped(Command(*words, **options))
    assert order.hit, f"no {call}: {command}"
    return command


def _stopped(command):
    flags = os.WSTOPPED | os.WEXITED | os.WNOHANG | os.WNOWAIT
    wait_until("it stops", lambda: os.waitid(os.P_PID, command.pid, flags))
    return command
