"""Follows the guides in docs/, with the commands and configurations that they print."""

import base64
import hashlib
import http.server
import io
import json
import re
import subprocess
import sys
import tarfile
import threading
import urllib.request
from pathlib import Path

import pytest
from official_client import OfficialClient

DOCS = Path(__file__).parent / "../../docs"
MIRROR_PORT = 4873

PROJECT = {
    "package.json": '{ "name": "site", "private": true }\n',
    ".gitignore": "node_modules\ndist\n",
    "Makefile": "dist/index.html: page.js\n\tmkdir -p dist\n\tnode page.js >$@\n",
    "page.js": 'console.log("<h1>" + "helo" + "</h1>");\n',
    "test.sh": "grep -q '<h1>HELLO!</h1>' dist/index.html\n",
    "old.txt": "unused\n",
}
SERVER_JS = """\
const page = () => require("fs").readFileSync("dist/index.html");
require("http").createServer((request, response) => {
  console.log("GET", request.url);
  response.end(page());
}).listen(8000, "127.0.0.1", () => console.log("listening"));
"""


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", (DOCS / page).read_text(), re.DOTALL | re.MULTILINE
    )


def configured_client(page, directory):
    """Starts the MCP server as a guide configures it, with `directory` for the reader's own."""
    (text,) = blocks(page, "json")
    server = json.loads(re.sub(r"/home/me/\w+", str(directory), text))["mcpServers"]["sandbox"]
    assert server["command"] == "sbx-mcp"
    return OfficialClient(*server["args"])


def shell(script, directory):
    # A runtime that is not installed finds its helpers only if it is called by its path.
    script = f'sbx-runtime() {{ "$SBX_RUNTIME" "$@"; }}\n{script}'
    return subprocess.check_output(
        ["bash", "-e", "-o", "pipefail", "-c", script], cwd=directory, text=True
    )


