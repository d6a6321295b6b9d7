// Runs JavaScript cells inside a workspace.  Needs Node 18 and no package.  docs/cells.md describes
// the exchange on descriptor 3, which Node marks close-on-exec when it starts.
//
// Cells run in V8's REPL mode, through the inspector.  That mode has top-level await, and lets a
// later cell repeat a declaration.  Start Node with --no-force-async-hooks-checks: it otherwise
// aborts when an interrupt terminates the callback of a timer.
"use strict";

const fs = require("fs");
const inspector = require("inspector");
const Module = require("module");
const net = require("net");
const path = require("path");
const timers = require("timers");
const util = require("util");
const v8 = require("v8");
const vm = require("vm");
const { Worker } = require("worker_threads");

const MAX_LINE_BYTES = 16 << 20;
const MAX_EXCEPTION_CHARACTERS = 500_000; // three such fields fit in a line, however escaped

const socket = new net.Socket({ fd: 3 });
const session = new inspector.Session();
const stringify = JSON.stringify;

// Shared with the thread that takes SIGINT: the running cell's number or 0, and 1 from an interrupt
// until the main thread has handled it.
const runningNumber = new Int32Array(new SharedArrayBuffer(4));
const unhandled = new Int32Array(new SharedArrayBuffer(4));

// Node 26 aborts if it collects the promise of a cell for which the inspector still waits.
const interruptedCells = [];

let count = 0;
let running = null; // the cell whose `done` has not been sent
let owner = null; // the cell that started the code that is executing, if that is known

// Returns a value as an event carries it: bytes as base64, other non-strings as JSON.
function asText(value) {
	if (value instanceof Uint8Array) return Buffer.from(value).toString("base64");
	const text = typeof value === "string" ? value : String(stringify(value));
	return text.replace(/[\0\p{Surrogate}]/gu, "\ufffd");
}

function send(event, fields) {
	const line = Buffer.from(`${stringify({ event, ...fields })}\n`);
	if (line.length <= MAX_LINE_BYTES) socket.write(line);
	else send(event, { data: { "text/plain": `[${line.length} bytes are too many to display]` } });
}

function sendData(event, data) {
	const entries = Object.entries(data).map((entry) => entry.map(asText));
	send(event, { data: Object.fromEntries(entries) });
}

// Shows a value among the cell's results.  With `raw`, the value is an object by MIME type.
function display(value, { raw = false } = {}) {
	sendData("display", raw ? value : { "text/plain": util.inspect(value) });
}

// Makes writes to stdout or stderr synchronous, and independent of the stream's state, which an
// interrupt in the middle of a write would leave inconsistent.
function writeDirectly(stream) {
	stream._handle?.setBlocking(true);
	stream.write = (chunk, ...rest) => {
		const data = Buffer.from(chunk, typeof rest[0] === "string" ? rest[0] : undefined);
		for (let written = 0; written < data.length; ) {
			try {
				written += fs.writeSync(stream.fd, data, written);
			} catch (error) {
				if (error.code !== "EAGAIN") throw error;
				stream._handle.setBlocking(true); // a child process shares the flag
			}
		}
		const callback = rest.at(-1);
		if (typeof callback === "function") process.nextTick(callback);
		return true;
	};
}

// Keeps the timers of an interrupted cell from firing, since a pending await cannot be cancelled.
// AsyncLocalStorage cannot track the owner, because it turns the checks of async hooks back on.
function stopTimersWithTheirCell() {
	const owners = new WeakMap();
	v8.promiseHooks.createHook({
		init(promise) {
			if (!owner) return;
			owners.set(promise, owner);
			owner.promise ??= promise; // the first is the promise of the cell itself
		},
		before: (promise) => (owner = owners.get(promise)),
		after: () => (owner = null),
	});

	for (const name of ["setTimeout", "setInterval", "setImmediate"]) {
		const start = timers[name];
		const startWithPromise = require("timers/promises")[name];
		globalThis[name] = timers[name] = (callback, ...rest) => {
			const cell = owner;
			if (!cell || typeof callback !== "function") return start(callback, ...rest);
			const timer = start(function (...values) {
				if (cell.interrupted) return clearInterval(timer);
				owner = cell;
				callback.apply(this, values);
				owner = null;
			}, ...rest);
			return timer;
		};
		if (name === "setInterval") continue;
		timers[name][util.promisify.custom] = require("timers/promises")[name] = (...values) => {
			const cell = owner;
			const pass = (value) => (cell?.interrupted ? new Promise(() => {}) : value);
			return startWithPromise(...values).then(pass);
		};
	}
}

