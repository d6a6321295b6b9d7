"""envd's process service: commands and terminals.

E2B names a process by its pid inside the sandbox, or by a tag.  A command's `tag` in the workspace
is E2B's tag after a prefix, which records whether the command has a terminal.
"""

import base64
import signal
from collections.abc import AsyncIterator
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from ...protocol import AsyncCall, Chunks, Data, Json
from ..errors import ApiError
from ..exchange import Exchange, parse
from ..workspaces import items_or_silence
from . import rpc
from .sandbox import Message, Sandbox, env_list

routes = rpc.Service(rpc.PROCESS)

_TERMINAL, _PIPES = "pty:", "cmd:"
_SIGNALS = {"SIGNAL_SIGTERM": signal.SIGTERM, "SIGNAL_SIGKILL": signal.SIGKILL}

# Protobuf's JSON allows both alphabets of base64, with or without padding.
_Bytes = Annotated[bytes, BeforeValidator(lambda text: base64.urlsafe_b64decode(f"{text}=="))]


class _Size(Message):
    cols: int = Field(default=80, ge=0, le=65535)
    rows: int = Field(default=24, ge=0, le=65535)


class _Pty(Message):
    size: _Size = _Size()

    def terminal(self) -> Json:
        return {"rows": self.size.rows, "columns": self.size.cols}


class _Config(Message):
    cmd: str
    args: list[str] = Field(default=[])
    envs: dict[str, str] = Field(default={})
    cwd: str | None = None


class _Start(Message):
    process: _Config
    pty: _Pty | None = None
    tag: str | None = None
    stdin: bool = True


class _Selector(Message):
    pid: int | None = None
    tag: str | None = None


class _Selected(Message):
    process: _Selector


class _Input(Message):
    stdin: _Bytes = b""
    pty: _Bytes = b""


class _Data(Message):
    input: _Input = _Input()


class _SendInput(_Selected, _Data):
    pass


class _StreamedInput(Message):
    start: _Selected | None = None
    data: _Data | None = None


class _SendSignal(_Selected):
    signal: Literal["SIGNAL_SIGTERM", "SIGNAL_SIGKILL"]


class _Update(_Selected):
    pty: _Pty | None = None


async def _running(sandbox: Sandbox) -> list[Json]:
    listed = (await sandbox.workspace.ask("processes"))["processes"]
    return [each for each in listed if each["running"]]


def _tag(process: Json) -> str:
    return str(process.get("tag", "")).partition(":")[2]


async def _find(sandbox: Sandbox, request: _Selected) -> Json:
    wanted = request.process
    for each in await _running(sandbox):
        if each["pid"] == wanted.pid or (wanted.tag and _tag(each) == wanted.tag):
            return each
    raise ApiError(404, f"the process {wanted.pid or wanted.tag} was not found")


def _end_event(result: Json) -> Json:
    verdict, code = result["verdict"], result["exit_code"]
    if verdict == "exited":
        status = f"exit status {code}"
        error = status if code else None
        return {"exitCode": code, "exited": True, "status": status, "error": error}
    status = f"signal: {signal.strsignal(result.get('signal') or signal.SIGKILL)}".lower()
    cause = status if verdict == "signaled" else f"{status} ({verdict})"
    return {"exitCode": -1, "exited": False, "status": status, "error": cause}


async def _relay(exchange: Exchange, call: AsyncCall, has_terminal: bool) -> None:
    """Sends the events of a command, from its start to its end."""
    names = {1: "pty" if has_terminal else "stdout", 2: "stderr"}
    event: Json
    async for item in items_or_silence(call, rpc.keepalive_seconds(exchange)):
        if isinstance(item, Data):
            event = {"data": {names[item.stream]: base64.b64encode(item.data).decode()}}
        elif item and item["event"] == "started":
            event = {"start": {"pid": item["pid"]}}
        elif exchange.status:  # the first event must be the start
            event = {"keepalive": {}}
        else:
            continue
        await rpc.send(exchange, {"event": event})
    result = await call.result()
    if result["verdict"] == "error":
        raise ApiError(400, result["error"])
    if result["verdict"] == "timeout":
        raise ApiError(408, "the command was killed at its timeout")
    await rpc.send(exchange, {"event": {"end": _end_event(result)}})


