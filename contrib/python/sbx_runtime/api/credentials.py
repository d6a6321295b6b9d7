"""Finds the tenant of a request, from its key or from a sandbox's token.

A token is an HMAC of the sandbox's id under the key that created or connected to the sandbox.  So
none is stored, and removing a key revokes its tokens.
"""

import base64
import hmac
from collections.abc import Iterator
from contextlib import suppress
from typing import Literal

from .errors import ApiError
from .exchange import Exchange
from .tenants import Tenant

Purpose = Literal["access", "traffic"]

TOKEN_HEADERS: dict[Purpose, str] = {
    "access": "x-access-token",
    "traffic": "e2b-traffic-access-token",
}


def basic_credentials(exchange: Exchange) -> tuple[str, str]:
    """Returns the user and the password of Basic authorization, or two empty strings."""
    scheme, _, value = exchange.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            user, _, password = base64.b64decode(value).decode().partition(":")
            return user, password
    return "", ""


def authorization_key(exchange: Exchange) -> str:
    """Returns the bearer token or the password of the Authorization header, or else ""."""
    scheme, _, value = exchange.headers.get("authorization", "").partition(" ")
    return value.strip() if scheme.lower() == "bearer" else basic_credentials(exchange)[1]


def key_of(exchange: Exchange) -> str:
    """Returns the key that a request presents, or else ""."""
    return exchange.headers.get("x-api-key") or authorization_key(exchange)


def tenant_by_key(exchange: Exchange) -> Tenant:
    """Returns the tenant whose key the request presents.  Raises 401."""
    key = key_of(exchange)
    if tenant := exchange.server.tenants.with_key(key):
        return tenant
    if key:
        raise ApiError(401, "the key is wrong")
    raise ApiError(401, "pass a key in X-API-Key, as a bearer token, or as the URL's password")


def make_token(key: str, purpose: Purpose, sandbox_id: str) -> str:
    """Returns a sandbox's token."""
    return hmac.digest(key.encode(), f"{purpose}:{sandbox_id}".encode(), "sha256").hex()


def valid_tokens(tenant: Tenant, purpose: Purpose, sandbox_id: str) -> Iterator[str]:
    """Yields a sandbox's token under each of the tenant's keys."""
    return (make_token(key, purpose, sandbox_id) for key in tenant.settings.keys)


def same_secret(given: str, right: str) -> bool:
    """Compares in constant time."""
    return hmac.compare_digest(given.encode(), right.encode())


def tenant_by_token(exchange: Exchange, purpose: Purpose, sandbox_id: str) -> Tenant | None:
    """Returns the tenant for whose sandbox the request has a valid token, if any."""
    if given := exchange.headers.get(TOKEN_HEADERS[purpose]):
        for tenant in exchange.server.tenants:
            if any(same_secret(given, each) for each in valid_tokens(tenant, purpose, sandbox_id)):
                return tenant
    return None
