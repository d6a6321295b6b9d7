// /mcp under the official client.
const { test } = require("node:test");
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StreamableHTTPClientTransport } = require("@modelcontextprotocol/sdk/client/streamableHttp.js");
const { assert } = require("./helpers");

async function connect(t, key) {
	const client = new Client({ name: "tests", version: "1" });
	const requestInit = { headers: { Authorization: `Bearer ${key}` } };
	const url = new URL(`${process.env.E2B_API_URL}/mcp`);
	await client.connect(new StreamableHTTPClientTransport(url, { requestInit }));
	t.after(() => client.close());
	return client;
}

const call = (client, name, input) => client.callTool({ name, arguments: input });

test("a tenant's clients share workspaces, which another tenant does not see", async (t) => {
	const [first, second] = [await connect(t, process.env.E2B_API_KEY), await connect(t, process.env.E2B_API_KEY)];
	const stranger = await connect(t, process.env.OTHER_KEY);
	assert.ok((await first.listTools()).tools.some((tool) => tool.name === "run_command"));

	await call(first, "write_file", { path: "note", content: "mine" });
	const read = async (client) => (await call(client, "run_command", { command: "cat note" })).structuredContent;
	assert.equal((await read(second)).stdout, "mine");
	assert.equal((await read(stranger)).exit_code, 1);
	for (const client of [first, stranger]) await call(client, "reset_workspace", {});
});

test("workspaces count against the quota", async (t) => {
	const client = await connect(t, process.env.OTHER_KEY);
	const results = [];
	for (const workspace of ["a", "b", "c"]) results.push(await call(client, "list_files", { workspace }));
	assert.deepEqual(results.map((result) => Boolean(result.isError)), [false, false, true]);
	assert.match(results[2].content[0].text, /quota is 2 workspaces/);
	for (const workspace of ["a", "b"]) await call(client, "reset_workspace", { workspace });
});

test("a wrong key is refused", async (t) => {
	await assert.rejects(connect(t, "wrong"), /the key is wrong/);
});
