"""Quotas, overload, and clients that are slow, vanish or send too much."""

import asyncio
import resource
from contextlib import ExitStack
from pathlib import Path

import pytest
from harness import ADMIN, ALICE, BOB, CAROL, TENANTS, Api, eventually, is_running, read_to_end
from sbx_runtime.api.admission import RunQueue
from sbx_runtime.api.connection import MOST_CONNECTIONS
from sbx_runtime.api.tenants import Settings, Tenant

FUSION = {"code": "echo", "language": "bash"}


def head(key, *fields):
    return "\r\n".join(["POST /v1/run HTTP/1.1", f"X-API-Key: {key}", *fields, "", ""]).encode()


@pytest.fixture(scope="module")
def impatient():
    """A server with one slot and short timeouts."""
    tenants = TENANTS | {
        "alice": {"keys": [ALICE], "open_requests": 2},
        "carol": {"keys": [CAROL], "requests_per_second": 0.001},
    }
    options = "--jobs=1", "--warm=0", "--client-timeout=2", "--queue-timeout=1"
    with Api(*options, tenants=tenants) as server:
        server.client.headers["Connection"] = "close"
        yield server


def test_runs_beyond_a_quota_queue_and_then_are_shed(api):
    with api.begin_run("sleep 1002", CAROL) as first:
        eventually(lambda: is_running("sleep 1002"))
        with api.begin_run("echo queued", CAROL) as second:
            eventually(lambda: api.metric('sbx_queued_runs{tenant="carol"}') == 1)
            shed = api.post("/v1/run", {"code_script": "1"}, key=CAROL)
            assert (shed.status_code, shed.headers["retry-after"]) == (429, "1")
            assert "queued_runs" in shed.text
            assert api.post("/run_code", FUSION, key=CAROL).status_code == 504
            assert api.serves_others()
            first.close()
            assert rb'"stdout": "queued\n"' in read_to_end(second)


def test_a_client_that_leaves_the_queue_frees_its_place(api):
    with api.begin_run("sleep 1003", CAROL):
        eventually(lambda: is_running("sleep 1003"))
        with api.begin_run("echo", CAROL):
            eventually(lambda: api.metric('sbx_queued_runs{tenant="carol"}') == 1)
        eventually(lambda: api.metric('sbx_queued_runs{tenant="carol"}') == 0)
    assert api.serves_others(CAROL)


def test_a_run_that_waits_too_long_is_shed(impatient):
    with impatient.begin_run("sleep 1004"):
        eventually(lambda: is_running("sleep 1004"))
        assert impatient.post("/v1/run", {"code_script": "1"}, key=BOB).status_code == 503
        assert impatient.post("/run_code", FUSION, key=BOB).status_code == 504
    assert eventually(impatient.serves_others)


def test_a_tenant_with_a_long_queue_does_not_starve_another():
    async def order():
        queue, served = RunQueue(slots=1, timeout=600), []
        busy, rare = (Tenant(name, Settings(keys=["k"])) for name in ("busy", "rare"))

        async def run(tenant):
            async with queue.slot(tenant):
                served.append(tenant.name)
                await asyncio.sleep(0)

        await asyncio.gather(*map(run, [busy] * 50 + [rare] * 2))
        return served

    assert asyncio.run(order())[:5] == ["busy", "busy", "rare", "busy", "rare"]


def test_the_rate_is_limited_for_each_tenant(impatient):
    assert [impatient.get("/v1/ping", key=CAROL).status_code for _ in range(2)] == [200, 429]
    assert [impatient.get("/v1/ping", key=BOB).status_code for _ in range(2)] == [200, 200]


def test_open_requests_are_limited_for_each_tenant(impatient):
    def crowded():
        started = head(ALICE, "Content-Length: 9")
        with impatient.connect(started), impatient.connect(started):
            return "open_requests" in impatient.get("/v1/ping").text

    assert eventually(crowded)
    assert eventually(lambda: impatient.get("/v1/ping").status_code == 200)


def test_bodies_in_memory_are_limited_for_each_tenant(api):
    body = {"code_script": "wc -c", "language": "bash", "stdin": "x" * (2 << 20)}
    assert "buffered_mb" in api.post("/v1/run", body, key=CAROL).text
    assert api.post("/v1/run", body).json()["stdout"] == f"{2 << 20}\n"
    assert api.serves_others(CAROL)


def test_a_body_that_is_too_large_is_refused(api):
    with api.connect(head(ALICE, f"Content-Length: {1 << 40}", "Connection: close")) as declared:
        assert read_to_end(declared).startswith(b"HTTP/1.1 413")
    assert api.post("/v1/run", content=(b" " * (1 << 20) for _ in range(17))).status_code == 413
    assert api.serves_others()


def test_a_head_that_never_ends_is_refused(api):
    with api.connect(b"GET /health HTTP/1.1\r\nX: " + b"x" * 70_000) as connection:
        assert b"head is over" in read_to_end(connection)
    assert api.get("/health", headers={"X": "x" * 60_000}).status_code == 200


def test_stalled_clients_are_cut_off_and_hold_nobody_up(impatient):
    beginnings = b"", b"POST /v1/r", head("wrong", "Content-Length: 9")
    with ExitStack() as stack:
        stalled = [stack.enter_context(impatient.connect(sent)) for sent in beginnings * 50]
        in_body = stack.enter_context(impatient.connect(head(ADMIN, "Content-Length: 9") + b"{"))
        assert eventually(impatient.serves_others)
        assert {read_to_end(each)[:12] for each in stalled} == {b"", b"HTTP/1.1 401"}
        assert read_to_end(in_body).startswith(b"HTTP/1.1 408")


def test_a_client_that_does_not_read_holds_no_slot_and_is_cut_off(impatient):
    def runs():
        return impatient.metric('sbx_runs_total{tenant="admin",verdict="exited"}')

    with impatient.begin_run("yes | head -c 9000000", ADMIN) as connection:
        eventually(runs)
        assert eventually(impatient.serves_others)
        port = f"0100007F:{impatient.port:04X} 0100007F:{connection.getsockname()[1]:04X}"
        eventually(lambda: port not in Path("/proc/net/tcp").read_text())
        assert len(read_to_end(connection)) < 9000000


@pytest.mark.slow
def test_idle_connections_make_room_for_new_ones(api):
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    if most_files < MOST_CONNECTIONS + 1000:
        pytest.skip("the limit on open files is too low")
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    with ExitStack() as stack:
        idle = [stack.enter_context(api.connect()) for _ in range(MOST_CONNECTIONS + 100)]
        assert read_to_end(idle[0]) == b""
        with api.begin_run("echo served") as connection:
            assert b"served" in read_to_end(connection)
        idle[-1].sendall(b"GET /health HTTP/1.1\r\nConnection: close\r\n\r\n")
        assert read_to_end(idle[-1]).startswith(b"HTTP/1.1 200")
