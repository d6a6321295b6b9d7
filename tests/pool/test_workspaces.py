"""Tests Workspace and AsyncWorkspace, and cells, in real workspaces."""

import asyncio
import errno
import hashlib
import io
import os
import signal
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor

import pytest
from sbx_runtime import (
    AsyncSandboxClient,
    AsyncWorkspace,
    SandboxError,
    SandboxExecutionRequest,
    Workspace,
    WorkspaceError,
)

SLEEPER = ("-fx", "sleep 1234")


@pytest.fixture
def w():
    with Workspace() as workspace:
        yield workspace


def test_a_command_gets_its_options_and_gives_its_verdict(w):
    result = w.exec("echo $A $PWD; cat >&2; exit 3", env={"A": "a"}, workdir="/tmp", stdin="in")
    assert (result.stdout, result.stderr, result.exit_code) == ("a /tmp\n", "in", 3)
    assert w.exec(["printf", "%s", "$A \udcff"]).stdout == "$A \ufffd"
    assert w.exec("stty size", terminal=(7, 9)).stdout == "7 9\r\n"
    assert w.exec("sleep 1234", timeout=0.05).verdict == "timeout"
    assert w.exec("yes", max_output_bytes=4).stdout == "y\ny\n"
    with pytest.raises(FileNotFoundError) as caught:
        w.exec(["missing"])
    assert caught.value.not_executed
    with pytest.raises(TypeError, match="timout"):
        w.exec("true", timout=1)


def test_output_streams_while_input_is_sent(w):
    data, seen = os.urandom(1 << 20) * 12, hashlib.sha256()
    result = w.exec(
        ["cat"],
        stdin=io.BytesIO(data),
        on_output=lambda piece: seen.update(piece.data),
        max_output_bytes=-1,
    )
    assert result.ok and result.stdout == "" and seen.digest() == hashlib.sha256(data).digest()


def test_an_exception_in_the_caller_kills_the_command(w, host):
    with pytest.raises(ZeroDivisionError):
        w.exec("echo; exec sleep 1234", on_output=lambda _: 1 / 0)
    host.eventually(lambda: not host.pids(*SLEEPER))


def test_threads_share_a_workspace(w):
    w.exec("mkfifo meeting")
    with ThreadPoolExecutor() as pool:
        reader, _ = pool.map(w.exec, ["cat meeting", "echo met >meeting"])
    assert reader.stdout == "met\n"


def test_a_background_process_is_read_written_and_killed(w, host):
    process = w.spawn("echo first; cat; exit 4", stdin=True, tag="t")
    host.eventually(lambda: process.read((0, 0)).stdout == "first\n")
    assert [(each.process, each.tag, each.running) for each in w.processes()] == [
        (process.id, "t", True)
    ]
    w.process(process.id).write("second", close=True)
    result = process.wait()
    assert (result.stdout, result.exit_code) == ("second", 4)

    chatty = w.spawn("head -c 3M /dev/zero")
    chatty.wait()
    output = chatty.read()
    assert (len(output.stdout), output.skipped_bytes, output.result.ok) == (1 << 20, 2 << 20, True)

    shell = w.spawn("read _; stty size; sleep 1234", terminal=(1, 1))
    shell.resize(5, 6)
    shell.write("\n")
    host.eventually(lambda: host.pids(*SLEEPER))
    shell.kill(signal.SIGTERM)
    assert "5 6" in shell.wait().stdout
    host.eventually(lambda: not host.pids(*SLEEPER))


