// Network rules under E2B's SDK.  The server allows *.example.test, which are mock hosts.
const { readFileSync } = require("node:fs");
const { test } = require("node:test");
const { ALL_TRAFFIC, Sandbox } = require("e2b");
const { assert, owned, stdout } = require("./helpers");

const ONE = "one.example.test", OTHER = "other.example.test";

// Returns those of the two hosts that a sandbox reaches.
async function reached(sandbox) {
	const script = `for h in ${ONE} ${OTHER}; do curl -sfo /dev/null http://$h/ && echo $h; done; :`;
	return (await stdout(sandbox, script)).split("\n").filter(Boolean);
}

test("by default a sandbox has the server's rules", async (t) => {
	assert.deepEqual(await reached(owned(t, await Sandbox.create())), [ONE, OTHER]);
});

test("a client can narrow the rules", async (t) => {
	const off = owned(t, await Sandbox.create({ allowInternetAccess: false }));
	assert.deepEqual(await reached(off), []);
	const network = { allowOut: [ONE], denyOut: [ALL_TRAFFIC] };
	const narrow = owned(t, await Sandbox.create({ network }));
	assert.deepEqual(await reached(narrow), [ONE]);
	assert.deepEqual((await narrow.getInfo()).network.allowOut, [ONE]);
});

test("a client cannot widen the rules", async () => {
	for (const rule of ["example.org", "203.0.113.0/24", "public", `${ONE}:7`]) {
		const network = { allowOut: [rule], denyOut: [ALL_TRAFFIC] };
		await assert.rejects(Sandbox.create({ network }), /403/, rule);
	}
});

test("the rules change while a sandbox runs", async (t) => {
	const sandbox = owned(t, await Sandbox.create({ allowInternetAccess: false }));
	await sandbox.updateNetwork({ allowOut: [OTHER], denyOut: [ALL_TRAFFIC] });
	assert.deepEqual(await reached(sandbox), [OTHER]);
	await sandbox.updateNetwork({ denyOut: ["203.0.113.20"] });
	assert.deepEqual(await reached(sandbox), [ONE]);
	await assert.rejects(sandbox.updateNetwork({ allowOut: ["example.org"] }), /403/);
	assert.deepEqual(await reached(sandbox), [ONE]);
	await sandbox.updateNetwork({});
	assert.deepEqual(await reached(sandbox), [ONE, OTHER]);
});

test("a header is injected for its host alone, and stays out of the sandbox", async (t) => {
	const value = `value-${process.pid}`;
	const rules = { [ONE]: [{ transform: { headers: { "X-Token": value } } }] };
	const sandbox = owned(t, await Sandbox.create({ network: { rules } }));
	await sandbox.commands.run(`curl -sS https://${ONE}/ http://${ONE}/; curl -sSk https://${OTHER}/`);
	const seen = readFileSync(process.env.SEEN, "utf8").split("\n");
	assert.deepEqual(seen.filter((line) => line.includes(value)), [`token ${ONE} ${value}`]);
	assert.ok(!(await stdout(sandbox, "env")).includes(value));
	assert.ok(!JSON.stringify(await sandbox.getInfo()).includes(value));
	await assert.rejects(Sandbox.create({ network: { rules: { "example.org": rules[ONE] } } }), /403/);
});
