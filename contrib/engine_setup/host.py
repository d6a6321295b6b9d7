"""Runs commands on the machine whose engines are being set up."""

import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass

from .files import Refusal

COMMAND_TIMEOUT_S = 300
POLL_TIMEOUT_S = 30
NOT_FOUND = 127  # the status of env and nsenter for a program that is not installed


class NotInstalled(Refusal):
    """The machine does not have the program."""


@dataclass(frozen=True)
class Host:
    """A machine, which `prefix` runs commands on."""

    prefix: tuple[str, ...] = ("env",)

    def run(self, *command: str) -> str:
        """Returns a command's output.  Raises Refusal, with the command's errors, if it fails."""
        line = " ".join(command)
        try:
            done = subprocess.run(
                [*self.prefix, *command],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                errors="replace",
                timeout=COMMAND_TIMEOUT_S,
                check=False,
            )
        except subprocess.TimeoutExpired:
            raise Refusal(f'"{line}" did not end in {COMMAND_TIMEOUT_S} s') from None
        if done.returncode == 0:
            return done.stdout
        said = (done.stdout + done.stderr).strip() or f"status {done.returncode}"
        kind = NotInstalled if done.returncode == NOT_FOUND else Refusal
        raise kind(f'"{line}" failed: {said}')

    def is_active(self, unit: str) -> bool:
        """Returns whether a systemd unit is running."""
        try:
            self.run("systemctl", "is-active", "--quiet", unit)
        except NotInstalled:
            raise
        except Refusal:
            return False
        return True

    def reload(self, verb: str, unit: str) -> None:
        """Runs `systemctl VERB UNIT`.  Raises Refusal unless the unit is running afterwards."""
        # A unit that has failed too often in a short time is not started until this reset.
        if not self.is_active(unit):
            self.run("systemctl", "reset-failed", unit)
            verb = "restart"
        self.run("systemctl", verb, unit)
        if not self.is_active(unit):
            raise Refusal(f"{unit} has stopped; see: journalctl --unit {unit}")


def eventually(condition: Callable[[], bool]) -> bool:
    """Returns whether `condition` becomes true within POLL_TIMEOUT_S."""
    deadline = time.monotonic() + POLL_TIMEOUT_S
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.2)
    return True