def test_files_keep_their_bytes_and_their_errors(w):
    entry = w.write_file("a/b\udcff", iter([b"\0\xff", b"", b"x" * (3 << 20)]), mode=0o750)
    assert (entry.size, entry.mode) == ((3 << 20) + 2, 0o750)
    assert w.read_file(w.move("a/b\udcff", "a/c/d").path)[:3] == b"\0\xffx"
    assert [os.path.basename(each.path) for each in w.walk()] == ["a", "c", "d"]
    assert [each.type for each in w.list_files("a")] == ["directory"]
    with pytest.raises(ZeroDivisionError):
        w.write_file("a/c/d", (bytes(1 // n) for n in [1, 0]))
    assert sum(map(len, w.read_chunks("a/c/d"))) == entry.size

    for call, code in [
        (lambda: w.read_file("a/c/d", max_bytes=9), errno.EFBIG),
        (lambda: w.read_file("a"), errno.EISDIR),
        (lambda: w.make_directory("a"), errno.EEXIST),
        (lambda: w.write_file("/usr/a", bytes(8 << 20)), errno.EROFS),
        (lambda: w.remove("a") or w.stat("a"), errno.ENOENT),
    ]:
        with pytest.raises(WorkspaceError) as caught:
            call()
        assert caught.value.errno == code


def test_a_watch_sees_changes_and_a_port_is_reached(w):
    server = "import socket; s = socket.create_server(('', 80)); open('up', 'w'); "
    with w.watch() as changes:
        w.spawn(["python3", "-c", server + "c = s.accept()[0]; c.send(c.recv(9).upper())"])
        change = next(changes)
    assert (change.name, change.type) == ("up", "create")
    with w.open_port(80) as connection:
        connection.sendall(b"hello")
        assert connection.recv(9) == b"HELLO"
    with pytest.raises(ConnectionRefusedError):
        w.open_port(81)


@pytest.mark.parametrize(
    ("language", "assign", "spin", "show"),
    [
        ("python", "x = 42", "while True: pass", "print(x)"),
        ("node", "let x = 42", "await new Promise(() => setTimeout(() => { for (;;); }))", "x"),
        ("bash", "x=42", "sleep 1234; x=0", "echo $x"),
    ],
)
def test_a_cell_keeps_its_state_through_a_timeout(w, language, assign, spin, show):
    assert w.run_cell(assign, language).ok
    stopped = w.run_cell(spin, language, timeout=0.2)
    assert (stopped.verdict, stopped.state_lost) == ("timeout", False)
    cell = w.run_cell(show, language)
    assert (cell.text or cell.stdout.strip()) == "42"


def test_a_cell_gives_output_displays_and_exceptions(w):
    cell = w.run_cell("import os; os.system('echo $A >&2'); display(1); 2", env={"A": "child"})
    assert (cell.stderr, cell.text) == ("child\n", "2")
    assert cell.results == [{"text/plain": "1"}, {"text/plain": "2"}]
    shown = []
    assert w.run_cell("display(3)", on_display=shown.append).results == []
    assert shown == [{"text/plain": "3"}]
    cell = w.run_cell("missing")
    assert (cell.exit_code, cell.exception.name, cell.text) == (1, "NameError", None)
    assert len(w.run_cell("'x' * 15_000_000").text) == 15_000_002


def test_contexts_are_separate_and_a_lost_state_is_reported(w):
    w.open_context("other", workdir="/tmp")
    w.run_cell("x = 1")
    assert w.run_cell("import os; os.getcwd(), 'x' in dir()", context="other").text == (
        "('/tmp', False)"
    )
    w.restart_context("other")
    assert w.run_cell("os", context="other").exception.name == "NameError"
    w.close_context("other")

    assert w.run_cell("import os; os._exit(7)").state_lost
    assert w.run_cell("x").exception.name == "NameError"
    deaf = "import signal, time; signal.signal(2, signal.SIG_IGN); time.sleep(99)"
    cell = w.run_cell(deaf, timeout=1)
    assert (cell.verdict, cell.state_lost, w.run_cell("1").text) == ("timeout", True, "1")


def test_a_cell_that_runs_out_of_memory_loses_its_state_and_keeps_the_files():
    with Workspace(options=["--memory", "64M"]) as w:
        assert w.status()["limits"]["memory_bytes"] == 64 << 20
        cell = w.run_cell("open('file', 'w').close(); data = b'x' * (128 << 20)")
        assert (cell.verdict, cell.state_lost) == ("memory_limit", True)
        assert w.run_cell("import os; os.listdir()").text == "['file']"


def test_save_fork_diff_and_apply(tmp_path, monkeypatch):
    monkeypatch.setenv("SBX_SNAPSHOT_DIR", str(tmp_path / "snapshots"))
    project = tmp_path / "project"
    project.mkdir()
    with Workspace(options=["--overlay", f"{project}:/work"]) as w:
        w.exec("echo kept >file; echo new >/work/new; touch /work/a.o /work/.git")
        w.save("saved")
        for copy in w.fork(2):
            with copy:
                assert copy.exec("cat file /work/new; rm file").stdout == "kept\nnew\n"
        patch = w.diff(exclude=["*.o"]).patch
        assert b"+new\n" in patch and b"a.o" not in patch and not list(project.iterdir())
        (project / "new").write_text("the host's")
        assert w.diff().conflicts == ["new"]
        with pytest.raises(WorkspaceError, match="changed on the host"):
            w.apply()
        assert w.apply(exclude=["*.o"], force=True).left_out == {".git": "protected"}
    assert {path.name: path.read_text() for path in project.iterdir()} == {"new": "new\n"}
    with Workspace(options=["--from", "saved"]) as w:
        assert w.read_file("file") == b"kept\n"


def test_only_a_kept_workspace_outlives_its_client(host):
    program = """
import os, sbx_runtime
both = sbx_runtime.Workspace(name="tied"), sbx_runtime.Workspace(name="kept", keep=True)
both[1].write_file("file", "content")
os.kill(os.getpid(), 9)"""
    assert subprocess.call([sys.executable, "-c", program]) == -signal.SIGKILL
    listing = [os.environ["SBX_RUNTIME"], "workspace", "list"]
    host.eventually(lambda: b"tied" not in subprocess.check_output(listing))

    with Workspace.connect("kept") as w:
        w.pause()
    w.resume()
    assert w.read_file("file") == b"content"
    w.stop()
    for call in w.status, lambda: Workspace.connect("kept"):
        with pytest.raises(ProcessLookupError):
            call()


def test_a_user_without_root_or_a_cgroup_runs_commands_and_cells():
    with tempfile.TemporaryDirectory() as home:
        os.chown(home, 1000, 1000)
        user = ["setpriv", "--reuid=1000", "--regid=1000", "--clear-groups"]
        variables = ["env", "--chdir=/", f"HOME={home}", f"XDG_RUNTIME_DIR={home}"]
        with Workspace(
            command=[*user, *variables, os.environ["SBX_RUNTIME"]],
            options=["--memory=none", "--cpus=none", "--pids=none"],
        ) as w:
            result = w.exec("echo 6 >n")
            assert result.ok and result.usage.cpu_ms is None
            with pytest.raises(WorkspaceError, match="cgroup"):
                w.exec("true", memory_bytes=64 << 20)
            assert w.run_cell("int(open('n').read()) * 7").text == "42"


def test_a_bad_option_is_named():
    with pytest.raises(SandboxError, match="--memory"):
        Workspace(options=["--memory", "much"])
    with pytest.raises(TypeError, match="options"):
        Workspace(options="--memory 2G")


def test_tasks_share_a_workspace_and_cancel_their_calls(host):
    async def main():
        w, started = AsyncWorkspace(), asyncio.Event()

        async def on_output(_):
            started.set()

        await asyncio.gather(*(w.exec("echo >>count") for _ in range(8)))
        assert await w.read_file("count") == b"\n" * 8
        for call in w.exec, lambda *args, **more: w.run_cell(*args, "bash", **more):
            started.clear()
            task = asyncio.create_task(call("x=1; echo; sleep 1234", on_output=on_output))
            await started.wait()
            host.eventually(lambda: host.pids(*SLEEPER))
            task.cancel()
            await asyncio.wait([task])
            host.eventually(lambda: not host.pids(*SLEEPER))
        assert (await w.run_cell("echo $x", "bash")).stdout == "1\n"
        # The blocking client works inside a running loop, as in a notebook.
        assert [entry.size for entry in Workspace.connect(w.name).walk()] == [8]
        await w.close()

    asyncio.run(main())


def test_workspaces_come_from_serve(tmp_path, host):
    path = tmp_path / "socket"
    serve = [os.environ["SBX_RUNTIME"], "serve", "--warm=1", "--until-eof", "--socket", path]
    with subprocess.Popen(serve, stdin=subprocess.PIPE):
        host.eventually(path.exists)
        with Workspace(path, settings={"memory_bytes": 128 << 20}) as w:
            w.run_cell("x = 6")
            assert Workspace.connect(w.name, path).run_cell("x * 7").text == "42"
            assert w.status()["limits"]["memory_bytes"] == 128 << 20
        with pytest.raises(ProcessLookupError):
            Workspace.connect(w.name, path)
        with pytest.raises(PermissionError):
            Workspace(path, settings={"memory_bytes": 1 << 40})


def test_a_set_of_files_is_carried_from_request_to_request():
    from sbx_runtime.workspace import Workspace as FileSet

    async def main():
        files = FileSet()
        await files.write("a", b"x")
        async with AsyncSandboxClient(options=["--warm=1"]) as client:
            request = SandboxExecutionRequest(code_script="mv a b", language="bash")
            result, warning = await files.run(client, request)
        assert (result.files, files.files, warning) == ({"b": b"x"}, {"b": b"x"}, None)

    asyncio.run(main())