// The program of a second thread, which takes SIGINT even while the main thread is busy.  It sends
// the main thread a message, and terminates the running JavaScript until the message is handled.
function watchForInterrupts() {
	const PATIENCE_MS = 100;
	const { parentPort, workerData } = require("worker_threads");
	const { runningNumber, unhandled } = workerData;
	const never = new Int32Array(new SharedArrayBuffer(4));

	function untilSigint(action) {
		globalThis.action = action;
		try {
			require("vm").runInThisContext("action()", { breakOnSigint: true });
		} catch (error) {
			if (error.code !== "ERR_SCRIPT_EXECUTION_INTERRUPTED") throw error;
		}
	}

	function interrupt() {
		const number = Atomics.load(runningNumber, 0);
		if (!number) return;
		for (;;) {
			Atomics.store(unhandled, 0, 1);
			parentPort.postMessage(number);
			Atomics.wait(unhandled, 0, 1, PATIENCE_MS);
			// Taking the flag keeps the cell from ending now, so that no later one is terminated.
			if (!Atomics.exchange(unhandled, 0, 0)) return;
			const main = new (require("inspector").Session)();
			main.connectToMainThread();
			main.post("Runtime.terminateExecution");
			main.disconnect();
		}
	}

	// The outer call keeps Node's handler for SIGINT installed between the inner calls.
	for (;;) {
		untilSigint(() => {
			parentPort.postMessage(0);
			for (;;) {
				untilSigint(() => Atomics.wait(never, 0, 0));
				interrupt();
			}
		});
	}
}

// Returns the fields of an `exception` event.  The stack ends at the last frame of a cell.
function describe(error) {
	const isError = util.types.isNativeError(error) || error instanceof Error;
	const lines = (isError ? String(error.stack) : `Uncaught ${util.inspect(error)}`).split("\n");
	while (/^\s+at (?!.*<cell-\d+>)/.test(lines.at(-1))) lines.pop();
	const clip = (text) => asText(String(text).slice(0, MAX_EXCEPTION_CHARACTERS));
	return {
		name: clip(isError ? error.name : "Error"),
		value: clip(isError ? error.message : util.format("%s", error)),
		traceback: clip(`${lines.join("\n")}\n`),
	};
}

// Returns the result of one of the inspector's methods that answer at once.
function post(method, parameters) {
	let answer;
	session.post(method, parameters, (_, result) => (answer = result));
	return answer;
}

// Returns a function that gives the value behind one of the inspector's remote objects.
function makeValueReader() {
	const box = (globalThis.__sbxBox = {});
	const { objectId } = post("Runtime.evaluate", { expression: "__sbxBox" }).result;
	delete globalThis.__sbxBox;
	const functionDeclaration = "function (value) { this.value = value; }";
	return (remote) => {
		post("Runtime.callFunctionOn", { objectId, functionDeclaration, arguments: [remote] });
		return box.value;
	};
}

// Returns whether the place between two texts is outside strings, comments and regular
// expressions.  Only there does a character that no token has give this syntax error.
function isBetweenTokens(before, after) {
	try {
		new vm.Script(`async () => {${before}@${after}\n}`);
		return false;
	} catch (error) {
		return error.message === "Invalid or unexpected token";
	}
}

// Returns a declaration with the effect of `import NAMES from SOURCE`.
function declareImport(names, source) {
	const [, first, all, list] = /^([\w$]*)[\s,]*(?:\*\s*as\s+(\S+)|\{(.*)\})?/s.exec(names);
	const patterns = [first && `{default: ${first}}`, all];
	if (list) patterns.push(`{${list.replace(/\sas\s/g, ":")}}`);
	const load = `await __sbxImport(${source})`;
	const bindings = patterns.filter(Boolean).map((pattern) => `${pattern} = ${load}`);
	return bindings.length ? `const ${bindings.join(", ")};` : `void ${load};`;
}

