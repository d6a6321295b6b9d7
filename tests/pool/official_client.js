// official_client.js SERVER...: makes the tool calls on standard input, and prints what came back.
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = require("@modelcontextprotocol/sdk/client/stdio.js");

async function main() {
	const [command, ...args] = process.argv.slice(2);
	const client = new Client({ name: "tests", version: "1" });
	await client.connect(new StdioClientTransport({ command, args, env: process.env }));

	const { tools } = await client.listTools();
	const results = [];
	for (const [name, input] of JSON.parse(require("fs").readFileSync(0, "utf8")))
		results.push(await client.callTool({ name, arguments: input }));
	await client.close();
	console.log(JSON.stringify({ tools, results }));
}

main();
