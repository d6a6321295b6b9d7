"""Tests sbx-mcp and its tools.  test_guides.py has longer sessions."""

import asyncio
import base64
import json
import os
import re
import struct
import subprocess
import sys
import zlib
from pathlib import Path

import pytest
from fastmcp import Client
from fastmcp.exceptions import ToolError
from official_client import SERVER, OfficialClient
from sbx_runtime import AsyncSandboxClient, AsyncWorkspace, Workspace
from sbx_runtime.mcp_server import make_server
from sbx_runtime.mcp_tools.images import image_type
from sbx_runtime.mcp_tools.workspace_set import WorkspaceSet

MANUAL = (Path(__file__).parent / "../../docs/python.md").read_text()


def png(width=1):
    def chunk(data):
        return struct.pack(">I", len(data) - 4) + data + struct.pack(">I", zlib.crc32(data))

    header = b"IHDR" + struct.pack(">II5B", width, 1, 8, 0, 0, 0, 0)
    chunks = header, b"IDAT" + zlib.compress(bytes(1 + width)), b"IEND"
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, chunks))


def test_the_official_client_gets_schemas_annotations_and_the_profiles_limits(
    tmp_path, monkeypatch
):
    limits = {"memory": "3G", "idle_timeout": 7200}
    (tmp_path / "policy").write_text(json.dumps({"profiles": {"big": {"max_limits": limits}}}))
    runtime = tmp_path / "runtime"
    runtime.write_text(
        f'#!/bin/sh\nexec {os.environ["SBX_RUNTIME"]} --policy {tmp_path}/policy "$@"'
    )
    runtime.chmod(0o755)
    monkeypatch.setenv("SBX_RUNTIME", str(runtime))
    monkeypatch.setenv("SBX_SNAPSHOT_DIR", str(tmp_path / "snapshots"))
    with Workspace() as w:
        w.exec("mkdir env; cd env; seq 2100 | xargs touch")
        w.save("tools")

    (tmp_path / "shared").mkdir()
    options = "--profile big --from tools --warm 1 --preload decimal --bind".split()
    with OfficialClient(*options, f"{tmp_path}/shared:/shared") as call:
        assert set(call.tools) == set(
            re.findall(r"^\| `(\w+)` \| [A-Z]", MANUAL.split("## The MCP")[1], re.MULTILINE)
        )
        assert all("readOnlyHint" in tool["annotations"] for tool in call.tools.values())
        assert {name for name, tool in call.tools.items() if "outputSchema" not in tool} == {
            "read_file"
        }
        for fact in "3072 MiB of memory", "no network", "/shared is the user's own":
            assert fact in call.instructions and fact in call.tools["run_command"]["description"]
        assert call.call("missing") == {"code": -32602}
        refused = call.call("run_code", code_script="1", memory_limit_mb=1)
        assert refused["isError"] and "memory_limit_mb" in refused["content"][0]["text"]

        code = "open('kept', 'w'); open('/shared/out', 'w')"
        result = call("run_code", code_script=code, timeout_seconds=100, memory_limit_mb=2048)
        assert (result["changed_files"], result.get("warning")) == (["kept"], None)
        assert call("list_files") == {"env/": 0, "kept": 0}
        assert call("run_cell", code="import sys; 'decimal' in sys.modules")["results"] == ["True"]
    assert (tmp_path / "shared/out").exists()


def test_the_oldest_revision_is_served_and_a_killed_server_leaves_nothing(monkeypatch):
    monkeypatch.setenv("KEY", "the real value")
    command = [SERVER, "--allow-read", "docs.example.org", "--secret", "KEY@api.example.org"]
    oldest = min(re.findall(r"\b20\d\d-\d\d-\d\d\b", MANUAL))
    about = {"name": "tests", "version": "1"}
    params = {"protocolVersion": oldest, "capabilities": {}, "clientInfo": about}
    hello = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": params}
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        server.stdin.write(json.dumps(hello).encode() + b"\n")
        server.stdin.flush()
        result = json.loads(server.stdout.readline())["result"]
        server.kill()
    assert result["protocolVersion"] == oldest and "real value" not in result["instructions"]
    for fact in "1024 MiB", "HEAD to docs.example.org", "api.example.org over HTTPS, with $KEY":
        assert fact in result["instructions"]


