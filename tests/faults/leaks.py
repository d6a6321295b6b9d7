"""What a container can leave.  Only BPF programs are not private to this host of ours."""

import ctypes
import os
import platform
import struct
import subprocess

from host import SHARED, STATE, Command, comes_true, kill, processes, read, write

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
    """The ids of those that are attached to it, which are then watched."""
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


def note_programs():
    """Call it before a delete.  One that is attached nowhere is held by a process, or is gone."""
    for cgroup in cgroups([UNIFIED]):
        try:
            device_filters(cgroup)
        except OSError:
            pass  # it has just been removed


def programs():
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


def folders():
    return os.listdir(STATE)


def check(timeout_s=None):
    """A monitor may take a moment to end.  All else must be gone at once."""
    found = {kind.__name__: kind() for kind in (cgroups, mounts, claims, folders)}
    if not comes_true(lambda: not processes(), timeout_s):
        found["processes"] = processes()
    # What comes back was made by a process that was still at work.
    found["cgroups"] = found["cgroups"] or cgroups()
    if left := {kind: things for kind, things in found.items() if things}:
        raise Leak(f"left: {left}")


def check_programs(timeout_s=None):
    """The kernel frees them a little after their cgroup, so this is for the end of a series."""
    if not comes_true(lambda: not programs(), timeout_s):
        left = programs()
        programs_seen.clear()
        raise Leak(f"left: BPF programs {left}")


def delete_and_check(name="c"):
    note_programs()
    Command("delete", "--force", name).succeeds()
    check()


def tidy():
    """After a failure, so that it does not fail the next trial too."""
    for cgroup in cgroups([UNIFIED]):
        write(f"{cgroup}/cgroup.kill", "1")
    comes_true(lambda: kill(*processes()) or not processes())
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        pass
    for point in reversed(mounts()):
        subprocess.run(["umount", "--lazy", point], check=False)
    subprocess.run(["rm", "-rf", *claims(), *(f"{STATE}/{name}" for name in folders())], check=True)
    comes_true(
        lambda: not cgroups() or subprocess.run(["rmdir", *cgroups()], check=False).returncode == 0
    )
