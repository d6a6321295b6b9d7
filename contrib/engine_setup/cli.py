"""The command line of setup-engines.

All changes are planned before any is made, so a Refusal leaves every file unchanged.
"""

import argparse
import os
import re
import shutil
import sys
from pathlib import Path

from . import containerd, docker, podman
from .files import Change, Refusal, Runtimes

ENGINES = {"docker": docker, "podman": podman, "containerd": containerd}


def profile_name(text: str) -> str:
    """Returns `text` if it is a valid profile name.  This is an argparse type."""
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]*", text):
        raise argparse.ArgumentTypeError("use lower-case letters, digits, - and _")
    return text


def parse_arguments() -> argparse.Namespace:
    """Returns the options on the command line."""
    parser = argparse.ArgumentParser(
        description='Registers sbx-runtime as "sbx" and "sbx-build" with the installed engines, '
        "and keeps the rest of their configuration."
    )
    add = parser.add_argument
    add("-n", "--dry-run", action="store_true", help="show the change, and do not make it")
    add("--undo", action="store_true", help="remove what this program registered")
    add(
        "--profile",
        action="append",
        default=[],
        type=profile_name,
        metavar="NAME",
        help="also register sbx-NAME; repeat it for every such profile that is to stay",
    )
    add("--engine", action="append", choices=ENGINES, help="only this engine, installed or not")
    add("--runtime", metavar="FILE", help="default: sbx-runtime on PATH")
    add("--etc", type=Path, default=Path("/etc"), metavar="DIR", help="default: /etc")
    return parser.parse_args()


def find_program(name: str) -> str | None:
    """Returns a program's path, or None.  Also searches /usr/sbin, which a user's PATH may lack."""
    return shutil.which(name, path=os.pathsep.join([*os.get_exec_path(), "/usr/sbin"]))


def find_runtimes(given: str | None, profiles: list[str]) -> Runtimes:
    """Returns the runtimes to register: sbx, sbx-build, and sbx-NAME for each of `profiles`."""
    found = find_program(given or "sbx-runtime")
    if not found:
        raise Refusal(f'cannot find {given or "sbx-runtime"}; run "make install", or see --runtime')
    program = Path(found).absolute()
    if program.name != "sbx-runtime":
        raise Refusal(f"{program} must be named sbx-runtime, since its name selects the profile")

    runtimes = {"sbx": str(program)}
    for profile in ["build", *profiles]:
        link = f"{program}-{profile}"
        if not os.access(link, os.X_OK):
            raise Refusal(f"{link} is missing; make it with: ln -s sbx-runtime {link}")
        runtimes[f"sbx-{profile}"] = link
    return runtimes


def set_up(options: argparse.Namespace) -> None:
    """Plans the change for each engine, and then applies or prints the changes."""
    runtimes = {} if options.undo else find_runtimes(options.runtime, options.profile)
    # --undo covers all engines, because an uninstalled engine may have left its configuration.
    names = options.engine or [
        name for name, engine in ENGINES.items() if options.undo or find_program(engine.PROGRAM)
    ]
    if not names:
        raise Refusal("none of Docker, Podman and containerd is installed; see --engine")
    changes: dict[str, Change] = {name: ENGINES[name].plan(options.etc, runtimes) for name in names}

    for name, change in changes.items():
        if change.before == change.after:
            print(f"{name}: nothing to change")
        elif options.dry_run:
            print(change.diff())
        else:
            change.apply()
            done = f"registered {', '.join(runtimes)} in" if runtimes else "removed from"
            print(f"{name}: {done} {change.path}; {ENGINES[name].RELOAD}")


def main() -> int:
    """Runs the command, and returns its exit status."""
    os.umask(0o022)  # rootless Podman reads these files too
    try:
        set_up(parse_arguments())
    except PermissionError as error:
        print(f"setup-engines: {error}; run it with sudo", file=sys.stderr)
    except (Refusal, OSError) as error:
        print(f"setup-engines: {error}", file=sys.stderr)
    else:
        return 0
    return 1
