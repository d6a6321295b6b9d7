"""E2B's code interpreter, on a workspace's cells and contexts."""

import codecs
import json
import secrets
import time
from contextlib import suppress

from pydantic import BaseModel
from starlette.responses import Response

from ...protocol import AsyncCall, Data, Json, WorkspaceError
from ..errors import ApiError
from ..exchange import Exchange, reply
from ..routes import Routes
from ..workspaces import items_or_silence
from .sandbox import Sandbox, env_list

routes: Routes[[Sandbox]] = Routes()

_KEEPALIVE_SECONDS = 5
_LANGUAGES = {"python": "python", "javascript": "node", "js": "node", "bash": "bash"}
_FORMATS = {
    "text/plain": "text",
    "text/html": "html",
    "text/markdown": "markdown",
    "text/latex": "latex",
    "image/svg+xml": "svg",
    "image/png": "png",
    "image/jpeg": "jpeg",
    "application/pdf": "pdf",
    "application/json": "json",
    "application/javascript": "javascript",
}


class _Execute(BaseModel):
    code: str
    context_id: str | None = None
    language: str | None = None
    env_vars: dict[str, str] | None = None


class _NewContext(BaseModel):
    language: str | None = None
    cwd: str | None = None


def _language(name: str | None) -> str:
    if language := _LANGUAGES.get((name or "python").lower()):
        return language
    raise ApiError(400, f"the language {name} is not supported; use python, javascript or bash")


def _result(data: Json, is_main: bool) -> Json:
    line: Json = {_FORMATS[kind]: value for kind, value in data.items() if kind in _FORMATS}
    if extra := {kind: value for kind, value in data.items() if kind not in _FORMATS}:
        line["extra"] = extra
    with suppress(KeyError, ValueError, RecursionError):
        line["json"] = json.loads(line["json"], parse_constant=lambda _: None)
    text = line.get("text", "")
    if is_main and len(text) > 1 and text[0] == text[-1] and text[0] in "'\"":
        line["text"] = text[1:-1]  # E2B shows a string without the quotes of its repr()
    return {"type": "result", "is_main_result": is_main, **line}


def _error(name: str, value: str, traceback: str = "") -> Json:
    return {"type": "error", "name": name, "value": value, "traceback": traceback}


def _line_for_notice(notice: Json) -> Json:
    match notice["event"]:
        case "started":
            return {"type": "number_of_executions", "execution_count": notice["count"]}
        case "display" | "result":
            return _result(notice["data"], notice["event"] == "result")
        case "exception":
            return _error(notice["name"], notice["value"], notice["traceback"])
    return {"type": "keepalive"}


def _failure(result: Json) -> Json | None:
    """Returns the error for a cell that ended in another way than by an exception of its own."""
    cause = result.get("error") or f"{result['verdict']}, with status {result['exit_code']}"
    if result.get("state_lost"):
        return _error("ContextRestarted", f"the interpreter ended ({cause}); its state is lost")
    return None if result["verdict"] == "exited" else _error("ExecutionStopped", cause)


async def _send(exchange: Exchange, line: Json) -> None:
    await exchange.start("application/x-ndjson")
    # Only ASCII is sent, because older SDKs garble a character that is split between chunks.
    await exchange.write(json.dumps(line).encode() + b"\n")


async def _relay(exchange: Exchange, call: AsyncCall) -> Json | None:
    """Sends the lines of a cell as they come, and returns the last error to send, if any."""
    decoders = {stream: codecs.getincrementaldecoder("utf-8")("replace") for stream in (1, 2)}
    async for item in items_or_silence(call, _KEEPALIVE_SECONDS):
        if not isinstance(item, Data):
            await _send(exchange, _line_for_notice(item) if item else {"type": "keepalive"})
        elif text := decoders[item.stream].decode(item.data):
            kind = "stdout" if item.stream == 1 else "stderr"
            await _send(exchange, {"type": kind, "text": text, "timestamp": time.time_ns()})
    return _failure(await call.result())


@routes.add("POST", "/execute")
async def _execute(exchange: Exchange, sandbox: Sandbox) -> None:
    request = await exchange.parse(_Execute)
    if request.context_id and request.language:
        raise ApiError(400, "give context_id or language, not both")
    with await sandbox.workspace.open(
        "cell",
        code=request.code,
        context=request.context_id,
        language=None if request.context_id else _language(request.language),
        env=env_list(request.env_vars),
        max_output_bytes=-1,
    ) as call:
        try:
            failure = await _relay(exchange, call)
        except WorkspaceError as error:
            if exchange.status is None:
                raise
            failure = _error("SandboxError", str(error))
    if failure:
        await _send(exchange, failure)
    await _send(exchange, {"type": "end_of_execution"})


def _context(name: str, language: str, workdir: str) -> Json:
    return {
        "id": name,
        "language": "javascript" if language == "node" else language,
        "cwd": workdir,
    }


@routes.add("POST", "/contexts")
async def _open_context(exchange: Exchange, sandbox: Sandbox) -> Response:
    request = await exchange.parse(_NewContext)
    name, language = secrets.token_hex(10), _language(request.language)
    workdir = sandbox.resolve(request.cwd or "")
    await sandbox.workspace.ask("open_context", context=name, language=language, workdir=workdir)
    return reply(_context(name, language, workdir))


@routes.add("GET", "/contexts")
async def _list_contexts(_: Exchange, sandbox: Sandbox) -> Response:
    listed = (await sandbox.workspace.ask("contexts"))["contexts"]
    return reply(
        [_context(c["context"], c["language"], c.get("workdir") or sandbox.home) for c in listed]
    )


@routes.add("POST", "/contexts/{id}/restart")
async def _restart_context(exchange: Exchange, sandbox: Sandbox) -> Response:
    await sandbox.workspace.ask("restart_context", context=exchange.path_params["id"])
    return reply(None)


@routes.add("DELETE", "/contexts/{id}")
async def _close_context(exchange: Exchange, sandbox: Sandbox) -> Response:
    await sandbox.workspace.ask("close_context", context=exchange.path_params["id"])
    return reply(None)
