"""Models of the JSON requests and results that `sbx-runtime serve` and `batch` exchange."""

import base64
from typing import Annotated, Literal

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
)

Language = Literal["python", "node", "bash"]
"""The languages whose interpreters a pool keeps warm."""

Verdict = Literal[
    "exited",
    "signaled",
    "timeout",
    "cpu_limit",
    "memory_limit",
    "output_limit",
    "compile_error",
    "error",
]


def _decode(value: object) -> object:
    if not isinstance(value, str):
        return value
    try:
        return base64.b64decode("".join(value.split()), validate=True)
    except ValueError:
        raise ValueError("expected bytes, or a string of base64; encode() text first") from None


def _encode(value: bytes) -> str:
    return base64.b64encode(value).decode()


FileContent = Annotated[
    bytes, BeforeValidator(_decode), PlainSerializer(_encode, return_type=str, when_used="json")
]
"""Bytes, which JSON carries as base64."""


def _mend(value: object) -> object:
    if not isinstance(value, str):
        return value
    return value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


_Text = Annotated[str, BeforeValidator(_mend)]
"""Text in which half of a surrogate pair, which UTF-8 cannot carry, becomes U+FFFD."""


class Case(BaseModel):
    """One input for a program, and perhaps the output that it should give."""

    model_config = ConfigDict(extra="forbid", validate_assignment=True)

    stdin: _Text = ""
    stdin_base64: FileContent | None = Field(default=None, description="In place of stdin")
    expected_stdout: _Text | None = None
    expected_stdout_base64: FileContent | None = None


class SandboxExecutionRequest(BaseModel):
    """A program and its limits.

    The server's profile decides which languages exist and how high a limit may be, so the server
    checks those.  The clients leave out a limit that was not set, and so get the server's default.
    """

    model_config = ConfigDict(extra="forbid", validate_assignment=True)

    code_script: _Text = Field(description="The program's source")
    language: str = "python"
    timeout_seconds: float = Field(default=5, gt=0, allow_inf_nan=False, description="Wall clock")
    memory_limit_mb: int = Field(default=256, gt=0, description="In MiB")
    stdin: _Text = ""
    files: dict[str, FileContent] = Field(default={}, description="By path within /sandbox")
    collect: list[str] = Field(default=[], description="Patterns of the files to return")
    id: str | int | None = Field(default=None, description="Echoed in the result")

    args: list[str] = []
    env: dict[str, str] = {}
    file_name: str | None = Field(default=None, description="Of the source")
    cpu_time_seconds: float | None = Field(default=None, gt=0, allow_inf_nan=False)
    compile_timeout_seconds: float | None = Field(default=None, gt=0, allow_inf_nan=False)
    stack_limit_mb: int | None = Field(default=None, gt=0)
    stdin_base64: FileContent | None = Field(default=None, description="In place of stdin")
    output_base64: bool = Field(default=False, description="Return the output as bytes")

    cases: list[Case] | None = Field(default=None, description="Run once for each of these")
    compare: Literal["lines", "exact", "tokens"] = "lines"
    stop_on_failure: bool = False


class Usage(BaseModel):
    """The time and memory that a run used."""

    wall_ms: float = 0
    cpu_ms: float = 0
    peak_memory_bytes: int = 0


class Denial(BaseModel):
    """A system call or a destination that was refused."""

    kind: Literal["syscall", "network"]
    name: str
    count: int
    host: str | None = None
    port: int | None = None
    protocol: str | None = None
    reason: str | None = Field(default=None, description="Why a destination was refused")


class Connection(BaseModel):
    """The traffic with one allowed destination."""

    host: str
    port: int
    protocol: str | None = None
    count: int
    sent_bytes: int
    received_bytes: int


class RunResult(BaseModel):
    """How a run ended, as seen from outside its sandbox."""

    stdout: str
    stderr: str
    exit_code: int = Field(description="128+N for signal N, 124 on timeout, -1 on error")
    is_timeout: bool
    verdict: Verdict = "exited"
    signal: int | None = None
    stdout_base64: FileContent | None = None
    stderr_base64: FileContent | None = None
    output_incomplete: bool = Field(default=False, description="The result had no room for all")
    usage: Usage = Usage()
    limits_hit: list[str] = Field(default=[], description="Limits that refused without killing")
    denied: list[Denial] = []
    advice: list[str] = Field(default=[], description="How to allow each refused destination")
    network_error: str | None = Field(default=None, description="Why the network was cut off")
    connections: list[Connection] = []
    files: dict[str, FileContent] = {}
    files_incomplete: bool = Field(default=False, description="Some matches were left out")

    @property
    def ok(self) -> bool:
        """Returns whether the program exited by itself with status 0."""
        return self.verdict == "exited" and self.exit_code == 0


class CaseResult(RunResult):
    """How one case ended."""

    passed: bool | None = Field(default=None, description="None if it expected no output")


class SandboxExecutionResult(RunResult):
    """The answer to a request.  With cases, it ends as the first that did not exit with 0."""

    id: str | int | None = None
    error: str | None = Field(default=None, description="Why the code was not run")
    invalid_request: bool = Field(default=False, description="The request caused the error")
    compile: RunResult | None = Field(default=None, description="The compiler's run")
    cases: list[CaseResult] = []
    passed: int = Field(default=0, description="How many cases passed")
