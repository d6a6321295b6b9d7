"""Keeps copies of files that are about to change, so that a failed installation can be undone."""

import filecmp
import json
import os
import shutil
from contextlib import suppress
from pathlib import Path


def same_file(a: Path, b: Path) -> bool:
    """Returns whether both are files with the same bytes and mode, or links with one target."""
    if not (os.path.lexists(a) and os.path.lexists(b)) or a.lstat().st_mode != b.lstat().st_mode:
        return False
    filecmp.clear_cache()
    return a.readlink() == b.readlink() if a.is_symlink() else filecmp.cmp(a, b, shallow=False)


def put(source: Path, target: Path, exact: bool = False) -> None:
    """Replaces `target` atomically by a copy of a file or symbolic link, with the same mode.

    An exact copy also has the same owner, times and extended attributes.
    """
    draft = target.with_name(f".{target.name}.new")
    target.parent.mkdir(parents=True, exist_ok=True)
    draft.unlink(missing_ok=True)
    try:
        shutil.copy(source, draft, follow_symlinks=False)
        if exact:
            os.lchown(draft, source.lstat().st_uid, source.lstat().st_gid)
            shutil.copystat(source, draft, follow_symlinks=False)
        os.replace(draft, target)
    finally:
        draft.unlink(missing_ok=True)


class Backup:
    """The earlier state of some paths, kept in a directory.

    If an interrupted run has left that directory, its copies are taken over.
    """

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.index = directory / "paths.json"
        # The copy of paths[N] is the file N.  A path that did not exist has no copy.
        self.paths: list[str] = json.loads(self.index.read_text()) if self.index.exists() else []

    def has(self, path: Path) -> bool:
        """Returns whether `path` has been saved."""
        return str(path) in self.paths

    def save(self, path: Path) -> None:
        """Records the state of a file, and which directories above it are missing."""
        if self.has(path):
            return
        if not os.path.lexists(path.parent):
            self.save(path.parent)
        self.directory.mkdir(mode=0o700, exist_ok=True)
        copy = self.directory / str(len(self.paths))
        copy.unlink(missing_ok=True)
        if os.path.lexists(path):
            put(path, copy, exact=True)
        draft = self.index.with_suffix(".new")
        draft.write_text(json.dumps([*self.paths, str(path)]))
        draft.replace(self.index)
        self.paths.append(str(path))

    def restore(self) -> None:
        """Puts every saved path back as it was."""
        for number, name in reversed(list(enumerate(self.paths))):
            path, copy = Path(name), self.directory / str(number)
            if os.path.lexists(copy):
                if not same_file(copy, path):
                    put(copy, path, exact=True)
            elif path.is_dir():
                with suppress(OSError):  # another program has put a file there
                    path.rmdir()
            elif os.path.lexists(path):
                path.unlink()

    def discard(self) -> None:
        """Removes the copies."""
        self.index.unlink(missing_ok=True)
        shutil.rmtree(self.directory, ignore_errors=True)
