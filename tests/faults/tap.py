"""Runs the tests and reports them.

A test is a series of trials, and prints one line of TAP.  finish() prints the counts of faults,
races, leaks and hangs, which ./run adds up.
"""

import collections
import contextlib
import os
import random
import sys
import traceback

import leaks
from host import Hang

SEED = os.environ.get("SBX_SEED", "1")
MAX_FAILURES = int(os.environ.get("SBX_MAX_FAILURES", "5"))  # per series; each may take a minute
ROUNDS = int(os.environ.get("SBX_ROUNDS", "1"))  # how often each race is run
counts = collections.Counter()


class Series:
    def __init__(self, name):
        self.name, self.failures, self.faults, self.races = name, [], 0, 0
        self.random = random.Random(f"{SEED} {name}")

    @contextlib.contextmanager
    def trial(self, describe=str):
        """Wraps one trial.  If it fails, records describe() and the cause, and cleans up."""
        try:
            yield
        except AssertionError as failure:
            counts["leaks"] += isinstance(failure, leaks.Leak)
            counts["hangs"] += isinstance(failure, Hang)
            frames = traceback.extract_tb(failure.__traceback__)[1:]
            place = " > ".join(f"{os.path.basename(f.filename)}:{f.lineno}" for f in frames)
            self.failures.append(f"{describe()}\n  {failure} ({place})")
            leaks.clean_up()

    def until_failure_limit(self, items):
        """Yields the items until the series has MAX_FAILURES failures."""
        return (item for item in items if len(self.failures) < MAX_FAILURES)


@contextlib.contextmanager
def fails(text, kind=AssertionError):
    """Asserts that the block raises `kind` with `text` in its message."""
    try:
        yield
    except kind as failure:
        assert text in str(failure), f"no {text} in: {failure}"
    else:
        raise AssertionError(f"nothing failed with {text}")


def series(name, body, skip=None):
    """Runs body(Series), unless $SBX_FILTER is set and is no part of the name."""
    if os.environ.get("SBX_FILTER", "") not in name:
        return
    if skip:
        print(f"ok - faults: {name} # skip {skip}")
        return
    one = Series(name)
    with one.trial():
        body(one)
        leaks.check()
        leaks.check_bpf_programs()
    counts["faults"] += one.faults
    counts["races"] += one.races
    counts["failed"] += bool(one.failures)
    figure = "".join(f" ({k}: {n})" for k, n in (("faults", one.faults), ("races", one.races)) if n)
    print(f"{'not ok' if one.failures else 'ok'} - faults: {name}{figure}")
    for line in "\n".join(one.failures).splitlines():
        print(f"# {line}")
    sys.stdout.flush()


def test(name, skip=None):
    """Returns a decorator that runs its function at once, as a series."""
    return lambda body: series(name, body, skip)


def finish():
    print("counts", *(counts[kind] for kind in ("faults", "races", "leaks", "hangs")))
    sys.exit(counts["failed"] > 0)
