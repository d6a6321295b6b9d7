"""The names that the provider imports from Inspect, which the tests do not install."""

from types import SimpleNamespace
from typing import NamedTuple

PROVIDERS = {}

SandboxConnection = SimpleNamespace


class ExecResult(NamedTuple):
    success: bool
    returncode: int
    stdout: str
    stderr: str


class OutputLimitExceededError(Exception):
    pass


class SandboxUnavailableError(Exception):
    pass


class SandboxEnvironmentLimits:
    MAX_EXEC_OUTPUT_SIZE, MAX_EXEC_OUTPUT_SIZE_STR = 2 << 20, "2 MiB"
    MAX_READ_FILE_SIZE, MAX_READ_FILE_SIZE_STR = 4 << 20, "4 MiB"


class SandboxEnvironment:
    def as_type(self, _):
        return self


def sandboxenv(name):
    return lambda provider: PROVIDERS.setdefault(name, provider)
