"""The workspaces of one MCP server, by the names that its model uses."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from ..workspaces.asynchronous import AsyncWorkspace

OpenWorkspace = Callable[[str], Awaitable[AsyncWorkspace]]
"""Returns the workspace for a name that the model gave, after starting it if there is none."""

MAX_WORKSPACES = 32


class WorkspaceSet:
    """Starts each workspace at its first use, and again after it has ended."""

    def __init__(self, start: OpenWorkspace) -> None:
        self._start = start
        self._workspaces: dict[str, AsyncWorkspace] = {}
        self._lock = asyncio.Lock()

    async def open(self, name: str) -> AsyncWorkspace:
        """Returns the workspace with that name.

        Raises ValueError once for a workspace that has ended without a reset, so that the model
        learns that its files are gone.
        """
        async with self._lock:
            self._workspaces = {key: w for key, w in self._workspaces.items() if not w.stopped}
            if workspace := self._workspaces.get(name):
                with suppress(ProcessLookupError, ConnectionResetError):
                    await workspace.status()
                    return workspace
                await workspace.stop()
                raise ValueError(
                    "the workspace has ended, and its files, variables and processes are gone; "
                    "the next call starts a new one"
                )
            if len(self._workspaces) >= MAX_WORKSPACES:
                raise ValueError(f"there are {MAX_WORKSPACES} workspaces; reset one first")
            self._workspaces[name] = await self._start(name)
            return self._workspaces[name]

    async def aclose(self) -> None:
        """Stops the workspaces that are not kept."""
        await asyncio.gather(*(workspace.close() for workspace in self._workspaces.values()))
