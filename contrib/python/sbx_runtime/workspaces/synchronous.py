"""The client of a workspace, for callers that block."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from ..blocking import blocking, blocking_iterator, finish, iterate
from ..protocol import BlockingCall, SocketPath
from .asynchronous import AsyncWorkspace, CommandOptions, FilePath
from .models import Change
from .process import AsyncProcess

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack


class _BlockingWorkspace(AsyncWorkspace):
    _call_class = BlockingCall


class Process:
    """A command that runs in the background.  Its methods are those of AsyncProcess."""

    def __init__(self, inner: AsyncProcess) -> None:
        self._inner, self.id = inner, inner.id

    read = blocking(AsyncProcess.read)
    wait = blocking(AsyncProcess.wait)
    write = blocking(AsyncProcess.write)
    resize = blocking(AsyncProcess.resize)
    kill = blocking(AsyncProcess.kill)


class Workspace:
    """A sandbox whose files, processes and variables stay from one call to the next.

    Its methods are those of AsyncWorkspace.  Threads can share a workspace.
    """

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
        """Starts a workspace.  The arguments are those of AsyncWorkspace."""
        inner = _BlockingWorkspace(
            socket_path, options=options, command=command, settings=settings, name=name, keep=keep
        )
        self._inner: AsyncWorkspace = finish(inner.open())

    @classmethod
    def connect(
        cls, name: str, socket_path: SocketPath | None = None, *, command: Sequence[str] = ()
    ) -> "Self":
        """Returns a client of a workspace that exists.  Closing it leaves the workspace running."""
        inner = _BlockingWorkspace.connect(name, socket_path, command=command)
        return cls._around(finish(inner.open()))

    @property
    def name(self) -> str:
        """Returns the name that `connect` and the `workspace` command take."""
        return self._inner.name

    close = blocking(AsyncWorkspace.close)
    stop = blocking(AsyncWorkspace.stop)
    status = blocking(AsyncWorkspace.status)
    pause = blocking(AsyncWorkspace.pause)
    resume = blocking(AsyncWorkspace.resume)
    set_network = blocking(AsyncWorkspace.set_network)
    save = blocking(AsyncWorkspace.save)
    diff = blocking(AsyncWorkspace.diff)
    apply = blocking(AsyncWorkspace.apply)
    exec = blocking(AsyncWorkspace.exec)
    processes = blocking(AsyncWorkspace.processes)
    run_cell = blocking(AsyncWorkspace.run_cell)
    open_context = blocking(AsyncWorkspace.open_context)
    restart_context = blocking(AsyncWorkspace.restart_context)
    close_context = blocking(AsyncWorkspace.close_context)
    read_chunks = blocking_iterator(AsyncWorkspace.read_chunks)
    read_file = blocking(AsyncWorkspace.read_file)
    write_file = blocking(AsyncWorkspace.write_file)
    walk = blocking_iterator(AsyncWorkspace.walk)
    list_files = blocking(AsyncWorkspace.list_files)
    stat = blocking(AsyncWorkspace.stat)
    make_directory = blocking(AsyncWorkspace.make_directory)
    move = blocking(AsyncWorkspace.move)
    remove = blocking(AsyncWorkspace.remove)
    open_port = blocking(AsyncWorkspace.open_port)

    def fork(self, count: int = 1, *, keep: bool = False) -> "list[Self]":
        """Starts copies that have the same files and options, and none of the processes."""
        return [self._around(copy) for copy in finish(self._inner.fork(count, keep=keep))]

    def spawn(
        self,
        command: str | Sequence[FilePath],
        *,
        stdin: bool = False,
        **options: "Unpack[CommandOptions]",
    ) -> Process:
        """Starts a command in the background.  `stdin`, or a terminal, lets you write to it."""
        return Process(finish(self._inner.spawn(command, stdin=stdin, **options)))

    def process(self, process_id: int) -> Process:
        """Returns the process with an id from `processes` or from `spawn`."""
        return Process(finish(self._inner.process(process_id)))

    @contextmanager
    def watch(
        self, path: FilePath = ".", *, recursive: bool = False, user: str | None = None
    ) -> Iterator[Iterator[Change]]:
        """Gives an iterator over each change in a directory from the start of the block."""
        watching = self._inner.watch(path, recursive=recursive, user=user)
        changes = finish(watching.__aenter__())
        try:
            yield iterate(changes)
        finally:
            finish(watching.__aexit__(None, None, None))

    def __enter__(self) -> "Self":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @classmethod
    def _around(cls, inner: AsyncWorkspace) -> "Self":
        workspace = cls.__new__(cls)
        workspace._inner = inner
        return workspace
