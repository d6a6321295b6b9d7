"""Reads the engines' configuration files, and shows or applies changes to them."""

import difflib
import os
import stat
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomllib

MAX_BYTES = 1 << 20

Table = dict[str, Any]
# Maps a runtime's name in the engines to its program's path.  An empty map means --undo.
Runtimes = dict[str, str]


class Refusal(Exception):
    """An error for the user.  The message names the cause and the fix."""


def read(path: Path) -> str | None:
    """Returns the text with its line endings unchanged and no BOM, or None if there is no file."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except FileNotFoundError:
        return None
    if len(data) > MAX_BYTES:
        raise Refusal(f"{path} is larger than 1 MiB, which is too much for a configuration")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise Refusal(f"{path} is not UTF-8 (byte {error.start}); save it as UTF-8") from None


def parse_toml(path: Path, text: str | None) -> Table:
    """Returns the settings in `text`.  `path` is used only in the error message."""
    try:
        return tomllib.loads(text or "")
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise Refusal(f"{path} is not valid TOML: {error}") from None


def table_at(path: Path, table: Table, *keys: str) -> Table:
    """Returns the table that `keys` lead to, or an empty one."""
    for key in keys:
        table = table.get(key, {})
        if not isinstance(table, dict):
            raise Refusal(f'{path}: "{key}" must hold names and their settings')
    return table


def newline_of(text: str | None) -> str:
    """Returns the line ending that `text` uses."""
    return "\r\n" if text and "\r\n" in text else "\n"


@dataclass(frozen=True)
class Change:
    """A file's text before and after a change.  None means that the file does not exist."""

    path: Path
    before: str | None
    after: str | None

    def diff(self) -> str:
        """Returns the change as a unified diff."""
        old, new = (self.before or "").splitlines(), (self.after or "").splitlines()
        name = str(self.path)
        return "\n".join(difflib.unified_diff(old, new, name, name, lineterm=""))

    def apply(self) -> None:
        """Replaces or removes the file atomically.  Keeps symbolic links, the owner and mode."""
        if self.after is None and not self.path.is_symlink():
            self.path.unlink()
            return
        target = self.path.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        descriptor, draft = tempfile.mkstemp(dir=target.parent, prefix=f".{target.name}.")
        try:
            with open(descriptor, "wb") as file:
                file.write((self.after or "").encode())
                file.flush()
                mode = 0o644
                if target.exists():
                    old = target.stat()
                    mode = stat.S_IMODE(old.st_mode)
                    os.fchown(descriptor, old.st_uid, old.st_gid)
                os.fchmod(descriptor, mode)
                os.fsync(descriptor)
            os.replace(draft, target)
        finally:
            Path(draft).unlink(missing_ok=True)
