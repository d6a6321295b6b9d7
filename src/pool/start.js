// Usage: node --require start.js SCRIPT MODULE...
// Loads the modules and waits for a request.  Node opens SCRIPT only afterwards.  See language.h.
"use strict";

const READY_FD = 3;

// Worker threads inherit the option that loads this file.
if (require("worker_threads").isMainThread) {
	const fs = require("fs");
	const requireAsScript = require("module").createRequire(process.argv[1]);

	process.execArgv.length = 0;
	for (const name of process.argv.splice(2)) {
		try {
			requireAsScript(name);
		} catch (error) {
			console.error(String(error).split("\n")[0]);
			process.exit(1);
		}
	}
	// Node creates these streams on first use, so create them before the request comes.
	process.stdout;
	process.stderr;

	fs.writeSync(READY_FD, ".");
	if (!fs.readSync(READY_FD, Buffer.alloc(1))) process.exit(1);
	fs.closeSync(READY_FD);
}
