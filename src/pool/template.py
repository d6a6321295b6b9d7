"""The Python side of a pool's template, which start.py runs.  template.h gives the design."""

import _thread
import atexit
import gc
import io
import os
import sys

ORDER_FD = 3
FILE = sys._getframe().f_code.co_filename
LIBRARY = os.path.join(os.path.dirname(FILE), "sbx-fork.so")

# The modules that were loaded before the fork, by name.  The entry None makes a cycle, which keeps
# them all from being freed once the collector is frozen.
inherited = {}  # type: dict[str | None, object]
inherited_count = 0  # the length of sys.modules at the fork
c_exit = os._exit  # run_template() replaces it with the C library's exit()


def read(path: str) -> str:
    with open(path, errors="replace") as file:
        return file.read()


def find_obstacle(old_temporary_files: "list[str]") -> "str | None":
    """Returns what the preloads have left that a forked child would lack or would share."""
    # Some libraries, such as OpenBLAS, stop their threads at a fork and start them again on demand.
    child = os.fork()
    if not child:
        os._exit(0)
    os.waitpid(child, 0)

    # jemalloc works as well without its background thread.
    threads = [read("/proc/self/task/" + name + "/comm") for name in os.listdir("/proc/self/task")]
    if len(threads) - threads.count("jemalloc_bg_thd\n") > 1:
        return "a thread"
    if sum(name.isdigit() for name in os.listdir("/proc")) > 1:
        return "a process"
    if len(os.listdir("/proc/self/fd")) > ORDER_FD + 2:  # the listing has its own descriptor
        return "an open file"
    # The flag "sh" is on each shared mapping that is writable, or can be made so.
    lines = read("/proc/self/smaps").splitlines()
    if any(line.startswith("VmFlags:") and "sh" in line.split() for line in lines):
        return "shared memory"
    if list_temporary_files() != old_temporary_files:
        return "a temporary file"
    return None


def list_temporary_files() -> "list[str]":
    return sorted(os.listdir("/tmp") + os.listdir("/dev/shm"))


def load_functions() -> tuple:  # type: ignore[type-arg]
    """Returns the C functions for before, during and after a fork, and exit().

    The script finds no module loaded that it would not find in a new interpreter.
    """
    loaded = set(sys.modules)
    import ctypes

    for name in set(sys.modules) - loaded:
        del sys.modules[name]
    python, library = ctypes.pythonapi, ctypes.PyDLL(LIBRARY)
    return python.PyOS_BeforeFork, library.sbx_serve_forks, python.PyOS_AfterFork_Child, python.exit


def has_finalizers() -> bool:
    """Returns whether an object that the script has made, such as an open file, has a finalizer."""
    made = gc.get_objects()
    kinds = {kind for kind in set(map(type, made)) if hasattr(kind, "__del__")}
    return bool(kinds) and any(
        type(item) in kinds and not is_finished_stream(item) for item in made
    )


def is_finished_stream(item: object) -> bool:
    """Returns whether `item` is a file that is closed, or one that the shutdown flushes anyway."""
    if not isinstance(item, io.IOBase):
        return False
    for stream in sys.__stdout__, sys.__stderr__:
        buffer = getattr(stream, "buffer", None)
        if item is stream or item is buffer or item is getattr(buffer, "raw", None):
            return True
    return item.closed


def has_succeeded() -> bool:
    """Returns whether the script has run to its last line, so that the exit status is 0.

    Python sets `sys.last_value` for an uncaught exception.  It removes two names from __main__ when
    the script returns, but most releases start the shutdown before that for SystemExit.
    """
    names = vars(sys.modules["__main__"]).keys()
    return (
        not hasattr(sys, "last_value")
        and names.isdisjoint(("__file__", "__cached__"))
        and names >= {"__name__", "__doc__", "__loader__", "__spec__", "__builtins__"}
    )


def can_detect_success() -> bool:
    """Returns whether has_succeeded() notices SystemExit in this Python, by trying it."""
    argv = [sys.executable, "-IS", FILE]  # which runs the end of this file
    return os.spawnv(os.P_WAIT, sys.executable, argv) == 0


def exit_after_success() -> None:
    """Frees the script's own modules and objects, and calls the C library's exit(0).

    That call flushes C's streams and runs C's exit handlers.
    """
    for stream in sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__:
        stream.flush()  # type: ignore[union-attr]
    while len(sys.modules) > inherited_count:
        sys.modules.popitem()  # which takes the newest
    del sys.modules["__main__"]
    gc.collect()
    c_exit(0)


def shorten_shutdown(detects_success: bool) -> None:
    """Keeps the shutdown from freeing what was inherited, unless the script could notice.

    Freeing that copies nearly every page of the template, and takes longer than most scripts.  But
    an object with a finalizer may be reachable from an inherited module, and then all is freed.
    """
    try:
        if sys._getframe().f_back or _thread._count() or has_finalizers():
            gc.unfreeze()
            return
        if detects_success and has_succeeded():
            exit_after_success()
        for name in inherited:
            sys.modules.pop(name, None)  # type: ignore[arg-type]
    except Exception:  # noqa: BLE001 (a script may have closed or replaced anything)
        gc.unfreeze()


def renew_main() -> None:
    """Replaces __main__ with a copy that is not frozen, so that the shutdown collects it."""
    main = type(sys)("__main__")
    vars(main).update(vars(sys.modules["__main__"]))
    sys.modules["__main__"] = main


def reseed() -> None:
    """Seeds the global generators that do not, as `random` does, notice a fork."""
    if "numpy.random" in sys.modules:
        sys.modules["numpy.random"].seed()
    if "torch" in sys.modules:
        sys.modules["torch"].default_generator.seed()


def refuse(reason: str) -> None:
    os.write(ORDER_FD, b"!" + reason.encode(errors="replace"))
    os._exit(0)


def run_template(import_preloads) -> None:  # type: ignore[no-untyped-def]
    """Calls `import_preloads` and serves forks.  Returns only in each child, in its own sandbox."""
    global c_exit, inherited_count

    # Exit handlers run in reverse order: these are the last, and a script's tracer sees none.
    atexit.register(shorten_shutdown, can_detect_success())
    atexit.register(sys.settrace, None)
    atexit.register(sys.setprofile, None)

    temporary_files = list_temporary_files()
    import_preloads()
    try:
        before_fork, serve_forks, after_fork, c_exit = load_functions()
        obstacle = find_obstacle(temporary_files)
    except (ImportError, AttributeError, OSError) as error:
        refuse("this Python cannot load the library that forks it: " + str(error))
    if obstacle:
        refuse("a preloaded module has left " + obstacle)

    inherited_count = len(sys.modules)
    inherited.update(sys.modules)
    for name in "__main__", "builtins", "sys":
        del inherited[name]
    inherited[None] = inherited
    gc.collect()
    gc.freeze()  # a child's collector then touches, and so copies, none of these objects
    renew_main()

    before_fork()
    os.write(ORDER_FD, b".")
    serve_forks()
    after_fork()
    reseed()


if __name__ == "__main__":
    atexit.register(lambda: os._exit(1 if has_succeeded() else 0))
    raise SystemExit(2)
