// Usage: node --require start.js SCRIPT
// Loads a pool's preloads and waits for a request.  Node opens SCRIPT only afterwards.  language.h
// describes the waiting.
"use strict";

const READY_FD = 3;

function loadPreloads() {
	const requireAsScript = require("module").createRequire(process.argv[1]);
	const names = process.env.SBX_PRELOAD;

	delete process.env.SBX_PRELOAD;
	for (const name of names ? names.split(" ") : []) {
		try {
			requireAsScript(name);
		} catch (error) {
			console.error(String(error).split("\n")[0]);
			process.exit(1);
		}
	}
}

// Node queues what does not fit in a pipe, and process.exit() drops that queue.  A blocking stream
// has no queue, like one to a file.
function writeSynchronously() {
	for (const stream of [process.stdout, process.stderr]) stream._handle.setBlocking(true);
}

// Returns how many milliseconds it waited.
function waitForRequest() {
	const fs = require("fs");
	const started = process.uptime();

	fs.writeSync(READY_FD, ".");
	if (!fs.readSync(READY_FD, Buffer.alloc(1))) process.exit(1);
	fs.closeSync(READY_FD);
	return (process.uptime() - started) * 1000;
}

// Takes time out of the clocks that count from the start of the process.
function rewindClocks(performance, milliseconds) {
	const uptime = process.uptime;
	const now = performance.now.bind(performance);

	process.uptime = () => uptime() - milliseconds / 1000;
	Object.defineProperties(performance, {
		now: { value: () => now() - milliseconds, writable: true, configurable: true },
		timeOrigin: { value: performance.timeOrigin + milliseconds, configurable: true },
	});
}

// Worker threads inherit the option that loads this file.
if (require("worker_threads").isMainThread) {
	process.execArgv.length = 0;
	delete require.cache[__filename];
	writeSynchronously();
	loadPreloads();
	rewindClocks(require("perf_hooks").performance, waitForRequest());
}
