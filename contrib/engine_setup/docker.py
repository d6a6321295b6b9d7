"""Registers runtimes with Docker, as entries under "runtimes" in daemon.json."""

import json
import re
from pathlib import Path
from typing import Any

from .files import Change, Refusal, Runtimes, Table, newline_of, read, table_at
from .host import Host, eventually

PROGRAM = "dockerd"
SYSTEMCTL = ("reload", "docker")


def without_repeats(pairs: list[tuple[str, Any]]) -> Table:
    """Returns `pairs` as a table.  Rejects duplicate keys, which a rewrite would silently drop."""
    table: Table = {}
    for key, value in pairs:
        if key in table:
            raise ValueError(f"{json.dumps(key)} is given twice")
        table[key] = value
    return table


def parse(path: Path, text: str | None) -> Table:
    """Returns the settings in `text`.  A missing or blank file has none."""
    if not text or text.isspace():
        return {}
    try:
        config = json.loads(text, object_pairs_hook=without_repeats)
    except (ValueError, RecursionError) as error:
        raise Refusal(f"{path} is not valid JSON: {error}") from None
    if not isinstance(config, dict):
        raise Refusal(f"{path} must hold a JSON object")
    return config


def is_ours(name: str, entry: object) -> bool:
    """Returns whether `entry` is one that this program writes.

    An entry with more than a path, or under another name, belongs to the administrator.
    """
    return (
        isinstance(entry, dict)
        and entry.keys() == {"path"}
        and re.fullmatch(r"sbx(-.+)?", name) is not None
        and Path(str(entry["path"])).name == "sbx-runtime" + name.removeprefix("sbx")
    )


def render(config: Table, like: str | None) -> str:
    """Returns `config` as JSON, with the indentation and line endings of the text `like`."""
    indent = re.search(r'^([ \t]+)"', like or "", re.MULTILINE)
    text = json.dumps(config, indent=indent[1] if indent else 2, ensure_ascii=False)
    return (text + "\n").replace("\n", newline_of(like))


def plan(etc: Path, runtimes: Runtimes) -> Change:
    """Returns the change that registers exactly `runtimes`.  Raises Refusal if that is unsafe."""
    path = etc / "docker/daemon.json"
    before = read(path)
    config = parse(path, before)
    old = table_at(path, config, "runtimes")

    new = {name: entry for name, entry in old.items() if not is_ours(name, entry)}
    for name, program in runtimes.items():
        if name in new:
            raise Refusal(f'{path} has a runtime "{name}" of its own; rename or remove it')
        new[name] = {"path": program}
    if new == old:
        return Change(path, before, before)

    default = str(config.get("default-runtime"))
    if default in old and default not in new:
        raise Refusal(f'{path}: "default-runtime" is "{default}"; change that first')
    config["runtimes"] = new
    if not new:
        del config["runtimes"]
    return Change(path, before, render(config, before) if config or path.is_symlink() else None)


def check_running(host: Host, runtimes: Runtimes) -> None:
    """Raises Refusal unless Docker has `runtimes`.  It ignores a bad file at a reload."""
    listing = ("docker", "info", "--format", "{{range $name, $_ := .Runtimes}}{{$name}} {{end}}")
    if not eventually(lambda: set(runtimes) <= set(host.run(*listing).split())):
        raise Refusal("Docker did not take the new runtimes; see: journalctl --unit docker")
