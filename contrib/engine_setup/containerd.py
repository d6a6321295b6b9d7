"""Registers CRI runtime handlers with containerd, in a marked block at the end of config.toml.

The rest of the file is copied as text, so it keeps its comments and layout.
"""

import glob
import json
import os
import re
from pathlib import Path

from .files import Change, Refusal, Runtimes, Table, newline_of, parse_toml, read, table_at
from .host import Host, NotInstalled

PROGRAM = "containerd"
SYSTEMCTL = ("restart", "containerd")

BEGIN = "# BEGIN sbx-runtime: setup-engines overwrites and removes this block"
END = "# END sbx-runtime"
BLOCK = re.compile(rf"(\r?\n)?^{BEGIN}\s.*?^{END}[ \t]*(\r?\n)?", re.MULTILINE | re.DOTALL)

# The CRI plugin's name in each version of the file.
PLUGINS = {
    1: "cri",
    2: "io.containerd.grpc.v1.cri",
    3: "io.containerd.cri.v1.runtime",
    4: "io.containerd.cri.v1.runtime",
}
SHIM = 'runtime_type = "io.containerd.runc.v2"'


def cri_plugin(path: Path, config: Table) -> str:
    """Returns the CRI plugin's name for the version that `config` declares."""
    version = config.get("version", 1)
    if not isinstance(version, int) or version not in PLUGINS:
        raise Refusal(f"{path}: version = {version!r} is not known here; expected 1 to 4")
    return PLUGINS[version]


def merge(old: Table, new: Table) -> Table:
    """Returns `old` with the values of `new`.  Tables are merged key by key, at any depth."""
    merged = old | new
    for key in old.keys() & new.keys():
        if isinstance(old[key], dict) and isinstance(new[key], dict):
            merged[key] = merge(old[key], new[key])
    return merged


def cri_table(path: Path, config: Table) -> Table:
    """Returns the table with the CRI handlers in one file.  An import need not have a version."""
    names = [cri_plugin(path, config)] if "version" in config else PLUGINS.values()
    table: Table = {}
    for name in names:
        table = merge(table, table_at(path, config, "plugins", name, "containerd"))
    return table


def imports_of(etc: Path, path: Path, config: Table) -> list[Path]:
    """Returns the files that `config` imports.  Paths in /etc are looked up in `etc`."""
    patterns = config.get("imports", [])
    if not isinstance(patterns, list) or not all(isinstance(item, str) for item in patterns):
        raise Refusal(f'{path}: "imports" must be a list of paths')
    files = []
    for pattern in patterns:
        base, rest = path.parent, os.path.normpath(pattern)
        if rest.startswith("/etc/"):
            base, rest = etc, rest.removeprefix("/etc/")
        elif rest.startswith("/"):
            base, rest = etc.parent, rest.lstrip("/")
        if "*" in rest:
            files += sorted(base / n for n in glob.glob(rest, root_dir=base, include_hidden=True))
        elif (base / rest).exists():
            files.append(base / rest)
        else:
            raise Refusal(f"{path} imports {base / rest}, which is missing")
    return files


def cri_settings(etc: Path, path: Path, config: Table) -> Table:
    """Returns the table with the CRI handlers, from `config` and then from all that it imports."""
    cri = cri_table(path, config)
    seen = {path.resolve()}
    pending = imports_of(etc, path, config)
    while pending:
        file = pending.pop(0)
        if file.resolve() not in seen:
            seen.add(file.resolve())
            imported = parse_toml(file, read(file))
            cri = merge(cri, cri_table(file, imported))
            pending += imports_of(etc, file, imported)
    return cri


def uses_systemd(path: Path, cri: Table, name: str) -> bool:
    """Returns whether the handler `name` uses the systemd cgroup driver."""
    return table_at(path, cri, "runtimes", name, "options").get("SystemdCgroup") is True


def model_handler(path: Path, cri: Table) -> str:
    """Returns the name of the default handler, or "runc" if `cri` does not define that handler."""
    default = str(cri.get("default_runtime_name"))
    return default if default in table_at(path, cri, "runtimes") else "runc"


