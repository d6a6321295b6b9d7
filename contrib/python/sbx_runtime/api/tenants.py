"""Tenants: their keys, their quotas, and the file that lists them."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from .errors import describe_invalid

# A name has no dot, because a dot ends the tenant's part of a workspace's name.
_NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,23}")
_KEY = re.compile(r"[A-Za-z0-9._~+/=-]+")


def _check_key(key: str) -> str:
    if not _KEY.fullmatch(key):
        raise ValueError("a key is one word of letters, digits and ._~+/=-")
    return key


def _check_name(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise ValueError("a tenant's name has up to 24 lower-case letters, digits, - and _")
    return name


class Settings(BaseModel):
    """One tenant's entry in the file of keys."""

    model_config = ConfigDict(extra="forbid", strict=True)

    keys: list[Annotated[str, AfterValidator(_check_key)]] = Field(min_length=1)
    templates: list[str] = ["*"]
    all_metrics: bool = False
    workspaces: int = Field(default=64, ge=0)
    snapshots: int = Field(default=64, ge=0)
    timeout_seconds: int = Field(default=24 * 3600, ge=1)
    runs: int | None = Field(default=None, ge=1)
    queued_runs: int = Field(default=1024, ge=0)
    open_requests: int = Field(default=2048, ge=1)
    requests_per_second: float = Field(default=5000, gt=0)
    buffered_mb: int = Field(default=256, ge=1)


class _File(BaseModel):
    model_config = ConfigDict(extra="forbid")

    tenants: dict[Annotated[str, AfterValidator(_check_name)], Settings] = Field(min_length=1)


@dataclass(eq=False)
class Tenant:
    """A tenant, with what its requests hold at this moment."""

    name: str
    settings: Settings
    open_requests: int = 0
    buffered_bytes: int = 0
    runs: int = 0
    rate_used_until: float = 0  # the event loop's time up to which the rate has been spent


def _digest(key: str) -> bytes:
    return hashlib.sha256(key.encode()).digest()


class Tenants:
    """All tenants of a server."""

    def __init__(self, settings: dict[str, Settings]) -> None:
        self._all = [Tenant(name, each) for name, each in settings.items()]
        # Keys are looked up by digest, so that the time taken reveals nothing about a key.
        self._by_digest: dict[bytes, Tenant] = {}
        for tenant in self._all:
            for key in tenant.settings.keys:
                first = self._by_digest.setdefault(_digest(key), tenant)
                if first is not tenant:
                    raise ValueError(f"the tenants {first.name} and {tenant.name} share a key")

    @classmethod
    def from_key(cls, key: str) -> "Tenants":
        """Returns the single tenant `default`.  Raises ValueError if `key` is malformed."""
        return cls({"default": Settings(keys=[_check_key(key)], all_metrics=True)})

    @classmethod
    def from_file(cls, path: Path) -> "Tenants":
        """Reads a file of keys.  Raises OSError or ValueError."""
        try:
            return cls(_File.model_validate_json(path.read_text(encoding="utf-8-sig")).tenants)
        except ValidationError as error:
            raise ValueError(describe_invalid(error)) from None

    def __iter__(self) -> Iterator[Tenant]:
        return iter(self._all)

    def with_key(self, key: str) -> Tenant | None:
        """Returns the tenant that has `key`, if any."""
        return self._by_digest.get(_digest(key))
