// A sandbox's life under E2B's SDK: the control plane.
const { test } = require("node:test");
const { AuthenticationError, NotFoundError, Sandbox, Template, Volume } = require("e2b");
const { assert, eventually, owned, stdout } = require("./helpers");

const info = (sandbox) => Sandbox.getInfo(sandbox.sandboxId);
const secondsLeft = async (sandbox) => ((await info(sandbox)).endAt - Date.now()) / 1000;

test("create, describe, connect and kill", async () => {
	const sandbox = await Sandbox.create({ metadata: { job: "é" }, timeoutMs: 600_000 });
	const { templateId, state, metadata, memoryMB, cpuCount, startedAt } = await info(sandbox);
	assert.deepEqual([templateId, state, metadata, cpuCount], ["base", "running", { job: "é" }, 1]);
	assert.ok(memoryMB >= 256 && startedAt <= Date.now());
	assert.equal(await sandbox.isRunning(), true);
	assert.equal(await stdout(await Sandbox.connect(sandbox.sandboxId), "pwd"), "/home/user\n");

	assert.equal(await Sandbox.kill(sandbox.sandboxId), true);
	assert.equal(await Sandbox.kill(sandbox.sandboxId), false);
	assert.equal(await sandbox.isRunning(), false);
	await assert.rejects(info(sandbox), NotFoundError);
	await assert.rejects(sandbox.commands.run("true"), /was not found|not running/);
});

test("list filters and pages", async (t) => {
	const metadata = { "a key": "b c&%20" };
	const ids = [];
	for (const each of [metadata, metadata, { "a key": "other" }])
		ids.push(owned(t, await Sandbox.create({ metadata: each })).sandboxId);
	const pages = Sandbox.list({ query: { metadata, state: ["running"] }, limit: 1 });
	const found = [];
	while (pages.hasNext) found.push((await pages.nextItems()).map((each) => each.sandboxId));
	assert.deepEqual(found, [[ids[1]], [ids[0]]]);
	assert.deepEqual(await Sandbox.list({ query: { metadata, state: ["paused"] } }).nextItems(), []);
});

test("the timeout moves, connecting never shortens it, and it kills", async (t) => {
	const sandbox = owned(t, await Sandbox.create());
	await sandbox.setTimeout(7200_000);
	await sandbox.connect({ timeoutMs: 60_000 });
	assert.ok((await secondsLeft(sandbox)) > 7000);
	await sandbox.connect({ timeoutMs: 9000_000 });
	assert.ok((await secondsLeft(sandbox)) > 8800);
	await sandbox.setTimeout(1000);
	await eventually(async () => !(await sandbox.isRunning()));
	await assert.rejects(info(sandbox), NotFoundError);
});

test("pause keeps processes, and connect resumes", async (t) => {
	const sandbox = owned(t, await Sandbox.create());
	const { pid } = await sandbox.commands.run("sleep 999", { background: true, timeoutMs: 0 });
	assert.deepEqual([await sandbox.pause(), await sandbox.pause()], [true, false]);
	assert.equal((await info(sandbox)).state, "paused");
	assert.equal(await sandbox.isRunning(), false);
	await sandbox.connect();
	assert.deepEqual((await sandbox.commands.list()).map((each) => each.pid), [pid]);
});

test("a sandbox can pause at its timeout, and resume at a request", async (t) => {
	const lifecycle = { onTimeout: "pause", autoResume: true };
	const sandbox = owned(t, await Sandbox.create({ timeoutMs: 1000, lifecycle }));
	await eventually(async () => (await info(sandbox)).state === "paused");
	assert.equal(await stdout(sandbox, "echo back"), "back\n");
	assert.deepEqual((await info(sandbox)).lifecycle, lifecycle);
});

test("a snapshot is a template", async (t) => {
	const sandbox = owned(t, await Sandbox.create());
	await sandbox.files.write("kept", "first");
	const { snapshotId } = await sandbox.createSnapshot();
	await sandbox.files.write("kept", "second");
	const copy = owned(t, await Sandbox.create(snapshotId));
	assert.equal(await stdout(copy, "cat kept"), "first");

	const listed = async (each) => (await each.listSnapshots().nextItems()).map((s) => s.snapshotId);
	assert.deepEqual([await listed(sandbox), await listed(copy)], [[snapshotId], []]);
	assert.equal(await Sandbox.deleteSnapshot(snapshotId), true);
	assert.equal(await Sandbox.deleteSnapshot(snapshotId), false);
	await assert.rejects(Sandbox.create(snapshotId), /was not found/);
});

test("forks have the files, and go their own ways", { skip: !Sandbox.fork }, async (t) => {
	const sandbox = owned(t, await Sandbox.create({ envs: { KEPT: "yes" } }));
	await sandbox.files.write("f", "parent");
	const [one, two] = (await sandbox.fork({ count: 2 })).map((each) => owned(t, each));
	await one.files.write("f", "one");
	const seen = await Promise.all([sandbox, one, two].map((s) => stdout(s, "cat f; echo $KEPT")));
	assert.deepEqual(seen, ["parentyes\n", "oneyes\n", "parentyes\n"]);
});

test("an idempotency key creates one sandbox", { skip: !process.env.NEW_SDK }, async (t) => {
	const first = owned(t, await Sandbox.create({ idempotencyKey: "once" }));
	assert.equal((await Sandbox.create({ idempotencyKey: "once" })).sandboxId, first.sandboxId);
});

test("an image is a template, with its users and its directory", async (t) => {
	const sandbox = owned(t, await Sandbox.create(process.env.IMAGE));
	assert.equal(await stdout(sandbox, "pwd; id -un; echo $FROM_IMAGE"), "/srv\nroot\nyes\n");
	assert.equal(await stdout(sandbox, "id -un", { user: "app" }), "app\n");
	await sandbox.files.write("/srv/f", "", { user: "app" });
	assert.equal((await sandbox.files.getInfo("f")).owner, "app");
	await assert.rejects(sandbox.files.write("/etc/f", "", { user: "app" }), /denied/);
	await assert.rejects(sandbox.commands.run("id", { user: "absent" }), /absent/);
});

test("metrics show what is used", async (t) => {
	const sandbox = owned(t, await Sandbox.create());
	await sandbox.files.write("big", "x".repeat(4 << 20));
	await sandbox.commands.run("while :; do :; done", { background: true });
	const [sample] = await eventually(async () => {
		const samples = await sandbox.getMetrics();
		return samples[0].cpuUsedPct > 0 && samples;
	});
	assert.ok(sample.memUsed > 0 && sample.memUsed < sample.memTotal);
	assert.ok(sample.diskUsed >= 4 << 20 && sample.diskUsed < sample.diskTotal);
});

test("what is wrong or unsupported says so", async () => {
	await assert.rejects(Sandbox.create({ apiKey: `e2b_${"0".repeat(40)}` }), AuthenticationError);
	await assert.rejects(Sandbox.create("absent"), /template absent was not found/);
	await assert.rejects(Sandbox.create({ timeoutMs: 9e10 }), /timeout_seconds/);
	await assert.rejects(Sandbox.create({ volumeMounts: { "/v": "v" } }), /not supported/);
	await assert.rejects(Sandbox.create({ network: { maskRequestHost: "a" } }), /maskRequestHost/);
	await assert.rejects(Sandbox.create({ network: { allowPublicTraffic: true } }), /--public-ports/);
	await assert.rejects(Volume.create("v"), /not supported/);
	await assert.rejects(Template.build(Template().fromImage("debian"), "name"), /not supported/);
});
