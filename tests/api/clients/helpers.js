// What the tests of E2B's SDKs share.  test_sdks.py sets the address, the key and NODE_PATH.
const assert = require("node:assert/strict");
const { after, before } = require("node:test");

assert.match(process.env.E2B_API_URL, /^http:\/\/127\.0\.0\.1:/);
assert.equal(process.env.E2B_SANDBOX_URL, process.env.E2B_API_URL);

// Returns the first true value of `condition`.  The test's timeout bounds the wait.
async function eventually(condition) {
	for (;;) {
		const value = await condition();
		if (value) return value;
		await new Promise((resolve) => setTimeout(resolve, 50));
	}
}

// Creates one sandbox for all tests of a file, and passes it to `keep`.
function shareSandbox(Sandbox, keep) {
	let sandbox;
	before(async () => keep((sandbox = await Sandbox.create({ envs: { SHARED: "1" } }))));
	after(() => sandbox.kill());
}

// Has `sandbox` killed when the test `t` ends, and returns it.
function owned(t, sandbox) {
	t.after(() => sandbox.kill());
	return sandbox;
}

async function stdout(sandbox, command, options) {
	return (await sandbox.commands.run(command, options)).stdout;
}

module.exports = { assert, eventually, owned, shareSandbox, stdout };
