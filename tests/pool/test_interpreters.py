"""Tests the programs that run cells, on their socket and with no workspace around them."""

import base64
import json
import os
import select
import signal
import socket
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

SOURCES = Path(__file__).parent / "../../src/workspace"
PROGRAMS = {
    "python": [os.environ.get("SBX_CELL_PYTHON", "/usr/bin/python3"), SOURCES / "cell.py"],
    "node": [
        os.environ.get("SBX_CELL_NODE", "/usr/bin/node"),
        "--no-force-async-hooks-checks",
        SOURCES / "cell.js",
    ],
    "bash": ["bash", SOURCES / "cell.sh"],
}


class Interpreter:
    def __init__(self, language, directory):
        self.socket, theirs = socket.socketpair()
        with theirs:
            self.process = subprocess.Popen(
                ["sh", "-c", 'exec "$@" 3<&0 </dev/null 2>&1', "-", *PROGRAMS[language]],
                stdin=theirs,
                stdout=subprocess.PIPE,
                cwd=directory,
                start_new_session=True,
            )
        self.unread = b""
        assert self.socket.recv(100).replace(b" ", b"") == b'{"event":"ready"}\n'

    def interrupt(self):
        os.killpg(self.process.pid, signal.SIGINT)

    def __call__(self, code, *variables):
        """Runs a cell, and interrupts it once it has printed "waiting"."""
        self.socket.sendall("\0".join([str(len(variables)), *variables, code, ""]).encode())
        output, lines, interrupted = b"", b"", False
        stdout = self.process.stdout
        while True:
            done = lines.endswith(b"\n") and b'"done"' in lines[-40:]
            ready = select.select([stdout, self.socket], [], [], 0 if done else 30)[0]
            if done and not ready:
                break
            assert ready, output[-1000:]
            if stdout in ready:
                output += (piece := os.read(stdout.fileno(), 1 << 20))
            else:
                lines += (piece := self.socket.recv(1 << 20))
            assert piece, output.rpartition(b"waiting")[2].decode()
            if b"waiting\n" in output and not interrupted:
                interrupted = True
                self.interrupt()
        assert b"\\u0000" not in lines and b"\\ud" not in lines
        *events, done = map(json.loads, lines.decode().split("\n")[:-1])
        last = {event["event"]: event for event in events}
        return SimpleNamespace(
            output=output.decode(),
            status=done["exit_code"],
            shown=[event["data"] for event in events if event["event"] == "display"],
            data=last.get("result", {}).get("data"),
            text=last.get("result", {}).get("data", {}).get("text/plain"),
            error=last.get("exception"),
        )


def interpreter(language):
    @pytest.fixture(scope="module", name=language)
    def fixture(tmp_path_factory):
        run = Interpreter(language, tmp_path_factory.mktemp(language))
        yield run
        run.socket.close()
        assert run.process.wait(30) == 0
        run.process.stdout.close()

    return fixture


python_fixture, node_fixture, bash_fixture = map(interpreter, PROGRAMS)


@pytest.mark.parametrize(
    ("code", "text"),
    [
        ("", None),
        ("x = 6\nx * 7  # ;", "42"),
        ("'é'; 'é' ;  # quiet", None),
        ("\ufeffif 1:\r\n  y = 2\r\ny\r\n", "2"),
        ("import asyncio\nawait asyncio.sleep(0, 3)", "3"),
        ("import asyncio\nasyncio.run(asyncio.sleep(0, 4))", "4"),
        ("import asyncio\nawait asyncio.create_task(asyncio.sleep(0, 5))", "5"),
        ("import pickle\nclass A: n = 7\npickle.loads(pickle.dumps(A())).n", "7"),
        ("open('mine.py', 'w').write('n = 8')\nimport mine\nmine.n", "8"),
        ("import inspect\ndef f(): pass\ninspect.getsource(f)", repr("def f(): pass\n")),
        ("def f(n: int): pass\nf.__annotations__", "{'n': <class 'int'>}"),
        ("import multiprocessing as m\nwith m.Pool(1) as p: r = p.map(abs, [-9])\nr", "[9]"),
        ("%matplotlib inline\n!exit 3\n_exit_code, '''\n!a'''", "(3, '\\n!a')"),
        ("class A:\n def __repr__(s): return 'a\\0\\ud800'\nA()", "a\ufffd?"),
        ("'x' * (17 << 20)", "[17825841 bytes are too many to display]"),
    ],
)
def test_python_gives_the_last_expression(python, code, text):
    cell = python(code)
    assert (cell.text, cell.status, cell.error) == (text, 0, None)


def test_python_runs_asyncio_both_ways_in_one_cell_and_between_cells(python, tmp_path):
    os.mkfifo(tmp_path / "fifo")
    cell = python(f"""
import asyncio
await asyncio.sleep(0)
asyncio.get_running_loop().call_later(0.05, lambda: open("{tmp_path}/fifo", "w").close())
asyncio.run(asyncio.sleep(0, 1))""")
    assert cell.text == "1"
    assert (tmp_path / "fifo").read_text() == ""


