"""Runs Python cells inside a workspace, as a notebook does.  Needs Python 3.8 and no package.

docs/cells.md describes the exchange on descriptor 3.
"""

from __future__ import annotations  # noqa: I001

import __future__

import ast
import binascii
import builtins
import importlib.machinery
import io
import json
import linecache
import os
import re
import signal
import site
import sys
import threading
import traceback
import types
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager, suppress

TYPE_CHECKING = False  # importing typing would slow the start
if TYPE_CHECKING:
    import asyncio
    from typing import Any

MAX_LINE_BYTES = 16 << 20
MAX_EXCEPTION_CHARACTERS = 500_000  # three such fields fit in a line, however they are escaped
CO_COROUTINE = 0x80

REPR_METHODS = {
    "text/html": "_repr_html_",
    "text/markdown": "_repr_markdown_",
    "text/latex": "_repr_latex_",
    "image/svg+xml": "_repr_svg_",
    "image/png": "_repr_png_",
    "image/jpeg": "_repr_jpeg_",
    "application/pdf": "_repr_pdf_",
    "application/json": "_repr_json_",
    "application/javascript": "_repr_javascript_",
}


class Interrupts:
    """Turns SIGINT into KeyboardInterrupt, but only while a cell's code can take it."""

    def __init__(self) -> None:
        self.allowed = False
        self._missed = False
        self.install()

    def install(self) -> None:
        """Installs the handler, which a cell may have replaced."""
        signal.signal(signal.SIGINT, self._handle)

    @contextmanager
    def deferred(self) -> Iterator[None]:
        """Delays a KeyboardInterrupt until the end of the block."""
        if not self.allowed or threading.current_thread() is not threading.main_thread():
            yield
            return
        self._missed = self.allowed = False
        try:
            yield
        finally:
            self.allowed = True
        if self._missed:
            raise KeyboardInterrupt

    def _handle(self, *_: object) -> None:
        if self.allowed:
            raise KeyboardInterrupt
        self._missed = True


class Channel:
    """The socket to the supervisor.  A forked child has none."""

    def __init__(self) -> None:
        self.fd = os.dup(3)  # the copy is close-on-exec
        os.close(3)
        os.register_at_fork(after_in_child=self._close)
        self._lock = threading.RLock()
        self._flush_c_streams: Callable[[None], object] = lambda _: None
        with suppress(ImportError, OSError):
            import ctypes

            self._flush_c_streams = ctypes.CDLL(None).fflush

    def read_cell(self) -> tuple[list[bytes], bytes] | None:
        """Returns the next cell's variables and code, or None at end of file."""
        received = bytearray()
        while piece := os.read(self.fd, 1 << 16):
            received += piece
            if piece.endswith(b"\0"):
                count, *strings, _ = bytes(received).split(b"\0")
                if len(strings) > int(count):
                    return strings[:-1], strings[-1]
        return None

    def flush_streams(self) -> None:
        """Flushes stdout and stderr, both Python's and the C library's."""
        for stream in sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__:
            with suppress(Exception):  # a cell may have closed or replaced the stream
                stream.flush()  # type: ignore[union-attr]
        self._flush_c_streams(None)

    def send(self, event: str, **fields: object) -> None:
        """Writes one event, after all output so far."""
        line = json.dumps({"event": event, **fields}, ensure_ascii=False).encode(errors="replace")
        if len(line) >= MAX_LINE_BYTES:
            self.send(event, data={"text/plain": f"[{len(line)} bytes are too many to display]"})
            return
        self.flush_streams()
        with interrupts.deferred(), self._lock:
            rest = memoryview(line + b"\n")
            while rest and self.fd >= 0:
                rest = rest[os.write(self.fd, rest) :]

    def _close(self) -> None:
        if self.fd >= 0:
            os.close(self.fd)
        self.fd, self._lock = -1, threading.RLock()


