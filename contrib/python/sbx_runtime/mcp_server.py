"""An MCP server, on standard input and output, that runs code in sandboxes."""

import argparse
import asyncio
import base64
import json
import sys
from importlib.metadata import version
from typing import Annotated, Literal

from pydantic import Field

from .client import AsyncSandboxClient
from .models import Language, SandboxExecutionRequest
from .server import SandboxError, default_runtime
from .workspace import Workspace, WorkspaceError

try:
    from fastmcp import FastMCP
    from fastmcp.tools import ToolResult
    from mcp.types import ImageContent, TextContent
except ModuleNotFoundError as missing:
    raise ImportError('the MCP server needs the package\'s extra "mcp"') from missing

# These limits keep a tool result within a model's context, and within what its API accepts.
MAX_TEXT = 20_000  # characters
MAX_NAMES = 100
MAX_IMAGES = 8
MAX_IMAGE_BYTES = 3 << 20
MAX_WORKSPACES = 32

_IMAGE_TYPES = {
    b"\x89PNG\r\n\x1a\n": "image/png",
    b"\xff\xd8\xff": "image/jpeg",
    b"GIF8": "image/gif",
}

WorkspaceName = Annotated[
    str, Field(min_length=1, max_length=64, description="Each name has files of its own")
]
FilePath = Annotated[str, Field(description="Relative to the working directory")]


def _shorten(text: str) -> str:
    if len(text) <= MAX_TEXT:
        return text
    half = MAX_TEXT // 2
    return f"{text[:half]}\n[{len(text) - MAX_TEXT} characters left out]\n{text[-half:]}"


def _text(text: str) -> TextContent:
    return TextContent(type="text", text=text)


def _image(data: bytes) -> ImageContent | None:
    """Returns `data` as an image, or None if it is too large or is not PNG, JPEG or GIF.

    The type comes from the content, because a file name may be wrong, and a model's API rejects
    the whole turn if an image has the wrong type.
    """
    for magic, kind in _IMAGE_TYPES.items():
        if data.startswith(magic) and len(data) <= MAX_IMAGE_BYTES:
            return ImageContent(type="image", data=base64.b64encode(data).decode(), mimeType=kind)
    return None


class Tools:
    """The MCP tools.  Each public method's docstring is sent to the model as its description."""

    def __init__(self, client: AsyncSandboxClient) -> None:
        self._client = client
        self._workspaces: dict[str, Workspace] = {}

    def _open(self, name: str) -> Workspace:
        if name not in self._workspaces and len(self._workspaces) >= MAX_WORKSPACES:
            raise WorkspaceError(f"there are {MAX_WORKSPACES} workspaces; reset one first")
        return self._workspaces.setdefault(name, Workspace())

    async def run_code(
        self,
        code_script: Annotated[str, Field(min_length=1, description="The whole program")],
        language: Language = "python",
        stdin: str = "",
        timeout_seconds: Annotated[
            float | None, Field(ge=1, le=30, description="Default 5")
        ] = None,
        memory_limit_mb: Annotated[
            int | None, Field(ge=64, le=1024, description="Default 256")
        ] = None,
        workspace: WorkspaceName = "default",
    ) -> ToolResult:
        """Run a program in a new sandbox, and return its output and how it ended.

        Files in the working directory are kept for later calls; variables and processes are not.
        To show a plot, save it there as PNG or JPEG, as with plt.savefig("plot.png").
        """
        limits = {"timeout_seconds": timeout_seconds, "memory_limit_mb": memory_limit_mb}
        request = SandboxExecutionRequest.model_validate(
            {"code_script": code_script, "language": language, "stdin": stdin}
            | {name: value for name, value in limits.items() if value}
        )
        result, warning = await self._open(workspace).run(self._client, request)
        if result.error:
            raise SandboxError(result.error)

        changed = sorted(result.files)
        details = result.model_dump(exclude={"files", "files_incomplete"}, exclude_none=True)
        details.update(
            stdout=_shorten(result.stdout),
            stderr=_shorten(result.stderr),
            changed_files=changed[:MAX_NAMES],
        )
        images = [image for name in changed if (image := _image(result.files[name]))]
        if not images and "plt.show(" in code_script:
            warning = warning or 'plt.show() shows nothing here; use plt.savefig("plot.png").'
        if warning:
            details["warning"] = warning
        summary = _text(json.dumps(details, ensure_ascii=False))
        return ToolResult([summary, *images[:MAX_IMAGES]], structured_content=details)

    async def write_file(
        self,
        path: FilePath,
        content: str,
        encoding: Literal["text", "base64"] = "text",
        workspace: WorkspaceName = "default",
    ) -> str:
        """Put a file where run_code will find it, replacing any of that name."""
        data = content.encode()
        if encoding == "base64":
            data = base64.b64decode(b"".join(data.split()), validate=True)
        await self._open(workspace).write(path, data)
        return f"Wrote {len(data)} bytes."

    async def read_file(
        self,
        path: FilePath,
        encoding: Literal["text", "base64"] = "text",
        workspace: WorkspaceName = "default",
    ) -> ToolResult:
        """Return a file: a picture as an image, and text shortened if long.  Base64 is whole."""
        data = self._workspaces.get(workspace, Workspace()).read(path)
        if encoding == "base64":
            return ToolResult([_text(base64.b64encode(data).decode())])
        return ToolResult([_image(data) or _text(_shorten(data.decode(errors="replace")))])

    async def list_files(self, workspace: WorkspaceName = "default") -> dict[str, int]:
        """List the files that are kept, with their sizes in bytes."""
        files = self._workspaces.get(workspace, Workspace()).files
        return {name: len(files[name]) for name in sorted(files)}

    async def reset_workspace(self, workspace: WorkspaceName = "default") -> str:
        """Delete all files of a workspace."""
        self._workspaces.pop(workspace, None)
        return "The workspace is empty."


def make_server(client: AsyncSandboxClient) -> FastMCP[None]:
    """Returns an MCP server that runs code through `client`.  Its callers share workspaces."""
    server = FastMCP[None]("sbx-runtime", version=version("sbx-runtime"))
    tools = Tools(client)
    for tool in tools.run_code, tools.write_file, tools.reset_workspace:
        server.tool(tool)
    for reader in tools.read_file, tools.list_files:
        server.tool(reader, annotations={"readOnlyHint": True})
    return server


async def _serve(client: AsyncSandboxClient) -> None:
    async with client:
        await make_server(client).run_async("stdio", show_banner=False, log_level="WARNING")


def main() -> None:
    """Runs the `sbx-mcp` command."""
    parser = argparse.ArgumentParser(
        prog="sbx-mcp",
        description=__doc__,
        epilog="Other options, such as --preload, go to `sbx-runtime serve`.",
        allow_abbrev=False,
    )
    parser.add_argument("--socket", help="use this server instead of starting one")
    parser.add_argument("--profile", help="start the server under this profile")
    arguments, options = parser.parse_known_args()
    if arguments.socket and (options or arguments.profile):
        parser.error("--socket takes no other option; give those to the server")

    command = [default_runtime(), "--profile", arguments.profile] if arguments.profile else []
    try:
        asyncio.run(_serve(AsyncSandboxClient(arguments.socket, options=options, command=command)))
    except SandboxError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)  # 128 + SIGINT, as a shell reports it