def test_named_workspaces_on_an_image_outlive_the_server(tmp_path, monkeypatch):
    monkeypatch.setenv("SBX_IMAGE_DIR", str(tmp_path / "images"))
    make_image = Path(__file__).parent / "../integration/make_image.py"
    layer = f"tree('{os.environ['SBX_TESTS']}/rootfs'); file('etc/motd', 'from the image')"
    subprocess.run([sys.executable, make_image, tmp_path / "layout", "{}", layer], check=True)

    image = f"oci:{tmp_path}/layout:latest"
    with OfficialClient("--image", image, "--name", "kept", "--disk", "16M") as call:
        assert image in call.instructions
        assert call("run_command", command="pwd; cat /etc/motd")["stdout"] == (
            "/sandbox\nfrom the image"
        )
        call("write_file", path="/etc/motd", content="changed", workspace="other")
        refused = call.call("run_cell", code="1")
        assert refused["isError"] and "python3" in refused["content"][0]["text"]
    for name, content in ("kept", b"from the image"), ("kept.other", b"changed"):
        workspace = Workspace.connect(name)
        assert workspace.read_file("/etc/motd") == content
        workspace.stop()


def with_tools(test):
    """Gives a test two functions: one calls a tool, and the other runs bash with run_code."""

    async def main():
        workspaces = WorkspaceSet(lambda name: AsyncWorkspace(name=name).open())
        try:
            async with Client(make_server(workspaces.open)) as client:

                async def call(tool, **arguments):
                    result = await client.call_tool(tool, arguments)
                    call.images = [each.data for each in result.content if each.type == "image"]
                    return result.content[0] if tool == "read_file" else result.structured_content

                async def bash(code, **more):
                    more = {"timeout_seconds": 30, **more}
                    return await call("run_code", code_script=code, language="bash", **more)

                await test(call, bash)
        finally:
            await workspaces.aclose()

    return lambda: asyncio.run(main())


@with_tools
async def test_a_workspace_keeps_changes_and_deletions_to_itself(call, bash):
    await call("write_file", path="/sandbox/in/a", content="AP8=", encoding="base64")
    changed = await bash("mv in/a b; echo >.rc; mkdir .git; touch .git/x $'\\xff'")
    assert changed["changed_files"] == [".rc", "b", "\\udcff"]
    assert await call("list_files") == {".rc": 1, "b": 2, "\\udcff": 0}
    assert (await call("read_file", path="b", encoding="base64")).text == "AP8="
    assert (await bash("ls -A", workspace="other"))["stdout"] == ""
    await asyncio.gather(*(bash("echo >>count") for _ in range(4)))
    assert (await call("list_files"))["count"] == 4
    await call("reset_workspace")
    assert (await bash("ls -A"))["stdout"] == ""


@with_tools
async def test_modes_and_times_are_kept(call, bash):
    await call("write_file", path="Makefile", content="all: a.out z.out\n%.out: m\n\tcp m $@\n")
    await bash("echo 'make -s; cat a.out z.out' >build; chmod +x build")
    for content in "old", "new":
        await call("write_file", path="m", content=content)
        assert (await bash("./build"))["stdout"] == content * 2


@with_tools
async def test_run_code_has_a_new_interpreter_and_its_own_limits(call, bash):
    await call("write_file", path="mine.py", content="n = 1")
    await call("write_file", path="mine.js", content="exports.n = 2")
    code = "import mine; print(mine.n, input()); mine.n = 5"
    for _ in range(2):
        assert (await call("run_code", code_script=code, stdin="in"))["stdout"] == "1 in\n"
    node = await call("run_code", code_script="console.log(require('./mine').n)", language="node")
    assert (node["stdout"], node["changed_files"]) == ("2\n", [])
    assert (await bash("sleep 99", timeout_seconds=0.05))["verdict"] == "timeout"
    hog = "dd if=/dev/zero of=/dev/null bs=80M count=1"
    assert (await bash(hog, memory_limit_mb=64))["verdict"] == "memory_limit"
    roomy = await bash(hog, memory_limit_mb=9999)
    assert roomy["exit_code"] == 0 and "only 512 MiB" in roomy["warning"]