def test_python_shows_rich_values(python):
    cell = python("""
class Rich:
    def _repr_html_(self): return "<b>"
    def _repr_png_(self): return b"\\xff", {}
    def _repr_json_(self): return {"a": 1}
    def _repr_latex_(self): raise ValueError("broken")
    def _repr_mimebundle_(self, **_): return {"text/plain": "rich", "x/y": "z"}
display(1, Rich)
display({"text/html": "raw"}, raw=True)
Rich()""")
    assert cell.shown == [
        {"text/plain": "1"},
        {"text/plain": "<class '__main__.Rich'>"},
        {"text/html": "raw"},
    ]
    assert cell.data == {
        "text/plain": "rich",
        "x/y": "z",
        "text/html": "<b>",
        "image/png": "/w==",
        "application/json": '{"a": 1}',
    }
    assert "ValueError: broken" in cell.output


def test_python_shows_each_figure_once(python):
    python("import matplotlib; matplotlib.use('Agg'); import matplotlib.pyplot as plt")
    python("plt.rc('figure', dpi=20)")
    cell = python("plt.plot([1]); plt.show(); plt.plot([2]); 3")
    assert [base64.b64decode(data["image/png"])[:4] for data in cell.shown] == [b"\x89PNG"] * 2
    assert (cell.text, cell.output, python("").shown) == ("3", "", [])
    cell = python("plt.plot([1]); plt.gcf()")
    assert not cell.shown and "image/png" in cell.data


def test_python_replaces_the_display_of_ipython(python):
    python("""
import pathlib
pathlib.Path("IPython/core").mkdir(parents=True)
pathlib.Path("IPython/core/display_functions.py").write_text("display = print")
pathlib.Path("IPython/display.py").write_text("from .core.display_functions import *")""")
    assert python("from IPython.display import display as d; d(1)").shown == [{"text/plain": "1"}]


def test_python_reports_exceptions_with_only_the_cells_frames(python):
    python("def fail():\n    return 1 / 0")
    for code in "fail()", "import asyncio; await asyncio.sleep(0); fail()":
        cell = python(code)
        assert (cell.status, cell.error["name"]) == (1, "ZeroDivisionError")
        assert cell.error["value"] == "division by zero"
        assert "return 1 / 0" in cell.error["traceback"]
        assert cell.error["traceback"].count('File "') == 2
    assert python("1 +").error["traceback"].count('File "') == 1
    assert python("raise SystemExit(3)").error["name"] == "SystemExit"
    assert python("raise SystemExit").status == 0
    assert python("input()").error["name"] == "EOFError"
    assert python("fail.__name__").text == "'fail'"


def test_python_flushes_the_c_library_and_ends_a_forked_child(python):
    assert python("import ctypes; ctypes.CDLL(None).printf(b'c');").output == "c"
    assert python("import os\nif os.fork(): os.wait()\nprint(end='x')").output == "xx"


@pytest.mark.parametrize(
    ("code", "text"),
    [
        ("", None),
        ("let a = 1; const b = 2; function f() { return a + b }; class C {}; f()", "3"),
        ("let a = 2; const b = 3; function f() { return a * b }; class C {}; f()", "6"),
        ("const c = await new Promise((end) => setTimeout(end, 1, 4)); c", "4"),
        ("await require('util').promisify(setTimeout)(1, 5)", "5"),
        ("require('fs').writeFileSync('m.js', 'exports.n = 7'); require('./m').n", "7"),
        ("(await import('./m.js')).n", "7"),
        ("// import\nimport p, { sep as s } from 'path'\np.sep + s", "'//'"),
        ("import 'fs'; import * as o from 'os';\no.type()", "'Linux'"),
        ("`import a from 'b'; import(1)` // import('c')", "\"import a from 'b'; import(1)\""),
        ("[10n, NaN, null]", "[ 10n, NaN, null ]"),
        ("10n", "10n"),
        ("({ [Symbol.for('nodejs.util.inspect.custom')]: () => '\\0\\ud800' })", "\ufffd\ufffd"),
    ],
)
def test_node_gives_the_last_expression(node, code, text):
    cell = node(code)
    assert (cell.text, cell.status, cell.error) == (text, 0, None)


def test_node_reports_exceptions_and_survives_uncaught_ones(node):
    cell = node("function fail() { null.a }\nfail()")
    assert (cell.status, cell.error["name"]) == (1, "TypeError")
    assert "at fail (<cell-" in cell.error["traceback"] and "cell.js" not in cell.error["traceback"]
    assert node("\n1 +* 2").error["traceback"].endswith(">:2\n")
    assert node("await 0; throw 'text'").error["value"] == "text"
    cell = node("setTimeout(fail); Promise.reject(1); await new Promise((r) => setTimeout(r, 5))")
    assert cell.status == 0 and cell.output.count("Uncaught") == 2
    assert node("display(Buffer.alloc(0).length)").shown == [{"text/plain": "0"}]
    assert len(node("console.log('x'.repeat(1e6))").output) == 1_000_001


