"""start.py SCRIPT MODULE...: imports the modules, waits for a request, and runs SCRIPT.

SCRIPT runs as under `python3 SCRIPT`; language.h describes the waiting.  This file imports only
what is built in or loaded already, and works with whatever Python 3 an image has.
"""

import _imp
import _io
import _signal  # type: ignore[import-not-found]
import _thread
import _warnings
import atexit
import gc
import os
import sys
from os import _exit, getpid, kill  # a script may replace those in the module
from time import sleep

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, FrameType

READY_FD = 3
COMMAND = getpid()


def make_main(path: str) -> "dict[str, object]":
    main = type(sys)("__main__")
    vars(main).update(
        __annotations__={},
        __builtins__=sys.modules["builtins"],
        __cached__=None,
        __file__=path,
        __loader__=type(globals()["__loader__"])("__main__", path),
    )
    sys.modules["__main__"] = main
    return vars(main)


def compile_script(source: bytes, path: str) -> "CodeType":
    """Compiles the script, without compile() if possible.

    The first call of compile() creates the syntax tree classes, a tenth of Python's start-up time.
    exec() needs none of them, so this intercepts the code that exec() is about to run.  Only
    compile() can name the file in an error or a warning, so a script with either falls back to it.
    """
    scope: dict[str, object] = {}
    found = []

    def intercept(frame: "FrameType", _event: str, _value: object) -> None:
        if frame.f_globals is scope:
            found.append(frame.f_code)
            raise InterruptedError

    filters = sys.modules.get("warnings", _warnings).filters
    filters.insert(0, ("error", None, Warning, None, 0))
    sys.setprofile(intercept)
    try:
        exec(source, scope)  # noqa: S102
    except Exception:  # noqa: BLE001, S110
        pass
    sys.setprofile(None)
    del filters[0]
    if not found:
        return compile(source, path, "exec")
    _imp._fix_co_filename(found[0], path)  # type: ignore[attr-defined, unused-ignore]
    return found[0]


def wait_for_request() -> None:
    compile_script(b"print(0)", "")  # a first call is slow
    sys.stdout.flush()
    sys.stderr.flush()
    gc.freeze()  # the collector then lists, and walks, only what the script makes
    os.write(READY_FD, b".")
    if not os.read(READY_FD, 1):
        _exit(1)
    os.close(READY_FD)
    sys.path_importer_cache.pop(sys.path[0], None)  # the request's files have come since


def print_uncaught(error: BaseException) -> None:
    """Reports an uncaught exception as Python does, without this file's frames."""
    trace = error.__traceback__
    while trace and trace.tb_frame.f_globals is globals():
        trace = trace.tb_next
    error.__traceback__ = trace
    sys.last_type, sys.last_value, sys.last_traceback = type(error), error, trace
    sys.excepthook(type(error), error, trace)


def finalizer_is_due() -> bool:
    """Returns whether an object of the script's, such as an open file, needs finalizing."""
    made = gc.get_objects()
    kinds = {kind for kind in set(map(type, made)) if hasattr(kind, "__del__")}
    return bool(kinds) and any(
        type(item) in kinds and not (isinstance(item, _io._IOBase) and item.closed) for item in made
    )


def leave_early(status: int) -> None:
    """Exits without Python's shutdown, or returns if the script could notice the difference.

    Freeing every module takes longer than most scripts do.  So does the kernel's freeing of this
    process's memory, and SIGURG lets pid 1 skip waiting for that: see kernel/reaper.h.
    """
    if _thread._count():
        return
    atexit._run_exitfuncs()
    try:
        if finalizer_is_due():
            return
        sys.stdout.flush()
        sys.stderr.flush()
        if status == 0 and getpid() == COMMAND:
            kill(1, _signal.SIGURG)
            sleep(0.01)  # yields the CPU to pid 1
    except Exception:  # noqa: BLE001 (the normal shutdown handles the error)
        return
    _exit(status)


script, preloads = os.path.abspath(sys.argv[1]), sys.argv[2:]
sys.argv[:] = sys.argv[1:2]
sys.path[0] = os.path.dirname(script)
namespace = make_main(script)
for name in preloads:
    __import__(name)
wait_for_request()

with open(script, "rb", buffering=0) as file:
    source = file.read()
status = 0
try:
    exec(compile_script(source, script), namespace)  # noqa: S102
except SystemExit as ending:
    if ending.code is not None and type(ending.code) is not int:
        gc.unfreeze()
        raise
    status = (ending.code or 0) & 0xFF
except KeyboardInterrupt as interrupt:
    print_uncaught(interrupt)
    sys.excepthook = lambda *_: None
    gc.unfreeze()
    raise  # so that Python ends by SIGINT
except BaseException as error:  # noqa: BLE001
    print_uncaught(error)
    status = 1
del namespace, file
leave_early(status)
gc.unfreeze()
raise SystemExit(status)
