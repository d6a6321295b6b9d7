// Commands, terminals and ports under E2B's SDK.
const http = require("node:http");
const { test } = require("node:test");
const { CommandExitError, InvalidArgumentError, Sandbox, TimeoutError } = require("e2b");
const { assert, eventually, shareSandbox, stdout } = require("./helpers");

let sandbox;
shareSandbox(Sandbox, (shared) => (sandbox = shared));

const start = (command, options) => sandbox.commands.run(command, { background: true, ...options });
const isListed = async (pid) => (await sandbox.commands.list()).some((each) => each.pid === pid);

test("output, variables, the directory and the status", async () => {
	const options = { envs: { OWN: "é" }, cwd: "/tmp" };
	assert.equal(await stdout(sandbox, "echo $SHARED $OWN $PWD ~", options), "1 é /tmp /home/user\n");
	const error = await sandbox.commands.run("echo out; echo err >&2; exit 3").catch((e) => e);
	assert.ok(error instanceof CommandExitError);
	assert.deepEqual([error.exitCode, error.stdout, error.stderr], [3, "out\n", "err\n"]);
	await assert.rejects(sandbox.commands.run("true", { cwd: "absent" }), InvalidArgumentError);
});

test("much output arrives whole", async () => {
	assert.equal((await stdout(sandbox, "yes | head -c 12000000")).length, 12000000);
});

test("a command returns although its child lives on", async () => {
	const child = await stdout(sandbox, "sleep 999 & echo $!");
	await sandbox.commands.run(`kill ${child}`);
});

test("output streams, and input reaches a command in the background", async () => {
	let seen = "";
	const handle = await start("echo $$; cat", { stdin: true, onStdout: (text) => (seen += text) });
	await eventually(() => seen === `${handle.pid}\n`);
	await sandbox.commands.sendStdin(handle.pid, "typed\n");
	await eventually(() => seen.endsWith("typed\n"));
	await sandbox.commands.closeStdin(handle.pid);
	assert.equal((await handle.wait()).exitCode, 0);
});

test("input as a stream", { skip: !process.env.NEW_SDK }, async () => {
	const handle = await start("head -n 2", { stdin: true });
	const input = sandbox.commands.streamInput(handle.pid);
	input.send("one\n");
	input.send("two\n");
	await input.close();
	assert.equal((await handle.wait()).stdout, "one\ntwo\n");
});

test("a command outlives its connection, and can be joined again", async () => {
	const first = await start("read line; echo got $line", { stdin: true, envs: { A: "b=c" } });
	await first.disconnect();
	const listed = (await sandbox.commands.list()).find((each) => each.pid === first.pid);
	assert.deepEqual([listed.cmd, listed.args[0], listed.envs.A], ["/bin/bash", "-l", "b=c"]);
	const second = await sandbox.commands.connect(first.pid);
	await sandbox.commands.sendStdin(first.pid, "it\n");
	assert.equal((await second.wait()).stdout, "got it\n");
});

test("kill ends a command", async () => {
	const handle = await start("sleep 999");
	assert.equal(await handle.kill(), true);
	await assert.rejects(handle.wait(), { exitCode: -1 });
	assert.equal(await sandbox.commands.kill(handle.pid), false);
});

test("a timeout ends a command", async () => {
	await assert.rejects(sandbox.commands.run("sleep 998", { timeoutMs: 1000 }), TimeoutError);
	await eventually(async () => (await sandbox.commands.list()).length === 0);
});

test("a terminal takes input and a new size, and can be joined again", async () => {
	let screen = "";
	const onData = (bytes) => (screen += Buffer.from(bytes));
	const type = (text) => sandbox.pty.sendInput(pid, new TextEncoder().encode(text));
	const first = await sandbox.pty.create({ cols: 91, rows: 17, onData });
	const { pid } = first;
	await type("stty size\n");
	await eventually(() => screen.includes("17 91"));
	await first.disconnect();
	await sandbox.pty.connect(pid, { onData });
	await sandbox.pty.resize(pid, { cols: 50, rows: 10 });
	await type("stty size\n");
	await eventually(() => screen.includes("10 50"));
	assert.equal(await sandbox.pty.kill(pid), true);
	await eventually(async () => !(await isListed(pid)));
});

test("a port answers at its host name, with the traffic token", async () => {
	const get = (headers) =>
		new Promise((resolve, reject) => {
			const options = { headers: { Host: sandbox.getHost(3000), ...headers } };
			http.get(`${process.env.E2B_SANDBOX_URL}/page`, options, async (response) => {
				resolve(`${response.statusCode} ${Buffer.concat(await response.toArray())}`);
			}).on("error", reject);
		});
	const token = { "E2B-Traffic-Access-Token": sandbox.trafficAccessToken };
	assert.match(sandbox.getHost(3000), /^3000-\w+\.localhost:\d+$/);
	assert.match(await get(token), /^502 .*port is not open/);
	await sandbox.files.write("www/page", "inside");
	const server = await start("python3 -m http.server 3000", { cwd: "www", timeoutMs: 0 });
	await eventually(async () => (await get(token)) === "200 inside");
	assert.match(await get({}), /^401/);
	await server.kill();
});
