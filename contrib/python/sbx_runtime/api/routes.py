"""Tables of routes."""

from collections.abc import Awaitable, Callable, Iterable
from re import Pattern
from typing import Concatenate, Generic, NamedTuple, ParamSpec

from starlette.responses import Response
from starlette.routing import compile_path

from .errors import ApiError
from .exchange import Exchange

Extra = ParamSpec("Extra")
Handler = Callable[Concatenate[Exchange, Extra], Awaitable[Response | None]]


class Route(NamedTuple):
    """A method and a path, which may have parameters such as `{id}`."""

    method: str
    path: str
    pattern: Pattern[str]


class Routes(Generic[Extra]):
    """Routes whose handlers take an exchange and the arguments `Extra`."""

    def __init__(self, parts: Iterable["Routes[Extra]"] = ()) -> None:
        self.handlers: dict[Route, Handler[Extra]] = {}
        for part in parts:
            self.handlers |= part.handlers

    def add(self, method: str, *paths: str) -> Callable[[Handler[Extra]], Handler[Extra]]:
        """Returns a decorator that makes a function the handler of these paths."""

        def register(handler: Handler[Extra]) -> Handler[Extra]:
            for path in paths:
                self.handlers[Route(method, path, compile_path(path)[0])] = handler
            return handler

        return register

    def find(self, exchange: Exchange) -> Handler[Extra] | None:
        """Returns the handler for a request, and sets the request's `route` and `path_params`."""
        method, path = exchange.method, exchange.scope["path"]
        for route, handler in self.handlers.items():
            if route.method == method and (match := route.pattern.match(path)):
                exchange.route, exchange.scope["path_params"] = route.path, match.groupdict()
                return handler
        return None

    def require(self, exchange: Exchange) -> Handler[Extra]:
        """Does as `find`, and raises 404 or 405 if there is no handler."""
        if handler := self.find(exchange):
            return handler
        path = exchange.scope["path"]
        if methods := [route.method for route in self.handlers if route.pattern.match(path)]:
            raise ApiError(405, f"{path[:200]} takes {' and '.join(methods)}")
        raise ApiError(404, f"there is no route {path[:200]}")
