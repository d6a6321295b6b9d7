"""Tests sbx-mcp and its tools.  test_guides.py has longer sessions."""

import asyncio
import json
import re
import struct
import subprocess
import zlib
from pathlib import Path

import pytest
from fastmcp import Client
from fastmcp.exceptions import ToolError
from official_client import SERVER
from sbx_runtime import AsyncWorkspace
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


def test_the_oldest_revision_is_served_and_a_killed_server_leaves_nothing():
    oldest = min(re.findall(r"\b20\d\d-\d\d-\d\d\b", MANUAL))
    about = {"name": "tests", "version": "1"}
    params = {"protocolVersion": oldest, "capabilities": {}, "clientInfo": about}
    hello = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": params}
    with subprocess.Popen([SERVER], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        server.stdin.write(json.dumps(hello).encode() + b"\n")
        server.stdin.flush()
        result = json.loads(server.stdout.readline())["result"]
        server.kill()
    assert result["protocolVersion"] == oldest and "1024 MiB of memory" in result["instructions"]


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
