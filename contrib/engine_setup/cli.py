"""The command line of setup-engines.

All changes are planned before any is made, and a failure after that undoes them all.
"""

import argparse
import os
import re
import shutil
import sys
import tempfile
from pathlib import Path

from . import containerd
from .backup import Backup
from .files import Change, Refusal, Runtimes
from .host import Host
from .install import ENGINES, all_or_nothing

ETC = Path("/etc")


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
    add(
        "--restart",
        action="store_true",
        help="make the running engines read the change, and take it back if one then fails",
    )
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
    add("--etc", type=Path, default=ETC, metavar="DIR", help="default: /etc")
    options = parser.parse_args()
    if options.restart and options.etc != ETC:
        parser.error("the engines read /etc, so --restart does not go with --etc")
    return options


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


def plan(name: str, etc: Path, runtimes: Runtimes, alone: bool) -> Change:
    """Returns the change for one engine, which is `alone` if no other is being set up."""
    try:
        change: Change = ENGINES[name].plan(etc, runtimes)
    except Refusal as error:
        raise Refusal(f"{error}{'' if alone else '; or name the others with --engine'}") from None
    return change


def apply(changes: dict[str, Change], runtimes: Runtimes, options: argparse.Namespace) -> set[str]:
    """Makes and checks all the changes, or none.  Returns the engines that were reloaded."""
    host = Host()
    backup = Backup(Path(tempfile.mkdtemp(prefix="sbx-setup-", dir="/var/tmp")))
    with all_or_nothing(host, backup) as installation:
        for change in changes.values():
            installation.write(change)
        if "containerd" in changes and runtimes and options.etc == ETC:
            containerd.check_settings(host, runtimes)
        for name in changes:
            command = ENGINES[name].SYSTEMCTL
            if options.restart and command and host.is_active(command[1]):
                installation.reload(name, runtimes)
    return installation.reloaded


def next_step(name: str, reloaded: bool) -> str:
    """Returns what is left to do before an engine uses its new settings."""
    command = ENGINES[name].SYSTEMCTL
    if not command:
        return "nothing to reload"
    return f"{'ran' if reloaded else 'run'}: systemctl {' '.join(command)}"


def set_up(options: argparse.Namespace) -> None:
    """Plans the change for each engine, and then applies or prints the changes."""
    runtimes = {} if options.undo else find_runtimes(options.runtime, options.profile)
    # --undo covers all engines, because an uninstalled engine may have left its configuration.
    names = options.engine or [
        name for name, engine in ENGINES.items() if options.undo or find_program(engine.PROGRAM)
    ]
    if not names:
        raise Refusal("none of Docker, Podman, containerd and CRI-O is installed; see --engine")
    planned = {name: plan(name, options.etc, runtimes, len(names) == 1) for name in names}
    changes = {name: change for name, change in planned.items() if change.before != change.after}
    reloaded = apply(changes, runtimes, options) if changes and not options.dry_run else set()

    for name, change in planned.items():
        if name not in changes:
            print(f"{name}: nothing to change")
        elif options.dry_run:
            print(change.diff())
        else:
            done = f"registered {', '.join(runtimes)} in" if runtimes else "removed from"
            print(f"{name}: {done} {change.path}; {next_step(name, name in reloaded)}")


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
