"""Keeps a private `sbx-runtime serve` running at a fixed socket path.

The path is fixed because workspaces and snapshots belong to it: the next server at that path finds
them again.
"""

import asyncio
import logging
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from subprocess import DEVNULL, PIPE

from .. import SandboxError

_POLL_SECONDS = 0.01
_RESTART_SECONDS = 1
_HANDOVER_SECONDS = 10  # for the server of a killed sbx-api to notice, and end

_logger = logging.getLogger(__name__)


async def is_listening(path: str) -> bool:
    """Returns whether a server accepts connections at `path`."""
    try:
        _, writer = await asyncio.open_unix_connection(path)
    except OSError:
        return False
    writer.close()
    return True


async def _wait_until_free(path: str) -> None:
    deadline = asyncio.get_running_loop().time() + _HANDOVER_SECONDS
    while await is_listening(path):
        if asyncio.get_running_loop().time() > deadline:
            raise SandboxError(f"another server listens at {path}; choose another --state-dir")
        await asyncio.sleep(_POLL_SECONDS)


class PrivateServe:
    """Runs `COMMAND serve OPTIONS`, whose messages go to this process's stderr."""

    def __init__(self, command: Sequence[str], options: Sequence[str], path: str) -> None:
        self._argv = [*command, "serve", *options, "--until-eof", "--socket", path]
        self._path = path

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Starts the server, and starts it again whenever it ends.  Raises SandboxError."""
        await self._start()
        restarting = asyncio.create_task(self._restart_forever())
        try:
            yield
        finally:
            restarting.cancel()
            with suppress(ProcessLookupError):
                self._process.terminate()
            await self._process.wait()

    async def _start(self) -> None:
        await _wait_until_free(self._path)
        try:
            self._process = await asyncio.create_subprocess_exec(
                *self._argv, stdin=PIPE, stdout=DEVNULL, start_new_session=True
            )
        except OSError as error:
            raise SandboxError(
                f"cannot run {self._argv[0]}: {error.strerror}; "
                "install sbx-runtime, or set SBX_RUNTIME to its path"
            ) from error
        while not await is_listening(self._path):
            if self._process.returncode is not None:
                raise SandboxError(f"serve ended with status {self._process.returncode}")
            await asyncio.sleep(_POLL_SECONDS)

    async def _restart_forever(self) -> None:
        while True:
            _logger.error(
                "serve ended with status %d; starting it again", await self._process.wait()
            )
            try:
                await self._start()
            except SandboxError as error:
                _logger.error("%s", error)
            await asyncio.sleep(_RESTART_SECONDS)
