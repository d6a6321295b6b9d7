// Files and watching under E2B's SDK.
const { randomBytes } = require("node:crypto");
const { test } = require("node:test");
const { InvalidArgumentError, NotFoundError, Sandbox } = require("e2b");
const { assert, eventually, shareSandbox, stdout } = require("./helpers");

let sandbox, files;
shareSandbox(Sandbox, (shared) => ([sandbox, files] = [shared, shared.files]));

test("text, an empty file, and each way to name the home directory", async () => {
	const { name, path, type } = await files.write("new/a b+é.txt", "x\r\né");
	assert.deepEqual([name, path, type], ["a b+é.txt", "/home/user/new/a b+é.txt", "file"]);
	assert.equal(await files.read("~/new/a b+é.txt"), "x\r\né");
	await files.write(path, "");
	assert.equal(await files.read(path), "");
});

test("bytes, in each form of upload and download", async () => {
	const data = randomBytes(3 << 20);
	for (const options of [{}, { useOctetStream: true }, { gzip: true }]) {
		await files.remove("blob");
		await files.write("blob", new Blob([data]), options);
		assert.ok(data.equals(await files.read("blob", { format: "bytes" })));
	}
	await files.write("streamed", new Blob([data]).stream());
	const stream = await files.read("streamed", { format: "stream" });
	assert.ok(data.equals(Buffer.from(await new Response(stream).arrayBuffer())));
});

test("several files at once", async () => {
	const paths = ["many/one", '/tmp/q"uo;te', "many/deep/é"];
	const written = await files.write(paths.map((path) => ({ path, data: `--\r\n${path}` })));
	assert.equal(written.length, 3);
	for (const path of paths) assert.equal(await files.read(path), `--\r\n${path}`);
});

test("list, describe, make, rename and remove", async () => {
	assert.deepEqual([await files.makeDir("t/d"), await files.makeDir("t/d")], [true, false]);
	await sandbox.commands.run("cd t; printf abc >d/f; chmod 640 d/f; touch -d @86400 d/f; ln -s d l");
	const list = async (depth) =>
		(await files.list("t", { depth })).map((each) => `${each.name} ${each.type}`).sort();
	assert.deepEqual(await list(1), ["d dir", "l dir"]);
	assert.deepEqual(await list(2), ["d dir", "f file", "l dir"]);

	const { size, mode, permissions, modifiedTime, owner } = await files.getInfo("t/d/f");
	assert.deepEqual([size, mode, permissions, +modifiedTime], [3, 0o640, "-rw-r-----", 86400_000]);
	assert.equal(`${owner}\n`, await stdout(sandbox, "id -un"));
	assert.equal((await files.getInfo("t/l")).symlinkTarget, "d");

	assert.equal((await files.rename("t/d/f", "t/e/g")).path, "/home/user/t/e/g");
	assert.deepEqual([await files.exists("t/d/f"), await files.exists("t/e/g")], [false, true]);
	await files.remove("t");
	assert.equal(await files.exists("t"), false);
});

test("failures have their kinds", async () => {
	await assert.rejects(files.read("absent"), NotFoundError);
	await assert.rejects(files.list("absent"), NotFoundError);
	await assert.rejects(files.read("/tmp"), InvalidArgumentError);
	await assert.rejects(files.list("/etc/passwd"), InvalidArgumentError);
	const refusal = process.env.SBX_LEVEL ? /read-only|permission denied/ : /read-only/;
	await assert.rejects(files.write("/usr/planted", "x".repeat(4 << 20)), refusal);
	await assert.rejects(files.watchDir("absent", () => {}), NotFoundError);
});

test("watching reports changes below a directory", async () => {
	const events = [];
	await files.makeDir("watched/sub");
	const record = (event) => events.push(`${event.type} ${event.name}`);
	const watch = await files.watchDir("watched", record, { recursive: true });
	await sandbox.commands.run("cd watched/sub; echo >f; chmod 600 f; mv f g; rm g");
	await eventually(() => events.includes("remove sub/g"));
	for (const type of ["create", "write", "chmod", "rename"])
		assert.ok(events.includes(`${type} sub/f`), `${type} in ${events}`);
	await watch.stop();
});

test("a signed URL needs no key, and is good for one thing", async () => {
	const body = new FormData();
	body.append("file", new Blob(["signed"]));
	const upload = await sandbox.uploadUrl("by url", { useSignatureExpiration: 600 });
	assert.equal((await fetch(upload, { method: "POST", body })).status, 200);
	const download = await sandbox.downloadUrl("by url");
	assert.equal(await (await fetch(download)).text(), "signed");

	const expired = await sandbox.downloadUrl("by url", { useSignatureExpiration: -5 });
	for (const url of [upload, expired, download.replace("by", "my"), `${download}&username=root`])
		assert.equal((await fetch(url)).status, 401, url);
	assert.equal((await fetch(download, { method: "POST", body })).status, 401);
});
