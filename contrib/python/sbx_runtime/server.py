"""Starts a private `sbx-runtime serve`, which ends when the process that started it ends."""

import os
import shutil
import subprocess
import tempfile
import threading
import weakref
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path


class SandboxError(RuntimeError):
    """The server could not be started or reached.  Sandboxed code never causes this error."""


def default_runtime() -> str:
    """Returns the runtime to start: $SBX_RUNTIME, or else sbx-runtime."""
    return os.environ.get("SBX_RUNTIME") or "sbx-runtime"


def _stop(process: "subprocess.Popen[bytes]", directory: Path, owner_pid: int) -> None:
    if os.getpid() == owner_pid:  # a forked child must not stop its parent's server
        process.terminate()
        process.communicate()
        shutil.rmtree(directory, ignore_errors=True)


class PrivateServer:
    """Runs `COMMAND serve OPTIONS` from the first call of `socket()` until `stop()`."""

    def __init__(self, command: Sequence[str], options: Sequence[str]) -> None:
        self._argv = [*command, "serve", *options]
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._socket = Path()
        self._stop: weakref.finalize[..., PrivateServer] | None = None

    def socket(self) -> Path:
        """Returns the path of the server's socket, after starting a server if none is running."""
        with self._lock:
            if self._process is None or self._process.poll() is not None:
                self._end()
                try:
                    self._start()
                except BaseException:
                    self._end()
                    raise
            return self._socket

    def stop(self) -> None:
        """Stops the server, and returns once its sandboxes are gone."""
        with self._lock:
            self._end()

    def _end(self) -> None:
        if self._stop:
            self._stop()
        self._process = None

    def _start(self) -> None:
        directory = Path(tempfile.mkdtemp(prefix="sbx-"))
        self._socket, log = directory / "socket", directory / "log"
        try:
            with log.open("wb") as errors:
                self._process = subprocess.Popen(
                    [*self._argv, "--until-eof", "--socket", self._socket],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.DEVNULL,
                    stderr=errors,
                    start_new_session=True,  # keeps Ctrl-C in a notebook or REPL from the server
                )
        except OSError as error:
            shutil.rmtree(directory)
            raise SandboxError(
                f"cannot run {self._argv[0]}: {error.strerror}; "
                "install sbx-runtime, or set SBX_RUNTIME to its path"
            ) from error
        self._stop = weakref.finalize(self, _stop, self._process, directory, os.getpid())

        # wait() is the pause between checks.  It returns only if the server has ended.
        while not self._socket.exists():
            with suppress(subprocess.TimeoutExpired):
                status = self._process.wait(0.005)
                cause = log.read_text(errors="replace").strip()
                raise SandboxError(cause or f"the server ended with status {status}")
