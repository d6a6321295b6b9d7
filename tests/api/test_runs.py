"""/v1/run and SandboxFusion's /run_code."""

import base64
import re
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from harness import ALICE, PATIENCE, Api, eventually, is_running
from openapi_pydantic import OpenAPI


def encoded(data):
    return base64.b64encode(data).decode()


def run_code(api, code, language="python", **fields):
    answer = api.post("/run_code", {"code": code, "language": language, **fields})
    assert answer.status_code == 200, answer.text
    return answer.json()


def test_a_request_of_serve_gets_its_result(api):
    body = '{\n "id": 7, "stdin": "é",\r\n "code_script": "print(input() * 2)"\n}'
    result = api.post("/v1/run", content=body).json()
    assert (result["id"], result["stdout"], result["verdict"]) == (7, "éé\n", "exited")


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("", "not JSON"),
        ('{"code_script": "1"}\n{"code_script": "2"}', "not JSON"),
        ("[" * 100_000, "not JSON"),
        ("[]", "object"),
        ("{}", "code_script"),
        ('{"code_script": "1", "timeout_seconds": 9999}', "timeout_seconds"),
        ('{"code_script": "1", "op": "list"}', "op"),
    ],
    ids=lambda value: value[:30],
)
def test_an_invalid_request_gets_400_with_the_cause(api, body, cause):
    answer = api.post("/v1/run", content=body)
    assert answer.status_code == answer.json()["code"] == 400
    assert cause in answer.json()["message"]
    assert api.serves_others()


def test_a_client_that_leaves_kills_its_run(api):
    with api.begin_run("sleep 1001"):
        eventually(lambda: is_running("sleep 1001"))
    eventually(lambda: api.metric('sbx_running_runs{tenant="alice"}') == 0)
    eventually(lambda: not is_running("sleep 1001"))
    assert not api.metric('sbx_runs_total{tenant="alice",verdict="timeout"}')


def test_the_openapi_description_is_valid_and_complete(api):
    answer = api.get("/openapi.json")
    described = OpenAPI.model_validate(answer.json())
    assert set(described.paths) == {"/v1/run", "/run_code"}
    assert set(re.findall(r"#/components/schemas/(\w+)", answer.text)) <= set(
        described.components.schemas
    )


def test_run_code_answers_as_verl_calls_it(api):
    body = {"compile_timeout": 10, "run_timeout": 10, "memory_limit_MB": 1024, "stdin": "6\0"}
    body |= {"code": "print(int(input()[0]) * 7)", "language": "python"}
    url = api.url.replace("//", f"//verl:{ALICE}@") + "/run_code"
    answer = httpx.post(url, json=body | {"files": {}, "fetch_files": []}, timeout=PATIENCE).json()
    assert answer["run_result"].pop("execution_time") > 0
    assert answer == {
        "status": "Success",
        "message": "",
        "compile_result": None,
        "run_result": {"status": "Finished", "return_code": 0, "stdout": "42\n", "stderr": ""},
        "executor_pod_name": None,
        "files": {},
    }


@pytest.mark.parametrize(
    ("code", "fields", "status", "return_code"),
    [
        ("exit 3", {"stdin": None}, "Finished", 3),
        ("kill -SEGV $$", {}, "Finished", -11),
        ("sleep 99", {"run_timeout": 1}, "TimeLimitExceeded", None),
    ],
)
def test_run_code_reports_failures(api, code, fields, status, return_code):
    answer = run_code(api, code, "bash", **fields)
    step = answer["run_result"]
    assert (answer["status"], step["status"], step["return_code"]) == (
        "Failed",
        status,
        return_code,
    )


def test_run_code_moves_files(api):
    files = {"./in/a": encoded(b"\xff"), "skipped": None}
    wanted = ["./b[1]", "skipped", "missing"]
    answer = run_code(api, "cp in/a 'b[1]'; touch b1", "bash", files=files, fetch_files=wanted)
    assert answer["files"] == {"./b[1]": encoded(b"\xff")}


def test_run_code_knows_node_by_its_other_name(api):
    assert run_code(api, "console.log(6 * 7)", "nodejs")["run_result"]["stdout"] == "42\n"


def test_run_code_compiles(api):
    good = run_code(api, "int main() { return 5; }", "c")
    assert (good["compile_result"]["return_code"], good["run_result"]["return_code"]) == (0, 5)
    bad = run_code(api, "int main() { return }", "c")
    assert (bad["status"], bad["run_result"]) == ("Failed", None)
    assert bad["compile_result"]["return_code"] == 1
    assert "error" in bad["compile_result"]["stderr"]


@pytest.mark.parametrize("body", [{"code": "1"}, {"code": "1", "language": "cobol"}])
def test_run_code_names_what_is_wrong(api, body):
    answer = api.post("/run_code", body)
    assert answer.status_code == 400
    assert "language" in answer.json()["message"]


@pytest.mark.slow
def test_256_clients_each_get_their_own_answer():
    def ask(number):
        body = {"code": "read n; echo $((n * 2))", "language": "bash", "stdin": f"{number}\n"}
        answer = client.post("/run_code", json=body | {"run_timeout": 30}, auth=("", ALICE))
        return int(answer.json()["run_result"]["stdout"])

    limits = httpx.Limits(max_connections=None, max_keepalive_connections=0)
    with (
        Api("--queue-timeout=600") as api,
        httpx.Client(base_url=api.url, timeout=600, limits=limits) as client,
        ThreadPoolExecutor(256) as threads,
    ):
        assert list(threads.map(ask, range(512))) == list(range(0, 1024, 2))
