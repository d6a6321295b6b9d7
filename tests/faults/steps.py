"""Makes each step of a command fail, and kills the process before each step.

A step is one system call that the runtime makes: see inject.h.
"""

import os
import re
import signal

import injector
import leaks
import scenarios
import tap
from host import Command
from injector import COUNT, FAIL, KILL, order

# A process whose socket fails cannot report the cause.  Its peer then reports that it is gone.
PARTNER_GONE = "monitor|broken pipe|ended during set-up|that is stopped|connect to gate"
EVERYTHING = bool(os.environ.get("SBX_ALL_STEPS"))
places_tried = set()


def attempt(scenario, action, step=None, code=0):
    scenario.prepare()
    command = Command(*scenario.words, **injector.arm(action, step, code))
    scenario.follow(command)
    assert command.status >= 0 or command.status == -signal.SIGKILL, f"a crash: {command}"
    if not order.hit:
        assert command.status == scenario.status and scenario.ran, str(command)
    elif action == FAIL:
        check_error_report(scenario, command, step, os.strerror(code).lower())
    scenario.clear()


def check_error_report(scenario, command, step, cause):
    """Asserts that after a failed call the command either did its work or reported the cause."""
    last = scenario.start_command or command
    if last.status == scenario.status and scenario.ran:
        return
    # The monitor has no caller to report to, and kills a container that it cannot watch.
    if step.process == scenarios.MONITOR and last.status in (0, 128 + signal.SIGKILL):
        return
    assert last.status > 0 and last.errors.startswith("sbx-runtime: "), f"no error: {last}"
    if step.changes:
        named = re.search(f"{cause}|{PARTNER_GONE}", last.errors, re.IGNORECASE)
        assert named, f"no cause is named: {last}"
    if scenario.rolls_back and command.status:
        leaks.check()


def inject(series, scenario, choose):
    # Count the steps twice, because the first run also fills the cache of seccomp filters.
    for _ in range(2):
        attempt(scenario, COUNT)
    steps = [step for step in injector.steps_taken() if choose(step) or EVERYTHING]
    places_tried.update(step.place for step in steps)
    faults = [(FAIL, step) for step in steps] + [(KILL, step) for step in steps if step.changes]

    for action, step in series.until_failure_limit(faults):
        with series.trial(injector.describe):
            attempt(scenario, action, step, series.random.choice(injector.ERRORS))
        series.faults += order.hit
    # How many steps the monitor takes depends on timing.
    assert series.failures or series.faults >= len(faults) // 2, "too few steps were reached"
    attempt(scenario, COUNT)


def each_step(scenario, which="every step", choose=lambda step: True):
    name = f"{'every step' if EVERYTHING else which} of {scenario.name}"
    tap.series(name, lambda series: inject(series, scenario, choose))


def each_new_step(scenario):
    """Tests only the steps whose place in the code no earlier scenario has covered."""
    each_step(scenario, "the further steps", lambda step: step.place not in places_tried)


if __name__ == "__main__":
    each_step(scenarios.CREATE)
    each_step(scenarios.START)
    each_step(scenarios.EXEC)
    each_step(scenarios.DELETE)
    each_step(scenarios.TENANT_DELETE)
    each_new_step(scenarios.TENANT_CREATE)
    each_new_step(scenarios.TENANT_EXEC)
    each_new_step(scenarios.MOUNTING_CREATE)
    each_new_step(scenarios.MOUNTING_DELETE)
    each_new_step(scenarios.RUN)
    each_new_step(scenarios.JOINING_RUN)
    each_new_step(scenarios.SANDBOX)
    each_step(
        scenarios.DEADLINE, "the monitor's steps", lambda step: step.process == scenarios.MONITOR
    )
    for refusal in scenarios.REFUSALS:
        each_step(refusal, "every look", lambda step: not step.changes)
    tap.finish()