@pytest.fixture
def mirror():
    """Serves an npm registry with one package, and gives the paths that were asked for."""
    archive = io.BytesIO()
    about = {"name": "shout", "version": "1.0.0"}
    files = {"package.json": json.dumps(about), "index.js": "module.exports = s => s.toUpperCase()"}
    with tarfile.open(fileobj=archive, mode="w:gz") as tar:
        for name, text in files.items():
            member = tarfile.TarInfo(f"package/{name}")
            member.size = len(text)
            tar.addfile(member, io.BytesIO(text.encode()))
    url = f"http://localhost:{MIRROR_PORT}/shout.tgz"
    about["dist"] = {"tarball": url, "shasum": hashlib.sha1(archive.getvalue()).hexdigest()}
    index = {"name": "shout", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": about}}
    pages, asked = {"/shout": json.dumps(index).encode(), "/shout.tgz": archive.getvalue()}, []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_response(200 if self.path in pages else 404)
            self.end_headers()
            self.wfile.write(pages.get(self.path, b""))

    with http.server.ThreadingHTTPServer(("127.0.0.1", MIRROR_PORT), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield asked
        server.shutdown()


def fetch_page():
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open("http://127.0.0.1:8000/page", timeout=30) as response:
        return response.read()


def work_on_the_site(call):
    """Takes an agent's steps, each of which depends on those before."""

    def run(command, status=0):
        result = call("run_command", command=command)
        assert result["exit_code"] == status, result
        return result["stdout"] + result["stderr"]

    assert set(call("list_files")) == set(PROJECT)
    assert "Start" in run("git log --oneline")
    run("git switch -c fix")
    assert "helo" in call("read_file", path="page.js")
    run("make")
    run("sh test.sh", status=1)
    call("edit_file", path="page.js", old_text='"helo"', new_text='shout("hello")')
    assert "shout is not defined" in run("make", status=2)
    run("npm install --no-audit --no-fund --no-update-notifier shout")
    assert "^1.0.0" in call("read_file", path="package.json")
    call("edit_file", path="page.js", old_text="shout(", new_text='require("shout")(')
    run("make")
    assert "up to date" in run("make")
    run("sh test.sh", status=1)
    assert call("read_file", path="dist/index.html") == "<h1>HELLO</h1>\n"
    call("edit_file", path="page.js", old_text='"hello"', new_text='"hello!"')
    run("make")
    run("chmod +x test.sh")
    run("./test.sh")

    call("write_file", path="tools/serve.js", content=SERVER_JS)
    waiting = {"wait_seconds": 50, "wait_for": "listening"}
    server = call("start_process", command="node tools/serve.js", **waiting)
    assert server["running"]
    assert fetch_page() == b"<h1>HELLO!</h1>\n"
    waiting |= {"wait_for": "GET", "process": server["process"]}
    assert call("read_process", cursor=server["cursor"], **waiting)["stdout"] == "GET /page\n"
    assert [each["running"] for each in call("list_processes")["result"]] == [True]
    assert call("stop_process", process=server["process"])["verdict"] == "signaled"
    with pytest.raises(OSError):
        fetch_page()

    run("git rm -q old.txt")
    run("git config user.name Agent && git config user.email agent@example.org")
    run("git add -A && git commit -qm 'Fix the page'")
    assert run("git status --short") == ""
    assert "tools/serve.js" in run("git show --stat")
    call("write_file", path="NOTES", content="done\n")
    assert call("workspace_status")["denied"] == []


def test_run_a_coding_agent(tmp_path, mirror, request):
    request.addfinalizer(lambda: shell("sbx-runtime workspace stop agent 2>&1 || true", tmp_path))
    for name, text in PROJECT.items():
        (tmp_path / name).write_text(text)
    identity = "-c user.name=User -c user.email=user@example.org"
    shell(f"git init -qb main; git add .; git {identity} commit -qm Start", tmp_path)
    settings = (tmp_path / ".git/config").read_text()

    with configured_client("coding-agent.md", tmp_path) as client:
        for fact in "/work is a private copy", "2048 MiB of memory", "localhost:4873", ":8000":
            assert fact in client.instructions
        work_on_the_site(client)
    assert "/shout.tgz" in mirror
    assert shell("git status --short --ignored", tmp_path) == ""

    look, review = (shell(script, tmp_path) for script in blocks("coding-agent.md", "sh"))
    assert look.startswith("?? NOTES\n")
    assert '+console.log("<h1>" + require("shout")("hello!")' in review
    assert shell("git status --short --ignored", tmp_path).splitlines() == [
        " D old.txt",
        " M package.json",
        " M page.js",
        " M test.sh",
        "?? NOTES",
        "?? package-lock.json",
        "?? tools/",
    ]
    assert (tmp_path / "tools/serve.js").read_text() == SERVER_JS
    assert (tmp_path / ".git/config").read_text() == settings


def test_analyse_data_from_a_shell_and_from_python(tmp_path):
    (tmp_path / "sales.csv").write_text("city,amount\nOslo,3\nLima,4\nOslo,5\n")
    (script,), (program,) = (blocks("analyse-data.md", kind) for kind in ("sh", "python"))
    assert re.search(r"Lima +4\nOslo +8\n", shell(script, tmp_path))
    printed = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True)
    assert printed == "3\nAttributeError\n"
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.slow
def test_analyse_data_from_a_model_with_an_upload_of_100_mb(tmp_path):
    (tmp_path / "cities.csv").write_text("city,country\nOslo,Norway\nLima,Peru\n")
    rows = "".join(f"{city},{n},{'x' * 92}\n" for city, n in [("Oslo", 3), ("Lima", 4)])
    with configured_client("analyse-data.md", tmp_path) as call:
        call("write_file", path="sales.csv", content="city,amount,note\n")
        for _ in range(10):
            call("write_file", path="sales.csv", content=rows * 50_000, append=True)
        assert call("list_files") == {"sales.csv": 100_000_017}

        call(
            "run_cell", code="import pandas as pd; sales = pd.read_csv('sales.csv')\n!rm sales.csv"
        )
        answers = {
            "len(sales)": "1000000",
            "sales.city.nunique()": "2",
            "float(sales.amount.mean())": "3.5",
            "totals = sales.groupby('city').amount.sum(); totals.idxmax()": "'Lima'",
            "pd.read_csv('/data/cities.csv', index_col=0).country[totals.idxmin()]": "'Norway'",
        }
        for question, answer in answers.items():
            assert call("run_cell", code=question)["results"] == [answer]
        _, image = call.call("run_cell", code="totals.plot.bar();")["content"]
    assert image["mimeType"] == "image/png"
    assert base64.b64decode(image["data"]).endswith(b"IEND\xaeB`\x82")
