"""Finds what a container has left behind.

Processes, cgroups, mounts and files are private to the test's host.  BPF programs are shared with
the whole machine, so those of the test's containers are tracked by id.
"""

import ctypes
import os
import platform
import struct
import subprocess

from host import SHARED, STATE, Command, kill, poll_until, processes, read, write

CGROUPS = os.environ["SBX_CGROUPS"].split()
UNIFIED = next(path for path in CGROUPS if os.path.exists(f"{path}/cgroup.kill"))
MOUNTS = set(read("/proc/self/mountinfo").splitlines())

SYS_BPF = {"x86_64": 321, "aarch64": 280}[platform.machine()]
PROG_GET_NEXT_ID, PROG_QUERY, CGROUP_DEVICE = 11, 16, 6
libc = ctypes.CDLL(None, use_errno=True)
programs_seen = set()


class Leak(AssertionError):
    pass


def _bpf(command, attributes):
    buffer = ctypes.create_string_buffer(attributes, 128)
    return buffer.raw if libc.syscall(SYS_BPF, command, buffer, len(buffer)) == 0 else None


def device_filters(cgroup):
    """Returns the ids of the device filters that are attached to `cgroup`, and tracks them."""
    ids = (ctypes.c_uint32 * 64)()
    fd = os.open(cgroup, os.O_RDONLY)
    answer = _bpf(
        PROG_QUERY, struct.pack("IIIIQI", fd, CGROUP_DEVICE, 0, 0, ctypes.addressof(ids), 64)
    )
    os.close(fd)
    if not answer:
        raise OSError(ctypes.get_errno(), f"query {cgroup}")
    found = ids[: struct.unpack_from("I", answer, 24)[0]]
    programs_seen.update(found)
    return found


def _below(top):
    # A cgroup's link count tells whether it has children, at a fraction of the cost of a listing.
    try:
        entries = os.scandir(top) if os.stat(top).st_nlink > 2 else []
        children = [entry.path for entry in entries if entry.is_dir()]
    except FileNotFoundError:
        return []
    return [path for child in children for path in (*_below(child), child)]


def cgroups(tops=CGROUPS):
    return [path for top in tops for path in _below(top) if path != f"{top}/caller"]


def track_bpf_programs():
    """Tracks the device filters of every cgroup.  Call this before a delete.

    A filter that is attached to no cgroup is either held by a process or already freed.
    """
    for cgroup in cgroups([UNIFIED]):
        try:
            device_filters(cgroup)
        except OSError:
            pass  # the cgroup has just been removed


def programs():
    """Returns the ids of the tracked BPF programs that still exist."""

    def exists(number):
        answer = _bpf(PROG_GET_NEXT_ID, struct.pack("I", number - 1))
        return answer and struct.unpack_from("II", answer)[1] == number

    programs_seen.intersection_update(list(filter(exists, programs_seen)))
    return sorted(programs_seen)


def mounts():
    return [
        line.split()[4] for line in read("/proc/self/mountinfo").splitlines() if line not in MOUNTS
    ]


def claims():
    return [entry.path for entry in os.scandir(SHARED) if entry.is_symlink()]


def state_entries():
    return os.listdir(STATE)


def check(timeout_s=None):
    """Raises Leak if anything is left.  Only processes get time to end, for the monitor's sake."""
    found = {kind.__name__: kind() for kind in (cgroups, mounts, claims, state_entries)}
    if not poll_until(lambda: not processes(), timeout_s):
        found["processes"] = processes()
    # Look again, since a process that was still running may have made a cgroup meanwhile.
    found["cgroups"] = found["cgroups"] or cgroups()
    if left := {kind: things for kind, things in found.items() if things}:
        raise Leak(f"left: {left}")


def check_bpf_programs(timeout_s=None):
    """Raises Leak if a tracked BPF program is left.

    The kernel frees a program some time after its cgroup, so call this only once for a series.
    """
    if not poll_until(lambda: not programs(), timeout_s):
        left = programs()
        programs_seen.clear()
        raise Leak(f"left: BPF programs {left}")


def delete_and_check(name="c"):
    track_bpf_programs()
    Command("delete", "--force", name).succeeds()
    check()


def clean_up():
    """Removes whatever a failed trial has left, so that the next trial does not fail too."""
    for cgroup in cgroups([UNIFIED]):
        write(f"{cgroup}/cgroup.kill", "1")
    poll_until(lambda: kill(*processes()) or not processes())
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        pass
    for point in reversed(mounts()):
        subprocess.run(["umount", "--lazy", point], check=False)
    subprocess.run(
        ["rm", "-rf", *claims(), *(f"{STATE}/{name}" for name in state_entries())], check=True
    )
    poll_until(
        lambda: not cgroups() or subprocess.run(["rmdir", *cgroups()], check=False).returncode == 0
    )
