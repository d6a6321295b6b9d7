import asyncio
import base64
import json
import os
import re
import struct
import subprocess
import sys
from pathlib import Path

import pytest
from fastmcp import Client
from fastmcp.exceptions import ToolError
from mcp.shared.version import SUPPORTED_PROTOCOL_VERSIONS
from sbx_runtime import AsyncSandboxClient
from sbx_runtime.mcp_server import make_server

HERE = Path(__file__).parent
SERVER = Path(sys.executable).with_name("sbx-mcp")
PLOT = """
import matplotlib.pyplot as plt, pandas as pd
totals = pd.read_csv("sales.csv").groupby("city").amount.sum()
print(totals.to_json())
totals.plot.bar(figsize=(4, 3))
plt.savefig("plot.png", dpi=50)
"""


def test_the_official_client_runs_pandas_on_an_upload_and_gets_a_picture():
    calls = [
        ["write_file", {"path": "sales.csv", "content": "city,amount\nOslo,3\nLima,4\nOslo,5\n"}],
        ["run_code", {"code_script": PLOT, "timeout_seconds": 30, "memory_limit_mb": 512}],
        ["run_code", {"code_script": "ls *.csv *.png", "language": "bash"}],
        ["read_file", {"path": "plot.png"}],
        ["run_code", {"code_script": "1", "timeout_seconds": 99}],
    ]
    seen = json.loads(
        subprocess.check_output(
            ["node", HERE / "official_client.js", SERVER, "--warm", "1"],
            input=json.dumps(calls).encode(),
            env=os.environ | {"NODE_PATH": f"{os.environ['SBX_MCP_SDK']}/node_modules"},
        )
    )
    names = {tool["name"] for tool in seen["tools"]}
    assert names == {"run_code", "write_file", "read_file", "list_files", "reset_workspace"}

    _, plotted, listed, read, refused = seen["results"]
    text, image = plotted["content"]
    assert json.loads(json.loads(text["text"])["stdout"]) == {"Lima": 4, "Oslo": 8}
    assert image["mimeType"] == "image/png"
    assert struct.unpack(">II", base64.b64decode(image["data"])[16:24]) == (200, 150)
    assert listed["structuredContent"]["stdout"] == "plot.png\nsales.csv\n"
    assert len(listed["content"]) == 1
    assert read["content"] == [image]
    assert refused["isError"] and "timeout_seconds" in refused["content"][0]["text"]


def test_the_manual_names_the_revisions_and_the_oldest_is_served():
    manual = (HERE / "../../docs/python.md").read_text()
    revisions = sorted(re.findall(r"\b20\d\d-\d\d-\d\d\b", manual))
    assert revisions == sorted(SUPPORTED_PROTOCOL_VERSIONS)

    about = {"name": "tests", "version": "1"}
    params = {"protocolVersion": revisions[0], "capabilities": {}, "clientInfo": about}
    hello = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": params}
    with subprocess.Popen([SERVER], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        server.stdin.write(json.dumps(hello).encode() + b"\n")
        server.stdin.flush()
        assert json.loads(server.stdout.readline())["result"]["protocolVersion"] == revisions[0]
    assert server.returncode == 0


def with_tools(test):
    def run():
        async def main():
            async with (
                AsyncSandboxClient(options=["--warm", "1"]) as sandboxes,
                Client(make_server(sandboxes)) as client,
            ):

                async def call(tool, **arguments):
                    result = await client.call_tool(tool, arguments)
                    return result.structured_content or result.content

                async def bash(code, **more):
                    return await call("run_code", code_script=code, language="bash", **more)

                await test(call, bash)

        asyncio.run(main())

    return run


@with_tools
async def test_a_workspace_keeps_changes_and_deletions_to_itself(call, bash):
    await call("write_file", path="/sandbox/in/a", content="AP8=", encoding="base64")
    assert (await bash("mv in/a b; echo >.rc"))["changed_files"] == [".rc", "b"]
    assert await call("list_files") == {".rc": 1, "b": 2}
    assert (await call("read_file", path="b", encoding="base64"))[0].text == "AP8="
    assert (await bash("ls -A", workspace="other"))["stdout"] == "__main__.sh\n"
    await asyncio.gather(*(bash("echo >>count") for _ in range(4)))
    assert (await call("list_files"))["count"] == 4
    await call("reset_workspace")
    assert (await bash("ls -A"))["stdout"] == "__main__.sh\n"


@with_tools
async def test_what_a_workspace_cannot_hold_is_refused_and_loses_nothing(call, bash):
    await call("write_file", path="kept", content="x")
    for path in "../a", "/etc/a", "", "kept/a", "__main__.js", ".git/config":
        with pytest.raises(ToolError):
            await call("write_file", path=path, content="x")
    for code in "truncate -s 11M big", "truncate -s 1G big", "touch __main__.py":
        assert "not kept" in (await bash(f"rm kept; {code}"))["warning"]
    assert await call("list_files") == {"kept": 1}
    await bash("truncate -s 10M kept")
    assert (await bash("wc -c <kept"))["stdout"] == f"{10 << 20}\n"


@with_tools
async def test_long_output_is_shortened_and_a_false_picture_is_not_shown(call, bash):
    stdout = (await bash("seq 100000; echo text >false.png"))["stdout"]
    assert stdout.startswith("1\n") and stdout.endswith("\n100000\n") and len(stdout) < 21_000
    assert (await call("read_file", path="false.png"))[0].text == "text\n"
    assert "savefig" in (await call("run_code", code_script="'plt.show()'"))["warning"]
