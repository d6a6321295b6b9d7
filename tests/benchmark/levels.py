"""levels.py RUNTIME [ROUNDS]: each isolation level's start, beside its bare engine's.

Neither side has a CPU limit, which would slow an engine that starts on several threads.
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import bundle
from measure import Contender, measure
from report import amount, print_table, verdict

LEVELS = ("process", "gvisor", "microvm", "wasm")
MOST_ADDED = 0.10
WORKLOADS = Path(os.environ["SBX_LEVELS"])
MICROVM = Path(os.environ["SBX_MICROVM_DIR"])


def make_bundle(folder, workload):
    bundle.make(folder, [f"/bin/{workload}"])
    shutil.copy(WORKLOADS / workload, folder / "rootfs/bin")
    return folder


def bare_qemu(folder, image):
    """It boots the same kernel, with the workload as init, and ends when that does."""
    initramfs = folder / "initramfs"
    pack = ["cpio", "--create", "--format=newc", "--quiet", f"--file={initramfs}"]
    subprocess.run(pack, input=b"workload", cwd=image / "rootfs/bin", check=True)
    machine = """qemu-system-x86_64 -machine microvm,rtc=on -accel tcg,thread=single -cpu Nehalem
        -m 1152M -nodefaults -no-reboot -display none""".split()
    line = """rdinit=/workload quiet panic=-1 reboot=t cryptomgr.notests mitigations=off
        no_timer_check tsc=reliable clearcpuid=cx16 tsc_early_khz=2500000""".split()
    files = ["-kernel", MICROVM / "kernel", "-initrd", initramfs]
    return [*machine, *files, "-append", " ".join(line)]


def bare_engine(level, folder, image):
    if level == "gvisor":
        options = ["--root", folder / "runsc", "--ignore-cgroups", "--network=none"]
        return ["runsc", *options, "run", "--bundle", image, "bare"]
    if level == "microvm":
        return bare_qemu(folder, image)
    if level == "wasm":
        options = ["--quiet", "--disable-cache", "--wasmer-dir", folder / "wasmer"]
        return [WORKLOADS / "wasmer", "run", *options, image / "rootfs/bin/workload.wasm"]
    return None


def peak_mib(ours, runtime):
    ours.call()
    report = json.loads(subprocess.check_output([runtime, "report", "bench"]))
    return report["usage"]["peak_memory_bytes"] / (1 << 20)


def line(runtime, level, folder, rounds):
    image = make_bundle(folder / level, "workload.wasm" if level == "wasm" else "workload")
    options = ["--policy", folder / "policy.json", "--profile", level]
    ours = Contender(level, folder, runtime, *options, "run", "--bundle", image, "bench")
    bare = bare_engine(level, folder, image)
    pair = [ours, Contender("bare", folder, *bare)] if bare else [ours]

    walls = [cost.wall for cost in measure(pair, Contender.call, rounds)]
    memory = statistics.median(peak_mib(ours, runtime) for _ in range(3))
    cells = [f"`{level}`", amount(walls[0], "ms"), amount(memory, "MiB")]
    if not bare:
        return [*cells, "", ""]
    added = walls[0] / walls[1] - 1
    return [*cells, amount(walls[1], "ms"), verdict(f"{added:+.0%}", added <= MOST_ADDED)]


def main(runtime, rounds="20"):
    profiles = {level: {"isolation": level, "limits": {"cpus": "none"}} for level in LEVELS}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "policy.json").write_text(json.dumps({"profiles": profiles}))
        lines = [line(runtime, level, folder, int(rounds)) for level in LEVELS]
    print_table(
        ["Level", "Start to end", "Memory", "The backend alone", "Added, at most 10%"], lines
    )


main(*sys.argv[1:])
