"""What E2B's SDKs for JavaScript do not show: quotas, restarts, ports, watchers and odd uploads."""

import gzip
import json
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import ALICE, CAROL, Api, eventually, is_running, read_to_end

FILESYSTEM = "/filesystem.Filesystem/"

# Answers with the request's head and the size of its body, echoes after an upgrade, or misbehaves.
SERVER = r"""
import http.server
class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        size = len(self.rfile.read(int(self.headers["Content-Length"])))
        self.wfile.write(f"HTTP/1.0 201 OK\r\nX-Own: 1\r\n\r\n{self.path} {size} {self.headers}".encode())
    def do_GET(self):
        if self.path == "/upgrade":
            self.wfile.write(b"HTTP/1.1 101 OK\r\nUpgrade: websocket\r\n\r\nhello ")
            self.wfile.write(self.rfile.readline().upper())
        elif self.path == "/twice":
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 1\r\n\r\n1" * 2)
        else:
            self.wfile.write(b"no HTTP\r\n\r\n")
http.server.ThreadingHTTPServer(("127.0.0.1", 3000), Handler).serve_forever()
"""


@pytest.fixture(scope="module")
def sandbox(api):
    with api.sandbox() as shared:
        yield shared


def start_server(sandbox):
    sandbox.request("POST", "/files?path=server.py", content=SERVER)
    sandbox.run("python3 server.py >/dev/null 2>&1 &")
    eventually(lambda: sandbox.request("GET", "/twice", port=3000).status_code == 200)


@pytest.fixture(scope="module")
def serving(sandbox):
    start_server(sandbox)
    return sandbox


def test_the_quota_of_workspaces_holds_under_parallel_requests_and_forks(api):
    with ThreadPoolExecutor(6) as threads:
        answers = list(threads.map(lambda _: api.post("/sandboxes", {}, key=CAROL), range(6)))
    assert sorted(answer.status_code for answer in answers) == [201] * 2 + [429] * 4
    first, second = (each["sandboxID"] for each in api.get("/v2/sandboxes", key=CAROL).json())
    assert api.metric('sbx_workspaces{state="running",tenant="carol"}') == 2
    api.request("DELETE", f"/sandboxes/{second}", key=CAROL)
    assert api.post(f"/sandboxes/{first}/fork", {"count": 2}, key=CAROL).status_code == 429
    api.request("DELETE", f"/sandboxes/{first}", key=CAROL)


def test_the_quotas_of_snapshots_and_time_hold(api):
    with api.sandbox(CAROL) as sandbox:
        path = f"/sandboxes/{sandbox.id}"
        saved = [api.post(f"{path}/snapshots", {"name": name}, key=CAROL) for name in "aab"]
        assert [answer.status_code for answer in saved] == [201, 201, 429]
        for call in "timeout", "connect", "fork":
            assert api.post(f"{path}/{call}", {"timeout": 601}, key=CAROL).status_code == 400


def test_a_restart_loses_no_sandbox_process_or_token():
    with Api("--warm=0") as api, api.sandbox(metadata={"a": "b"}) as sandbox:
        sandbox.run("echo kept >f; sleep 1005 >/dev/null 2>&1 &")
        for number in signal.SIGTERM, signal.SIGKILL:
            api.process.send_signal(number)
            api.process.wait()
            api.start()
            assert sandbox.run("cat f") == "kept\n"
            assert is_running("sleep 1005")
            assert [each["metadata"] for each in api.get("/v2/sandboxes").json()] == [{"a": "b"}]


def test_a_port_gets_the_request_without_our_credentials(serving):
    credentials = serving.traffic | serving.access | {"Authorization": f"Bearer {ALICE}"}
    answer = serving.request("POST", "/a%20b?c", None, 3000, credentials, content=b"x" * 999_999)
    assert (answer.status_code, answer.headers["x-own"]) == (201, "1")
    assert answer.text.startswith("/a%20b?c 999999 ")
    assert not any(secret in answer.text for secret in credentials.values())
    own = serving.request("POST", "/", {}, 3000, headers={"Authorization": "Bearer its-own"})
    assert "Bearer its-own" in own.text


def test_a_port_cannot_answer_the_next_request(serving):
    assert serving.request("GET", "/twice", port=3000).text == "1"
    assert serving.api.get("/v1/ping").json() == "pong"
    assert serving.request("GET", "/nonsense", port=3000).status_code == 502


