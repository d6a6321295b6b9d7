import asyncio
import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from importlib.resources import files
from pathlib import Path

import pytest
from pydantic import ValidationError
from sbx_runtime import (
    AsyncSandboxClient,
    Case,
    SandboxClient,
    SandboxError,
    SandboxExecutionRequest,
    SandboxExecutionResult,
)

SLEEPER = ("-fx", "sleep 1234")


def request(code, **more):
    return SandboxExecutionRequest(code_script=code, **{"timeout_seconds": 30, **more})


def test_the_package_is_typed():
    assert files("sbx_runtime").joinpath("py.typed").is_file()


@pytest.mark.parametrize(
    "field, value",
    [
        ("timeout_seconds", 0),
        ("memory_limit_mb", -1),
        ("compare", "roughly"),
        ("cases", [{"expected": "1"}]),
        ("timeout", 5),
        ("files", {"a.csv": "a,b\n1,2"}),
    ],
)
def test_a_bad_field_is_named(field, value):
    with pytest.raises(ValidationError, match=field):
        request("1", **{field: value})


def test_the_models_speak_the_lines_of_batch():
    sent = request("cp in out", language="bash", files={"in": b"\xfb\xff\0"}, collect=["o*"], id=3)
    assert SandboxExecutionRequest.model_validate_json(sent.model_dump_json()) == sent
    line = subprocess.check_output(
        [os.environ["SBX_RUNTIME"], "batch"], input=sent.model_dump_json().encode()
    )
    result = SandboxExecutionResult.model_validate_json(line)
    assert (result.ok, result.id, result.files) == (True, 3, {"out": b"\xfb\xff\0"})


def test_the_server_decides_on_limits_and_languages(tmp_path):
    policy = tmp_path / "policy.json"
    profile = {"limits": {"timeout": 60, "memory": "64m"}, "max_limits": {"timeout": 100}}
    languages = {"text": {"file_name": "text", "run": ["cat", "{file}"]}}
    policy.write_text(json.dumps({"profiles": {"long": profile}, "languages": languages}))
    command = [os.environ["SBX_RUNTIME"], "--policy", str(policy), "--profile", "long"]
    with SandboxClient(command=command) as client:
        assert client.execute(request("hi", language="text", timeout_seconds=100)).stdout == "hi"
        assert client.execute("b'x' * (100 << 20)").verdict == "memory_limit"
        refused = client.execute(request("", timeout_seconds=101))
        assert refused.invalid_request
        assert "to 100," in refused.error


def test_cases_and_odd_bytes_go_through_the_models():
    cases = [
        Case(stdin="\ud83d\0", expected_stdout="\ufffd\0"),
        Case(stdin_base64=b"\xff", expected_stdout_base64=b"\xfe"),
        Case(),
    ]
    with SandboxClient() as client:
        result = client.execute(request("cat", language="bash", cases=cases, output_base64=True))
        assert client.execute("").ok
    assert [case.passed for case in result.cases] == [True, False, None]
    assert (result.passed, result.cases[1].stdout_base64) == (1, b"\xff")


def test_an_async_client_serves_one_event_loop_after_another(monkeypatch):
    monkeypatch.setattr("sbx_runtime.client._MOST_CONNECTIONS", 1)  # so that tasks wait for a turn
    client = AsyncSandboxClient()

    async def step():
        runs = (client.execute(request(":", language="bash")) for _ in range(3))
        return [result.ok for result in await asyncio.gather(*runs)]

    try:
        assert asyncio.run(step()) == asyncio.run(step()) == [True] * 3
    finally:
        asyncio.run(client.close())


def test_a_result_has_what_the_allow_list_passed_and_refused():
    subprocess.run(["ip", "address", "replace", "203.0.113.1", "dev", "lo"], check=True)
    with (
        socket.create_server(("203.0.113.1", 7)),
        SandboxClient(options=["--allow=203.0.113.1:7"]) as client,
    ):
        code = "for port in 7 8; do echo hi >/dev/tcp/203.0.113.1/$port; done"
        result = client.execute(request(code, language="bash"))
    assert [(c.host, c.port, c.sent_bytes) for c in result.connections] == [("203.0.113.1", 7, 3)]
    assert [(d.host, d.port, d.reason) for d in result.denied] == [
        ("203.0.113.1", 8, "port_not_listed")
    ]


