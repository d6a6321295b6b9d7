"""The options of `sbx-mcp`, and the workspaces that they describe."""

import argparse
import hashlib
import re
from contextlib import suppress

from ..protocol import Json
from ..server import SandboxError, default_runtime
from ..workspaces.asynchronous import AsyncWorkspace

# run_code may ask for this much, unless the profile has a maximum of its own.
_MEMORY_BYTES = 1 << 30
_PRELOAD_SECONDS = 60

_MOUNTS = {
    "overlay": "a private copy of the user's directory; the user reviews and applies your changes",
    "bind": "the user's own files, so changes there are immediate",
    "ro_bind": "read-only",
}


def parse_arguments() -> tuple[argparse.Namespace, list[str]]:
    """Returns the options that sbx-mcp reads, and those that go to `workspace start` unread."""
    parser = argparse.ArgumentParser(
        prog="sbx-mcp",
        description="An MCP server, on standard input and output, that runs code in workspaces.",
        epilog="Other options, such as --allow, go to `sbx-runtime workspace start`.",
        allow_abbrev=False,
    )

    def add_list(name: str, metavar: str, text: str) -> None:
        parser.add_argument(name, action="append", default=[], metavar=metavar, help=text)

    parser.add_argument("--name", help="use or start this workspace, and keep it afterwards")
    parser.add_argument("--socket", metavar="PATH", help="get the workspaces from this `serve`")
    parser.add_argument("--profile", metavar="NAME", help="start the workspaces under this profile")
    parser.add_argument("--image", metavar="NAME", help="run in this image")
    add_list("--overlay", "SRC:DST", "share a directory, and keep the changes for review")
    add_list("--bind", "SRC:DST", "share a directory, writable")
    add_list("--ro-bind", "SRC:DST", "share a directory, read-only")
    add_list("--publish", "[ADDRESS:]HOSTPORT:PORT", "reach a port of the workspace `default`")
    add_list("--preload", "MODULES", "import these into the interpreters of cells")
    # These options of a pool are accepted, and have no effect on a workspace.
    parser.add_argument("--warm", "--jobs", "-j", help=argparse.SUPPRESS)
    parser.add_argument("--no-fork", action="store_true", help=argparse.SUPPRESS)

    arguments, options = parser.parse_known_args()
    options += [f"--image={arguments.image}"] if arguments.image else []
    for kind in _MOUNTS:
        options += [f"--{kind.replace('_', '-')}={value}" for value in getattr(arguments, kind)]
    if arguments.socket and (options or arguments.profile or arguments.publish):
        parser.error("--socket takes no option of a workspace; give those to the server")
    return arguments, options


class Starter:
    """Starts workspaces as the options of sbx-mcp say."""

    def __init__(self, arguments: argparse.Namespace, options: list[str]) -> None:
        self._arguments, self._options = arguments, options
        self._defaults: list[str] | None = None
        profile = ["--profile", arguments.profile] if arguments.profile else []
        self._command = [] if arguments.socket else [default_runtime(), *profile]

    async def start(self, name: str) -> AsyncWorkspace:
        """Starts the workspace that the model calls `name`, or finds the one that --name kept."""
        socket_path, kept = self._arguments.socket, self._kept_name(name)
        if kept:
            with suppress(ProcessLookupError):
                return await AsyncWorkspace.connect(kept, socket_path, command=self._command)
        options = [] if socket_path else [*await self._default_options(), *self._options]
        if name == "default":
            options += [f"--publish={port}" for port in self._arguments.publish]
        workspace = await AsyncWorkspace(
            socket_path, options=options, command=self._command, name=kept, keep=bool(kept)
        )
        await self._preload(workspace)
        return workspace

    def describe(self, status: Json) -> str:
        """Returns what the model should know about the workspace that has this status."""
        image = self._arguments.image
        facts = [f"The working directory is {status['workdir']}."]
        facts += [f"The root is the image {image}."] if image else []
        for kind, meaning in _MOUNTS.items():
            paths = (value.rpartition(":")[2] for value in getattr(self._arguments, kind))
            facts += [f"{path} is {meaning}." for path in paths]
        return " ".join([*facts, _describe_limits(status["limits"]), _describe_network(status)])

    def _kept_name(self, name: str) -> str | None:
        base: str | None = self._arguments.name
        if not base or name == "default":
            return base
        plain = re.fullmatch(r"[a-z0-9_-]{1,24}", name)
        return f"{base}.{name if plain else hashlib.sha256(ascii(name).encode()).hexdigest()[:32]}"

    async def _default_options(self) -> list[str]:
        """Returns options for as much memory and idle time as the profile allows, and a directory.

        Only a workspace's status has the profile's maximums, so the first call starts a trial one.
        """
        if self._defaults is None:
            async with AsyncWorkspace(options=self._options, command=self._command) as trial:
                status = await trial.status()
            most, memory = status["max_limits"], status["limits"].get("memory_bytes")
            idle_ms = most.get("idle_timeout_ms")
            self._defaults = [f"--idle-timeout={f'{idle_ms}ms' if idle_ms else 'none'}"]
            if memory:
                memory = most.get("memory_bytes") or max(memory, _MEMORY_BYTES)
                self._defaults.append(f"--memory={memory}")
            if status["workdir"] == "/":  # run_code looks for changes in the whole directory
                self._defaults.append("--workdir=/sandbox")
        return self._defaults

    async def _preload(self, workspace: AsyncWorkspace) -> None:
        for module in filter(None, ",".join(self._arguments.preload).split(",")):
            if module.startswith("node:"):
                code = f"void require({module.removeprefix('node:')!r})"
                cell = await workspace.run_cell(code, "node", timeout=_PRELOAD_SECONDS)
            else:
                cell = await workspace.run_cell(
                    f"__import__({module!r});", timeout=_PRELOAD_SECONDS
                )
            if not cell.ok:
                await workspace.stop()
                cause = cell.exception.value if cell.exception else ""
                raise SandboxError(f"--preload {module}: {cause or cell.verdict}")


def _describe_limits(limits: Json) -> str:
    units = {
        "memory_bytes": (1 << 20, "MiB of memory"),
        "disk_bytes": (1 << 20, "MiB of disk"),
        "millicpus": (1000, "CPUs"),
        "processes": (1, "processes"),
        "timeout_ms": (1000, "seconds in all"),
    }
    shown = [
        f"{limits[key] / size:.10g} {unit}" for key, (size, unit) in units.items() if key in limits
    ]
    return f"Limits: {', '.join(shown) or 'none'}."


def _describe_network(status: Json) -> str:
    kinds = {"allow": "You can reach {}.", "allow_read": "You can send GET and HEAD to {}."}
    facts = [text.format(", ".join(status[key])) for key, text in kinds.items() if status.get(key)]
    for secret in status.get("secrets", []):
        key = f", with ${secret['name']} as the key in a header" if "name" in secret else ""
        facts.append(f"You can reach {secret['host']} over HTTPS{key}.")
    facts.append(
        "Apart from those and localhost, there is no network."
        if facts
        else "There is no network but localhost, so nothing can be downloaded."
    )
    for each in status.get("published", []):
        facts.append(
            f"The user reaches port {each['port']} at {each['address']}:{each['host_port']}."
        )
    return " ".join(facts)
