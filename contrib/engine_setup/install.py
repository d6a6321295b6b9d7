"""Makes planned changes, checks them with the engines, and undoes them all if any step fails."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from . import containerd, crio, docker, podman
from .backup import Backup
from .files import Change, Refusal, Runtimes
from .host import Host

ENGINES = {"docker": docker, "podman": podman, "containerd": containerd, "crio": crio}


@dataclass
class Installation:
    """The changes that have been made to a host so far."""

    host: Host
    backup: Backup
    reloaded: set[str] = field(default_factory=set)  # engines that may have read new settings

    def write(self, change: Change) -> None:
        """Makes a change to an engine's settings."""
        if change.before != change.after:
            self.backup.save(change.path.resolve())
            change.apply()

    def reload(self, name: str, runtimes: Runtimes) -> None:
        """Makes an engine read its settings.  Raises Refusal unless it then works."""
        self.reloaded.add(name)
        self.host.reload(*ENGINES[name].SYSTEMCTL)
        if check_running := getattr(ENGINES[name], "check_running", None):
            check_running(self.host, runtimes)

    def undo(self) -> str:
        """Restores the files and reloads the engines again.  Returns the outcome, for the user."""
        try:
            self.backup.restore()
        except OSError as error:
            return f"restoring failed too: {error}; the old files are in {self.backup.directory}"
        self.backup.discard()
        outcome = "every file is as it was"
        for name in sorted(self.reloaded):
            try:
                self.host.reload(*ENGINES[name].SYSTEMCTL)
                outcome += f", and {name} runs with its old settings"
            except Refusal as error:
                outcome += f", but {name} fails with its old settings too: {error}"
        return outcome


@contextmanager
def all_or_nothing(host: Host, backup: Backup) -> Iterator[Installation]:
    """Yields an Installation, and undoes it if the block raises an exception."""
    installation = Installation(host, backup)
    try:
        yield installation
    except PermissionError as error:
        raise Refusal(f"{error}; run it with sudo; {installation.undo()}") from None
    except (Refusal, OSError) as error:
        raise Refusal(f"{error}; {installation.undo()}") from None
    except BaseException:
        installation.undo()
        raise
    backup.discard()
