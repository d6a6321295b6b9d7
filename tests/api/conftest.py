"""The tests run under tests/integration/isolate, so every process that they see is their own."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness import LEVEL, RUNTIME, TENANTS, Api

os.environ["SBX_RUNTIME"] = RUNTIME


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: left out of the default set")


@pytest.fixture(scope="session", autouse=True)
def _host():
    """Provides the runtime's helper programs, and stores that are on a real disk."""
    for program in Path(os.environ["SBX_BUILD"]).glob("sbx-*"):
        if program.name != "sbx-runtime":
            shutil.copy(program, Path(RUNTIME).parent)
    if LEVEL:
        os.environ["PATH"] = f"{os.environ['SBX_LEVELS']}/newer/bin:{os.environ['PATH']}"
    with tempfile.TemporaryDirectory(prefix="sbx-tests.", dir="/var/tmp") as data:
        os.chmod(data, mode=0o755)
        for store in "IMAGE", "SNAPSHOT", "DISK":
            os.environ[f"SBX_{store}_DIR"] = f"{data}/{store.lower()}"
        yield


@pytest.fixture(scope="session")
def api():
    """A server that tests share.  It has the tenants of TENANTS."""
    with Api("--jobs=2", "--warm=1", tenants=TENANTS) as server:
        yield server


@pytest.fixture(scope="session")
def image():
    """The name of a stored image of busybox, with the users root and app, that works in /srv."""
    layout = tempfile.mkdtemp() + "/layout"
    layer = f"""tree('{os.environ["SBX_TESTS"]}/rootfs')
directory('tmp', 0o1777); directory('srv', 0o1777); directory('home')
file('bin/bash', '#!/bin/sh\\nexec /bin/sh "$@"\\n', mode=0o755)
file('etc/passwd', 'root:x:0:0::/root:/bin/sh\\napp:x:1000:1000::/home/app:/bin/sh\\n')
file('etc/group', 'root:x:0:\\napp:x:1000:\\n')"""
    config = '{"WorkingDir": "/srv", "Env": ["PATH=/bin", "FROM_IMAGE=yes"]}'
    subprocess.run(
        ["python3", "tests/integration/make_image.py", layout, config, layer], check=True
    )
    subprocess.run([RUNTIME, "image", "pull", f"oci:{layout}:latest", "--name=tools:1"], check=True)
    return "tools:1"
