"""Divides the CPU time of a command's processes among its steps, from the samples of `perf`."""

import collections
import re
import subprocess

MOUNTING = (
    r"_sys_(openat2|fs(open|config|mount)|open_tree|move_mount|mount_setattr|pivot_root|umount"
    r"|mknodat|symlinkat|mkdirat)\b|copy_mnt_ns|put_mnt_ns|cleanup_mnt|dissolve_on_fput"
)
# A sample goes to the first row whose pattern is in its process's name or its kernel stack.
STEPS = [
    ("The monitor", r"^sbx-monitor "),
    ("The network namespace and its loopback", r"copy_net_ns|netlink|sock_ioctl"),
    ("Making mounts, masks and device nodes, and removing them", MOUNTING),
    ("Starting and ending processes, and the other namespaces", r"kernel_clone|unshare|do_exit"),
    ("The workload, from its `execve`", r"^true "),
    ("Loading the system-call filter", r"do_seccomp"),
    ("The cgroup and the device filter", r"cgroup_(mk|rm)dir|cgroup_file_write|_sys_bpf"),
    ("Messages between the processes, and waiting for them", r"_sys_(sendmsg|recvmsg|p?poll)\b"),
    ("Loading the runtime, and its page faults", r"page_fault|_sys_execve"),
    ("Other system calls: state files, looking at the host, dropping privileges", r" \S"),
    ("The runtime's own code", r""),
]


def kernel_stacks(data):
    """Yields each sample as its process's name, followed by the kernel's functions."""
    text = subprocess.check_output(["perf", "script", "-i", data, "-F", "comm,ip,sym"], text=True)
    for sample in filter(None, text.split("\n\n")):
        name, *frames = (line.split() for line in sample.strip().splitlines())
        yield f"{name[0]} " + " ".join(it[1] for it in frames if re.match("ffff.{12}", it[0]))


def shares(command, repeats, data):
    """Returns the percentage of each of STEPS, over that many runs of `command`.

    The whole cgroup is sampled, because the sampling of a single process ends before its exit does.
    """
    repeat = ["sh", "-ec", f'for _ in $(seq {repeats}); do "$@"; done', "-", *command]
    record = ["perf", "record", "-qag", "-e", "cpu-clock", "-G", "/", "-o", data]
    subprocess.run([*record, *repeat], check=True, stdin=subprocess.DEVNULL, capture_output=True)

    counts: collections.Counter[str] = collections.Counter(
        next(step for step, pattern in STEPS if re.search(pattern, stack))
        for stack in kernel_stacks(data)
        if re.match("sbx-|true ", stack)
    )
    return [100 * counts[step] / counts.total() for step, _ in STEPS]
