"""Run untrusted code in sbx-runtime's sandboxes, which are started ahead of each request."""

from .client import AsyncSandboxClient, SandboxClient
from .models import (
    Connection,
    Denial,
    Language,
    SandboxExecutionRequest,
    SandboxExecutionResult,
    Usage,
)
from .server import SandboxError

__all__ = [
    "AsyncSandboxClient",
    "Connection",
    "Denial",
    "Language",
    "SandboxClient",
    "SandboxError",
    "SandboxExecutionRequest",
    "SandboxExecutionResult",
    "Usage",
]
