"""The errors that handlers raise, each of which becomes an HTTP status and a message."""

import errno

from pydantic import ValidationError

from ..protocol import WorkspaceError

_ERRNOS_BY_STATUS = {
    400: "EINVAL EISDIR ENOTDIR ENOTEMPTY ENAMETOOLONG ELOOP EXDEV E2BIG EPIPE ENOTTY",
    403: "EPERM EACCES EROFS",
    404: "ENOENT ESRCH",
    409: "EEXIST EALREADY EBUSY",
    429: "EAGAIN",
    501: "EOPNOTSUPP",
    502: "ECONNRESET",
    507: "ENOSPC EDQUOT EFBIG",
}
_STATUSES = {
    getattr(errno, name): status
    for status, names in _ERRNOS_BY_STATUS.items()
    for name in names.split()
}


class ApiError(Exception):
    """A request that failed.  The message goes to the client."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Overloaded(ApiError):
    """A request that was shed before it had any effect, and that the client may send again."""

    def __init__(self, message: str, status: int = 429) -> None:
        super().__init__(status, message)


def status_of(error: ApiError | WorkspaceError) -> int:
    """Returns the HTTP status for an error."""
    return error.status if isinstance(error, ApiError) else _STATUSES.get(error.errno, 500)


def describe_invalid(error: ValidationError) -> str:
    """Returns the first fault that Pydantic found, without the value, which may be a secret."""
    first = error.errors()[0]
    place = ".".join(map(str, first["loc"]))
    message = first["msg"].removeprefix("Value error, ")
    return f"{place}: {message}" if place else message
