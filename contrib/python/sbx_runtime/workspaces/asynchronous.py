"""The client of a workspace, for asyncio."""

import asyncio
import errno
import math
import os
import secrets
import socket
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Generator, Mapping, Sequence
from contextlib import aclosing, asynccontextmanager, suppress
from typing import TYPE_CHECKING, Any, Literal, TypedDict, TypeGuard

from ..protocol import AsyncCall, Data, Json, SocketPath, WorkspaceError
from ..server import default_runtime
from .channel import Capture, Channel, Content, OnOutput, as_chunks, notify
from .launcher import Launcher
from .models import CellResult, Change, CommandResult, Entry, ProcessInfo, Review
from .process import AsyncProcess

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

FilePath = str | os.PathLike[str]
CellLanguage = Literal["python", "node", "bash"]

# The most that a result keeps of a cell's displays, which no limit on output counts.
MAX_RESULTS_BYTES = 256 << 20


class CommandOptions(TypedDict, total=False):
    """How to run a command.  Times are in seconds, and None asks for the default."""

    env: Mapping[str, str] | None
    workdir: FilePath | None
    user: str | None
    timeout: float | None
    cpu_time: float | None
    memory_bytes: int | None
    max_output_bytes: int | None
    """For each stream; -1 for no limit."""
    terminal: tuple[int, int] | None
    """Rows and columns."""
    tag: str | None


def _milliseconds(seconds: float | None) -> int | None:
    if seconds is not None and seconds <= 0:
        raise ValueError("a time must be above 0, or None")
    return None if seconds is None else math.ceil(seconds * 1000)


def _assignments(env: Mapping[str, str] | None) -> list[str] | None:
    return [f"{name}={value}" for name, value in env.items()] if env else None


def _words(name: str, words: Sequence[str]) -> list[str]:
    if isinstance(words, str):
        raise TypeError(f"{name} is a list of strings")
    return [os.fspath(word) for word in words]


def _command_keys(command: str | Sequence[FilePath], options: CommandOptions) -> Json:
    """Returns the keys of an `exec` call."""
    if unknown := options.keys() - CommandOptions.__optional_keys__:
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    args = ["/bin/sh", "-c", command] if isinstance(command, str) else command
    workdir, terminal = options.get("workdir"), options.get("terminal")
    return {
        "args": [os.fspath(word) for word in args],
        "env": _assignments(options.get("env")),
        "workdir": workdir and os.fspath(workdir),
        "user": options.get("user"),
        "timeout_ms": _milliseconds(options.get("timeout")),
        "cpu_time_ms": _milliseconds(options.get("cpu_time")),
        "memory_bytes": options.get("memory_bytes"),
        "max_output_bytes": options.get("max_output_bytes"),
        "terminal": terminal and {"rows": terminal[0], "columns": terminal[1]},
        "tag": options.get("tag"),
    }


def _is_notice(item: Data | Json, event: str) -> TypeGuard[Json]:
    return not isinstance(item, Data) and item.get("event") == event


async def _wait_for_start(call: AsyncCall) -> Json:
    async for item in call:
        if _is_notice(item, "started"):
            return item
    raise WorkspaceError(errno.EPROTO, "the call ended before it had started")


