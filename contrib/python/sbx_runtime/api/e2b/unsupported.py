"""The parts of E2B's control plane that this server lacks, each with what to do instead."""

from starlette.responses import Response

from ..errors import ApiError
from ..exchange import Exchange
from ..routes import Routes

routes: Routes[[]] = Routes()


def _refuse(message: str, *prefixes: str) -> None:
    async def handler(_: Exchange) -> Response:
        raise ApiError(501, message)

    for method in "GET", "POST", "PUT", "PATCH", "DELETE":
        routes.add(method, *(prefix + "{rest:path}" for prefix in prefixes))(handler)


_refuse(
    "building and tagging templates is not supported; take a snapshot, or have an image pulled",
    "/templates",
    "/v2/templates",
    "/v3/templates",
)
_refuse("volumes are not supported; take a snapshot", "/volumes", "/volumecontent")
_refuse("stored secrets are not supported; inject headers with network.rules", "/secrets")
_refuse("logs are not supported", "/sandboxes/{id}/logs", "/v2/sandboxes/{id}/logs")
