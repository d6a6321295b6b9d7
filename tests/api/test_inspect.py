"""The provider for Inspect, against the contract of Inspect's SandboxEnvironment."""

import asyncio
import subprocess

import pytest
from harness import eventually, is_running
from inspect_ai.util import PROVIDERS, OutputLimitExceededError, SandboxUnavailableError
from sbx_runtime.inspect_config import read_services
from sbx_runtime.inspect_provider import SbxConfig

Provider = PROVIDERS["sbx"]


@pytest.fixture(scope="module")
def wait():
    with asyncio.Runner() as runner:
        yield runner.run


@pytest.fixture(scope="module")
def env(wait, image):
    """An environment whose user is not root."""
    config = SbxConfig(image=image, options=("--user=app",))
    environments = wait(Provider.sample_init("task", config, {}))
    yield environments["default"]
    wait(Provider.sample_cleanup("task", config, environments, False))


def test_a_key_with_no_value_counts_as_absent(tmp_path):
    path = tmp_path / "compose.yaml"
    path.write_text("services: {a: {image: b, environment: , env_file: , deploy: {resources: }}}")
    assert read_services(str(path), {})["a"].options == ["--image=b"]


@pytest.mark.parametrize("content", ["", "é\r\n", bytes(range(256)) * 12_000], ids=len)
def test_a_file_comes_back_as_it_was_written(wait, env, content):
    wait(env.write_file("new/a b", content))
    assert wait(env.read_file("/srv/new/a b", text=isinstance(content, str))) == content


def test_file_errors_have_their_types_and_name_the_file(wait, env):
    script = "echo >closed; chmod 0 closed; printf '\\377' >odd; head -c 5000000 /dev/zero >big"
    assert wait(env.exec(["sh", "-c", script])).success
    for kind, path in (
        (FileNotFoundError, "absent"),
        (IsADirectoryError, "/etc"),
        (PermissionError, "closed"),
    ):
        with pytest.raises(kind, match=path):
            wait(env.read_file(path))
    for kind, path in (IsADirectoryError, "/tmp"), (PermissionError, "closed"):
        with pytest.raises(kind, match=path):
            wait(env.write_file(path, "x"))
    for kind, path in (UnicodeDecodeError, "odd"), (OutputLimitExceededError, "big"):
        with pytest.raises(kind):
            wait(env.read_file(path))


def test_exec_takes_input_a_directory_variables_and_a_user(wait, env):
    script = "wc -c; pwd; echo $A; id -un >&2; exit 3"
    result = wait(env.exec(["sh", "-c", script], b"\xff" * 9_000_000, "../tmp", {"A": "é"}, "root"))
    assert result == (False, 3, "9000000\n/tmp\né\n", "root\n")
    assert wait(env.exec(["sh", "-c", 'echo "$#"', "sh", *["x" * 65536] * 16])).stdout == "16\n"


def test_root_can_give_files_away_unless_the_profile_is_strict(wait, env, image):
    command = ["sh", "-c", "touch /f && chown app /f"]
    assert wait(env.exec(command, user="root")).success
    config = SbxConfig(image=image, profile="strict")
    strict = wait(Provider.sample_init("task", config, {}))
    assert "not permitted" in wait(strict["default"].exec(command)).stderr
    wait(Provider.sample_cleanup("task", config, strict, False))


def test_exec_reports_each_kind_of_failure(wait, env):
    assert wait(env.exec(["absent"])).returncode == 127
    assert wait(env.exec(["sh", "-c", "kill -TERM $$"], timeout=600)).returncode == 143
    unknown = wait(env.exec(["id"], user="nobody-here"))
    assert not unknown.success and "nobody-here" in unknown.stderr
    with pytest.raises(PermissionError):
        wait(env.exec(["/etc/passwd"]))
    with pytest.raises(OutputLimitExceededError):
        wait(env.exec(["yes"]))


def test_a_timeout_kills_the_commands_children_and_no_daemon(wait, env):
    assert wait(env.exec(["sh", "-c", "sleep 1006 &"])).success
    with pytest.raises(TimeoutError):
        wait(env.exec(["sh", "-c", "sleep 1007 & wait"], timeout=1))
    eventually(lambda: not is_running("sleep 1007"))
    assert is_running("sleep 1006")


def test_the_command_of_a_connection_works(wait, env):
    command = wait(env.connection(user="root")).command
    assert subprocess.check_output(command, shell=True, input=b"id -un") == b"root\n"


def test_a_compose_file_gives_the_images_and_cleanup_ends_them(wait, image, tmp_path):
    (tmp_path / "compose.yaml").write_text("""
services:
  second: {image: "$SAMPLE_METADATA_IMAGE", network_mode: none}
  first:
    image: ${SAMPLE_METADATA_IMAGE}
    x-default: true
    network_mode: none
    command: sleep 1008
    working_dir: ${ABSENT:-/tmp}
    environment: {A: $$1}
""")
    config = str(tmp_path / "compose.yaml")
    environments = wait(Provider.sample_init("task", config, {"image": image}))
    assert list(environments) == ["first", "second"]
    assert wait(environments["first"].exec(["sh", "-c", "echo $A $PWD"])).stdout == "$1 /tmp\n"
    assert is_running("sleep 1008")
    wait(Provider.sample_cleanup("task", config, environments, False))
    assert not is_running("sleep 1008")
    with pytest.raises(SandboxUnavailableError):
        wait(environments["first"].exec(["true"]))


def test_limits_become_options(tmp_path):
    (tmp_path / "compose.yaml").write_text("""
services:
  default:
    image: mine
    x-local: true
    x-sbx-options: --allow example.org
    deploy: {resources: {limits: {memory: 0.5gb, cpus: 2}}}
""")
    assert read_services(str(tmp_path / "compose.yaml"), {})["default"].options == [
        "--image=docker-daemon:mine",
        "--memory=0.5gb",
        "--cpus=2",
        "--allow",
        "example.org",
    ]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("Dockerfile", "FROM debian", "builds no images"),
        ("python:3.12", "", "SbxConfig"),
        ("compose.yaml", "", "services"),
        ("compose.yaml", "services: [", "line 1"),
        ("compose.yaml", "services: {a: {build: .}}", "a has no image"),
        ("compose.yaml", "services: {a: {image: $UNSET}}", "UNSET is not set"),
        ("compose.yaml", "services: {a: {image: b, privileged: true}}", "the key privileged"),
        ("compose.yaml", "services: {a: {image: b}, c: {image: d}}", "cannot reach each other"),
    ],
)
def test_what_cannot_be_honoured_is_refused(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(ValueError, match=message):
        read_services(str(tmp_path / name), {})
