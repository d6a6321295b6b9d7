"""The MCP tools.  Each tool's docstring is sent to the model as its description."""

import asyncio
import base64
import errno
import secrets
from contextlib import suppress
from signal import SIGKILL, SIGTERM
from typing import Annotated, Any, Literal

from fastmcp.tools import ToolResult
from pydantic import Field

from ..client import AsyncSandboxClient
from ..protocol import WorkspaceError
from ..workspaces.asynchronous import AsyncWorkspace, CellLanguage
from ..workspaces.models import CellException, Output
from ..workspaces.process import AsyncProcess
from .answers import (
    MAX_IMAGES,
    MAX_NAMES,
    MAX_TEXT,
    Answer,
    CellRun,
    CodeRun,
    ProcessOutput,
    Run,
    describe_run,
    printable,
    shorten,
    text_content,
)
from .files import MAX_ENTRIES, list_tree, read_start
from .images import MAX_IMAGE_BYTES
from .workspace_set import OpenWorkspace, WorkspaceSet

MAX_FILE_BYTES = 10 << 20  # that read_file and edit_file hold in memory

_CODE_SECONDS, _CODE_MIB = 5, 256
_POLL_SECONDS = 0.05
_STOP_SECONDS = 2
_IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".gif")

# The other keys of a status, such as `socket` and `labels`, are the operator's.
_STATUS_KEYS = (
    "name state workdir limits now limits_hit allow allow_read secrets published denied".split()
)

# Python and Node find modules beside the script, so it is saved in the working directory.
_SCRIPTS = {
    "python": (["python3", "-u"], ".run-{}.py"),
    "node": (["node"], ".run-{}.js"),
    "bash": (["bash"], "/tmp/.run-{}.sh"),
}

WorkspaceName = Annotated[
    str, Field(min_length=1, max_length=64, description="Each name is a separate sandbox")
]
FilePath = Annotated[
    str, Field(min_length=1, description="Absolute, or relative to the working directory")
]
Directory = Annotated[str | None, Field(description="Where to run, if not the working directory")]
Timeout = Annotated[float, Field(gt=0, le=86400)]
Wait = Annotated[float, Field(ge=0, le=600, description="How long to wait for the process to end")]
WaitFor = Annotated[str | None, Field(description="Stop waiting once the output has this text")]
Encoding = Literal["text", "base64"]


