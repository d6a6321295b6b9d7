"""Interrupts pulls, removals, saves and sandboxes with disks, and checks the stores afterwards."""

import contextlib
import errno
import glob
import json
import os
import shutil
import signal
import subprocess
import sys

import injector
import leaks
import moments
import protections
import scenarios
import steps
import tap
from host import (
    BIN,
    DISKS,
    HOME,
    IMAGES,
    ROOTFS,
    SNAPSHOTS,
    STORES,
    Command,
    do,
    named,
    poll_until,
    read,
    wait_until,
)

QUOTA = 256 << 20


def mount_stores():
    """Puts the stores on an ext4 of their own, so that syncfs() waits for no other writer."""
    file = f"{HOME}/stores.ext4"
    options = "-q -b 4096 -m 0 -N 40000 -O ^has_journal".split()
    subprocess.run(["mkfs.ext4", *options, file, "300M"], check=True, stdout=subprocess.DEVNULL)
    os.mkdir(STORES)
    subprocess.run(["mount", "-o", "loop", file, STORES], check=True)
    leaks.MOUNTS.update(read("/proc/self/mountinfo").splitlines())


def source(name, top_layer):
    """Writes an OCI layout of busybox and one more layer, and returns it as a source."""
    maker = [sys.executable, "-IS", "tests/integration/make_image.py"]
    subprocess.run([*maker, f"{HOME}/{name}", "{}", f"tree('{ROOTFS}')", top_layer], check=True)
    return f"oci:{HOME}/{name}:latest"


def entries(directory):
    return os.listdir(directory) if os.path.exists(directory) else []


def loop_devices():
    """Returns the loop devices whose files are in this host's directory of disks."""
    found = []
    for path in glob.glob("/sys/block/loop*/loop/backing_file"):
        try:
            if os.path.basename(DISKS) in read(path):
                found.append(path.split("/")[3])
        except OSError:
            pass  # the device has just been detached
    return found


def check_stores(images, snapshots=0, timeout_s=None):
    """Raises Leak unless the stores hold just so many images, of two layers, and snapshots."""
    wanted = {
        f"{IMAGES}/names": images,
        f"{IMAGES}/images": images,
        f"{IMAGES}/layers": 2 * images,
        f"{IMAGES}/tmp": 0,
        SNAPSHOTS: 2 * snapshots,  # a link and a data directory
        DISKS: 0,
    }
    left = {path: entries(path) for path, count in wanted.items() if len(entries(path)) != count}
    # The kernel detaches a loop device some time after its last user has ended.
    if not poll_until(lambda: not loop_devices(), timeout_s):
        left["loop devices"] = loop_devices()
    if left:
        raise leaks.Leak(f"left: {left}")


def collect(images, snapshots=0):
    leaks.track_bpf_programs()
    wait_until("its processes end", lambda: not leaks.processes())
    do("gc")
    leaks.check()
    check_stores(images, snapshots)


def stored_version():
    """Returns the version of the image "app", as read in a sandbox, or None if it has no name."""
    if not json.loads(do("image", "list", "--json").printed()):
        return None
    words = do("sandbox", "--image", "app", "--", "sh", "-c", "cat /data/*").printed().split()
    assert words and words == words[:1] * 100, f"the image has {words}"
    return words[0]


def pull(version):
    return do("image", "pull", SOURCES[version], "--name", "app")


class Pull(scenarios.Scenario):
    """Pulls into a store that is absent, or that has another image under the same name."""

    trials = 0

    def prepare(self):
        self.trials += 1
        self.before = "old" if self.trials % 2 else None
        if self.before:
            pull(self.before)
        else:
            shutil.rmtree(IMAGES)

    def follow(self, command):
        self.ran = command.wait().status == 0

    def clear(self):
        wait_until("its processes end", lambda: not leaks.processes())
        found = stored_version()
        assert found == "new" or (found == self.before and not self.ran), f"the image is {found}"
        collect(images=int(bool(found)))
        pull("new")
        assert stored_version() == "new"
        check_stores(images=1)


class Remove(scenarios.Scenario):
    def prepare(self):
        if not entries(f"{IMAGES}/names"):
            pull("new")

    def follow(self, command):
        self.ran = command.wait().status == 0

    def clear(self):
        collect(images=len(entries(f"{IMAGES}/names")))
        assert stored_version() in ((None,) if self.ran else (None, "new"))


class OnDisk(scenarios.Sandbox):
    """A sandbox whose files belong on the host's disk, and go to memory if that fails."""

    quota = QUOTA

    def prepare(self):
        if not entries(f"{IMAGES}/names"):
            pull("new")

    def inspect(self, command):
        self.ran = command.has_read_input()
        if not self.ran or not (found := protections.observe()):
            return
        # A tmpfs in place of the disk changes the type and the options of the filesystem.
        found["mounts"] = {" ".join(mount.split()[:2]) for mount in found["mounts"]}
        self.wanted = self.wanted or found
        protections.compare(found, self.wanted)
        for pid in named("cat") if self.quota else []:
            try:
                disk = os.statvfs(f"/proc/{pid}/root/tmp")
            except OSError:
                assert protections.is_ending(pid)
            else:
                room = disk.f_bavail * disk.f_frsize
                assert 0.9 < room / self.quota < 1.07, f"there is room for {room} bytes"

    def clear(self):
        collect(images=1)


