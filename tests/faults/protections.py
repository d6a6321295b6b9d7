"""Reads from /proc how a container's `cat` is confined, in a form that two runs can compare."""

import os
import re

from host import named, read
from leaks import CGROUPS, UNIFIED, device_filters

STATUS = re.compile(
    r"^(?:Umask|Uid|Gid|Groups|Cap\w+|NoNewPrivs|Seccomp\w*|Spec\w+):.*", re.MULTILINE
)
NAMESPACES = "cgroup ipc mnt net pid time user uts".split()
HOST_NAMESPACES = {kind: os.readlink(f"/proc/self/ns/{kind}") for kind in NAMESPACES}
LIMITS = {
    "memory": ["memory.limit_in_bytes", "memory.memsw.limit_in_bytes"],
    "pids": ["pids.max"],
    "cpu": ["cpu.cfs_quota_us"],
    "": ["memory.max", "memory.swap.max", "pids.max", "cpu.max"],
}


def _normalize(text):
    """Replaces the random parts of `text`, which are ranges of ids and the names of cgroups."""
    return re.sub(r"\b(18|19|20|21)\d{8}\b|-[0-9a-f]{8,16}\b", "*", text)


def _cgroups(proc):
    found = {}
    for line in read(f"{proc}/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        mount = f"/sys/fs/cgroup/{controllers or ('unified' if len(CGROUPS) > 1 else '')}"
        directory = os.path.normpath(mount + path)
        found[f"cgroup {controllers}"] = _normalize(path)
        # An exec's own cgroup lies in the container's, and takes its limits from there.
        directory = re.sub(r"/exec-\w+$", "", directory)
        if directory.startswith(f"{UNIFIED}/"):
            found["device filters"] = len(device_filters(directory))
        for file in (file for name in controllers.split(",") for file in LIMITS.get(name, [])):
            if os.path.exists(f"{directory}/{file}"):
                found[file] = read(f"{directory}/{file}")
    return found


def _read_protections(proc):
    mounts = [line.split() for line in _normalize(read(f"{proc}/mountinfo")).splitlines()]
    return {
        "status": {*_normalize("\n".join(STATUS.findall(read(f"{proc}/status")))).splitlines()},
        "rlimits": {*read(f"{proc}/limits").splitlines()},
        "mounts": {" ".join((m[4], m[5], m[-3], m[-1])) for m in mounts},
        "descriptors": {*os.listdir(f"{proc}/fd")},
        "ids": _normalize(read(f"{proc}/uid_map") + read(f"{proc}/gid_map")),
        "clocks": "-" in read(f"{proc}/timens_offsets"),
        "namespaces": {
            k for k in NAMESPACES if os.readlink(f"{proc}/ns/{k}") != HOST_NAMESPACES[k]
        },
        "network": os.readlink(f"{proc}/ns/net"),
        **_cgroups(proc),
    }


def observe(engine_netns=None):
    """Returns the protections of the running `cat`, or None if it has ended.

    `engine_netns` is the network namespace that an engine would have connected.
    """
    for pid in named("cat"):
        try:
            found = _read_protections(f"/proc/{pid}")
        except OSError:
            if not is_ending(pid):
                raise
        else:
            found["network"] = "the engine's" if found["network"] == engine_netns else "its own"
            return None if is_ending(pid) else found
    return None


def is_ending(pid):
    try:
        flags = int(read(f"/proc/{pid}/stat").rpartition(") ")[2].split()[6])
    except (FileNotFoundError, ProcessLookupError):
        return True
    return bool(flags & 4)  # PF_EXITING


def compare(found, wanted):
    def contrast(a, b):
        return f"{a - b}, not {b - a}" if isinstance(a, set) else f"{a!r}, not {b!r}"

    keys = sorted(key for key in {*found, *wanted} if found.get(key) != wanted.get(key))
    assert not keys, "it runs with " + "; ".join(
        f"{key} {contrast(found.get(key), wanted.get(key))}" for key in keys
    )
