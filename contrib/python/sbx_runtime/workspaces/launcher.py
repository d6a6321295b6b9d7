"""Starts and finds workspaces, through the runtime's command line or through `serve`."""

import asyncio
import errno
import json
import os
import subprocess
import weakref
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from ..blocking import finish
from ..protocol import AsyncCall, BlockingCall, Json, WorkspaceError
from ..server import SandboxError
from .channel import Channel


@dataclass(frozen=True)
class Launcher:
    """A source of workspaces: `serve` at `socket_path`, or else the runtime `command`."""

    call_class: type[AsyncCall]
    command: Sequence[str]
    socket_path: str | None

    async def start(self, name: str, options: Sequence[str], settings: Json) -> Channel:
        """Starts a workspace, with `options` for the command line or `settings` for `serve`."""
        if self.socket_path:
            channel = await self.find(name)
            await channel.ask("start", **settings)
            return channel
        description = await self._run("start", "--json", *options, "--", name)
        return Channel(self.call_class, description["socket"], name, through_serve=False)

    async def find(self, name: str) -> Channel:
        """Returns the channel to a workspace.  `serve` checks the name only at the first call."""
        if self.socket_path:
            return Channel(self.call_class, self.socket_path, name, through_serve=True)
        for description in await self._run("list", "--json"):
            if description["name"] == name and description["state"] != "stopped":
                return Channel(self.call_class, description["socket"], name, through_serve=False)
        raise WorkspaceError(errno.ESRCH, f"there is no workspace {name!r}")

    def tie(self, channel: Channel, owner: object) -> Callable[[], object]:
        """Has a workspace stop when `owner` is collected or this process ends.

        Returns a function that undoes this.  Only a workspace from the command line also stops
        when this process is killed: a shell then reads end of file, and runs `workspace stop`.
        """
        stop = [*self.command, "workspace", "stop", "--", channel.name]
        shell = None
        if not self.socket_path:
            shell = subprocess.Popen(
                ["/bin/sh", "-c", 'read -r _ || exec "$@"', "sh", *stop],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,  # keeps Ctrl-C in a notebook or REPL from the shell
            )
        finalizer = weakref.finalize(owner, _stop, channel, shell, os.getpid())
        return lambda: finalizer.detach() and shell and shell.communicate(b"\n")

    async def _run(self, *arguments: str) -> Any:
        argv = [*self.command, "workspace", *arguments]
        if self.call_class is BlockingCall:
            return _run_for_json(argv)
        return await asyncio.to_thread(_run_for_json, argv)


def _stop(channel: Channel, shell: "subprocess.Popen[bytes] | None", owner_pid: int) -> None:
    if os.getpid() != owner_pid:  # a forked child must not stop its parent's workspace
        return
    with suppress(WorkspaceError):
        finish(replace(channel, call_class=BlockingCall).ask("stop"))
    if shell:
        shell.communicate(b"\n")


def _run_for_json(argv: Sequence[str]) -> Any:
    try:
        run = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    except OSError as error:
        raise SandboxError(
            f"cannot run {argv[0]}: {error.strerror}; "
            "install sbx-runtime, or set SBX_RUNTIME to its path"
        ) from error
    if run.returncode:
        cause = run.stderr.decode(errors="replace").strip()
        raise SandboxError(cause or f"{argv[0]} ended with status {run.returncode}")
    return json.loads(run.stdout.decode(errors="surrogateescape"))