def as_text(value: object) -> str:
    """Returns a value as an event carries it: bytes as base64, other non-strings as JSON."""
    if isinstance(value, (bytes, bytearray)):
        return binascii.b2a_base64(value, newline=False).decode()
    text = value if isinstance(value, str) else json.dumps(value, default=str)
    return text.replace("\0", "\ufffd")


def call_repr(value: object, method: str, **arguments: None) -> Any:
    """Returns what one of a value's _repr_*_ methods gives, without its metadata, or None."""
    if not callable(getattr(type(value), method, None)):
        return None
    try:
        shown = getattr(value, method)(**arguments)
    except NotImplementedError:
        return None
    except Exception as error:  # noqa: BLE001
        print(describe(error)["traceback"], end="", file=sys.stderr)
        return None
    return shown[0] if isinstance(shown, tuple) and len(shown) == 2 else shown


def is_figure(value: object) -> bool:
    """Returns whether a value is a Matplotlib figure."""
    return isinstance(value, getattr(sys.modules.get("matplotlib.figure"), "Figure", ()))


def represent(value: Any) -> dict[str, str]:
    """Returns a value's representations, by MIME type."""
    data = dict(call_repr(value, "_repr_mimebundle_", include=None, exclude=None) or {})
    if is_figure(value):
        image = io.BytesIO()
        value.savefig(image, format="png", bbox_inches="tight")
        data["image/png"] = image.getvalue()
    for kind, method in REPR_METHODS.items():
        if kind not in data:
            data[kind] = call_repr(value, method)
    if "text/plain" not in data:
        data["text/plain"] = repr(value)
    return {as_text(kind): as_text(shown) for kind, shown in data.items() if shown is not None}


def display(*values: Any, raw: bool = False, **_: object) -> None:
    """Shows values among the cell's results.  With `raw`, each is a dict by MIME type."""
    for value in values:
        data = {as_text(k): as_text(v) for k, v in value.items()} if raw else represent(value)
        channel.send("display", data=data)


def show_figures(*_: object, **__: object) -> None:
    """Displays and closes each open figure of pyplot."""
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        for figure in map(pyplot.figure, pyplot.get_fignums()):
            pyplot.close(figure)
            if figure.axes or figure.images or figure.texts or figure.artists:
                display(figure)


def adapt_pyplot(pyplot: Any) -> None:
    """Makes show() display figures, whichever backend the cell selects."""

    def show_figure(figure: object, *_: object, **__: object) -> None:
        pyplot.close(figure)
        display(figure)

    pyplot.show, pyplot.Figure.show = show_figures, show_figure


def adapt_ipython(module: Any) -> None:
    """Replaces IPython's display(), which only prints where IPython is not the interpreter."""
    module.display = display


def adapt_pandas(pandas: Any) -> None:
    """Shows as many columns as in a notebook, instead of those that fit a terminal."""
    pandas.set_option("display.max_columns", 20)


class Adapters:
    """An entry of sys.meta_path that adapts some modules right after their import."""

    BY_MODULE = types.MappingProxyType(
        {
            "matplotlib.pyplot": adapt_pyplot,
            "IPython.core.display": adapt_ipython,
            "IPython.core.display_functions": adapt_ipython,
            "pandas": adapt_pandas,
        }
    )

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        """Returns the usual spec of an adapted module, with a loader that also adapts it."""
        if name not in self.BY_MODULE:
            return None
        spec: Any = importlib.machinery.PathFinder.find_spec(name, path, target)
        if not spec or not isinstance(spec.loader, importlib.machinery.SourceFileLoader):
            return None
        execute = spec.loader.exec_module

        def execute_and_adapt(module: types.ModuleType) -> None:
            execute(module)
            with suppress(AttributeError):  # a module of the user's with the same name
                self.BY_MODULE[name](module)

        spec.loader.exec_module = execute_and_adapt  # type: ignore[method-assign]
        return spec


