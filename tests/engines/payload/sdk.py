"""sdk.py IMAGE LABEL SECONDS SCRIPT: runs a script as agent frameworks do, and prints the result."""

import json
import sys

import docker
import requests

image, label, seconds, script = sys.argv[1:]
container = docker.from_env(timeout=180).containers.run(
    image,
    ["sh", "-c", script],
    detach=True,
    labels=[label],
    runtime="sbx",
    network_mode="none",
    mem_limit="256m",
    nano_cpus=500_000_000,
    cap_drop=["ALL"],
    read_only=True,
    tmpfs={"/tmp": "size=64M,exec"},
)
timed_out = False
try:
    container.wait(timeout=float(seconds))
except (requests.ConnectionError, requests.Timeout):
    timed_out = True
    container.kill()
result = {
    "status": container.wait()["StatusCode"],
    "timed_out": timed_out,
    "stdout": container.logs(stdout=True, stderr=False).decode(),
    "stderr": container.logs(stdout=False, stderr=True).decode(),
}
container.remove()
print(json.dumps(result))