def test_a_port_can_upgrade_the_connection(serving):
    fields = {
        "Host": f"3000-{serving.id}.localhost",
        "Connection": "Upgrade",
        "Upgrade": "websocket",
    }
    head = "".join(f"{name}: {value}\r\n" for name, value in (fields | serving.traffic).items())
    with serving.api.connect(f"GET /upgrade HTTP/1.1\r\n{head}\r\n".encode()) as connection:
        received = connection.recv(999)
        connection.sendall(b"there\n")
        received += read_to_end(connection)
    assert received.startswith(b"HTTP/1.1 101") and received.endswith(b"\r\n\r\nhello THERE\n")


@pytest.mark.slow
def test_public_ports_need_no_token_unless_the_client_says_so():
    closed = {"allowPublicTraffic": False}
    with (
        Api("--warm=0", "--public-ports") as api,
        api.sandbox() as public,
        api.sandbox(network=closed) as private,
    ):
        start_server(public)
        assert public.request("GET", "/twice", None, 3000, {}).text == "1"
        assert public.request("GET", "/files?path=server.py", credentials={}).status_code == 401
        assert private.request("GET", "/twice", None, 3000, {}).status_code == 401


def test_a_watcher_can_be_polled(sandbox):
    def call(method, body):
        return sandbox.request("POST", FILESYSTEM + method, body).json()

    sandbox.run("mkdir polled")
    watcher = call("CreateWatcher", {"path": "polled"})
    sandbox.run("mkdir polled/new")
    events = eventually(lambda: call("GetWatcherEvents", watcher)["events"])
    assert events == [{"name": "new", "type": "EVENT_TYPE_CREATE"}]
    assert call("RemoveWatcher", watcher) == {}
    assert call("GetWatcherEvents", watcher)["code"] == "not_found"


def test_a_cell_takes_the_nulls_that_the_python_sdk_sends(sandbox):
    body = {"code": "print('é')", "context_id": None, "language": None, "env_vars": None}
    text = sandbox.request("POST", "/execute", body, 49999).text
    lines = [json.loads(line) for line in text.splitlines()]
    assert text.isascii() and "".join(line.get("text", "") for line in lines) == "é\n"
    assert lines[-1] == {"type": "end_of_execution"}


FORM = {"Content-Type": "multipart/form-data; boundary=b"}
PART = b'--b\r\nContent-Disposition: form-data; name="file"\r\n\r\nnew'


@pytest.mark.parametrize(
    ("headers", "content"),
    [
        ({"Content-Encoding": "gzip"}, gzip.compress(b"new" * 999)[:-9]),
        ({"Content-Encoding": "gzip"}, b"not gzip"),
        (FORM, PART),
        (FORM, b"not a form"),
        (FORM, PART.replace(b"file", b"other") + b"\r\n--b--\r\n"),
        ({"Content-Type": "multipart/form-data"}, PART),
    ],
    ids=["short gzip", "no gzip", "short form", "no form", "no file", "no boundary"],
)
def test_a_broken_upload_leaves_the_old_file(sandbox, headers, content):
    sandbox.request("POST", "/files?path=whole", content=b"old")
    answer = sandbox.request("POST", "/files?path=whole", headers=headers, content=content)
    assert answer.status_code == 400
    assert sandbox.request("GET", "/files?path=whole").text == "old"


def test_an_uploader_that_vanishes_leaves_the_old_file(api, sandbox):
    sandbox.request("POST", "/files?path=alone/f", content=b"old")
    fields = "".join(f"{k}: {v}\r\n" for k, v in (sandbox.address() | sandbox.access).items())
    head = f"POST /files?path=alone/f HTTP/1.1\r\n{fields}Content-Length: 99999999\r\n\r\n"
    api.connect(head.encode() + b"x" * 9_999_999).close()
    eventually(lambda: api.metric('sbx_open_requests{tenant="alice"}') == 0)
    assert sandbox.run("cat alone/f") == "old"


@pytest.mark.slow
def test_a_gibibyte_each_way_leaves_the_servers_memory_flat():
    mib = bytes(range(256)) * 4096
    with Api("--warm=0") as api, api.sandbox(timeout=3600) as sandbox:
        sandbox.run("true")
        before = api.peak_memory()
        form = [PART[:-3], *[mib] * 1024, b"\r\n--b--\r\n"]
        sandbox.request("POST", "/files?path=big", headers=FORM, content=iter(form))
        assert sandbox.run("stat -c %s big") == f"{1 << 30}\n"
        headers = sandbox.address() | sandbox.access
        with api.client.stream("GET", "/files?path=big", headers=headers) as answer:
            assert sum(map(len, answer.iter_raw())) == 1 << 30

        packed = gzip.compress(bytes(1 << 28), 1)
        sandbox.request(
            "POST", "/files?path=big", headers={"Content-Encoding": "gzip"}, content=packed
        )
        assert sandbox.run("stat -c %s big") == f"{1 << 28}\n"
        assert api.peak_memory() - before < 16 << 20
