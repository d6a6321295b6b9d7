"""What the tools return: models for their output schemas, kept within a model's context."""

import base64
import json
from typing import TypeVar

from fastmcp.tools import ToolResult
from mcp.types import ImageContent, TextContent
from pydantic import BaseModel, Field

from ..models import Connection, Denial
from ..workspaces.models import CellException, CommandResult, CommandUsage
from .images import image_type

MAX_TEXT = 20_000  # characters
MAX_NAMES = 100
MAX_IMAGES = 8


class Run(BaseModel):
    """How a command ended."""

    stdout: str
    stderr: str
    exit_code: int
    is_timeout: bool
    verdict: str = Field(description="exited, signaled, timeout, or the limit that ended the run")
    signal: int | None = None
    usage: CommandUsage
    limits_hit: list[str] = Field(description="Limits that refused something without killing")
    denied: list[Denial] = Field(description="Refused system calls and network destinations")
    connections: list[Connection]
    network_error: str | None = None
    warning: str | None = None


class CodeRun(Run):
    """How a program ended."""

    changed_files: list[str]


class CellRun(Run):
    """How a cell ended."""

    results: list[str] = Field(description="What was displayed, and last the final expression")
    exception: CellException | None = None
    state_lost: bool = Field(description="The interpreter was replaced, so its variables are gone")


class ProcessOutput(BaseModel):
    """The state and output of a background process."""

    process: int
    running: bool
    exit_code: int | None = None
    verdict: str | None = None
    stdout: str
    stderr: str
    cursor: str = Field(description="Pass it to read_process to get only newer output")
    warning: str | None = None


_Run = TypeVar("_Run", bound=Run)


def printable(text: str) -> str:
    """Returns `text` without the lone surrogates that stand for bytes that are not UTF-8."""
    return text.encode(errors="backslashreplace").decode()


def shorten(text: str, limit: int = MAX_TEXT) -> str:
    """Returns `text`, without its middle if it has more than `limit` characters."""
    if len(text) <= limit:
        return text
    half = limit // 2
    return f"{text[:half]}\n[{len(text) - limit} characters left out]\n{text[-half:]}"


def text_content(text: str) -> TextContent:
    """Returns text as content of a tool's result."""
    return TextContent(type="text", text=text)


def describe_run(model: type[_Run], result: CommandResult, **fields: object) -> _Run:
    """Returns `result` and `fields` as a `model`, with long output shortened."""
    if result.error:
        raise ValueError(result.error)
    output = {"stdout": shorten(result.stdout), "stderr": shorten(result.stderr)}
    return model.model_validate(result.model_dump(exclude={"results"}) | output | fields)


class Answer:
    """Collects the images and warnings of a tool's result."""

    def __init__(self) -> None:
        self.images: list[ImageContent] = []
        self.warnings: list[str] = []

    def add_image(self, name: str, data: bytes) -> bool:
        """Adds `data` if it is an image that can be sent, and returns whether it was added."""
        try:
            if (kind := image_type(data)) is None:
                return False
            if len(self.images) >= MAX_IMAGES:
                raise ValueError(f"a result holds {MAX_IMAGES} images")
        except ValueError as reason:
            self.warnings.append(f"{printable(name)} is not shown, because {reason}.")
            return False
        image = {"type": "image", "data": base64.b64encode(data).decode(), "mimeType": kind}
        self.images.append(ImageContent.model_validate(image))
        return True

    def finish(self, details: Run | ProcessOutput) -> ToolResult:
        """Returns the result: `details` as JSON, and then the images."""
        details.warning = shorten(" ".join(self.warnings), MAX_TEXT // 10) or None
        fields = details.model_dump(exclude_none=True)
        summary = text_content(json.dumps(fields, ensure_ascii=False))
        return ToolResult([summary, *self.images], structured_content=fields)
