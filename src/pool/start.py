"""Imports a pool's preloads, and waits for a request.  language.h describes the waiting.

Python is started as `python3 -u SCRIPT`, and imports this file as `sitecustomize` before it opens
SCRIPT.  So Python itself runs the script and shuts down, with no frame of this file on the stack.
This file works with whatever Python 3 an image has.
"""

import os
import sys

READY_FD = 3
HERE = os.path.dirname(__file__)


def hide_from_script() -> None:
    """Undoes the setting that made Python import this file."""
    sys.path.remove(HERE)
    sys.path_importer_cache.pop(HERE, None)
    del sys.modules[__name__]
    others = os.environ["PYTHONPATH"].partition(":")[2]
    if others:
        os.environ["PYTHONPATH"] = others
    else:
        del os.environ["PYTHONPATH"]


def check_interpreter() -> None:
    """Fails if the search of PATH has passed over a broken link, as a virtualenv may have."""
    for directory in os.environ.get("PATH", "").split(":"):
        path = os.path.join(directory, "python3")
        if os.path.exists(path):
            return
        if os.path.islink(path):
            raise FileNotFoundError(
                path + " leads to " + os.path.realpath(path) + ", which is not in the sandbox;"
                " share that Python's directory with --ro-bind"
            )


def import_preloads() -> None:
    directory = os.path.dirname(os.path.abspath(sys.argv[0]))
    sys.path.insert(0, directory)
    for name in os.environ.pop("SBX_PRELOAD", "").split():
        __import__(name)
    if directory in sys.path:
        sys.path.remove(directory)  # Python adds it again before it runs the script
    sys.stdout.flush()
    sys.stderr.flush()


def prepare() -> None:
    template_file = os.environ.pop("SBX_TEMPLATE", None)
    check_interpreter()
    if not template_file:
        import_preloads()
        return
    with open(template_file) as file:
        code = compile(file.read(), template_file, "exec")
    scope = {"__name__": "template"}  # type: dict[str, object]
    exec(code, scope)  # noqa: S102
    scope["run_template"](import_preloads)  # type: ignore[operator]


def buffer_output() -> None:
    """Gives stdout and stderr the buffers that they have without `-u`."""
    for name, fd in ("stdout", 1), ("stderr", 2):
        old = getattr(sys, "__" + name + "__")
        new = open(fd, "w", encoding=old.encoding, errors=old.errors, closefd=False)  # noqa: SIM115
        new.reconfigure(line_buffering=fd == 2)
        new.buffer.raw.name = old.name  # type: ignore[attr-defined]
        if getattr(sys, name) is old:
            setattr(sys, name, new)
        setattr(sys, "__" + name + "__", new)


def wait_for_request() -> None:
    os.write(READY_FD, b".")
    byte = os.read(READY_FD, 1)
    if not byte:
        os._exit(1)
    if byte == b"b" and not os.environ.get("PYTHONUNBUFFERED"):
        buffer_output()
    os.close(READY_FD)
    # A preload has looked into the script's directory before the request's files came.
    sys.path_importer_cache.pop(os.path.dirname(os.path.abspath(sys.argv[0])), None)


hide_from_script()
try:
    import sitecustomize  # type: ignore[import-not-found]  # noqa: F401 (the image's own)
finally:  # `site` gets the exception of that import, as it would without this file
    try:
        prepare()
    except BaseException as error:  # noqa: BLE001 (`site` would go on after most)
        print(type(error).__name__ + ":", error, file=sys.stderr, flush=True)
        os._exit(1)
    wait_for_request()
