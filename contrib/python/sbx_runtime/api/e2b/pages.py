"""The pages of the control plane's lists."""

from collections.abc import Mapping

from starlette.responses import Response

from ...protocol import Json
from ..errors import ApiError
from ..exchange import Exchange, reply

_DEFAULT_LIMIT = 100


def page(exchange: Exchange, rows: Mapping[str, Json], descending: bool = False) -> Response:
    """Returns the page that the query asks for, in the order of the keys of `rows`.

    The token is the key of the page's last row, so removing rows between pages skips none.
    """
    limit = exchange.query_params.get("limit", str(_DEFAULT_LIMIT))
    if not limit.isdecimal() or len(limit) > 9 or int(limit) == 0:
        raise ApiError(400, "limit: expected a positive whole number")
    keys = sorted(rows, reverse=descending)
    if token := exchange.query_params.get("nextToken"):
        keys = [key for key in keys if (key < token if descending else key > token)]
    shown = keys[: int(limit)]
    headers = {"X-Next-Token": shown[-1]} if len(shown) < len(keys) else None
    return reply([rows[key] for key in shown], headers=headers)
