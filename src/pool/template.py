"""The Python side of a pool's template, which start.py runs.  template.h gives the design."""

import _thread
import atexit
import gc
import io
import os
import sys

ORDER_FD = 3
LIBRARY = os.path.join(os.path.dirname(sys._getframe().f_code.co_filename), "sbx-fork.so")

# The modules that were loaded before the fork, by name.  The entry None makes a cycle, which keeps
# them all alive once the collector is frozen.
inherited = {}  # type: dict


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
    """Returns the C functions to call before, for and after a fork.  Leaves no module loaded."""
    loaded = set(sys.modules)
    import ctypes

    for name in set(sys.modules) - loaded:
        del sys.modules[name]
    python = ctypes.pythonapi
    return python.PyOS_BeforeFork, ctypes.PyDLL(LIBRARY).sbx_serve_forks, python.PyOS_AfterFork_Child


def has_finalizers() -> bool:
    """Returns whether an object that the script has made, such as an open file, has a finalizer."""
    made = gc.get_objects()
    kinds = {kind for kind in set(map(type, made)) if hasattr(kind, "__del__")}
    return bool(kinds) and any(
        type(item) in kinds and not (isinstance(item, io.IOBase) and item.closed) for item in made
    )


def spare_inherited_modules() -> None:
    """Takes the inherited modules out of Python's shutdown, unless the script could notice.

    Freeing them would copy nearly every page of the template, and takes longer than most scripts.
    An object with a finalizer may be reachable from one of them, and then all must be freed.
    """
    try:
        if sys._getframe().f_back or _thread._count() or has_finalizers():
            gc.unfreeze()
            return
        for name in inherited:
            sys.modules.pop(name, None)
    except Exception:  # noqa: BLE001 (a script may have replaced anything)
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
    # Exit handlers run in reverse order: these are the last, and a script's tracer sees none.
    atexit.register(spare_inherited_modules)
    atexit.register(sys.settrace, None)
    atexit.register(sys.setprofile, None)

    temporary_files = list_temporary_files()
    import_preloads()
    try:
        before_fork, serve_forks, after_fork = load_functions()
        obstacle = find_obstacle(temporary_files)
    except (ImportError, AttributeError, OSError) as error:
        refuse("this Python cannot load the library that forks it: " + str(error))
    if obstacle:
        refuse("a preloaded module has left " + obstacle)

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
