"""Run untrusted code in sbx-runtime's warm sandboxes."""

from .client import AsyncSandboxClient, SandboxClient
from .models import Denial, Language, SandboxExecutionRequest, SandboxExecutionResult, Usage
from .server import SandboxError

__all__ = [
    "AsyncSandboxClient",
    "Denial",
    "Language",
    "SandboxClient",
    "SandboxError",
    "SandboxExecutionRequest",
    "SandboxExecutionResult",
    "Usage",
]
