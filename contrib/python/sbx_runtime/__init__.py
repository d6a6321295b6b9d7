"""Run untrusted code in sbx-runtime's sandboxes, which are started ahead of each request."""

from .client import AsyncSandboxClient, SandboxClient
from .models import (
    Case,
    CaseResult,
    Connection,
    Denial,
    Language,
    RunResult,
    SandboxExecutionRequest,
    SandboxExecutionResult,
    Usage,
)
from .server import SandboxError

__all__ = [
    "AsyncSandboxClient",
    "Case",
    "CaseResult",
    "Connection",
    "Denial",
    "Language",
    "RunResult",
    "SandboxClient",
    "SandboxError",
    "SandboxExecutionRequest",
    "SandboxExecutionResult",
    "Usage",
]
