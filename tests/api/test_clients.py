"""Runs the tests in clients/, which use E2B's SDKs and the official MCP client from npm."""

import os
import subprocess

import pytest
from harness import ALICE, CAROL, LEVEL, PATIENCE, Api, eventually

NEW, OLD = os.environ["SBX_NEW_SDKS"], os.environ["SBX_OLD_SDKS"]
SDKS = [pytest.param(NEW, id="new"), pytest.param(OLD, id="old", marks=pytest.mark.slow)]


def run_node(api, sdks, name, **variables):
    env = {"E2B_API_URL": api.url, "E2B_SANDBOX_URL": api.url, "E2B_API_KEY": ALICE, **variables}
    env |= {"NODE_PATH": f"{sdks}/node_modules", "NEW_SDK" if sdks == NEW else "SLOW": "1"}
    options = f"--test-timeout={PATIENCE * 1000}", "--test-force-exit", "--test-isolation=none"
    argv = [os.environ["SBX_NODE"], "--test", *options, f"tests/api/clients/{name}.js"]
    ended = subprocess.run(argv, env=env, capture_output=True, text=True, check=False)
    if ended.returncode or " pass 0" in ended.stdout:
        pytest.fail(ended.stdout + ended.stderr + api.log(), pytrace=False)


@pytest.fixture(scope="module")
def networked(tmp_path_factory):
    """A server that allows the mock hosts of the egress tests, and the file that they log to."""
    world = tmp_path_factory.mktemp("world")
    with subprocess.Popen(["tests/egress/world", world]) as mocks:
        eventually((world / "pid").exists)
        (world / "resolv.conf").write_text("nameserver 203.0.113.53\n")
        subprocess.run(["mount", "--bind", world / "resolv.conf", "/etc/resolv.conf"], check=True)
        server = Api("--warm=0", "--allow=*.example.test")
        server.env["SSL_CERT_FILE"] = str(world / "cert.pem")
        try:
            with server:
                yield server, world / "seen"
        finally:
            mocks.kill()


@pytest.mark.parametrize("name", ["lifecycle", "commands", "files", "interpreter"])
@pytest.mark.parametrize("sdks", SDKS)
def test_e2b(api, image, sdks, name):
    run_node(api, sdks, name, IMAGE=image, SBX_LEVEL=LEVEL or "")


@pytest.mark.slow
@pytest.mark.parametrize("sdks", SDKS)
def test_e2b_network(networked, sdks):
    api, seen = networked
    run_node(api, sdks, "network", SEEN=str(seen))


def test_mcp(api):
    run_node(api, NEW, "mcp", OTHER_KEY=CAROL)
