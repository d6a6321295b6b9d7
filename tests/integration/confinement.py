"""Prints all that confines this process, without what must differ from one sandbox to the next.

It runs as a pool's request.  Its stderr says whether it was forked from the template.
"""

import ctypes
import os
import re
import sys
from pathlib import Path

SELF = Path("/proc/self")
FIELDS = "Umask PPid Uid Gid Groups Threads SigBlk SigIgn SigCgt Cap NoNewPrivs Seccomp Speculation"
GET_DUMPABLE, GET_KEEPCAPS, GET_SECUREBITS = 3, 7, 27

print("new" if os.getpid() == 2 else "forked", file=sys.stderr)
for line in (SELF / "status").read_text().splitlines():
    if line.startswith(tuple(FIELDS.split())):
        print(line)
for name in "limits", "cgroup", "oom_score_adj", "personality", "setgroups", "attr/current":
    try:
        print(name, re.sub(r"c\d+,c\d+", "LEVEL", (SELF / name).read_text()))
    except OSError as error:
        print(name, error.strerror)
print([(SELF / name).read_text().split()[::2] for name in ("uid_map", "gid_map")])
print([re.sub(r"\d+", "", str(fd.readlink())) for fd in (SELF / "fd").iterdir() if fd.exists()])
mounts = [line.split()[4:6] for line in (SELF / "mountinfo").read_text().splitlines()]
print(sorted(mount for mount in mounts if mount[0] != "/etc"))  # which may be the template's
print(sorted(os.listdir("/etc")), os.statvfs("/etc").f_flag)
print(sorted(os.environ.items()), Path.cwd(), len(os.sched_getaffinity(0)), os.nice(0))
print(sum(path.name.isdigit() for path in SELF.parent.iterdir()), "process")

libc = ctypes.CDLL(None, use_errno=True)
print([libc.prctl(option, 0, 0, 0, 0) for option in (GET_DUMPABLE, GET_KEEPCAPS, GET_SECUREBITS)])
print(libc.setns(os.open(SELF / "ns/net", os.O_RDONLY), 0), ctypes.get_errno())
print(libc.chroot(b"/"), ctypes.get_errno())