class AsyncWorkspace:
    """A sandbox whose files, processes and variables stay from one call to the next.

    Tasks can share a workspace.  Cancelling a call kills its command, or interrupts its cell.
    A call that fails raises WorkspaceError.  Code that fails gives a result that says so.
    """

    _call_class = AsyncCall

    def __init__(
        self,
        socket_path: SocketPath | None = None,
        *,
        options: Sequence[str] = (),
        command: Sequence[str] = (),
        settings: Mapping[str, object] | None = None,
        name: str | None = None,
        keep: bool = False,
    ) -> None:
        """Describes a new workspace, which `await`, `async with` or the first call starts.

        `options` are those of `workspace start`, and `command` is the runtime with any global
        options, by default $SBX_RUNTIME or sbx-runtime.  With `socket_path`, the workspace comes
        from that `serve` instead, and `settings` are keys of its `start` call.  Unless `keep` is
        true, the workspace stops when this object is closed or this process ends.
        """
        if socket_path is not None and (options or command):
            raise ValueError("options and command are not for socket_path; see settings")
        if socket_path is None and settings:
            raise ValueError("settings are only for socket_path; see options")
        self.name = name or f"ws-{secrets.token_hex(8)}"
        self.stopped = False
        """Whether `stop` has been called."""
        self._launcher = Launcher(
            self._call_class,
            _words("command", command) or [default_runtime()],
            None if socket_path is None else os.fspath(socket_path),
        )
        self._options, self._settings = _words("options", options), dict(settings or {})
        self._keep, self._exists = keep, False
        self._channel: Channel | None = None
        self._opening = asyncio.Lock()
        self._untie: Callable[[], object] | None = None

    @classmethod
    def connect(
        cls, name: str, socket_path: SocketPath | None = None, *, command: Sequence[str] = ()
    ) -> "Self":
        """Returns a client of a workspace that exists.  Closing it leaves the workspace running.

        Awaiting the client raises ProcessLookupError if there is no such workspace.
        """
        workspace = cls(socket_path, command=command, name=name, keep=True)
        workspace._exists = True
        return workspace

    # The workspace as a whole

    async def open(self) -> "Self":
        """Starts or finds the workspace, once.  Raises SandboxError if `workspace start` fails."""
        await self._reach()
        return self

    async def close(self) -> None:
        """Stops the workspace, unless it is kept or came from `connect`."""
        if self._untie:
            await self.stop()

    async def stop(self) -> None:
        """Stops the workspace, and removes its files.  One that has already ended is no error."""
        with suppress(ProcessLookupError, ConnectionResetError):
            await self._ask("stop")
        if self._untie:
            self._untie()
        self._untie, self.stopped = None, True

    async def status(self) -> Json:
        """Returns the description, usage and limits, as `workspace status` prints them."""
        return await self._ask("status")

    async def pause(self) -> None:
        """Freezes all processes.  Most calls fail with EBUSY until `resume`."""
        await self._ask("pause")

    async def resume(self) -> None:
        """Thaws a paused workspace."""
        await self._ask("resume")

    async def set_network(self, allow: Sequence[str], deny: Sequence[str] = ()) -> None:
        """Replaces the rules that --allow and --deny gave."""
        await self._ask("network", allow=_words("allow", allow), deny=_words("deny", deny))

    async def save(self, snapshot: str) -> Review:
        """Saves the files as a snapshot, for --from."""
        return await self._review("save", snapshot=snapshot)

    async def fork(self, count: int = 1, *, keep: bool = False) -> "list[Self]":
        """Starts copies that have the same files and options, and none of the processes."""
        socket_path = self._launcher.socket_path
        command = () if socket_path else self._launcher.command
        copies = [type(self)(socket_path, command=command, keep=keep) for _ in range(count)]
        await self._ask("fork", names=[copy.name for copy in copies])
        for copy in copies:
            copy._exists = True
            await copy.open()
        return copies

    async def diff(
        self,
        path: str | None = None,
        *,
        exclude: Sequence[str] = (),
        include_protected: bool = False,
    ) -> Review:
        """Returns what has changed in each --overlay, or in the one at `path`."""
        exclude = _words("exclude", exclude)
        return await self._review(
            "diff", path=path, exclude=exclude, include_protected=include_protected
        )

    async def apply(
        self,
        path: str | None = None,
        *,
        exclude: Sequence[str] = (),
        include_protected: bool = False,
        force: bool = False,
    ) -> Review:
        """Writes what `diff` shows to the host.  The errno is ESTALE if `diff` has `conflicts`."""
        exclude = _words("exclude", exclude)
        return await self._review(
            "apply", path=path, exclude=exclude, include_protected=include_protected, force=force
        )

    # Commands

    async def exec(
        self,
        command: str | Sequence[FilePath],
        *,
        stdin: Content | None = None,
        on_output: OnOutput | None = None,
        **options: "Unpack[CommandOptions]",
    ) -> CommandResult:
        """Runs a command until it exits.  A string goes to /bin/sh, and a list is the arguments.

        With `on_output`, the output goes there as it arrives, and is not kept in the result.
        """
        keys = _command_keys(command, options)
        async with (await self._reach()).call("exec", stdin=stdin is not None, **keys) as call:
            if stdin is not None:
                call.feed(as_chunks(stdin))
            return CommandResult(**await Capture(on_output).read(call))

    async def spawn(
        self,
        command: str | Sequence[FilePath],
        *,
        stdin: bool = False,
        **options: "Unpack[CommandOptions]",
    ) -> AsyncProcess:
        """Starts a command in the background.  `stdin`, or a terminal, lets you write to it."""
        keys = _command_keys(command, options)
        channel = await self._reach()
        async with channel.call("exec", background=True, stdin=stdin, **keys) as call:
            return AsyncProcess(channel, (await _wait_for_start(call))["process"])

    async def process(self, process_id: int) -> AsyncProcess:
        """Returns the process with an id from `processes` or from `spawn`."""
        return AsyncProcess(await self._reach(), process_id)

    async def processes(self) -> list[ProcessInfo]:
        """Returns the commands that run, and those that have ended in the background."""
        return [ProcessInfo(**each) for each in (await self._ask("processes"))["processes"]]

    # Cells

    async def run_cell(
        self,
        code: str,
        language: CellLanguage | None = None,
        *,
        context: str | None = None,
        env: Mapping[str, str] | None = None,
        timeout: float | None = None,
        max_output_bytes: int | None = None,
        on_output: OnOutput | None = None,
        on_display: Callable[[dict[str, str]], object] | None = None,
    ) -> CellResult:
        """Runs code in an interpreter that keeps its state: by default Python's, or `context`.

        What goes to `on_output` or `on_display` as it arrives is not kept in the result.
        """
        capture, shown = Capture(on_output), _Shown(on_display)
        async with (await self._reach()).call(
            "cell",
            code=code,
            language=language,
            context=context,
            env=_assignments(env),
            timeout_ms=_milliseconds(timeout),
            max_output_bytes=max_output_bytes,
        ) as call:
            async for item in call:
                await (capture.add(item) if isinstance(item, Data) else shown.add(item))
            return CellResult(**await call.result() | capture.texts() | shown.fields)

    async def open_context(
        self,
        context: str,
        language: CellLanguage = "python",
        *,
        env: Mapping[str, str] | None = None,
        workdir: FilePath | None = None,
        user: str | None = None,
    ) -> None:
        """Starts one more interpreter, under the name `context`."""
        await self._ask(
            "open_context",
            context=context,
            language=language,
            env=_assignments(env),
            workdir=workdir and os.fspath(workdir),
            user=user,
        )

    async def restart_context(self, context: str = "python") -> None:
        """Replaces an interpreter by a new one.  A language's own context has its name."""
        await self._ask("restart_context", context=context)

    async def close_context(self, context: str) -> None:
        """Ends an interpreter."""
        await self._ask("close_context", context=context)

    # Files and ports.  A relative path starts at the workspace's working directory.

    async def read_chunks(
        self, path: FilePath, *, user: str | None = None
    ) -> AsyncGenerator[bytes, None]:
        """Yields the content of a file of any size, in pieces."""
        async with await self._file_call("read_file", path, user=user) as call:
            async for item in call:
                if isinstance(item, Data):
                    yield item.data

    async def read_file(
        self, path: FilePath, *, max_bytes: int = 1 << 30, user: str | None = None
    ) -> bytes:
        """Returns a file's content.  The errno is EFBIG if it has more than `max_bytes`."""
        pieces, size = [], 0
        async with aclosing(self.read_chunks(path, user=user)) as chunks:
            async for chunk in chunks:
                pieces.append(chunk)
                if (size := size + len(chunk)) > max_bytes:
                    raise WorkspaceError(errno.EFBIG, f"{path}: larger than {max_bytes} bytes")
        return b"".join(pieces)

    async def write_file(
        self, path: FilePath, content: Content, *, mode: int | None = None, user: str | None = None
    ) -> Entry:
        """Creates or replaces a file of any size, and creates its parent directories."""
        async with await self._file_call("write_file", path, mode=mode, user=user) as call:
            await call.send_all(as_chunks(content))
            return Entry(**await call.result())

    async def walk(
        self, path: FilePath = ".", *, depth: int = -1, user: str | None = None
    ) -> AsyncGenerator[Entry, None]:
        """Yields the files below a directory, down to `depth` levels, or all for -1."""
        async with await self._file_call("list_files", path, depth=depth, user=user) as call:
            async for item in call:
                if _is_notice(item, "entry"):
                    yield Entry(**item)

    async def list_files(self, path: FilePath = ".", *, user: str | None = None) -> list[Entry]:
        """Returns the files in a directory."""
        return [entry async for entry in self.walk(path, depth=1, user=user)]

    async def stat(self, path: FilePath, *, user: str | None = None) -> Entry:
        """Describes a file.  A symbolic link is not followed."""
        return Entry(**await self._ask("stat", path=os.fspath(path), user=user))

    async def make_directory(self, path: FilePath, *, user: str | None = None) -> Entry:
        """Creates a directory and its parents.  Raises FileExistsError if `path` exists."""
        return Entry(**await self._ask("make_directory", path=os.fspath(path), user=user))

    async def move(self, path: FilePath, target: FilePath, *, user: str | None = None) -> Entry:
        """Renames a file or a directory, within one filesystem."""
        paths = {"path": os.fspath(path), "target": os.fspath(target)}
        return Entry(**await self._ask("move", user=user, **paths))

    async def remove(self, path: FilePath, *, user: str | None = None) -> None:
        """Removes a file or a whole tree.  A missing path is no error."""
        await self._ask("remove", path=os.fspath(path), user=user)

    @asynccontextmanager
    async def watch(
        self, path: FilePath = ".", *, recursive: bool = False, user: str | None = None
    ) -> AsyncIterator[AsyncGenerator[Change, None]]:
        """Gives an iterator over each change in a directory from the start of the block."""
        async with await self._file_call("watch", path, recursive=recursive, user=user) as call:
            await _wait_for_start(call)
            changes = (Change(**item) async for item in call if _is_notice(item, "change"))
            async with aclosing(changes):
                yield changes

    async def open_port(self, port: int) -> socket.socket:
        """Returns a socket that is connected to a TCP port inside.  The caller closes it."""
        async with (await self._reach()).call("connect", port=port) as call:
            return await call.take_socket()

    def __await__(self) -> Generator[Any, None, "Self"]:
        return self.open().__await__()

    async def __aenter__(self) -> "Self":
        return await self.open()

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def _reach(self) -> Channel:
        if self._channel:
            return self._channel
        if self._call_class is not AsyncCall:
            return await self._start_or_find()
        # A start that went on after its caller was cancelled would leave an untied workspace.
        return await asyncio.shield(self._start_or_find())

    async def _start_or_find(self) -> Channel:
        async with self._opening:
            if not self._channel:
                if self._exists:
                    channel = await self._launcher.find(self.name)
                    await channel.ask("status")
                else:
                    channel = await self._launcher.start(self.name, self._options, self._settings)
                self._untie = None if self._keep else self._launcher.tie(channel, self)
                self._channel = channel
            return self._channel

    async def _ask(self, op: str, **keys: object) -> Json:
        return await (await self._reach()).ask(op, **keys)

    async def _review(self, op: str, **keys: object) -> Review:
        review, pieces = Review(), []
        async with (await self._reach()).call(op, **keys) as call:
            async for item in call:
                if isinstance(item, Data):
                    pieces.append(item.data)
                elif _is_notice(item, "conflict"):
                    review.conflicts.append(item["path"])
                elif _is_notice(item, "left_out"):
                    review.left_out[item["path"]] = item["reason"]
        review.patch = b"".join(pieces)
        return review

    async def _file_call(self, op: str, path: FilePath, **keys: object) -> AsyncCall:
        return (await self._reach()).call(op, path=os.fspath(path), **keys)


class _Shown:
    """Collects a cell's notices into the fields of its result."""

    def __init__(self, on_display: Callable[[dict[str, str]], object] | None) -> None:
        self.fields: Json = {"results": []}
        self._on_display, self._size = on_display, 0

    async def add(self, notice: Json) -> None:
        """Takes the next notice."""
        event = notice.get("event")
        if event == "exception":
            self.fields["exception"] = notice
        elif event == "display" and self._on_display:
            await notify(self._on_display, notice["data"])
        elif event in ("display", "result"):
            data = notice["data"]
            self._size += 1024 + sum(len(kind) + len(value) for kind, value in data.items())
            if self._size > MAX_RESULTS_BYTES:
                raise WorkspaceError(errno.EFBIG, "the cell displays too much; pass on_display")
            self.fields["results"].append(data)
            if event == "result":
                self.fields["text"] = data.get("text/plain")
