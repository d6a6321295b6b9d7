"""Turns coroutines into blocking functions, so that one implementation serves both kinds of caller.

A coroutine that only uses blocking sockets never suspends.  It runs to its end in the caller's
thread, with no event loop, and so it also works inside a running loop, as in a notebook.
"""

import functools
from collections.abc import AsyncGenerator, Callable, Coroutine, Generator
from typing import Any, Concatenate, ParamSpec, TypeVar

_P = ParamSpec("_P")
_T = TypeVar("_T")


def finish(coroutine: Coroutine[Any, Any, _T]) -> _T:
    """Runs a coroutine that never suspends, and returns its result."""
    try:
        coroutine.send(None)
    except StopIteration as end:
        result: _T = end.value
        return result
    coroutine.close()
    raise TypeError("a blocking call cannot wait for asyncio; use the Async class")


def blocking(
    method: Callable[Concatenate[Any, _P], Coroutine[Any, Any, _T]],
) -> Callable[Concatenate[Any, _P], _T]:
    """Returns a method that runs `method` on the attribute `_inner` of its object."""

    @functools.wraps(method)
    def run(self: Any, /, *args: _P.args, **kwargs: _P.kwargs) -> _T:
        return finish(method(self._inner, *args, **kwargs))

    return run


def iterate(generator: AsyncGenerator[_T, None]) -> Generator[_T, None, None]:
    """Yields the items of an asynchronous generator that never suspends."""
    try:
        while True:
            yield finish(anext(generator))
    except StopAsyncIteration:
        return
    finally:
        finish(generator.aclose())


def blocking_iterator(
    method: Callable[Concatenate[Any, _P], AsyncGenerator[_T, None]],
) -> Callable[Concatenate[Any, _P], Generator[_T, None, None]]:
    """Returns a method as `blocking` does, for an asynchronous generator."""

    @functools.wraps(method)
    def run(self: Any, /, *args: _P.args, **kwargs: _P.kwargs) -> Generator[_T, None, None]:
        return iterate(method(self._inner, *args, **kwargs))

    return run
