"""The command line of kubernetes/install-node, which runs in a privileged Pod on the node."""

import argparse
import os
import sys
from pathlib import Path

from . import containerd
from .backup import Backup, put, same_file
from .files import Refusal
from .host import Host
from .install import ENGINES, Installation, all_or_nothing

NODE = Host(("nsenter", "--target", "1", "--mount", "--"))
RUNTIME = "/usr/local/bin/sbx-runtime"
RUNTIMES = {"sbx": RUNTIME, "sbx-build": f"{RUNTIME}-build"}
# The runtime comes last, so that it never starts a helper program that is not there yet.
FILES = ["libexec/sbx-runtime/*", "share/sbx-runtime/*", "bin/sbx-runtime*"]


def parse_arguments() -> argparse.Namespace:
    """Returns the options on the command line."""
    parser = argparse.ArgumentParser(
        description="Installs sbx-runtime on a Kubernetes node, and registers it with containerd "
        "or CRI-O.  If any step fails, the node is left as it was."
    )
    for option, default, meaning in [
        ("--node", "/host", "the node's root directory"),
        ("--files", "/usr/local", "what to copy to the node's /usr/local"),
        ("--policy", "/policy/policy.json", "the policy file, if it exists"),
    ]:
        parser.add_argument(option, type=Path, default=default, help=f"{meaning} ({default})")
    return parser.parse_args()


def find_engine(root: Path) -> str:
    """Returns the name of the node's engine."""
    if NODE.is_active("crio"):
        return "crio"
    if (root / "etc/containerd/config.toml").exists():
        return "containerd"
    raise Refusal(
        "this node has neither CRI-O nor /etc/containerd/config.toml; "
        "add the handlers in containerd.toml to its engine by hand"
    )


def copy_files(installation: Installation, options: argparse.Namespace) -> None:
    """Copies the programs and the policy file to the node, unless it has them already."""
    sources = {
        options.node / "usr/local" / source.relative_to(options.files): source
        for pattern in FILES
        for source in sorted(options.files.glob(pattern))
    }
    if options.policy.exists():
        sources[options.node / "etc/sbx-runtime/policy.json"] = options.policy.resolve()
    for target, source in sources.items():
        if not same_file(source, target):
            installation.backup.save(target)
            put(source, target)
    if (options.node / "sys/fs/selinux/enforce").exists():
        NODE.run("restorecon", "-R", "/usr/local/bin", "/usr/local/libexec")


def install(options: argparse.Namespace) -> None:
    """Installs and registers the runtime.  Restarts the engine only if its settings changed."""
    name = find_engine(options.node)
    change = ENGINES[name].plan(options.node / "etc", RUNTIMES)
    # The copies are kept on the node, so the next run can finish or undo an interrupted one.
    backup = Backup(options.node / "run/sbx-runtime-install")
    with all_or_nothing(NODE, backup) as installation:
        if backup.has(change.path.resolve()):
            installation.reloaded.add(name)
        copy_files(installation, options)
        print(NODE.run(RUNTIME, "doctor"), end="", flush=True)
        installation.write(change)
        if backup.has(change.path.resolve()):
            if name == "containerd":
                containerd.check_settings(NODE, RUNTIMES)
            installation.reload(name, RUNTIMES)
    print(f"{name}: has the handlers {', '.join(RUNTIMES)}")


def main() -> int:
    """Runs the command, and returns its exit status."""
    os.umask(0o022)
    try:
        install(parse_arguments())
    except (Refusal, OSError) as error:
        print(f"install-node: {error}", file=sys.stderr)
        return 1
    return 0
