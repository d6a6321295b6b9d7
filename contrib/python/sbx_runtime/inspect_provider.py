"""The sandbox provider `sbx` for Inspect, which gives each sample its own workspaces."""

import errno
import os
import shlex
from collections.abc import Iterator
from contextlib import AsyncExitStack, contextmanager
from typing import Any

from inspect_ai.util import (  # type: ignore[import-not-found]
    ExecResult,
    OutputLimitExceededError,
    SandboxConnection,
    SandboxEnvironment,
    SandboxEnvironmentLimits,
    SandboxUnavailableError,
    sandboxenv,
)
from pydantic import BaseModel

from . import AsyncWorkspace
from .inspect_config import COMPOSE_FILES, SbxConfig, read_services
from .protocol import WorkspaceError
from .server import default_runtime

__all__ = ["SbxConfig", "SbxSandboxEnvironment"]

_NOT_RUN = 126  # as in a shell, which gives 127 if the command was not found


@contextmanager
def _reporting_loss() -> Iterator[None]:
    try:
        yield
    except (ProcessLookupError, ConnectionResetError) as error:
        raise SandboxUnavailableError(str(error)) from error


@sandboxenv(name="sbx")
class SbxSandboxEnvironment(SandboxEnvironment):  # type: ignore[misc]
    """One workspace.  Inspect's documentation of SandboxEnvironment has the methods' contracts."""

    def __init__(self, workspace: AsyncWorkspace) -> None:
        super().__init__()
        self.workspace = workspace

    @classmethod
    def config_files(cls) -> list[str]:
        """Lists Dockerfile too, so that a task that needs a build fails instead of running bare."""
        return [*COMPOSE_FILES, "Dockerfile"]

    @classmethod
    def config_deserialize(cls, config: dict[str, Any]) -> BaseModel:
        return SbxConfig(**config)

    @classmethod
    def default_concurrency(cls) -> int:
        return 4 * len(os.sched_getaffinity(0))

    @classmethod
    async def sample_init(
        cls, task_name: str, config: BaseModel | str | None, metadata: dict[str, str]
    ) -> dict[str, "SbxSandboxEnvironment"]:
        environments = {}
        async with AsyncExitStack() as on_failure:
            for name, service in read_services(config, metadata).items():
                profile = ["--profile", service.profile] if service.profile else []
                command = [default_runtime(), *profile]
                workspace = AsyncWorkspace(options=service.options, command=command)
                await on_failure.enter_async_context(workspace)
                if service.command:
                    await workspace.spawn(service.command)
                environments[name] = cls(workspace)
            on_failure.pop_all()
        return environments

    @classmethod
    async def sample_cleanup(
        cls,
        task_name: str,
        config: BaseModel | str | None,
        environments: dict[str, SandboxEnvironment],
        interrupted: bool,
    ) -> None:
        for environment in environments.values():
            await environment.as_type(cls).workspace.close()

    async def exec(
        self,
        cmd: list[str],
        input: str | bytes | None = None,
        cwd: str | None = None,
        env: dict[str, str] | None = None,
        user: str | None = None,
        timeout: int | None = None,
        timeout_retry: bool = True,
        concurrency: bool = True,
    ) -> "ExecResult[str]":
        """Never retries: `timeout_retry` is for daemons that hang, and there is no daemon here."""
        limits = SandboxEnvironmentLimits
        try:
            with _reporting_loss():
                result = await self.workspace.exec(
                    cmd,
                    stdin=input,
                    workdir=cwd,
                    env=env,
                    user=user,
                    timeout=timeout or None,
                    max_output_bytes=limits.MAX_EXEC_OUTPUT_SIZE,
                )
        except WorkspaceError as error:
            if error.not_executed and error.errno == errno.EACCES:
                raise
            return ExecResult(False, _NOT_RUN + (error.errno == errno.ENOENT), "", str(error))
        if result.verdict == "timeout":
            raise TimeoutError(f"the command timed out after {timeout} s")
        if result.verdict == "output_limit":
            output = result.stdout + result.stderr
            raise OutputLimitExceededError(limits.MAX_EXEC_OUTPUT_SIZE_STR, output)
        return ExecResult(result.ok, result.exit_code, result.stdout, result.error or result.stderr)

    async def write_file(self, file: str, contents: str | bytes) -> None:
        with _reporting_loss():
            await self.workspace.write_file(file, contents)

    async def read_file(self, file: str, text: bool = True) -> str | bytes:
        limits = SandboxEnvironmentLimits
        try:
            with _reporting_loss():
                content = await self.workspace.read_file(file, max_bytes=limits.MAX_READ_FILE_SIZE)
        except WorkspaceError as error:
            if error.errno == errno.EFBIG:
                raise OutputLimitExceededError(limits.MAX_READ_FILE_SIZE_STR, None) from None
            error.filename = file  # Inspect's tools show it to the model
            raise
        return content.decode() if text else content

    async def connection(self, *, user: str | None = None) -> SandboxConnection:
        words = [default_runtime(), "workspace", "exec", self.workspace.name]
        words += [f"--user={user}"] if user else []
        return SandboxConnection(type="sbx", command=shlex.join([*words, "--", "sh", "-l"]))
