"""Registers runtime handlers with CRI-O, in a separate file in crio.conf.d."""

import json
from pathlib import Path

from .files import Change, Refusal, Runtimes, Table, parse_toml, read, table_at

PROGRAM = "crio"
SYSTEMCTL = ("restart", "crio")

# The start of contrib/kubernetes/crio.conf too, so a copy of that file is replaced.
MARK = "# Runtime handlers for CRI-O."
HEADER = f"{MARK}  sbx-runtime's set-up overwrites and removes this file."

# CRI-O has these settings for each handler, and no handler inherits them.  Without monitor_path it
# looks for conmon on PATH, where its own packages do not put it, and then does not start at all.
MONITOR_KEYS = ["monitor_path", "monitor_cgroup", "monitor_exec_cgroup", "monitor_env"]


def runtime_settings(files: list[Path]) -> Table:
    """Returns [crio.runtime] of `files`.  A later file's handler replaces an earlier one whole."""
    settings: Table = {"runtimes": {}}
    for path in files:
        table = table_at(path, parse_toml(path, read(path)), "crio", "runtime")
        names = table_at(path, table, "runtimes")
        handlers = {name: table_at(path, names, name) for name in names}
        settings |= table | {"runtimes": settings["runtimes"] | handlers}
    return settings


def monitor_lines(settings: Table) -> list[str]:
    """Returns the lines that give a handler the conmon of the default handler, or of another."""
    usable = {
        name: handler
        for name, handler in settings["runtimes"].items()
        if handler.get("runtime_type") in (None, "", "oci")
    }
    names = [str(settings.get("default_runtime")), "crun", "runc", *usable]
    model: Table = next((usable[name] for name in names if name in usable), {})
    keys = [key for key in MONITOR_KEYS if model.get(key)]
    return [f"{key} = {json.dumps(model[key], ensure_ascii=False, default=str)}" for key in keys]


def plan(etc: Path, runtimes: Runtimes) -> Change:
    """Returns the change that registers exactly `runtimes`.  Raises Refusal if that is unsafe."""
    path = etc / "crio/crio.conf.d/50-sbx-runtime.conf"
    before = read(path)
    if before is None and not runtimes:
        return Change(path, None, None)
    if before is not None and not before.startswith(MARK):
        raise Refusal(f"{path} was not written by this program; rename or remove it")
    # CRI-O reads every file below the directory, whatever its name.
    others = sorted(other for other in path.parent.rglob("*") if other.is_file() and other != path)
    settings = runtime_settings([etc / "crio/crio.conf", *others])

    default = str(settings.get("default_runtime"))
    if default in runtime_settings([path])["runtimes"] and default not in runtimes:
        raise Refusal(f'CRI-O\'s default_runtime is "{default}"; change that first')
    if not runtimes:
        return Change(path, before, None)

    lines = [HEADER]
    for name, program in runtimes.items():
        if name in settings["runtimes"]:
            raise Refusal(f'CRI-O has a runtime "{name}" of its own; rename or remove it')
        lines += ["", f"[crio.runtime.runtimes.{name}]", 'runtime_type = "oci"']
        lines += [f"runtime_path = {json.dumps(program, ensure_ascii=False)}"]
        lines += ['runtime_root = "/run/sbx-runtime"', "privileged_without_host_devices = true"]
        lines += monitor_lines(settings)
    return Change(path, before, "\n".join(lines) + "\n")