// Returns `code` with calls of __sbxImport() for its imports, which REPL mode does not have.
function translateImports(code) {
	const imports = /(?<![\w$.])import(?:(?=\()|\s*(?:([\w$\s,*{}]+?)\s*from\s*)?(["']).*?\2)/g;
	for (let match; (match = imports.exec(code)); imports.lastIndex = match.index + 1) {
		const [whole, names = "", quote] = match;
		const before = code.slice(0, match.index);
		if (!isBetweenTokens(before, code.slice(match.index))) continue;
		const source = quote && whole.slice(whole.indexOf(quote));
		const call = source ? declareImport(names, source) : "__sbxImport";
		code = before + call + code.slice(match.index + whole.length);
	}
	return code;
}

// Sets each NAME=value in the environment, and returns a function that undoes that.
function setVariables(assignments) {
	const before = new Map();
	for (const assignment of assignments) {
		const [name] = assignment.split("=", 1);
		if (!before.has(name)) before.set(name, process.env[name]);
		process.env[name] = assignment.slice(name.length + 1);
	}
	return () => {
		for (const [name, value] of before) {
			if (value === undefined) delete process.env[name];
			else process.env[name] = value;
		}
	};
}

function finish(exception) {
	if (exception) send("exception", exception);
	running.restoreVariables();
	running = null;
	Atomics.store(runningNumber, 0, 0);
	post("Runtime.releaseObjectGroup", { objectGroup: "cell" });
	send("done", { exit_code: exception ? 1 : 0 });
}

function conclude({ result, exceptionDetails: thrown }) {
	try {
		const value = valueOf(thrown?.exception ?? result);
		if (thrown) {
			const exception = describe(value);
			if (!exception.traceback.includes("<cell-"))
				exception.traceback += `    at <cell-${count}>:${thrown.lineNumber + 1}\n`;
			return finish(exception);
		}
		if (value !== undefined) sendData("result", { "text/plain": util.inspect(value) });
	} catch (error) {
		return finish(describe(error));
	}
	finish();
}

function run(assignments, code) {
	const cell = { interrupted: false, restoreVariables: setVariables(assignments) };
	const expression = `${translateImports(code)}\n//# sourceURL=<cell-${++count}>`;
	owner = running = cell;
	Atomics.store(runningNumber, 0, count);
	const parameters = { expression, replMode: true, objectGroup: "cell" };
	session.post("Runtime.evaluate", parameters, (_, end) => {
		if (end && running === cell) process.nextTick(conclude, end);
	});
	owner = null;
}

// Ends the cell with that number, if it still runs.
function interrupt(number) {
	if (!Atomics.exchange(unhandled, 0, 0)) return;
	Atomics.notify(unhandled, 0);
	owner = null;
	if (!running || number !== count) return;
	running.interrupted = true;
	interruptedCells.push(running);
	finish({ name: "Interrupted", value: "", traceback: "Interrupted\n" });
}

function readCells() {
	let pieces = [];
	socket.on("end", () => process.exit(0));
	socket.on("error", () => process.exit(1));
	socket.on("data", (piece) => {
		pieces.push(piece);
		if (piece.at(-1) !== 0) return;
		const [variables, ...strings] = Buffer.concat(pieces).toString().split("\0").slice(0, -1);
		if (strings.length <= Number(variables)) return;
		pieces = [];
		// The cell starts in a message of its own, so that terminating it unwinds no stream's code.
		starter.port2.postMessage(strings);
	});
	starter.port1.on("message", (strings) => run(strings.slice(0, -1), strings.at(-1)));
	send("ready");
}

function provideGlobals() {
	const filename = path.resolve("cell.js");
	const importer = new Module(filename);
	importer._compile("module.exports = (name, options) => import(name, options)", filename);
	Object.assign(globalThis, { display, require: Module.createRequire(filename) });
	Object.defineProperty(globalThis, "__sbxImport", { value: importer.exports });
	process.argv.length = 1;
	// The original console also passes each message to the inspector, which keeps it.
	Object.assign(console, new console.Console(process.stdout, process.stderr));
}

session.connect();
const valueOf = makeValueReader();
const starter = new MessageChannel();

writeDirectly(process.stdout);
writeDirectly(process.stderr);
provideGlobals();
stopTimersWithTheirCell();
process.on("uncaughtException", (error) => console.error("Uncaught", error));
// With a listener from the start, one that a cell adds does not replace the thread's handler.
process.on("SIGINT", () => {});
new Worker(`(${watchForInterrupts})()`, { eval: true, workerData: { runningNumber, unhandled } })
	.once("message", readCells)
	.on("message", interrupt);
