"""The command `sbx-api`: its keys, its options, its `serve`, and its metrics."""

import os
import re
import signal
import ssl
import subprocess
import sys

import httpx
import pytest
from harness import ADMIN, ALICE, BOB, COMMAND, PATIENCE, RUNTIME, Api, eventually
from prometheus_client.parser import text_string_to_metric_families
from sbx_runtime.api.tenants import Tenants


def serve_pids(api):
    found = subprocess.run(["pgrep", "-P", str(api.process.pid)], capture_output=True, check=False)
    return [int(pid) for pid in found.stdout.split()]


def test_without_a_key_it_makes_one_and_keeps_it_and_its_serve_comes_back():
    with Api("--warm=0", key=None) as api:
        key = re.search(r"the key is (e2b_[0-9a-f]{40})\n", api.log())[1]
        assert api.url.startswith("http://127.0.0.1:")
        assert (api.directory / "key").stat().st_mode & 0o77 == 0
        assert api.get("/v1/ping", key=None).status_code == 401
        assert api.serves_others(key)

        os.kill(*serve_pids(api), signal.SIGKILL)
        eventually(lambda: "starting it again" in api.log() and api.serves_others(key))

        api.process.kill()
        api.process.wait()
        api.start()
        assert api.serves_others(key)
        (serve,) = serve_pids(api)
    assert not os.path.exists(f"/proc/{serve}")


def test_it_needs_no_privilege_beside_a_running_serve(tmp_path):
    path = tmp_path / "socket"
    api = Api(f"--socket={path}")
    api.command = ["setpriv", "--bounding-set=-all", "--no-new-privs", *COMMAND]
    with api:
        assert api.get("/health", key=None).status_code == 503
        assert api.post("/run_code", {"code": "", "language": "bash"}).status_code == 504
        assert api.get("/metrics").status_code == 200
        argv = [RUNTIME, "serve", "--warm=0", "--until-eof", f"--socket={path}"]
        with subprocess.Popen(argv, stdin=subprocess.PIPE):
            eventually(lambda: api.get("/health", key=None).json() == {"status": "ok"})
            assert api.serves_others(ALICE)


@pytest.mark.slow
def test_it_serves_https(tmp_path):
    cert, key = tmp_path / "cert", tmp_path / "key"
    options = "-x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -addext"
    names = ["subjectAltName=IP:127.0.0.1", "-out", cert, "-keyout", key]
    subprocess.run(["openssl", "req", *options.split(), *names], check=True, capture_output=True)
    with Api("--warm=0", f"--tls-cert={cert}", f"--tls-key={key}") as api:
        trusted = ssl.create_default_context(cafile=cert)
        assert api.url.startswith("https://")
        assert httpx.get(f"{api.url}/health", verify=trusted, timeout=PATIENCE).status_code == 200


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "key", "message"),
    [
        (["--listen=localhost"], ALICE, "expected [ADDRESS:]PORT"),
        (["--socket=x", "--warm=2"], ALICE, "give --warm=2 to that server"),
        (["--keys=/missing"], "", "No such file"),
        (["--keys=/missing"], ALICE, "not both"),
        (["--tls-cert=/missing"], ALICE, "--tls-cert"),
        (["--no-such-option"], ALICE, "no-such-option"),
        ([], "a,b", "SBX_API_KEY: a key is one word"),
    ],
)
def test_a_wrong_start_fails_with_the_cause(options, key, message):
    ended = subprocess.run(
        [*COMMAND, "--listen=0", *options],
        env=os.environ | {"SBX_API_KEY": key},
        capture_output=True,
        text=True,
        timeout=PATIENCE,
        check=False,
    )
    assert ended.returncode > 0
    assert message in ended.stderr
    assert "Traceback" not in ended.stderr


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"tenants": {"a": {"keys": ["k"],}}}', "line 1 column"),
        ('{"tenants": {}}', "tenants: .* at least 1"),
        ('{"tenants": {"a.b": {"keys": ["k"]}}}', "tenant's name"),
        ('{"tenants": {"a": {"keys": [""]}}}', "tenants.a.keys.0: a key is one word"),
        ('{"tenants": {"a": {"keys": ["k"], "workspace": 1}}}', "tenants.a.workspace: Extra"),
        ('{"tenants": {"a": {"keys": ["k"]}, "b": {"keys": ["k"]}}}', "a and b share a key"),
    ],
)
def test_a_wrong_file_of_keys_is_refused(tmp_path, text, message):
    (tmp_path / "keys").write_text(text)
    with pytest.raises(ValueError, match=message):
        Tenants.from_file(tmp_path / "keys")


def test_a_file_of_keys_may_come_from_windows(tmp_path):
    (tmp_path / "keys").write_bytes(b'\xef\xbb\xbf{"tenants":\r\n{"a": {"keys": ["k"]}}}\r\n')
    assert Tenants.from_file(tmp_path / "keys").with_key("k").name == "a"


def test_metrics_count_requests_and_show_a_tenant_only_its_own(api):
    def tenants(key):
        families = text_string_to_metric_families(api.get("/metrics", key=key).text)
        return {sample.labels.get("tenant") for each in families for sample in each.samples}

    series = 'sbx_requests_total{route="/v1/run",status="200",tenant="bob"}'
    before = api.metric(series) or 0
    assert api.serves_others(BOB)
    assert api.metric(series) == before + 1
    assert tenants(ALICE) == {None, "alice"}
    assert tenants(ADMIN) >= {"alice", "bob"}


@pytest.mark.slow
def test_pip_installs_the_command_and_the_entry_point_for_inspect(tmp_path):
    options = "--no-index", "--no-deps", "--no-build-isolation", "--quiet", f"--target={tmp_path}"
    subprocess.run(
        [sys.executable, "-m", "pip", "install", *options, "contrib/python/"], check=True
    )
    shown = subprocess.check_output([tmp_path / "bin/sbx-api", "-h"], env={"PYTHONPATH": tmp_path})
    assert b"--listen" in shown
    (entry_points,) = tmp_path.glob("*.dist-info/entry_points.txt")
    assert "[inspect_ai]\nsbx = sbx_runtime.inspect_provider" in entry_points.read_text()
