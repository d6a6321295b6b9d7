"""Walks the server's own tables of routes, so that a new route cannot be forgotten."""

import base64
import re

import pytest
from harness import ALICE, ALICE_TOO, BOB, CAROL
from sbx_runtime.api import app, monitoring
from sbx_runtime.api.credentials import make_token
from sbx_runtime.api.e2b.inside import INTERPRETER_PORT, SERVICES

WRONG = "e2b_" + "0" * 40
CONTROL = [(route.method, route.path) for route in app.ROUTES.handlers]
INSIDE = [
    *((port, r.method, r.path) for port, routes in SERVICES.items() for r in routes.handlers),
    (3000, "GET", "/"),
]


def fill(path, name):
    return re.sub(r"\{rest:path\}", "", path).replace("{id}", name)


def basic(key):
    return "Basic " + base64.b64encode(f"anyone:{key}".encode()).decode()


def ways(key):
    """The three ways to pass a key."""
    return {"X-API-Key": key}, {"Authorization": f"Bearer {key}"}, {"Authorization": basic(key)}


@pytest.fixture(scope="module")
def alices(api):
    """A sandbox of alice's, which every test must leave running and unchanged."""
    with api.sandbox() as sandbox:
        sandbox.run("echo private >secret")
        yield sandbox
        assert sandbox.run("cat secret") == "private\n"


def test_only_health_is_public(api):
    assert [route.path for route in monitoring.public.handlers] == ["/health"]
    assert api.get("/health", key=None).json() == {"status": "ok"}
    assert api.get("/no/such/route", key=None).status_code == 401


def test_a_key_is_taken_in_three_ways(api):
    for headers in *ways(ALICE), *ways(ALICE_TOO):
        assert api.get("/v1/ping", key=None, headers=headers).json() == "pong"


def test_each_route_refuses_a_missing_key_a_wrong_key_and_a_token(api, alices):
    assert len(CONTROL) > 20
    for method, path in CONTROL:
        for headers in {}, *ways(WRONG), {"X-API-Key": ALICE[:-1]}, alices.access | alices.traffic:
            answer = api.request(method, fill(path, alices.id), {}, key=None, headers=headers)
            assert (answer.status_code, answer.json()["code"]) == (401, 401), (method, path)


def test_each_route_hides_a_sandbox_from_another_tenant(api, alices):
    routes = [each for each in CONTROL if re.search(r"/sandboxes/\{id\}(?!/logs)", each[1])]
    assert len(routes) >= 10
    for method, path in routes:
        for name in alices.id, f"alice.{alices.id}", f"e2b.alice.{alices.id}":
            answer = api.request(method, fill(path, name), {}, key=BOB)
            assert answer.status_code == 404, (method, path)
    assert api.get("/v2/sandboxes", key=BOB).json() == []
    assert alices.id in api.get("/v2/sandboxes", key=ALICE_TOO).text


def test_each_route_of_a_sandbox_takes_only_its_own_credentials(api, alices):
    assert len(INSIDE) > 25
    with api.sandbox(BOB) as bobs, api.sandbox() as sibling:
        unknown = [{}, *ways(WRONG), bobs.access | bobs.traffic, sibling.access | sibling.traffic]
        # Bob can compute a token for any id, but it names a sandbox of his own, which is absent.
        bobs_own = [*ways(BOB), {"X-Access-Token": make_token(BOB, "access", alices.id)}]
        for port, method, path in INSIDE:
            for expected, attempts in (401, unknown), (502, bobs_own):
                for credentials in attempts:
                    answer = alices.request(method, fill(path, "python"), {}, port, credentials)
                    assert answer.status_code == expected, (port, method, path, credentials)
                    assert expected == 401 or "was not found" in answer.text

            accepted = sibling.request(method, fill(path, "python"), {}, port)
            assert accepted.status_code != 401 and f"{sibling.id} was not" not in accepted.text


def test_the_traffic_token_runs_no_code_and_reads_no_file(alices):
    for port, method, path in INSIDE:
        if port in SERVICES and (port != INTERPRETER_PORT or path == "/execute"):
            answer = alices.request(method, path, {}, port, alices.traffic)
            assert answer.status_code == 401, path
    listed = alices.request("GET", "/contexts", None, INTERPRETER_PORT, alices.traffic)
    assert listed.status_code == 200


def test_a_snapshot_is_its_tenants_alone(api, alices):
    assert api.post(f"/sandboxes/{alices.id}/snapshots", {"name": "mine"}).status_code == 201
    assert api.get("/snapshots", key=BOB).json() == []
    stored = f"api.alice.mine.{alices.id}.home"
    for name in "mine", stored, f"../{stored}", f"./{stored}", f" {stored}":
        answer = api.post("/v2/sandboxes", {"templateID": name}, key=BOB)
        assert answer.status_code in (400, 404), name
    for name in "mine", stored:
        assert api.request("DELETE", f"/templates/{name}", key=BOB).status_code == 404
    with api.sandbox(templateID="mine") as copy:
        assert copy.run("cat secret") == "private\n"
    assert api.request("DELETE", "/templates/mine").status_code == 204


def test_a_tenant_has_only_the_templates_that_it_is_given(api, image):
    assert api.post("/v2/sandboxes", {"templateID": image}, key=CAROL).status_code == 404
    with api.sandbox(BOB, templateID=image) as sandbox:
        assert sandbox.run("echo $FROM_IMAGE") == "yes\n"


def test_a_template_is_never_a_path_of_the_host(api):
    for name in "oci:/run/tests/rootfs:latest", "/run/tests/rootfs", "docker-archive:/etc/passwd":
        assert api.post("/v2/sandboxes", {"templateID": name}).status_code in (400, 404), name
