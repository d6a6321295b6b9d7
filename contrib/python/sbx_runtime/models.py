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
Verdict = Literal[
    "exited", "signaled", "timeout", "cpu_limit", "memory_limit", "output_limit", "error"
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


class SandboxExecutionRequest(BaseModel):
    """A program and its limits.

    The bounds on the limits are those of the built-in profiles.  If your profile's `max_limits`
    allow more, redeclare the field in a subclass.
    """

    model_config = ConfigDict(extra="forbid", validate_assignment=True)

    code_script: str = Field(min_length=1, description="The program's source")
    language: Language = "python"
    timeout_seconds: float = Field(default=5, ge=1, le=30, description="Wall-clock time")
    memory_limit_mb: int = Field(default=256, ge=64, le=1024, description="In MiB")
    stdin: str = ""
    files: dict[str, FileContent] = Field(default={}, description="By path within /sandbox")
    collect: list[str] = Field(default=[], description="Patterns of the files to return")
    id: str | int | None = Field(default=None, description="Echoed in the result")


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


class SandboxExecutionResult(BaseModel):
    """How a run ended, as seen from outside its sandbox."""

    stdout: str
    stderr: str
    exit_code: int = Field(description="128+N for signal N, 124 on timeout, -1 on error")
    is_timeout: bool
    verdict: Verdict = "exited"
    signal: int | None = None
    error: str | None = Field(default=None, description="Why the code was not run")
    usage: Usage = Usage()
    limits_hit: list[str] = Field(default=[], description="Limits that refused without killing")
    denied: list[Denial] = []
    advice: list[str] = Field(default=[], description="How to allow each refused destination")
    network_error: str | None = Field(default=None, description="Why the network was cut off")
    connections: list[Connection] = []
    files: dict[str, FileContent] = {}
    files_incomplete: bool = Field(default=False, description="Some matches were left out")
    id: str | int | None = None

    @property
    def ok(self) -> bool:
        """Returns whether the program exited by itself with status 0."""
        return self.verdict == "exited" and self.exit_code == 0
