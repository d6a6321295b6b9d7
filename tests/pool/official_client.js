// official_client.js SERVER...: connects the official MCP client to a server, and prints the
// server's tools and instructions.  It then makes the tool call on each line of standard input, and
// prints a line with the result, or with the protocol error.
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = require("@modelcontextprotocol/sdk/client/stdio.js");

async function main() {
	const [command, ...args] = process.argv.slice(2);
	const client = new Client({ name: "tests", version: "1" });
	await client.connect(new StdioClientTransport({ command, args, env: process.env }));

	const { tools } = await client.listTools();
	console.log(JSON.stringify({ tools, instructions: client.getInstructions() }));
	for await (const line of require("readline").createInterface({ input: process.stdin })) {
		const result = await client.callTool(JSON.parse(line)).catch(({ code }) => ({ code }));
		console.log(JSON.stringify(result));
	}
	await client.close();
}

main();