@routes.stream("Start")
async def _start(exchange: Exchange, sandbox: Sandbox) -> None:
    request = await rpc.only_message(exchange, _Start)
    config = request.process
    opened = await sandbox.workspace.open(
        "exec",
        args=[config.cmd, *config.args],
        env=env_list(({"HOME": sandbox.home} if sandbox.user else {}) | config.envs),
        workdir=sandbox.resolve(config.cwd) if config.cwd else None,
        user=sandbox.user,
        timeout_ms=rpc.header_number(exchange, "connect-timeout-ms"),
        max_output_bytes=-1,
        stdin=request.stdin or request.pty is not None,
        terminal=request.pty and request.pty.terminal(),
        background=True,
        tag=(_TERMINAL if request.pty else _PIPES) + (request.tag or ""),
    )
    with opened as call:
        try:
            await _relay(exchange, call, request.pty is not None)
        except FileNotFoundError as error:  # not_found would mean that the process has ended
            raise ApiError(400, str(error)) from None


@routes.stream("Connect")
async def _connect(exchange: Exchange, sandbox: Sandbox) -> None:
    process = await _find(sandbox, await rpc.only_message(exchange, _Selected))
    with await sandbox.workspace.open(
        "attach", process=process["process"], stdout_from=-1, stderr_from=-1, follow=True
    ) as call:
        await _relay(exchange, call, process.get("tag", "").startswith(_TERMINAL))


@routes.unary("List", Message)
async def _list(_: Exchange, sandbox: Sandbox, __: Message) -> Json:
    processes = []
    for each in await _running(sandbox):
        variables = dict(pair.partition("=")[::2] for pair in each.get("env", []))
        command, *args = each["args"]
        config = {"cmd": command, "args": args, "envs": variables, "cwd": each.get("workdir")}
        processes.append({"pid": each["pid"], "tag": _tag(each) or None, "config": config})
    return {"processes": processes}


async def _write_input(sandbox: Sandbox, request: _Selected, data: Chunks, close: bool) -> Json:
    process = (await _find(sandbox, request))["process"]
    with await sandbox.workspace.open("input", process=process, close=close) as call:
        call.feed(data)
        await call.result()
    return {}


@routes.unary("SendInput", _SendInput)
async def _send_input(_: Exchange, sandbox: Sandbox, request: _SendInput) -> Json:
    return await _write_input(sandbox, request, [request.input.stdin, request.input.pty], False)


@routes.unary("CloseStdin", _Selected)
async def _close_stdin(_: Exchange, sandbox: Sandbox, request: _Selected) -> Json:
    return await _write_input(sandbox, request, [], True)


@routes.stream("StreamInput")
async def _stream_input(exchange: Exchange, sandbox: Sandbox) -> None:
    # This body has no deadline, since a person may be typing it.
    texts = rpc.messages(exchange, exchange.stream())
    selected = parse(_StreamedInput, await anext(texts, b"")).start
    if selected is None:
        raise ApiError(400, "the first message must be `start`")

    async def pieces() -> AsyncIterator[bytes]:
        async for text in texts:
            if data := parse(_StreamedInput, text).data:
                yield data.input.stdin + data.input.pty

    await rpc.send(exchange, await _write_input(sandbox, selected, pieces(), False))


@routes.unary("SendSignal", _SendSignal)
async def _send_signal(_: Exchange, sandbox: Sandbox, request: _SendSignal) -> Json:
    process, number = (await _find(sandbox, request))["process"], _SIGNALS[request.signal]
    await sandbox.workspace.ask(
        "signal", process=process, signal=number, all=number == signal.SIGKILL
    )
    return {}


@routes.unary("Update", _Update)
async def _update(_: Exchange, sandbox: Sandbox, request: _Update) -> Json:
    process = (await _find(sandbox, request))["process"]
    if request.pty:
        await sandbox.workspace.ask("resize", process=process, terminal=request.pty.terminal())
    return {}