@with_tools
async def test_each_saved_picture_is_shown_if_it_is_whole(call, bash):
    whole, cut = (base64.b64encode(data).decode() for data in (png(), png()[:-5]))
    for _ in range(2):
        result = await bash(f"base64 -d <<<{whole} >a.png  # savefig(), plt.show()")
        assert call.images == [whole] and "warning" not in result
    result = await bash(f"base64 -d <<<{cut} >a.png; echo text >false.png")
    assert result["changed_files"] == ["a.png", "false.png"] and not call.images
    assert "incomplete" in result["warning"]
    assert "incomplete" in (await call("read_file", path="a.png")).text
    assert (await call("read_file", path="false.png")).text == "text\n"
    assert "run_cell" in (await bash("# plt.show()"))["warning"]

    shows = f"for i in {whole!r}, {cut!r}, '?', 'é': display({{'image/png': i}}, raw=True)"
    assert "incomplete" in (await call("run_cell", code=shows))["warning"]
    assert call.images == [whole]


def test_no_part_of_an_image_passes_for_a_whole_one(tmp_path):
    names = "a.png", "a.jpeg", "b.jpeg", "a.gif"
    draw = f"""
from PIL import Image
for name in {names}: Image.effect_noise((9, 9), 99).save(name, progressive=name < "b")"""
    subprocess.run(["/usr/bin/python3", "-c", draw], cwd=tmp_path, check=True)
    for name in names:
        data = (tmp_path / name).read_bytes()
        assert image_type(data) == f"image/{name[2:]}"
        for size in range(8, len(data)):
            with pytest.raises(ValueError, match="incomplete"):
                image_type(data[:size])
    for data, reason in (png(8001), "pixels"), (png() + bytes(3 << 20), "MiB"):
        with pytest.raises(ValueError, match=reason):
            image_type(data)


@with_tools
async def test_long_output_and_large_files_are_shortened(call, bash):
    stdout = (await call("run_command", command="seq 100000; truncate -s 100G big"))["stdout"]
    assert stdout.startswith("1\n") and stdout.endswith("\n100000\n") and len(stdout) < 21_000
    assert len((await call("read_file", path="big")).text) < 21_000
    with pytest.raises(ToolError, match="larger than"):
        await call("read_file", path="big", encoding="base64")
    cell = await call("run_cell", code="for _ in range(200): display('x' * 9999)\n{}['k' * 99999]")
    assert len(json.dumps(cell)) < 70_000 and cell["exception"]["name"] == "KeyError"


@with_tools
async def test_a_background_process_takes_input_and_is_stopped(call, bash):
    started = await call("start_process", command="trap '' TERM; cat; sleep 99", wait_seconds=0)
    process = {"process": started["process"]}
    await call("write_process", text="hello", close_stdin=True, **process)
    output = await call("read_process", wait_seconds=30, wait_for="hello", **process)
    assert (output["stdout"], output["running"]) == ("hello", True)
    assert (await call("read_process", cursor=output["cursor"], **process))["stdout"] == ""
    for _ in range(2):
        assert (await call("stop_process", **process))["exit_code"] == 137
    with pytest.raises(ToolError, match="no process 999"):
        await call("stop_process", process=999)


@with_tools
async def test_mistakes_and_a_lost_workspace_are_explained(call, bash):
    await call("write_file", path="file", content="a a", append=True)
    for tool, arguments, message in [
        ("edit_file", {"path": "file", "old_text": "a", "new_text": "b"}, "occurs 2 times"),
        ("read_file", {"path": "missing"}, "no such file"),
        ("write_file", {"path": "/usr/file", "content": ""}, "read-only"),
        ("write_file", {"path": "/usr/bin/env", "content": "x", "append": True}, "env: "),
    ]:
        with pytest.raises(ToolError, match=message):
            await call(tool, **arguments)
    await AsyncWorkspace.connect("default").stop()
    with pytest.raises(ToolError, match="has ended"):
        await call("list_files")
    assert await call("list_files") == {}


def test_a_server_gets_its_workspaces_from_a_client_of_serve():
    async def main():
        async with (
            AsyncSandboxClient(options=["--warm", "1", "--env", "A=a"]) as sandboxes,
            Client(make_server(sandboxes)) as client,
        ):
            result = await client.call_tool("run_command", {"command": "echo $A"})
        assert result.structured_content["stdout"] == "a\n"

    asyncio.run(main())
