// Cells and contexts under @e2b/code-interpreter.
const { test } = require("node:test");
const { Sandbox } = require("@e2b/code-interpreter");
const { assert, eventually, shareSandbox } = require("./helpers");

let sandbox;
shareSandbox(Sandbox, (shared) => (sandbox = shared));

const text = async (code, options) => (await sandbox.runCode(code, options)).text;

test("state stays, and output and the last value arrive", async () => {
	const first = await sandbox.runCode("import sys; x = 6; print('é' * 99999); print(1, file=sys.stderr)");
	assert.equal(first.logs.stdout.join(""), `${"é".repeat(99999)}\n`);
	assert.deepEqual([first.logs.stderr.join(""), first.results], ["1\n", []]);
	const second = await sandbox.runCode("x * 7");
	assert.deepEqual([second.text, second.executionCount], ["42", first.executionCount + 1]);
	assert.equal(await text("'quoted'"), "quoted");
});

test("an exception is a result, and keeps the state", async () => {
	const { error } = await sandbox.runCode("y = 1; y / 0");
	assert.deepEqual([error.name, error.value], ["ZeroDivisionError", "division by zero"]);
	assert.match(error.traceback, /y \/ 0/);
	assert.equal(await text("y"), "1");
});

test("rich results", async () => {
	const { results } = await sandbox.runCode(`
class Rich:
    def _repr_html_(self): return "<b>rich</b>"
    def _repr_png_(self): return b"picture"
    def _repr_json_(self): return {"a": [1]}
display(Rich()); Rich()`);
	const seen = results.map((each) => [each.isMainResult, each.html, atob(each.png), each.json]);
	const rich = ["<b>rich</b>", "picture", { a: [1] }];
	assert.deepEqual(seen, [[false, ...rich], [true, ...rich]]);
});

test("a plot is a PNG", { skip: !process.env.SLOW }, async () => {
	const code = "import matplotlib.pyplot as plt; plt.plot([1, 2]); plt.show()";
	assert.match((await sandbox.runCode(code)).results[0].png, /^iVBORw0KGgo/);
});

test("variables of the sandbox, and of one cell", async () => {
	const code = "import os; os.environ['SHARED'] + os.environ.get('OWN', '-')";
	assert.deepEqual([await text(code, { envs: { OWN: "2" } }), await text(code)], ["12", "1-"]);
});

test("output streams, and a timeout interrupts the cell and keeps the state", async () => {
	await sandbox.runCode("import time; z = 5");
	let seen = "";
	const onStdout = (message) => (seen += message.line);
	const waiting = sandbox.runCode("print('a')\nwhile not os.path.exists('go'): time.sleep(0.05)", {
		onStdout,
	});
	await eventually(() => seen === "a\n");
	await sandbox.files.write("go", "");
	await waiting;
	await assert.rejects(sandbox.runCode("time.sleep(999)", { timeoutMs: 1000 }), /timed out/i);
	assert.equal(await text("z"), "5");
});

test("an interpreter that dies is reported and replaced", async () => {
	assert.equal((await sandbox.runCode("import os; os._exit(3)")).error.name, "ContextRestarted");
	assert.equal(await text("1 + 1"), "2");
});

test("other languages", async () => {
	assert.equal(await text("const n = 6; n * 7", { language: "js" }), "42");
	assert.equal((await sandbox.runCode("echo $((6 * 7))", { language: "bash" })).logs.stdout[0], "42\n");
	await assert.rejects(sandbox.runCode("1", { language: "r" }), /400|not supported/);
});

test("contexts are separate, and can be listed, restarted and removed", async () => {
	const context = await sandbox.createCodeContext({ cwd: "/tmp" });
	assert.equal(await text("import os; own = os.getcwd(); own", { context }), "/tmp");
	assert.equal((await sandbox.runCode("own")).error.name, "NameError");
	const listed = async () => (await sandbox.listCodeContexts()).find((c) => c.id === context.id);
	assert.deepEqual(await listed(), { id: context.id, language: "python", cwd: "/tmp" });
	await sandbox.restartCodeContext(context);
	assert.equal((await sandbox.runCode("own", { context })).error.name, "NameError");
	await sandbox.removeCodeContext(context);
	assert.equal(await listed(), undefined);
	await assert.rejects(sandbox.runCode("1", { context }), { name: "NotFoundError" });
});
