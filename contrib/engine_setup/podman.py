"""Registers runtimes with Podman, in a separate file in containers.conf.d."""

import json
from pathlib import Path

from .files import Change, Refusal, Runtimes, parse_toml, read, table_at

PROGRAM = "podman"
SYSTEMCTL = None

HEADER = "# Written by sbx-runtime's setup-engines, which overwrites and removes this file.\n"
VENDOR_FILE = Path("/usr/share/containers/containers.conf")
LOGGING_BY_DEFAULT = ["crun", "runc", "kata", "runsc", "youki", "krun", "ocijail"]


def setting(files: list[Path], key: str) -> object:
    """Returns `key` of the [engine] table from the last of `files` that sets it, or None."""
    value = None
    for path in files:
        value = table_at(path, parse_toml(path, read(path)), "engine").get(key, value)
    return value


def plan(etc: Path, runtimes: Runtimes) -> Change:
    """Returns the change that registers exactly `runtimes`.  Raises Refusal if that is unsafe."""
    path = etc / "containers/containers.conf.d/50-sbx-runtime.conf"
    before = read(path)
    if before is not None and not before.startswith(HEADER.rstrip()):
        raise Refusal(f"{path} was not written by this program; rename or remove it")
    others = [VENDOR_FILE, etc / "containers/containers.conf"]
    others += sorted(set(path.parent.glob("*.conf")) - {path})

    default = str(setting(others, "runtime"))
    registered = table_at(path, parse_toml(path, before), "engine", "runtimes")
    if default in registered and default not in runtimes:
        raise Refusal(f'Podman\'s default runtime is "{default}"; change that in containers.conf')
    if not runtimes:
        return Change(path, before, None)

    # Podman gives a log file only to the runtimes in runtime_supports_json.  The list in this file
    # replaces the earlier list, so it must repeat the earlier names.
    logging = setting(others, "runtime_supports_json")
    names = logging if isinstance(logging, list) else LOGGING_BY_DEFAULT
    names = names + [name for name in runtimes if name not in names]
    lines = ["[engine]", f"runtime_supports_json = {json.dumps(names)}", "", "[engine.runtimes]"]
    for name, program in runtimes.items():
        lines.append(f"{name} = {json.dumps([program], ensure_ascii=False)}")
    return Change(path, before, HEADER + "\n".join(lines) + "\n")
