"""A bundle shaped like Docker's, which asks every runtime for what the profile `strict` applies."""

import json
import re
import shutil
import subprocess

PRIVILEGED_CALLS = set(
    """acct add_key bpf clock_settime clone3 delete_module finit_module fsconfig fsmount fsopen
    fspick init_module ioperm iopl kcmp kexec_file_load kexec_load keyctl mount move_mount
    open_by_handle_at open_tree perf_event_open personality pivot_root quotactl reboot request_key
    setdomainname sethostname setns settimeofday swapoff swapon syslog umount2 unshare
    userfaultfd""".split()
)
FILESYSTEMS = [
    ("proc", "/proc", "nosuid,noexec,nodev,ro"),
    ("tmpfs", "/dev", "nosuid,strictatime,mode=755,size=65536k"),
    ("devpts", "/dev/pts", "nosuid,noexec,newinstance,ptmxmode=0666,mode=0620,gid=5,max=128"),
    ("sysfs", "/sys", "nosuid,noexec,nodev,ro"),
    ("cgroup", "/sys/fs/cgroup", "nosuid,noexec,nodev,ro"),
    ("mqueue", "/dev/mqueue", "nosuid,noexec,nodev"),
    ("tmpfs", "/dev/shm", "nosuid,noexec,nodev,mode=1777,size=65536k"),
]
MASKED = """/proc/acpi /proc/asound /proc/cmdline /proc/diskstats /proc/interrupts /proc/kallsyms
    /proc/kcore /proc/keys /proc/latency_stats /proc/modules /proc/sched_debug /proc/scsi
    /proc/slabinfo /proc/timer_list /proc/timer_stats /sys/class/hwmon /sys/devices/virtual/dmi
    /sys/devices/virtual/powercap /sys/firmware""".split()
READ_ONLY = """/proc/bus /proc/driver /proc/dynamic_debug /proc/fs /proc/irq /proc/sys
    /proc/sysrq-trigger""".split()
# As Docker's rules do, these deny all but null, zero, full, random, urandom and tty.
DEVICES = [
    {"allow": False, "access": "rwm"},
    *(
        {"allow": True, "type": "c", "major": major, "minor": minor, "access": "rwm"}
        for major, minor in ((1, 3), (1, 5), (1, 7), (1, 8), (1, 9), (5, 0))
    ),
]
LIMITS = {
    "memory": {"limit": 512 << 20, "swap": 512 << 20},
    "cpu": {"quota": 100_000, "period": 100_000},
    "pids": {"limit": 512},
}


def seccomp():
    """Allows the calls in this machine's headers but the privileged ones, on three ABIs."""
    macros = subprocess.check_output(
        ["cc", "-E", "-dM", "-"], input="#include <asm/unistd.h>", text=True
    )
    names = sorted(set(re.findall(r"#define __NR_(\w+)", macros)) - PRIVILEGED_CALLS)
    personalities = [
        {
            "names": ["personality"],
            "action": "SCMP_ACT_ALLOW",
            "args": [{"index": 0, "op": "SCMP_CMP_EQ", "value": value}],
        }
        for value in (0, 8, 0xFFFFFFFF)
    ]
    return {
        "defaultAction": "SCMP_ACT_ERRNO",
        "architectures": ["SCMP_ARCH_X86_64", "SCMP_ARCH_X86", "SCMP_ARCH_X32"],
        "syscalls": [{"names": names, "action": "SCMP_ACT_ALLOW"}, *personalities],
    }


def bind(source, destination):
    return {
        "type": "bind",
        "source": str(source),
        "destination": destination,
        "options": ["rbind", "rprivate"],
    }


def mounts(folder, binds):
    for kind, destination, options in FILESYSTEMS:
        yield {
            "type": kind,
            "source": kind,
            "destination": destination,
            "options": options.split(","),
        }
    for name in ("hostname", "hosts", "resolv.conf"):
        (folder / name).touch()
        yield bind(folder / name, f"/etc/{name}")
    (folder / "shared").mkdir()
    for number in range(binds):
        yield bind(folder / "shared", f"/dev/shm/{number}")


def make(folder, args, variables=0, binds=0, limits=False):
    """Makes the bundle.  With `limits` it also names its cgroup, as an engine would."""
    programs = folder / "rootfs/bin"
    programs.mkdir(parents=True)
    shutil.copy("/bin/busybox", programs)
    for applet in ("true", "sleep"):
        (programs / applet).symlink_to("busybox")

    config = {
        "ociVersion": "1.0.2",
        "root": {"path": "rootfs"},
        "hostname": "bench",
        "process": {
            "args": args,
            "cwd": "/",
            "env": ["PATH=/bin", *(f"NAME_{number}=value" for number in range(variables))],
            "user": {"uid": 0, "gid": 0},
            "capabilities": {kind: [] for kind in ("bounding", "effective", "permitted")},
            "noNewPrivileges": True,
            "rlimits": [
                {"type": f"RLIMIT_{name}", "soft": 4096, "hard": 4096}
                for name in ("NOFILE", "SIGPENDING", "MSGQUEUE")
            ],
        },
        "mounts": list(mounts(folder, binds)),
        "linux": {
            "namespaces": [{"type": kind} for kind in "mount network uts pid ipc cgroup".split()],
            "maskedPaths": MASKED,
            "readonlyPaths": READ_ONLY,
            "seccomp": seccomp(),
            "resources": {"devices": DEVICES, **(LIMITS if limits else {})},
            **({"cgroupsPath": "/limited"} if limits else {}),
        },
    }
    (folder / "config.json").write_text(json.dumps(config))
    return str(folder)
