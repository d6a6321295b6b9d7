"""Drives sbx-mcp through the official MCP client."""

import json
import os
import subprocess
import sys
from pathlib import Path

SERVER = Path(sys.executable).with_name("sbx-mcp")


class OfficialClient(subprocess.Popen):
    def __init__(self, *options):
        super().__init__(
            ["node", Path(__file__).with_suffix(".js"), SERVER, *options],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=os.environ | {"NODE_PATH": f"{os.environ['SBX_MCP_SDK']}/node_modules"},
        )
        hello = json.loads(self.stdout.readline())
        self.tools = {tool["name"]: tool for tool in hello["tools"]}
        self.instructions = hello["instructions"]

    def call(self, tool, **arguments):
        """Returns a tool's whole result.  The client has checked it against the output schema."""
        print(json.dumps({"name": tool, "arguments": arguments}), file=self.stdin, flush=True)
        return json.loads(self.stdout.readline())

    def __call__(self, tool, **arguments):
        """Returns the structured result of a call that must succeed."""
        result = self.call(tool, **arguments)
        assert "content" in result and not result.get("isError"), result
        return result.get("structuredContent") or result["content"][0]["text"]
