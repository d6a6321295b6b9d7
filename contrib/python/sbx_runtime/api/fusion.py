"""SandboxFusion's `POST /run_code`, on the pool."""

import base64
import glob
import posixpath
from typing import Literal

from pydantic import BaseModel, Field
from starlette.responses import Response

from ..protocol import Json
from .exchange import Exchange
from .routes import Routes

PATH = "/run_code"

routes: Routes[[]] = Routes()

_LANGUAGES = {"nodejs": "node"}  # the other names are the pool's own
# verl waits for both timeouts and 10 s more.  It retries a 504, but not a request that timed out.
_GRACE_SECONDS = 5


class RunCodeRequest(BaseModel):
    """A program, as SandboxFusion takes it."""

    code: str
    language: str
    stdin: str | None = None
    compile_timeout: float = Field(default=10, gt=0, description="In seconds")
    run_timeout: float = Field(default=10, gt=0, description="In seconds")
    memory_limit_MB: int = Field(default=-1, description="-1 for the server's default")
    files: dict[str, str | None] = Field(default={}, description="Base64, by relative path")
    fetch_files: list[str] = Field(default=[], description="The paths of the files to return")


class Step(BaseModel):
    """How compiling or running ended."""

    status: Literal["Finished", "TimeLimitExceeded"]
    execution_time: float = Field(description="In seconds")
    return_code: int | None = Field(description="Negative for a signal")
    stdout: str
    stderr: str


class RunCodeResponse(BaseModel):
    """How a program ended, as SandboxFusion gives it."""

    status: Literal["Success", "Failed", "SandboxError"]
    message: str = ""
    compile_result: Step | None = None
    run_result: Step | None = None
    executor_pod_name: str | None = None
    files: dict[str, str] = {}


def _pool_request(request: RunCodeRequest) -> Json:
    translated: Json = {
        "code_script": request.code,
        "language": _LANGUAGES.get(request.language, request.language),
        "timeout_seconds": request.run_timeout,
        "compile_timeout_seconds": request.compile_timeout,
    }
    if request.stdin:
        translated["stdin_base64"] = base64.b64encode(request.stdin.encode()).decode()
    if request.memory_limit_MB > 0:
        translated["memory_limit_mb"] = request.memory_limit_MB
    if request.files:
        translated["files"] = {
            posixpath.normpath(path): content
            for path, content in request.files.items()
            if content is not None
        }
    if request.fetch_files:
        translated["collect"] = [glob.escape(posixpath.normpath(p)) for p in request.fetch_files]
    return translated


def _step(result: Json) -> Step:
    timed_out = result["verdict"] in ("timeout", "cpu_limit")
    code = -result["signal"] if result.get("signal") else result["exit_code"]
    return Step(
        status="TimeLimitExceeded" if timed_out else "Finished",
        execution_time=result["usage"]["wall_ms"] / 1000,
        return_code=None if timed_out else code,
        stdout=result["stdout"],
        stderr=result["stderr"],
    )


def _response(request: RunCodeRequest, result: Json) -> RunCodeResponse:
    verdict, collected = result["verdict"], result.get("files", {})
    if verdict == "error":
        return RunCodeResponse(status="SandboxError", message=result["error"])
    names = {path: posixpath.normpath(path) for path in request.fetch_files}
    return RunCodeResponse(
        status="Success" if verdict == "exited" and result["exit_code"] == 0 else "Failed",
        message=verdict if verdict.endswith("_limit") else "",
        compile_result=_step(result["compile"]) if "compile" in result else None,
        run_result=None if verdict == "compile_error" else _step(result),
        files={path: collected[name] for path, name in names.items() if name in collected},
    )


@routes.add("POST", PATH)
async def _run_code(exchange: Exchange) -> Response:
    request = await exchange.parse(RunCodeRequest)
    patience = request.compile_timeout + request.run_timeout + _GRACE_SECONDS
    result = await exchange.server.pool.run(exchange.tenant, _pool_request(request), patience)
    return Response(_response(request, result).model_dump_json(), media_type="application/json")
