"""Registers CRI runtime handlers with containerd, in a marked block at the end of config.toml.

The rest of the file is copied as text, so it keeps its comments and layout.
"""

import json
import re
from pathlib import Path

from .files import Change, Refusal, Runtimes, Table, newline_of, parse_toml, read, table_at

PROGRAM = "containerd"
RELOAD = "run: systemctl restart containerd"

BEGIN = "# BEGIN sbx-runtime: setup-engines overwrites and removes this block"
END = "# END sbx-runtime"
BLOCK = re.compile(rf"(\r?\n)?^{BEGIN}\s.*?^{END}[ \t]*(\r?\n)?", re.MULTILINE | re.DOTALL)

# The CRI plugin's name in each version of the file.
PLUGINS = {1: "cri", 2: "io.containerd.grpc.v1.cri", 3: "io.containerd.cri.v1.runtime"}
SHIM = 'runtime_type = "io.containerd.runc.v2"'


def cri_plugin(path: Path, config: Table) -> str:
    """Returns the CRI plugin's name for the version that `config` declares."""
    version = config.get("version", 1)
    if not isinstance(version, int) or version not in PLUGINS:
        raise Refusal(f"{path}: version = {version!r} is not known here; expected 1, 2 or 3")
    return PLUGINS[version]


def handlers(path: Path, config: Table, runtimes: Runtimes) -> list[str]:
    """Returns the lines of TOML that define a handler for each of `runtimes`."""
    plugin = cri_plugin(path, config)
    cri = table_at(path, config, "plugins", plugin, "containerd")
    existing = table_at(path, cri, "runtimes")
    default = str(cri.get("default_runtime_name", "runc"))
    prefix = f'plugins."{plugin}".containerd.runtimes'

    # Define runc too: any handler in the file removes the built-in runc, which CRI needs to start.
    lines = [] if existing else [f"[{prefix}.runc]", SHIM]
    for name, program in runtimes.items():
        if name in existing:
            raise Refusal(f'{path} has a runtime "{name}" of its own; rename or remove it')
        lines += [f"[{prefix}.{name}]", SHIM, 'pod_annotations = ["sbx.*"]']
        lines += [f"[{prefix}.{name}.options]"]
        lines += [f"BinaryName = {json.dumps(program, ensure_ascii=False)}"]
        # All handlers must use the kubelet's cgroup driver.
        if table_at(path, existing, default, "options").get("SystemdCgroup") is True:
            lines.append("SystemdCgroup = true")
    return lines


def check_default(path: Path, config: Table, runtimes: Runtimes) -> None:
    """Raises Refusal if the change would leave containerd's default runtime undefined."""
    cri = table_at(path, config, "plugins", cri_plugin(path, config), "containerd")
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
    if rest != (before or ""):
        check_default(path, config, runtimes)
    elif not runtimes:
        return Change(path, before, before)
    if not runtimes:
        return Change(path, before, rest or None)

    lines = [] if config else ["version = 2"]
    lines += handlers(path, config or {"version": 2}, runtimes)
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