def handlers(path: Path, plugin: str, cri: Table, runtimes: Runtimes) -> list[str]:
    """Returns the lines of TOML that define a handler for each of `runtimes`."""
    existing = table_at(path, cri, "runtimes")
    prefix = f'plugins."{plugin}".containerd.runtimes'

    # Define runc too: any handler in the file removes the built-in runc, which CRI needs to start.
    lines = [] if existing else [f"[{prefix}.runc]", SHIM]
    for name, program in runtimes.items():
        if name in existing:
            raise Refusal(
                f'{path}, with its imports, has a runtime "{name}" of its own; rename or remove it'
            )
        lines += [f"[{prefix}.{name}]", SHIM, 'pod_annotations = ["sbx.*"]']
        lines += [f"[{prefix}.{name}.options]"]
        lines += [f"BinaryName = {json.dumps(program, ensure_ascii=False)}"]
        # All handlers must use the kubelet's cgroup driver.
        if uses_systemd(path, cri, model_handler(path, cri)):
            lines.append("SystemdCgroup = true")
    return lines


def check_default(path: Path, cri: Table, runtimes: Runtimes) -> None:
    """Raises Refusal if the change would leave containerd's default runtime undefined."""
    default = str(cri.get("default_runtime_name", "runc"))
    if default != "runc" and default not in table_at(path, cri, "runtimes") | runtimes:
        raise Refusal(f'{path}: default_runtime_name is "{default}"; change that first')


def plan(etc: Path, runtimes: Runtimes) -> Change:
    """Returns the change that registers exactly `runtimes`.  Raises Refusal if that is unsafe."""
    path = etc / "containerd/config.toml"
    before = read(path)
    # Remove the old block.  If settings follow it, keep a newline so that lines are not joined.
    rest = BLOCK.sub(lambda at: (at[1] or "") if at.end() < len(at.string) else "", before or "")
    if BEGIN in rest or END in rest:
        raise Refusal(f'{path} has only one of the lines "{BEGIN}" and "{END}"; restore the other')
    config = parse_toml(path, rest)
    if rest == (before or "") and not runtimes:
        return Change(path, before, before)
    cri = cri_settings(etc, path, config)
    if rest != (before or ""):
        check_default(path, cri, runtimes)
    if not runtimes:
        return Change(path, before, rest or None)

    lines = [] if config else ["version = 2"]
    lines += handlers(path, cri_plugin(path, config or {"version": 2}), cri, runtimes)
    newline = newline_of(before)
    after = newline.join([*([rest] if rest else []), BEGIN, *lines, END, ""])
    try:
        parse_toml(path, after)
    except Refusal:
        raise Refusal(
            f"{path} keeps the CRI settings in an inline table, which cannot be added to; "
            "write them as [sections]"
        ) from None
    return Change(path, before, after)


def effective_settings(host: Host) -> Table:
    """Returns the settings as containerd itself reads them."""
    return parse_toml(Path("containerd config dump"), host.run("containerd", "config", "dump"))


def check_settings(host: Host, runtimes: Runtimes) -> None:
    """Raises Refusal unless containerd reads the handlers as planned, if it is installed."""
    path = Path("/etc/containerd/config.toml")
    try:
        config = effective_settings(host)
    except NotInstalled:
        return
    cri = cri_table(path, {"plugins": config.get("plugins", {})})
    if not cri or set(config.get("disabled_plugins", [])) & {PLUGINS[1], PLUGINS[2]}:
        return
    for name, program in runtimes.items():
        if table_at(path, cri, "runtimes", name, "options").get("BinaryName") != program:
            raise Refusal(
                f'containerd does not see the handler "{name}" in {path}; before version 2, an '
                "import's CRI settings replace all others, so move those to that file"
            )
        if uses_systemd(path, cri, name) != uses_systemd(path, cri, model_handler(path, cri)):
            raise Refusal(
                f'the handler "{name}" would not have the cgroup driver of the default handler; '
                f"set that handler's SystemdCgroup in {path}"
            )


def check_running(host: Host, runtimes: Runtimes) -> None:
    """Raises Refusal if a CRI plugin has failed, which does not stop containerd itself."""
    try:
        config = effective_settings(host)
        server = config.get("plugins", {}).get("io.containerd.server.v1.grpc") or config.get("grpc")
        address = (server or {}).get("address") or "/run/containerd/containerd.sock"
        plugins = host.run("ctr", "--address", address, "plugins", "list")
    except NotInstalled:
        return
    for words in map(str.split, plugins.splitlines()):
        if words[-1:] == ["error"] and (words[1] == "cri" or words[0] == "io.containerd.cri.v1"):
            raise Refusal("containerd's CRI plugin failed; see: journalctl --unit containerd")
