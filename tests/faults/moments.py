"""Sends SIGKILL at random moments to the real runtime, which has no fault injector."""

import signal
import time

import scenarios
import tap
from host import Command, kill, processes


def run_without_fault(scenario):
    scenario.prepare()
    command = Command(*scenario.words)
    scenario.follow(command)
    assert command.status == 0 and scenario.ran, str(command)
    scenario.clear()


def interrupt(scenario, delay, helpers_too):
    """Kills the command after `delay` seconds, and returns whether it was still running."""
    scenario.prepare()
    command = Command(*scenario.words)
    foreground = isinstance(scenario, scenarios.Foreground)
    if foreground:
        command.close_input()  # so that the moment may fall in its clean-up too
    time.sleep(delay)
    command.signal(signal.SIGKILL)
    if helpers_too:
        kill(*(pid for pid, name in processes().items() if name.startswith("sbx-")))
    if not foreground:
        scenario.follow(command)
    command.wait()
    scenario.clear()
    return command.status == -signal.SIGKILL


def kill_often(series, scenario, times):
    run_without_fault(scenario)
    # The span follows the command's duration under any load, so that nine kills in ten are in time.
    span = 0.005
    for _ in series.until_failure_limit(range(20 * times)):
        delay, helpers_too = series.random.random() * span, series.random.random() < 0.5
        with series.trial(f"SIGKILL after {delay * 1e3:.3f} ms; helpers too: {helpers_too}".strip):
            in_time = interrupt(scenario, delay, helpers_too)
            span *= 1.03 if in_time else 0.75
            series.faults += in_time
        if series.faults == times:
            break
    assert series.failures or series.faults == times, "too few kills were in time"
    run_without_fault(scenario)


def at_random(scenario, times):
    tap.series(f"random moments of {scenario.name}", lambda s: kill_often(s, scenario, times))


if __name__ == "__main__":
    at_random(scenarios.CREATE, 250)
    at_random(scenarios.TENANT_CREATE, 150)
    at_random(scenarios.START, 100)
    at_random(scenarios.EXEC, 100)
    at_random(scenarios.DELETE, 100)
    at_random(scenarios.RUN, 150)
    at_random(scenarios.SANDBOX, 150)
    tap.finish()
