"""Loading a large image, starting from it and saving on top of it, against Docker.

It needs the private host of the engines' tests, so run it only through tests/bench.
"""

import argparse
import hashlib
import io
import json
import os
import random
import statistics
import subprocess
import tarfile
import tempfile
import time
from pathlib import Path

from measure import ENVIRONMENT, Contender, Cost, cost_of, measure
from report import amount, cost_rows, print_comparison, print_table, verdict

NAME = "bench:large"
LAYERS = 10
MEAN_FILE_BYTES = 32 << 10  # with the sizes below, most files are small and a few have megabytes
FILES_IN_DIRECTORY = 12
MAX_LOADS, LOAD_BUDGET_S = 3, 15  # no round of loads starts after that time
MAX_START_RATIO = 2  # to a sandbox without an image
MIN_DOCKER_RATIO = 10
MAX_SAVE_RATIO = 1.2  # of a save on a large snapshot to that on a small one: equal, but for noise


def add_file(archive, name, content):
    entry = tarfile.TarInfo(name)
    entry.size = len(content)
    archive.addfile(entry, io.BytesIO(content))


def add_directory(archive, name):
    entry = tarfile.TarInfo(name)
    entry.type, entry.mode = tarfile.DIRTYPE, 0o755
    archive.addfile(entry)


def make_layer(number, size, start):
    """Returns the tar archive `start` with `size` more bytes, and the number of new files."""
    sizes, layer, files = random.Random(number), io.BytesIO(start), 0
    with tarfile.open(fileobj=layer, mode="a" if start else "w") as archive:
        add_directory(archive, "data")
        add_directory(archive, f"data/{number}")
        while size > 0:
            directory = f"data/{number}/{files // FILES_IN_DIRECTORY}"
            if files % FILES_IN_DIRECTORY == 0:
                add_directory(archive, directory)
            length = min(size, int(MEAN_FILE_BYTES * sizes.lognormvariate(-2, 2)))
            add_file(archive, f"{directory}/{files}", os.urandom(length))
            size, files = size - length, files + 1
    return layer.getvalue(), files


def make_image(path, size):
    """Writes busybox and `size` bytes as `docker save` would.  Returns the number of new files."""
    busybox = Path(os.environ["SBX_IMAGES"], "busybox.tar").read_bytes()
    digests, total = [], 0
    with tarfile.open(path, "w", copybufsize=1 << 20) as archive:
        for number in range(LAYERS):
            layer, files = make_layer(number, size // LAYERS, b"" if number else busybox)
            add_file(archive, f"{number}.tar", layer)
            digests.append(f"sha256:{hashlib.sha256(layer).hexdigest()}")
            total += files
        config = {
            "os": "linux",
            "architecture": subprocess.getoutput("docker version --format {{.Server.Arch}}"),
            "config": {"Env": ["PATH=/bin"]},
            "rootfs": {"type": "layers", "diff_ids": digests},
        }
        layers = [f"{number}.tar" for number in range(LAYERS)]
        manifest = [{"Config": "config.json", "RepoTags": [NAME], "Layers": layers}]
        add_file(archive, "config.json", json.dumps(config).encode())
        add_file(archive, "manifest.json", json.dumps(manifest).encode())
    return total


def loads(folder, archive):
    """Loads the image into empty stores, and leaves it in them."""
    source = f"docker-archive:{archive}"
    pair = [
        Contender("`image pull`", folder, "sbx-runtime", "image", "pull", source, "--name", NAME),
        Contender("`docker load`", folder, "docker", "load", "--input", archive),
    ]
    samples = {it: [] for it in pair}
    deadline = time.monotonic() + LOAD_BUDGET_S
    for number in range(MAX_LOADS):
        if number:
            Contender("remove", folder, "sbx-runtime", "image", "remove").call(NAME)
            Contender("rmi", folder, "docker", "rmi").call(NAME)
        for it in reversed(pair) if number % 2 else pair:
            os.sync()  # so that neither waits for the other's writes
            samples[it].append(cost_of(Contender.call, it))
        if time.monotonic() > deadline:
            break
    os.sync()
    costs = [Cost(*map(statistics.median, zip(*samples[it]))) for it in pair]
    print_comparison(pair, cost_rows(f"Load, median of {len(samples[pair[0]])}", costs, 1))


def print_ratios(pair, costs, target, is_met):
    """Prints two costs, the ratio of the second to the first, and whether the target is met."""
    lines = [
        [kind, amount(first, "ms"), f"{amount(second, 'ms')} ({second / first:.2f})"]
        + [verdict(target, is_met(second / first))]
        for kind, first, second in zip(("Wall time", "CPU time"), *costs)
    ]
    print_table(["", *(it.name for it in pair), "Target"], lines)


def starts(folder, rounds):
    docker_run = "docker run --rm --runtime runc --network none".split()
    cases = plain, image, docker = [
        Contender("`sandbox`", folder, "sbx-runtime", "sandbox", "--"),
        Contender("`sandbox --image`", folder, "sbx-runtime", "sandbox", "--image", NAME, "--"),
        Contender("`docker run`", folder, *docker_run, NAME),
    ]
    costs = measure(cases, lambda it: it.call("true"), rounds)
    target = f"At most {MAX_START_RATIO}"
    print_ratios([plain, image], costs[:2], target, lambda ratio: ratio <= MAX_START_RATIO)
    print_comparison([image, docker], cost_rows("Start", costs[1:], MIN_DOCKER_RATIO))


def saves(folder, rounds):
    """Saves one new file on a snapshot of one file, and on a snapshot with a fifth of the image."""
    sandbox = ["sbx-runtime", "sandbox"]
    prepare = Contender("prepare", folder, *sandbox, "--image", NAME, "--save")
    prepare.call("small", "--", "touch", "/root/first")
    prepare.call("large", "--", "cp", "-a", "/data/1", "/data/2", "/root")
    os.sync()
    pair = [
        Contender(f"Save on a {it} snapshot", folder, *sandbox, "--from", it, "--save", f"on-{it}")
        for it in ("small", "large")
    ]
    costs = measure(pair, lambda it: it.call("--", "touch", "/root/new"), rounds)
    print_ratios(pair, costs, f"At most {MAX_SAVE_RATIO}", lambda ratio: ratio <= MAX_SAVE_RATIO)


def main():
    parser = argparse.ArgumentParser(prog="tests/bench images")
    parser.add_argument("--size", type=int, default=1024, help="of the image, in MiB")
    parser.add_argument("--rounds", type=int, default=20, help="of starts and of saves")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory(prefix="sbx-bench-") as name:
        folder = Path(name)
        # The default stores are on an overlay here.  These share a disk with Docker's.
        for store in ("IMAGE", "SNAPSHOT", "DISK"):
            ENVIRONMENT[f"SBX_{store}_DIR"] = str(folder / store.lower())
        files = make_image(folder / "image.tar", options.size << 20)
        print(f"An image of {options.size:,} MiB, with {files:,} files in {LAYERS} layers")
        loads(folder, folder / "image.tar")
        starts(folder, options.rounds)
        saves(folder, options.rounds)


if __name__ == "__main__":
    main()
