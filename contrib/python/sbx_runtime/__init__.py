"""Run untrusted code in sbx-runtime's sandboxes: a new one for each request, or one that lasts."""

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
from .protocol import WorkspaceError
from .server import SandboxError
from .workspaces.asynchronous import AsyncWorkspace
from .workspaces.models import CellResult, CommandResult
from .workspaces.process import AsyncProcess
from .workspaces.synchronous import Process, Workspace

__all__ = [
    "AsyncProcess",
    "AsyncSandboxClient",
    "AsyncWorkspace",
    "Case",
    "CaseResult",
    "CellResult",
    "CommandResult",
    "Connection",
    "Denial",
    "Language",
    "Process",
    "RunResult",
    "SandboxClient",
    "SandboxError",
    "SandboxExecutionRequest",
    "SandboxExecutionResult",
    "Usage",
    "Workspace",
    "WorkspaceError",
]
