"""Serves E2B's API, SandboxFusion's /run_code, /v1/run and MCP on one HTTP port.

The key is $SBX_API_KEY.  Without that or --keys, the server makes a key and shows it.
"""

import argparse
import gc
import logging
import os
import resource
import secrets
import signal
import socket
import sys
from contextlib import AsyncExitStack
from pathlib import Path

import uvicorn
import uvloop

from .. import SandboxError
from ..server import default_runtime
from .admission import RunQueue
from .app import App
from .connection import Connection, listen
from .exchange import Server
from .metrics import Metrics
from .pool import Pool
from .serve import PrivateServe
from .tenants import Tenants
from .workspaces import Workspaces

_JOBS_FOR_EACH_CPU = 4  # as in `serve`
_SHUTDOWN_SECONDS = 5

_logger = logging.getLogger(__name__)


def _address(text: str) -> tuple[str, int]:
    host, _, port = text.rpartition(":")
    if not port.isdecimal() or int(port) > 65535:
        raise argparse.ArgumentTypeError("expected [ADDRESS:]PORT, such as 127.0.0.1:8700")
    return host.strip("[]") or "127.0.0.1", int(port)


def _count(text: str) -> int:
    if not text.isdecimal() or not 1 <= int(text) <= 1_000_000:
        raise argparse.ArgumentTypeError("expected a whole number from 1 to 1000000")
    return int(text)


def _parse_arguments() -> tuple[argparse.Namespace, list[str]]:
    parser = argparse.ArgumentParser(
        prog="sbx-api",
        description=__doc__,
        epilog="Other options, such as --allow and --preload, go to `sbx-runtime serve`.",
        allow_abbrev=False,
    )

    def add(name: str, value: str, meaning: str, **keywords: object) -> None:
        meaning += " (default %(default)s)" if "default" in keywords else ""
        parser.add_argument(*name.split(), metavar=value, help=meaning, **keywords)  # type: ignore[arg-type]

    jobs = _JOBS_FOR_EACH_CPU * len(os.sched_getaffinity(0))
    add("--listen", "[ADDRESS:]PORT", "where to listen", type=_address, default="127.0.0.1:8700")
    add("--keys", "FILE", "tenants, with their keys and quotas", type=Path)
    add("--socket", "PATH", "use this `serve` instead of starting one")
    add("--profile", "NAME", "start `serve` under this profile")
    add("--state-dir", "DIR", "for the socket of `serve` and a key that was made", type=Path)
    add("-j --jobs", "N", "runs at once", type=_count, default=jobs)
    add("--queue-timeout", "SECONDS", "how long a run may wait", type=_count, default=60)
    add("--client-timeout", "SECONDS", "how long a client may stall", type=_count, default=60)
    add("--domain", "NAME[:PORT]", "the domain in the host names of sandboxes' ports")
    add("--tls-cert", "FILE", "serve HTTPS with this certificate chain")
    add("--tls-key", "FILE", "the certificate's key")
    parser.add_argument(
        "--public-ports", action="store_true", help="let sandboxes' ports be reached with no token"
    )
    arguments, options = parser.parse_known_args()
    if arguments.socket and (options or arguments.profile):
        parser.error(f"with --socket, give {[*options, '--profile'][0]} to that server")
    if arguments.tls_key and not arguments.tls_cert:
        parser.error("--tls-key needs --tls-cert")
    return arguments, options


def _make_state_dir(given: Path | None, port: int) -> Path:
    base = "/run" if os.geteuid() == 0 else os.environ.get("XDG_RUNTIME_DIR")
    if given is None:
        given = Path(base or Path.home() / ".local/state", "sbx-api", str(port))
    given.mkdir(mode=0o700, parents=True, exist_ok=True)
    return given.absolute()


def _make_key(state_dir: Path) -> str:
    """Returns the key that an earlier start made, or a new one in the form that E2B's SDKs need."""
    path = state_dir / "key"
    if not path.exists():
        path.touch(0o600)
        path.write_text(f"e2b_{secrets.token_hex(20)}\n")
    key = path.read_text().strip()
    _logger.info("SBX_API_KEY is not set, so the key is %s", key)
    return key


def _load_tenants(arguments: argparse.Namespace, port: int) -> Tenants:
    # The variable is removed, so that it reaches no process that this one starts.
    key = os.environ.pop("SBX_API_KEY", "").strip()
    if key and arguments.keys:
        raise SandboxError("use either SBX_API_KEY or --keys, not both")
    try:
        if arguments.keys:
            return Tenants.from_file(arguments.keys)
        return Tenants.from_key(key or _make_key(_make_state_dir(arguments.state_dir, port)))
    except ValueError as error:
        raise SandboxError(f"{arguments.keys or 'SBX_API_KEY'}: {error}") from None


def _configure(arguments: argparse.Namespace, server: Server) -> uvicorn.Config:
    config = uvicorn.Config(
        App(server),
        http=Connection,
        ws="none",
        lifespan="off",
        log_config=None,
        log_level="error",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        date_header=False,
        timeout_keep_alive=arguments.client_timeout,
        timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
        ssl_certfile=arguments.tls_cert,
        ssl_keyfile=arguments.tls_key,
    )
    try:
        config.load()
    except OSError as error:
        raise SandboxError(f"--tls-cert, --tls-key: {error}") from None
    return config


async def _serve(arguments: argparse.Namespace, options: list[str], bound: socket.socket) -> None:
    host, port = bound.getsockname()[:2]
    tenants, metrics = _load_tenants(arguments, port), Metrics()
    path = arguments.socket or str(_make_state_dir(arguments.state_dir, port) / "socket")
    server = Server(
        tenants=tenants,
        pool=Pool(path, RunQueue(arguments.jobs, arguments.queue_timeout), metrics),
        workspaces=Workspaces(path),
        metrics=metrics,
        client_timeout=arguments.client_timeout,
        domain=arguments.domain or f"localhost:{port}",
        public_ports=arguments.public_ports,
    )
    config = _configure(arguments, server)
    gc.freeze()  # keeps the imported modules out of every later collection

    async with AsyncExitStack() as stack:
        if not arguments.socket:
            profile = ["--profile", arguments.profile] if arguments.profile else []
            # Every workspace gets an expiry, which may be further off than the idle timeout.
            options = ["--idle-timeout=none", *options, f"--jobs={arguments.jobs}"]
            if not any(word.partition("=")[0] == "--template" for word in options):
                options.append("--template=*")
            serve = PrivateServe([default_runtime(), *profile], options, path)
            await stack.enter_async_context(serve.running())
        scheme = "https" if arguments.tls_cert else "http"
        _logger.info("listening on %s://%s:%d", scheme, f"[{host}]" if ":" in host else host, port)
        # uvicorn raises the signal again once it has shut down, and `serve` is still to be stopped.
        for number in signal.SIGINT, signal.SIGTERM:
            signal.signal(number, lambda *_: None)
        await uvicorn.Server(config).serve([bound])


def main() -> None:
    """Runs the `sbx-api` command."""
    arguments, options = _parse_arguments()
    logging.basicConfig(format="sbx-api: %(message)s")
    _logger.setLevel(logging.INFO)
    logging.getLogger("python_multipart").setLevel(logging.CRITICAL)  # logs clients' mistakes
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    try:
        with listen(arguments.listen, arguments.client_timeout) as bound:
            uvloop.run(_serve(arguments, options, bound))
    except (SandboxError, OSError) as error:
        sys.exit(f"sbx-api: {error}")
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
