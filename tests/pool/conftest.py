"""The tests run under tests/integration/isolate, so every process that they see is their own."""

import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest

os.environ["SBX_RUNTIME"] = f"{os.environ['SBX_TESTS']}/bin/sbx-runtime"
for program in "sbx-broker", "sbx-egress", "sbx-files", "sbx-image", "sbx-patch", "sbx-review":
    shutil.copy(Path(os.environ["SBX_BUILD"], program), Path(os.environ["SBX_RUNTIME"]).parent)


class Host:
    @staticmethod
    def pids(*pattern):
        found = subprocess.run(["pgrep", *pattern], capture_output=True, check=False)
        return [int(pid) for pid in found.stdout.split()]

    @staticmethod
    def eventually(condition):
        deadline = time.monotonic() + 25  # short of a request's longest timeout
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.02)


@pytest.fixture(autouse=True)
def host():
    yield Host
    Host.eventually(lambda: not Host.pids("--runstates", "R,S,D", "^sbx-"))
    assert not list(Path("/run/sbx-runtime").glob("sandbox-*"))