class Tools:
    """The tools, which keep no state of their own."""

    def __init__(self, workspaces: OpenWorkspace | AsyncSandboxClient) -> None:
        if isinstance(workspaces, AsyncSandboxClient):
            client = workspaces
            workspaces = WorkspaceSet(lambda _: client.start_workspace()).open
        self._open = workspaces

    async def run_command(
        self,
        command: Annotated[str, Field(min_length=1, description="A command line for sh")],
        stdin: str = "",
        workdir: Directory = None,
        timeout_seconds: Timeout = 60,
        workspace: WorkspaceName = "default",
    ) -> ToolResult:
        """Run a shell command in the sandbox, and return its output and how it ended.

        Files are kept between calls.  Each call has a new shell, so `cd` and `export` are not.
        For a server or a long job, use start_process.
        """
        sandbox = await self._open(workspace)
        result = await sandbox.exec(
            command, stdin=stdin or None, workdir=workdir, timeout=timeout_seconds
        )
        return Answer().finish(describe_run(Run, result))

    async def run_cell(
        self,
        code: str,
        language: CellLanguage = "python",
        timeout_seconds: Timeout = 60,
        workspace: WorkspaceName = "default",
    ) -> ToolResult:
        """Run code as a notebook cell: variables and imports are kept for later cells.

        Returns the output, the value of the last expression, and plots as images.  Load data once,
        and use it in later cells.  A timeout interrupts the cell and keeps the variables.
        """
        cell = await (await self._open(workspace)).run_cell(code, language, timeout=timeout_seconds)
        answer, texts = Answer(), []
        for image in cell.images:
            answer.add_image("An image", image)
        for data in cell.results:
            rich = data.get("text/markdown") or data.get("application/json")
            texts.append(rich or data.get("text/plain") or data.get("text/html", ""))
        if len(texts) > MAX_NAMES:
            answer.warnings.append(f"Only the last {MAX_NAMES} results are shown.")
        texts = texts[-MAX_NAMES:]
        results = [shorten(text, MAX_TEXT // len(texts)) for text in texts]
        exception = cell.exception and CellException(
            **{key: shorten(text) for key, text in cell.exception}
        )
        return answer.finish(describe_run(CellRun, cell, results=results, exception=exception))

    async def run_code(
        self,
        code_script: Annotated[str, Field(min_length=1, description="The whole program")],
        language: CellLanguage = "python",
        stdin: str = "",
        timeout_seconds: Annotated[
            float | None, Field(gt=0, le=86400, description=f"Default {_CODE_SECONDS}")
        ] = None,
        memory_limit_mb: Annotated[
            int | None, Field(ge=64, description=f"Default {_CODE_MIB}")
        ] = None,
        workspace: WorkspaceName = "default",
    ) -> ToolResult:
        """Run a program in a new interpreter, and return its output and how it ended.

        Files are kept for later calls, and variables are not; run_cell keeps them.  To show a plot,
        save it in the working directory as PNG or JPEG, as with plt.savefig("plot.png").
        """
        sandbox, answer = await self._open(workspace), Answer()
        memory_bytes = memory_limit_mb and memory_limit_mb << 20
        # A workspace with no memory limit may have no cgroup, and so gets no default limit.
        if available := (await sandbox.status())["limits"].get("memory_bytes"):
            if memory_bytes and memory_bytes > available:
                answer.warnings.append(f"The workspace has only {available >> 20} MiB of memory.")
            memory_bytes = min(memory_bytes or _CODE_MIB << 20, available)

        interpreter, pattern = _SCRIPTS[language]
        before = await list_tree(sandbox)
        script = await _save_script(sandbox, pattern.format(secrets.token_hex(4)), code_script)
        try:
            result = await sandbox.exec(
                [*interpreter, script],
                stdin=stdin or None,
                timeout=timeout_seconds or _CODE_SECONDS,
                memory_bytes=memory_bytes,
            )
        finally:
            await asyncio.shield(sandbox.remove(script))
        after = await list_tree(sandbox, depth=before.depth)
        changed = [name for name in after.changed_since(before) if not name.startswith(".run-")]

        pictures = [name for name in changed if name.lower().endswith(_IMAGE_SUFFIXES)]
        for name in pictures[: MAX_IMAGES + 1]:
            with suppress(WorkspaceError):  # a process may have removed the file
                answer.add_image(name, await read_start(sandbox, name, MAX_IMAGE_BYTES + 1))
        if not pictures and "plt.show(" in code_script and "savefig(" not in code_script:
            answer.warnings.append(
                'plt.show() shows nothing here; use run_cell, or plt.savefig("plot.png").'
            )
        names = [printable(name) for name in changed[:MAX_NAMES]]
        return answer.finish(describe_run(CodeRun, result, changed_files=names))

    async def start_process(
        self,
        command: Annotated[str, Field(min_length=1, description="A command line for sh")],
        workdir: Directory = None,
        wait_seconds: Wait = 1,
        wait_for: WaitFor = None,
        workspace: WorkspaceName = "default",
    ) -> ToolResult:
        """Start a shell command in the background, such as a server, and return its first output.

        It runs until it ends or stop_process ends it.  Its stdin stays open for write_process.
        """
        process = await (await self._open(workspace)).spawn(command, stdin=True, workdir=workdir)
        return _describe_output(process, await _watch(process, (0, 0), wait_seconds, wait_for))

    async def read_process(
        self,
        process: int,
        cursor: Annotated[
            str, Field(pattern=r"^\d+:\d+$", description="From an earlier result")
        ] = "0:0",
        wait_seconds: Wait = 0,
        wait_for: WaitFor = None,
        workspace: WorkspaceName = "default",
    ) -> ToolResult:
        """Return the output of a background process since `cursor`, and whether it still runs."""
        found = await (await self._open(workspace)).process(process)
        stdout_from, stderr_from = map(int, cursor.split(":"))
        output = await _watch(found, (stdout_from, stderr_from), wait_seconds, wait_for)
        return _describe_output(found, output)

    async def write_process(
        self,
        process: int,
        text: str = "",
        close_stdin: bool = False,
        workspace: WorkspaceName = "default",
    ) -> str:
        """Write text to the stdin of a background process.  No newline is added."""
        found = await (await self._open(workspace)).process(process)
        await found.write(text, close=close_stdin)
        return f"Wrote {len(text.encode())} bytes."

    async def stop_process(self, process: int, workspace: WorkspaceName = "default") -> ToolResult:
        """End a background process and all that it started, and return its output."""
        found = await (await self._open(workspace)).process(process)
        for signal in SIGTERM, SIGKILL:
            await found.kill(signal)
            output = await _watch(found, (0, 0), _STOP_SECONDS, None)
        return _describe_output(found, output)

    async def list_processes(self, workspace: WorkspaceName = "default") -> list[dict[str, Any]]:
        """List the commands that run, and the background processes that have ended."""
        return [
            {"command": shorten(printable(" ".join(each.args)), MAX_TEXT // MAX_NAMES)}
            | each.model_dump(include={"process", "running", "exit_code"}, exclude_none=True)
            for each in (await (await self._open(workspace)).processes())[-MAX_NAMES:]
        ]

    async def write_file(
        self,
        path: FilePath,
        content: str,
        encoding: Encoding = "text",
        append: Annotated[bool, Field(description="To send a large file in parts")] = False,
        workspace: WorkspaceName = "default",
    ) -> str:
        """Create or replace a file in the sandbox.  Missing directories are created."""
        data = content.encode()
        if encoding == "base64":
            data = base64.b64decode(b"".join(data.split()), validate=True)
        sandbox = await self._open(workspace)
        if append and await _exists(sandbox, path):
            result = await sandbox.exec(["/bin/sh", "-c", 'cat >>"$1"', "sh", path], stdin=data)
            if not result.ok:
                raise ValueError(shorten(result.stderr) or f"appending ended in {result.verdict}")
        else:
            await sandbox.write_file(path, data)
        return f"Wrote {len(data)} bytes."

    async def edit_file(
        self,
        path: FilePath,
        old_text: Annotated[str, Field(min_length=1, description="Must occur exactly once")],
        new_text: str,
        workspace: WorkspaceName = "default",
    ) -> str:
        """Replace one piece of text in a file."""
        sandbox = await self._open(workspace)
        data = await sandbox.read_file(path, max_bytes=MAX_FILE_BYTES)
        if (count := data.count(old_text.encode())) != 1:
            raise ValueError(f"old_text occurs {count} times in {path}, and must occur once")
        await sandbox.write_file(path, data.replace(old_text.encode(), new_text.encode()))
        return f"Edited {path}."

    async def read_file(
        self, path: FilePath, encoding: Encoding = "text", workspace: WorkspaceName = "default"
    ) -> ToolResult:
        """Return a file: a picture as an image, and text shortened if long.  Base64 is whole."""
        sandbox, answer = await self._open(workspace), Answer()
        if encoding == "base64":
            data = await sandbox.read_file(path, max_bytes=MAX_FILE_BYTES)
            return ToolResult([text_content(base64.b64encode(data).decode())])
        data = await read_start(sandbox, path, MAX_FILE_BYTES + 1)
        if answer.add_image(path, data):
            return ToolResult(answer.images)
        text = data.decode(errors="replace")
        if len(data) > MAX_FILE_BYTES:
            text = f"{text[: MAX_TEXT // 2]}\n[the rest of this large file is left out]"
        return ToolResult([text_content(" ".join(answer.warnings) or shorten(text))])

    async def list_files(
        self, path: FilePath = ".", workspace: WorkspaceName = "default"
    ) -> dict[str, int]:
        """List the files below a directory, with their sizes in bytes.

        Hidden directories are left out.  Of a large tree only the top is listed, and names that end
        in / are its directories.
        """
        listing = await list_tree(await self._open(workspace), path)
        sizes = {}
        for name, entry in listing.entries.items():
            if entry.type != "directory":
                sizes[printable(name)] = entry.size
            elif listing.depth > 0:
                sizes[f"{printable(name)}/"] = 0
        if len(listing.entries) > MAX_ENTRIES:
            sizes["[more names are left out]"] = 0
        return sizes

    async def workspace_status(self, workspace: WorkspaceName = "default") -> dict[str, Any]:
        """Return the sandbox's limits, what it uses, and the network destinations it may reach."""
        status = await (await self._open(workspace)).status()
        return {key: value for key, value in status.items() if key in _STATUS_KEYS}

    async def reset_workspace(self, workspace: WorkspaceName = "default") -> str:
        """Discard a workspace's files, variables and processes.  The next call starts a new one."""
        await (await self._open(workspace)).stop()
        return "The workspace is empty."


async def _exists(sandbox: AsyncWorkspace, path: str) -> bool:
    with suppress(FileNotFoundError):
        return bool(await sandbox.stat(path))
    return False


async def _save_script(sandbox: AsyncWorkspace, path: str, code: str) -> str:
    """Saves code at `path`, or in /tmp if the directory is not writable, and returns where."""
    try:
        await sandbox.write_file(path, code)
    except WorkspaceError as error:
        if error.errno not in (errno.EACCES, errno.EROFS) or path.startswith("/"):
            raise
        return await _save_script(sandbox, f"/tmp/{path}", code)
    return path


async def _watch(
    process: AsyncProcess, offsets: tuple[int, int], seconds: float, text: str | None
) -> Output:
    """Returns the output from `offsets`, once the process ends, prints `text` or `seconds` pass."""
    clock = asyncio.get_running_loop().time
    deadline, pause = clock() + seconds, _POLL_SECONDS
    while True:
        output = await process.read(offsets)
        found = text and (text in output.stdout or text in output.stderr)
        if output.result or found or clock() >= deadline:
            return output
        await asyncio.sleep(min(pause, deadline - clock()))
        pause = min(pause * 1.5, 1)


def _describe_output(process: AsyncProcess, output: Output) -> ToolResult:
    answer, result = Answer(), output.result
    if output.skipped_bytes:
        answer.warnings.append(f"{output.skipped_bytes} bytes of older output were not kept.")
    return answer.finish(
        ProcessOutput(
            process=process.id,
            running=result is None,
            exit_code=result.exit_code if result else None,
            verdict=result.verdict if result else None,
            stdout=shorten(output.stdout),
            stderr=shorten(output.stderr),
            cursor="{}:{}".format(*output.offsets),
        )
    )