class WithoutQuota(OnDisk):
    quota = None


class Save(OnDisk):
    """Replaces a snapshot with one whose two files have the same, new, random content."""

    content = command = None

    def follow(self, command):
        self.command = command
        super().follow(command)

    def clear(self):
        collect(images=1, snapshots=1)
        # Pid 1 cannot kill itself, so the injector makes it exit, and that empty run is saved.
        order = injector.order
        init_exited = order.hit and (order.action, order.process) == (injector.KILL, 1)
        if init_exited and self.command.status == 128 + signal.SIGKILL:
            steps.attempt(self, injector.COUNT)
            return
        compare = "test -s /a && cmp /a /b && md5sum /a"
        found = do("sandbox", "--from", "s", "--", "sh", "-c", compare).printed()
        if self.command and self.command.status == 0:
            assert found != self.content, f"nothing was saved: {self.command}"
        self.content, self.command = found, None


def some_new_steps(series, scenario, count):
    """Injects faults into a sample of the steps that a plain sandbox does not have."""
    for _ in range(2):
        steps.attempt(scenario, injector.COUNT)
    places = sorted({step.place for step in injector.steps_taken()} - steps.places_tried)
    first = {step.place: step for step in reversed(injector.steps_taken())}
    candidates = sorted(first[place] for place in places)
    chosen = set(series.random.sample(candidates, min(count, len(candidates))))
    steps.inject(series, scenario, chosen.__contains__)


def interrupt(scenario, kills, sampled):
    if sampled:
        name = f"{'every step' if steps.EVERYTHING else 'some steps'} of {scenario.name}"
        tap.series(name, lambda series: some_new_steps(series, scenario, sampled))
    if kills:
        moments.at_random(scenario, kills)


mount_stores()
shutil.copy(f"{os.environ['SBX_BUILD']}/sbx-image", BIN)
SOURCES = {
    version: source(version, f"for i in range(100): file(f'data/{{i}}', '{version} ')")
    for version in ("old", "new")
}
for _ in range(2):
    steps.attempt(scenarios.SANDBOX, injector.COUNT)
steps.places_tried.update(step.place for step in injector.steps_taken())

IN_IMAGE = ("sandbox", "--image", "app", "--disk", str(QUOTA), "--memory", "64m")
WRITE = "head -c 9999 /dev/urandom >/a; cp /a /b; exec cat"
WITH_QUOTA = OnDisk("a sandbox in an image, with a quota", *IN_IMAGE, "--", "cat")
NO_QUOTA = WithoutQuota(
    "a sandbox with no quota", "sandbox", "--rootfs", ROOTFS, "--disk", "none", "--", "cat"
)
SAVE = Save("the save of an image", *IN_IMAGE, "--save", "s", "--", "sh", "-c", WRITE)


@tap.test("control: a loop device, a disk's directory and an unused layer are seen")
def _(series):
    WITH_QUOTA.prepare()
    for scenario, seen in ((WITH_QUOTA, "loop devices"), (NO_QUOTA, "sbx-disk-")):
        command = Command(*scenario.words)
        assert command.has_read_input()
        with tap.fails(seen):
            check_stores(images=1, timeout_s=0.05)
        command.close_input()
        command.succeeds()
        check_stores(images=1)
    os.mkdir(f"{IMAGES}/layers/planted")
    with tap.fails("planted"):
        check_stores(images=1)
    collect(images=1)


@tap.test("a small layer whose paths imply many directories does not fill the disk")
def _(series):
    pull("new")
    for name in ("f", ".wh.f"):
        deep = source("deep", f"for i in range(500): file(f'{{i}}/' + 'd/' * 100 + '{name}')")
        Command("image", "pull", deep).refuses("less than 256MiB of the disk is free")
        check_stores(images=1)
        series.faults += 1


@tap.test("an image and an unfinished pull can be removed from a full disk")
def _(series):
    pull("new")
    os.makedirs(f"{IMAGES}/tmp/pull-killed/layout")
    with open(f"{STORES}/filler", "wb") as filler:
        with contextlib.suppress(OSError):
            os.posix_fallocate(filler.fileno(), 0, 1 << 30)
        os.unlink(filler.name)
        with tap.fails("No space left", OSError):
            os.mkdir(f"{IMAGES}/tmp/control")
        do("image", "remove", "app")
        check_stores(images=0)
    series.faults += 1


# The injector is not linked into sbx-image, so a pull is only killed.
interrupt(Pull("a pull", "image", "pull", SOURCES["new"], "--name", "app"), kills=12, sampled=0)
interrupt(Remove("the removal of an image", "image", "remove", "app"), kills=0, sampled=6)
interrupt(WITH_QUOTA, kills=25, sampled=30)
interrupt(NO_QUOTA, kills=25, sampled=15)
interrupt(SAVE, kills=25, sampled=20)


@tap.test("no failed call makes gc remove an image or a snapshot that has a name")
def _(series):
    steps.attempt(SAVE, injector.COUNT)
    for step in series.until_failure_limit(injector.own_steps("gc")):
        with series.trial(injector.describe):
            Command("gc", **injector.arm(injector.FAIL, step, errno.EIO)).wait()
            check_stores(images=1, snapshots=1)
        series.faults += injector.order.hit
    assert series.faults, "no step was reached"


tap.finish()
