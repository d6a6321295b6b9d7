"""Turns the sandbox configuration of an Inspect task into options of `workspace start`."""

import os
import re
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from pydantic import BaseModel

COMPOSE_FILES = ["compose.yaml", "compose.yml", "docker-compose.yaml", "docker-compose.yml"]

# Keys of a service that have one option each.
_OPTIONS = {"working_dir": "--workdir", "user": "--user", "mem_limit": "--memory", "cpus": "--cpus"}
_TRANSLATED = {*_OPTIONS, *"image environment env_file deploy command entrypoint".split()}
# Keys that change nothing for a workspace, which has an init and only the network of its options.
_IGNORED = set("init tty stdin_open network_mode pull_policy restart stop_grace_period".split())
_VARIABLE = re.compile(r"\$(?:(\$)|(\w+)|\{(\w+)(?:(:?)-([^}]*))?\})")
# Tasks that were written for Docker expect root to be able to run apt, su and useradd.
_IMAGE_PROFILE = "build"
_NO_BUILD = "build the image yourself, and name it as docker-daemon:NAME in a compose file"


class SbxConfig(BaseModel, frozen=True):
    """A configuration that needs no file."""

    image: str | None = None
    profile: str | None = None
    """By default `build` with an image, and otherwise the policy's default."""
    options: tuple[str, ...] = ()
    """More options of `workspace start`."""


class Service(NamedTuple):
    """One workspace of a sample."""

    profile: str | None
    options: list[str]
    command: list[str]
    """What to start in the background, if anything."""


def read_services(
    config: BaseModel | str | None, metadata: Mapping[str, Any]
) -> dict[str, Service]:
    """Returns a sample's services, the default one first.  Raises ValueError or OSError."""
    config = config or SbxConfig()
    if isinstance(config, SbxConfig):
        image = [f"--image={config.image}"] if config.image else []
        profile = config.profile or (_IMAGE_PROFILE if image else None)
        return {"default": Service(profile, [*image, *config.options], [])}
    if isinstance(config, BaseModel):  # Inspect's ComposeConfig
        return _compose(config.model_dump(by_alias=True, exclude_none=True), Path())
    path = Path(config)
    if "Dockerfile" in path.name:
        raise ValueError(f"{path}: sbx builds no images; {_NO_BUILD}")
    if path.suffix.lower() not in (".yaml", ".yml"):
        raise ValueError(
            f"{path}: expected a compose file; for an image, pass SbxConfig(image=...)"
        )
    variables = os.environ | {
        f"SAMPLE_METADATA_{key.replace(' ', '_').upper()}": str(value)
        for key, value in metadata.items()
    }
    try:
        return _compose(_interpolate(yaml.safe_load(path.read_bytes()), variables), path.parent)
    except (ValueError, yaml.YAMLError) as error:
        raise ValueError(f"{path}: {error}") from None


def _interpolate(value: Any, variables: Mapping[str, str]) -> Any:
    """Replaces $NAME, ${NAME}, ${NAME-default} and ${NAME:-default} in all strings."""

    def replace(match: re.Match[str]) -> str:
        dollar, plain, braced, colon, default = match.groups()
        found = dollar or variables.get(plain or braced)
        if found is None and default is None:
            raise ValueError(f"the variable {plain or braced} is not set")
        return str(default) if found is None or (colon and not found) else found

    if isinstance(value, dict):
        return {key: _interpolate(each, variables) for key, each in value.items()}
    if isinstance(value, list):
        return [_interpolate(each, variables) for each in value]
    return _VARIABLE.sub(replace, value) if isinstance(value, str) else value


def _compose(document: Any, directory: Path) -> dict[str, Service]:
    services = document.get("services") if isinstance(document, dict) else None
    if not services or not isinstance(services, dict):
        raise ValueError("expected a mapping `services`")
    if not all(isinstance(each, dict) for each in services.values()):
        raise ValueError("expected a mapping for each service")
    if len(services) > 1 and any(each.get("network_mode") != "none" for each in services.values()):
        raise ValueError("services cannot reach each other; give each `network_mode: none`")
    order = sorted(services, key=lambda n: (not services[n].get("x-default"), n != "default"))
    return {name: _service(name, services[name], directory) for name in order}


def _service(name: str, keys: dict[str, Any], directory: Path) -> Service:
    if not keys.get("image"):
        raise ValueError(f"the service {name} has no image; {_NO_BUILD}")
    for key in keys.keys() - _TRANSLATED - _IGNORED:
        if not key.startswith("x-"):
            raise ValueError(f"the service {name} has the key {key}, which sbx does not support")

    keys = {key: value for key, value in keys.items() if value is not None}
    limits = ((keys.get("deploy", {}).get("resources") or {}).get("limits")) or {}
    keys = {"mem_limit": limits.get("memory"), "cpus": limits.get("cpus"), **keys}
    options = [f"--image={'docker-daemon:' if keys.get('x-local') else ''}{keys['image']}"]
    options += [
        f"{flag}={keys[key]}" for key, flag in _OPTIONS.items() if keys.get(key) is not None
    ]
    files = keys.get("env_file", [])
    options += [
        f"--env-file={directory / f}" for f in ([files] if isinstance(files, str) else files)
    ]
    options += [f"--env={each}" for each in _assignments(keys.get("environment", []))]
    options += _words(keys.get("x-sbx-options"))
    command = _words(keys.get("entrypoint")) + _words(keys.get("command"))
    return Service(keys.get("x-sbx-profile", _IMAGE_PROFILE), options, command)


def _assignments(environment: list[str] | dict[str, object]) -> list[str]:
    if isinstance(environment, list):
        return environment
    return [
        name
        if value is None
        else f"{name}={str(value).lower() if isinstance(value, bool) else value}"
        for name, value in environment.items()
    ]


def _words(value: str | list[object] | None) -> list[str]:
    return shlex.split(value) if isinstance(value, str) else [str(word) for word in value or []]