def describe(error: BaseException) -> dict[str, str]:
    """Returns the fields of an `exception` event.  The traceback starts at the cell's code."""
    report = traceback.TracebackException.from_exception(error)
    while report.stack and not report.stack[0].filename.startswith("<cell "):
        del report.stack[0]
    report.stack[:] = [frame for frame in report.stack if frame.filename != __file__]
    fields = {"name": type(error).__name__, "value": "", "traceback": "".join(report.format())}
    with suppress(Exception):
        fields["value"] = str(error)
    return {key: as_text(text[-MAX_EXCEPTION_CHARACTERS:]) for key, text in fields.items()}


def translate_magic(line: str) -> str | None:
    """Returns Python for a notebook's `!COMMAND`, `%pip` or `%matplotlib` line, or else None."""
    match = re.fullmatch(r"(\s*)(!|%pip\b|%matplotlib\b)(.*)", line)
    if not match:
        return None
    indent, magic, rest = match.groups()
    if magic == "%matplotlib":
        return f"{indent}pass"
    command = rest if magic == "!" else f"'{sys.executable}' -m pip{rest}"
    return f"{indent}_exit_code = __import__('subprocess').call({command!r}, shell=True)"


def parse(lines: list[str], name: str) -> ast.Module:
    """Parses a cell.  Translates magics in `lines` where the parser stops, so never in a string."""
    while True:
        try:
            return ast.parse("\n".join(lines), name)
        except SyntaxError as error:
            index = min(error.lineno or 1, len(lines)) - 1
            if (translated := translate_magic(lines[index])) is None:
                raise
            lines[index] = translated


class EventLoop:
    """The loop of cells that use `await`.  Its tasks also run between cells."""

    def __init__(self) -> None:
        import asyncio

        self._asyncio, self._loop = asyncio, asyncio.new_event_loop()
        self._plain_run = asyncio.run
        asyncio.run = self._run_nested  # type: ignore[assignment]

    def run(self, coroutine: Coroutine[Any, Any, object]) -> object:
        """Returns a coroutine's result.  An interrupt cancels the coroutine."""
        if self._loop.is_closed():
            self._loop = self._asyncio.new_event_loop()
        self._asyncio.set_event_loop(self._loop)
        task: asyncio.Task[object] = self._loop.create_task(coroutine)
        try:
            return self._loop.run_until_complete(task)
        finally:
            if task.cancel():
                self._loop.run_until_complete(self._asyncio.wait([task]))

    def run_until_readable(self, fd: int) -> None:
        """Runs the tasks that cells have left, until `fd` has input."""
        with suppress(RuntimeError, SystemExit, KeyboardInterrupt):  # a closed loop; a task's exit
            self._loop.add_reader(fd, self._loop.stop)
            try:
                self._loop.run_forever()
            finally:
                self._loop.remove_reader(fd)

    def _run_nested(self, *args: Any, **kwargs: Any) -> object:
        """Calls asyncio.run(), also from a cell that uses `await`, whose loop then pauses."""
        if self._asyncio._get_running_loop() is not self._loop:
            return self._plain_run(*args, **kwargs)
        task: Any = self._asyncio.current_task()
        self._asyncio._leave_task(self._loop, task)
        self._asyncio._set_running_loop(None)
        try:
            return self._plain_run(*args, **kwargs)
        finally:
            self._asyncio._set_running_loop(self._loop)
            self._asyncio._enter_task(self._loop, task)


