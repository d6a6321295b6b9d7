"""`POST /v1/run`, which takes a request of `serve` as it is, and its OpenAPI description."""

import functools
import json

from pydantic import BaseModel
from pydantic.json_schema import models_json_schema
from starlette.responses import Response

from ..models import SandboxExecutionRequest, SandboxExecutionResult
from ..protocol import Json
from .errors import ApiError
from .exchange import Exchange, reply
from .fusion import RunCodeRequest, RunCodeResponse
from .routes import Routes

routes: Routes[[]] = Routes()

_FAILURES = {
    "400": "The request is invalid",
    "401": "The key is missing or wrong",
    "413": "The request is too large",
}


class Error(BaseModel):
    """Why a request failed."""

    code: int
    message: str


@routes.add("POST", "/v1/run")
async def _run(exchange: Exchange) -> Response:
    try:
        request = json.loads(await exchange.body())
    except (ValueError, RecursionError) as error:
        raise ApiError(400, f"the body is not JSON: {error}") from None
    return reply(await exchange.server.pool.run(exchange.tenant, request))


@routes.add("GET", "/openapi.json")
async def _openapi(_: Exchange) -> Response:
    return reply(_describe())


def _content(model: type[BaseModel]) -> Json:
    schema = {"$ref": f"#/components/schemas/{model.__name__}"}
    return {"content": {"application/json": {"schema": schema}}}


def _operation(
    name: str, summary: str, takes: type[BaseModel], gives: type[BaseModel], shed: dict[str, str]
) -> Json:
    responses = {"200": {"description": "How the run ended", **_content(gives)}}
    for status, meaning in (_FAILURES | shed).items():
        responses[status] = {"description": meaning, **_content(Error)}
    body = {"required": True, **_content(takes)}
    operation = {"operationId": name, "summary": summary, "requestBody": body}
    return {"post": {**operation, "responses": responses}}


@functools.cache
def _describe() -> Json:
    ours = SandboxExecutionRequest, SandboxExecutionResult
    fusion = RunCodeRequest, RunCodeResponse
    _, schemas = models_json_schema(
        [(model, "validation") for model in (*ours, *fusion, Error)],
        ref_template="#/components/schemas/{model}",
    )
    shed = {"429": "A quota is used up; try again", "503": "The pool is busy; try again"}
    return {
        "openapi": "3.1.0",
        "info": {"title": "sbx-api", "version": "1"},
        "security": [{"key": []}, {"bearer": []}, {"password": []}],
        "paths": {
            "/v1/run": _operation("run", "Run a program in a new sandbox", *ours, shed),
            "/run_code": _operation(
                "runCode", "The same, as SandboxFusion", *fusion, {"504": "Overloaded; try again"}
            ),
        },
        "components": {
            "schemas": schemas["$defs"],
            "securitySchemes": {
                "key": {"type": "apiKey", "in": "header", "name": "X-API-Key"},
                "bearer": {"type": "http", "scheme": "bearer"},
                "password": {"type": "http", "scheme": "basic"},
            },
        },
    }
