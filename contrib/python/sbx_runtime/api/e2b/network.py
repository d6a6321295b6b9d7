"""Translates E2B's network settings into a workspace's rules, which `serve` holds to its own."""

from pydantic import ConfigDict, Field

from ...protocol import Json
from .sandbox import Message

_EVERYTHING = {"0.0.0.0/0", "::/0"}


class _Known(Message):
    """Refuses unknown keys, since to ignore a setting of the network would fail open."""

    model_config = ConfigDict(extra="forbid")


class _Transform(_Known):
    headers: dict[str, str] = Field(default={})


class _Rule(_Known):
    transform: _Transform | None = None


class Network(_Known):
    """`network` of a new sandbox, or the body of an update."""

    allow_out: list[str] | None = None
    deny_out: list[str] | None = None
    rules: dict[str, list[_Rule]] | None = None
    allow_public_traffic: bool | None = None
    allow_internet_access: bool | None = None

    def keys_of_call(self) -> Json:
        """Returns `allow`, `deny` and `headers` for `start` or `network`.

        In E2B an allowed destination wins over a denied one, and here the reverse.  So `allowOut`
        becomes the whole list, and `denyOut` counts only without it.  `allow_internet_access: true`
        allows nothing, because older SDKs send it unasked.
        """
        allowed, denied = self.allow_out or [], self.deny_out or []
        keys: Json = {}
        if allowed and _EVERYTHING.isdisjoint(allowed):
            keys["allow"] = allowed
        elif not allowed and (self.allow_internet_access is False or "0.0.0.0/0" in denied):
            keys["allow"] = []
        elif not allowed and denied:
            keys["deny"] = denied
        headers = [
            {"host": host, "name": name, "value": value}
            for host, rules in (self.rules or {}).items()
            for rule in rules
            for name, value in (rule.transform.headers if rule.transform else {}).items()
        ]
        return {**keys, "headers": headers or None}

    def shown(self) -> Json:
        """Returns the settings for a sandbox's details, which leave the injected headers out."""
        return self.model_dump(by_alias=True, exclude_none=True, include={"allow_out", "deny_out"})