def test_node_stops_the_timers_of_an_interrupted_cell_and_no_others(node):
    node("var nap = () => new Promise((r) => setTimeout(r, 1)), mine = 0, other = 0, on = true")
    node("void (async () => { while (on) { await nap(); other++ } })()")
    assert node("for (;;) { await nap(); if (++mine == 2) console.log('waiting') }").status == 1
    code = "var [m, t] = [mine, other]; while (other < t + 5) await nap(); on = false; mine - m"
    assert node(code).text == "0"


@pytest.mark.parametrize(
    ("code", "output", "status"),
    [
        ("", "", 0),
        ("declare -A m=([a]=1); f() { echo $1; }; mkdir d; cd d; exec 3>&1; false", "", 1),
        ("f ${m[a]}${PWD##*/} >&3", "1d\n", 0),
        ("g() { exit 3; echo no; }; for i in 1 2; do g; echo no; done\necho no", "", 3),
        ("(exit 4); echo $?; echo $(exit 5; echo no)", "4\n\n", 0),
        ("set -e; false || echo a; g() { (exit 6); echo no; }; g\necho no", "a\n", 6),
        ("false; cat; echo on", "on\n", 0),
        ("break", "", 0),
        ("echo 'open", None, 2),
        ("\nmissing 2>&1 | grep -o 'line.*'", "line 2: missing: command not found\n", 0),
        ("IFS=1; set -u; f ${m[a]}x", "\n", 0),
        ("unset IFS; set +u", "", 0),
    ],
)
def test_bash_keeps_its_state_through_failures(bash, code, output, status):
    cell = bash(code)
    assert cell.status == status and output in (cell.output, None)


SET = {"python": "kept = 42", "node": "var kept = 42", "bash": "kept=42"}
PRINT = {"python": "print(kept)", "node": "console.log(kept)", "bash": "echo $kept"}
SHELL = {
    "python": "import os; os.system({!r});",
    "node": "void require('child_process').execSync({!r}, {{stdio: 'inherit'}})",
    "bash": "sh -c {!r}",
}
CHILD = "exec python3 -c 'import time; print(\"waiting\", flush=True); time.sleep(99)'"


@pytest.mark.parametrize(
    ("language", "code"),
    [
        ("python", "print('waiting')\nwhile True: pass"),
        ("python", "while True: print('waiting'); display('x' * 300_000)"),
        ("python", "import time; print('waiting')\nwhile True: time.sleep(1)"),
        ("python", "import asyncio; print('waiting'); await asyncio.sleep(99)"),
        ("python", "import asyncio; await asyncio.sleep(0); print('waiting')\nwhile True: pass"),
        ("python", f"import subprocess; subprocess.run({CHILD!r}, shell=True)"),
        ("node", "console.log('waiting'); for (;;);"),
        ("node", "for (;;) console.log('waiting')"),
        ("node", "console.log('waiting'); await new Promise(() => {})"),
        ("node", "await new Promise((r) => setTimeout(r)); console.log('waiting'); for (;;);"),
        ("node", "await require('fs/promises').stat('.'); console.log('waiting'); for (;;);"),
        (
            "node",
            "await new Promise(() => setTimeout(() => { console.log('waiting'); for (;;); }))",
        ),
        ("node", "console.log('waiting'); for (;;) await 0"),
        ("node", "process.on('SIGINT', () => {}); console.log('waiting'); for (;;);"),
        ("node", SHELL["node"].format(CHILD)),
        ("bash", "echo waiting; while :; do :; done"),
        ("bash", "f() { echo waiting; while :; do :; done; }; g() { while :; do f; done; }; g"),
        ("bash", f"({CHILD}) 2>&-"),
        ("bash", f"x=$({CHILD} >&2) 2>&-"),
    ],
)
def test_an_interrupt_stops_the_cell_and_keeps_the_state(request, language, code):
    run = request.getfixturevalue(language)
    run(SET[language])
    assert run(f"{code}\n{SET[language].replace('42', '0')}").status != 0
    assert run(PRINT[language]).output == "42\n"


@pytest.mark.parametrize("language", PROGRAMS)
def test_a_child_gets_the_cells_variables_and_not_the_socket(request, language):
    run = request.getfixturevalue(language)
    cell = run(SHELL[language].format("printenv A B; ls -l /proc/self/fd/"), "A=a '=\n", "B=")
    assert cell.output.startswith("a '=\n\n\ntotal") and "socket:" not in cell.output
    assert run(SHELL[language].format("printenv A || echo unset")).output == "unset\n"


@pytest.mark.parametrize("language", PROGRAMS)
def test_an_interrupt_between_cells_does_no_harm(request, host, language):
    run = request.getfixturevalue(language)
    run(SET[language])
    status = Path(f"/proc/{run.process.pid}/status")
    for _ in range(3):
        run.interrupt()
        host.eventually(lambda: f"ShdPnd:\t{0:016}" in status.read_text())
    cell = run(PRINT[language])
    assert (cell.output, cell.status) == ("42\n", 0)