def test_a_private_server_runs_code_and_leaves_nothing(host):
    with SandboxClient(preload=["json"], options=["--warm", "1"]) as client:
        assert client.execute("import sys; print('json' in sys.modules)").stdout == "True\n"
        failed = client.execute(request("print(input()); 1/0", stdin="é"))
        assert (failed.ok, failed.exit_code, failed.stdout) == (False, 1, "é\n")
        assert "ZeroDivisionError" in failed.stderr
        late = client.execute(request("while True: pass", timeout_seconds=1))
        assert (late.is_timeout, late.verdict, late.exit_code) == (True, "timeout", 124)
        assert "files" in client.execute(request("1", files={"../a": b""})).error
    assert not host.pids("^sbx-")
    assert not list(Path(tempfile.gettempdir()).glob("sbx-*"))


def test_threads_share_a_client():
    with SandboxClient() as client, ThreadPoolExecutor(4) as threads:
        results = threads.map(client.execute, (request(f"print({n})") for n in range(12)))
        assert [int(result.stdout) for result in results] == list(range(12))


def test_a_given_server_is_used_and_left_running(host, tmp_path):
    path = tmp_path / "socket"
    with pytest.raises(SandboxError, match="cannot reach"):
        SandboxClient(path).execute("1")
    argv = [os.environ["SBX_RUNTIME"], "serve", "--socket", path, "-e", "A=1", "--until-eof"]
    with subprocess.Popen(argv, stdin=subprocess.PIPE):
        host.eventually(path.exists)
        for _ in range(2):
            with SandboxClient(path) as client:
                assert client.execute(request("echo $A", language="bash")).stdout == "1\n"


def test_a_server_that_cannot_start_says_why():
    with pytest.raises(SandboxError, match="No module named 'nonesuch'"):
        SandboxClient(preload=["nonesuch"]).execute("1")
    with pytest.raises(SandboxError, match="SBX_RUNTIME"):
        SandboxClient(command=["/nonesuch"]).execute("1")
    with pytest.raises(TypeError, match="lists"):
        SandboxClient(preload="json")


def test_a_server_that_dies_fails_the_run_and_is_replaced(host):
    with SandboxClient() as client, ThreadPoolExecutor() as threads:
        run = threads.submit(client.execute, request("sleep 1234", language="bash"))
        host.eventually(lambda: host.pids(*SLEEPER))
        (server,) = host.pids("--parent", str(os.getpid()), "^sbx-runtime")
        os.kill(server, signal.SIGKILL)
        os.waitid(os.P_PID, server, os.WEXITED | os.WNOWAIT)
        with pytest.raises(SandboxError):
            run.result()
        assert client.execute(request("print(1)")).stdout == "1\n"


def test_a_killed_owner_takes_its_server_along(host, tmp_path):
    code = "import os, sbx_runtime as s; c = s.SandboxClient(); c.execute('1'); os.kill(os.getpid(), 9)"
    env = os.environ | {"TMPDIR": str(tmp_path)}
    assert subprocess.call([sys.executable, "-c", code], env=env) == -signal.SIGKILL
    host.eventually(lambda: not host.pids("--runstates", "R,S,D", "^sbx-"))


def test_tasks_share_a_client_and_a_cancelled_run_is_killed(host):
    async def main():
        async with AsyncSandboxClient() as client:
            sleeper = asyncio.create_task(client.execute(request("sleep 1234", language="bash")))
            await asyncio.to_thread(host.eventually, lambda: host.pids(*SLEEPER))
            runs = (client.execute(request(f"print('x' * {n}00_000)")) for n in range(1, 7))
            sizes = [len(result.stdout) for result in await asyncio.gather(*runs)]
            assert sizes == [n * 100_000 + 1 for n in range(1, 7)]
            sleeper.cancel()
            await asyncio.to_thread(host.eventually, lambda: not host.pids(*SLEEPER))

    asyncio.run(main())
