"""Looks at a workspace's files, with bounded work however many or large they are."""

from contextlib import aclosing
from dataclasses import dataclass

from ..workspaces.asynchronous import AsyncWorkspace
from ..workspaces.models import Entry

MAX_ENTRIES = 2000
_DEPTHS = (-1, 2, 1)  # -1 is all levels


@dataclass
class Listing:
    """The files below a directory by their relative names, without those in hidden directories."""

    entries: dict[str, Entry]
    depth: int
    """How many levels are listed, or -1 for all."""

    def changed_since(self, before: "Listing") -> list[str]:
        """Returns the names of the regular files that are new, or have a new size or time."""
        return sorted(
            name
            for name, entry in self.entries.items()
            if entry.type == "file" and _stamp(before.entries.get(name)) != _stamp(entry)
        )


def _stamp(entry: Entry | None) -> tuple[int, int] | None:
    return (entry.size, entry.modified_ms) if entry else None


async def list_tree(workspace: AsyncWorkspace, path: str = ".", depth: int = -1) -> Listing:
    """Lists as many levels of a tree, up to `depth`, as fit in MAX_ENTRIES."""
    for levels in _DEPTHS[_DEPTHS.index(depth) :]:
        found = []
        async with aclosing(workspace.walk(path, depth=levels)) as entries:
            async for entry in entries:
                found.append(entry)
                if len(found) > MAX_ENTRIES:
                    break
        if len(found) <= MAX_ENTRIES:
            break
    # The first entry is directly in the directory, so it shows how the workspace spells that.
    start = found[0].path.rfind("/") + 1 if found else 0
    named = ((entry.path[start:], entry) for entry in found)
    return Listing({name: entry for name, entry in named if not _is_hidden(name)}, levels)


def _is_hidden(name: str) -> bool:
    return any(part.startswith(".") for part in name.split("/")[:-1])


async def read_start(workspace: AsyncWorkspace, path: str, size: int) -> bytes:
    """Returns the first `size` bytes of a file."""
    start = bytearray()
    async with aclosing(workspace.read_chunks(path)) as chunks:
        async for chunk in chunks:
            start += chunk
            if len(start) >= size:
                break
    return bytes(start[:size])