class Interpreter:
    """The state that cells share.  Their globals are those of a new module __main__."""

    def __init__(self) -> None:
        self.loop: EventLoop | None = None
        self._count = 0
        self._flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
        sys.modules["__main__"] = types.ModuleType("__main__")
        self._globals = vars(sys.modules["__main__"])
        self._globals["__builtins__"] = builtins

    def run(self, code: bytes) -> int:
        """Runs a cell, sends its result or its exception, and returns its exit code."""
        self._count += 1
        try:
            try:
                interrupts.allowed = True
                self._run_and_show(code)
            finally:
                interrupts.allowed = False
        except BaseException as error:  # noqa: BLE001
            interrupts.allowed = False
            if isinstance(error, SystemExit) and error.code in (None, 0):
                return 0
            channel.send("exception", **describe(error))
            return 1
        return 0

    def _run_and_show(self, code: bytes) -> None:
        try:
            value = self._evaluate(self._compile(code.decode("utf-8-sig")))
        except KeyboardInterrupt:
            close_figure("all")  # drawing could outlast the time that an interrupted cell has
            raise
        except BaseException:
            with suppress(Exception):
                show_figures()
            raise
        if is_figure(value):
            close_figure(value)
        show_figures()
        if value is not None:
            self._globals["_"] = value
            channel.send("result", data=represent(value))

    def _compile(self, source: str) -> list[types.CodeType]:
        """Returns the code of the statements, and then that of a final expression to be shown."""
        name, lines = f"<cell {self._count}>", re.split(r"\r\n?|\n", source)
        linecache.cache[name] = (len(source), None, [f"{line}\n" for line in lines], name)
        if "import" in source:
            importlib.invalidate_caches()  # a module may be newer than the finders' listings
        tree = parse(lines, name)
        last = tree.body[-1] if tree.body else None
        expression = None
        if isinstance(last, ast.Expr):
            after = lines[(last.end_lineno or 1) - 1].encode()[last.end_col_offset :]
            if not after.lstrip().startswith(b";"):
                expression = ast.Expression(last.value)
                tree.body.pop()
        parts = [compile(tree, name, "exec", self._flags, dont_inherit=True)]
        self._flags |= parts[0].co_flags & __future__.annotations.compiler_flag
        if expression:
            parts.append(compile(expression, name, "eval", self._flags, dont_inherit=True))
        return parts

    def _evaluate(self, parts: list[types.CodeType]) -> object:
        if any(part.co_flags & CO_COROUTINE for part in parts):
            self.loop = self.loop or EventLoop()
            return self.loop.run(self._evaluate_in_loop(parts))
        for part in parts:
            value = eval(part, self._globals)
        return value

    async def _evaluate_in_loop(self, parts: list[types.CodeType]) -> object:
        for part in parts:
            value = eval(part, self._globals)
            if part.co_flags & CO_COROUTINE:
                value = await value
        return value


def close_figure(figure: object) -> None:
    """Closes a figure, or "all", if pyplot is in use."""
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close(figure)


@contextmanager
def variables(assignments: list[bytes]) -> Iterator[None]:
    """Sets each NAME=value in the environment until the end of the block."""
    values = dict(assignment.partition(b"=")[::2] for assignment in assignments)
    before = {name: os.environb.get(name) for name in values}
    os.environb.update(values)
    yield
    for name, value in before.items():
        if value is None:
            os.environb.pop(name, None)
        else:
            os.environb[name] = value


def main() -> None:
    """Runs cells until end of file."""
    for stream in sys.stdout, sys.stderr:
        assert isinstance(stream, io.TextIOWrapper)
        stream.reconfigure(encoding="utf-8", errors="backslashreplace", line_buffering=True)
    sys.argv = [""]
    sys.path[:] = ["", *(path for path in sys.path if path != os.path.dirname(__file__))]
    if site.ENABLE_USER_SITE and site.getusersitepackages() not in sys.path:
        sys.path.append(site.getusersitepackages())  # `pip install --user` may create it later
    sys.meta_path.insert(0, Adapters())
    vars(builtins)["display"] = display
    interpreter = Interpreter()

    channel.send("ready")
    while cell := channel.read_cell():
        with variables(cell[0]):
            exit_code = interpreter.run(cell[1])
        if channel.fd < 0:  # a child that the cell forked has reached the cell's end
            channel.flush_streams()
            os._exit(exit_code)
        interrupts.install()
        channel.send("done", exit_code=exit_code)
        if interpreter.loop:
            interpreter.loop.run_until_readable(channel.fd)
    os._exit(0)  # without waiting for threads that cells have left


interrupts = Interrupts()
channel = Channel()
main()
