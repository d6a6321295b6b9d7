/* sandbox. */
#include <sys/mman.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "cmd/sbx-runtime/command.h"
#include "sandbox/sandbox.h"

enum { NO_SANDBOX = 125, NOT_EXECUTABLE = 126, NOT_FOUND = 127 };

struct options {
	struct sandbox sandbox;
	bool json;
};

#define LIMIT(kind, name, value, help) FLAG(options, sandbox.limits[kind], name, 0, value, help)

/* clang-format off */
static const struct flag flags[] = {
	FLAG(options, json, "json", 0, NULL, "print the output and the verdict as JSON"),
	FLAG(options, sandbox.rootfs, "rootfs", 0, "DIR", "an image, in place of the host's programs"),
	FLAG(options, sandbox.isolation, "isolation", 0, "process|gvisor|microvm|wasm",
	     "the wall around it"),
	FLAG(options, sandbox.binds, "bind", 0, "SRC:DST", "share a file or folder, writable"),
	FLAG(options, sandbox.ro_binds, "ro-bind", 0, "SRC:DST", "share a file or folder, read-only"),
	FLAG(options, sandbox.env, "env", 'e', "NAME[=VALUE]", "set a variable, or pass yours on"),
	FLAG(options, sandbox.from, "from", 0, "NAME", "start /sandbox and /tmp from this snapshot"),
	FLAG(options, sandbox.save, "save", 0, "NAME", "keep them as one, if the command exits"),
	FLAG(options, sandbox.allow, "allow", 0, "DESTINATION", "a host, *.domain or range to reach"),
	FLAG(options, sandbox.deny, "deny", 0, "DESTINATION", "an exception to those"),
	FLAG(options, sandbox.deterministic, "deterministic", 0, NULL,
	     "fix addresses, hash seeds, time zone and CPU count"),
	LIMIT(LIMIT_TIMEOUT, "timeout", "SECONDS", "wall-clock time (default 300)"),
	LIMIT(LIMIT_CPU_TIME, "cpu-time", "SECONDS", "CPU time of all its processes"),
	LIMIT(LIMIT_MEMORY, "memory", "SIZE", "memory, with its files (default 512MiB)"),
	LIMIT(LIMIT_CPUS, "cpus", "N", "CPUs' worth of time, such as 0.5 (default 1)"),
	LIMIT(LIMIT_PIDS, "pids", "N", "processes and threads (default 512)"),
	LIMIT(LIMIT_FILES, "files", "N", "open files in each process (default 4096)"),
	LIMIT(LIMIT_OUTPUT, "max-output", "SIZE", "bytes on each stream (default 10MiB)"),
	LIMIT(LIMIT_DISK, "disk", "SIZE", "space in /sandbox and /tmp (default 64MiB)"),
	LIMIT(LIMIT_INODES, "inodes", "N", "files there (default: one for each 2KiB)"),
	LIMIT(LIMIT_DISK_BANDWIDTH, "disk-bandwidth", "SIZE", "bytes a second on the host's disks"),
	LIMIT(LIMIT_DISK_IOPS, "disk-iops", "N", "operations a second on them"),
	{ 0 },
};
/* clang-format on */

static int run_sandbox(struct invocation *call, struct sandbox_run *run, struct error *err)
{
	struct options *options = call->options;

	options->sandbox.args = call->operands;
	TRY(sandbox_shield_input(call->rt, err));
	int result = sandbox_run(call->rt, &options->sandbox, run, err);
	if (run->outcome.cannot_run)
		call->failure_status = result == -ENOENT ? NOT_FOUND : NOT_EXECUTABLE;
	return result;
}

static void put_stream(struct json_writer *out, const char *key, int fd)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct file_text text = { "" };

	if (lseek(fd, 0, SEEK_SET) == 0)
		file_read_fd(&arena, fd, key, SIZE_MAX / 8, &text, &(struct error){ 0 });
	const char *valid = text_valid(&arena, text.data, &text.size);
	json_put_bytes(out, key, valid, text.size);
}

static int run_for_json(struct invocation *call, struct sandbox_run *run, struct error *err)
{
	struct options *options = call->options;
	AUTO_FD int output_fd = memfd_create("stdout", MFD_CLOEXEC);
	AUTO_FD int errors_fd = memfd_create("stderr", MFD_CLOEXEC);
	int fds[] = { output_fd, errors_fd };

	options->sandbox.capture_fds = fds;
	int result = output_fd < 0 || errors_fd < 0 ? error_sys(err, "make files for the output") :
						      run_sandbox(call, run, err);
	options->sandbox.capture_fds = NULL;

	struct json_writer *out = json_begin(JSON_COMPACT);
	json_open_object(out, NULL);
	put_stream(out, "stdout", output_fd);
	put_stream(out, "stderr", errors_fd);
	result_put(out, result < 0 ? &(struct result)RESULT_INIT : &run->outcome.result);
	if (result < 0)
		output_put_text(call->rt->arena, out, "error", err->text);
	if (options->sandbox.save)
		json_put_bool(out, "saved", run->saved);
	if (run->digest)
		json_put_string(out, "config_digest", run->digest);
	json_close_object(out);
	output_json(call->rt->arena, out);
	return result < 0 ? call->failure_status : 0;
}

static int sandbox(struct invocation *call, struct error *err)
{
	const struct options *options = call->options;
	struct sandbox_run run = { .outcome.result = RESULT_INIT };
	const struct result *result = &run.outcome.result;
	enum limit kind;

	if (options->json)
		return run_for_json(call, &run, err);
	TRY(run_sandbox(call, &run, err));

	if (options->sandbox.save && !run.saved)
		log_write(LOG_WARNING,
			  "the snapshot \"%s\" was not saved, since the command was killed",
			  options->sandbox.save);
	const char *ending = output_ending(call->rt->arena, result, &run.profile, &kind);
	if (!ending)
		return run.outcome.status;
	log_write(LOG_ERROR, "the command was killed at its %s; raise it with --%s", ending,
		  sandbox_option(kind));
	return result->exit_code;
}

const struct command command_sandbox = {
	"sandbox",
	"[--] COMMAND...",
	"Run one command in a throw-away sandbox",
	.details =
		"It runs as a non-root user in /sandbox, with no network but what --allow lists.\n"
		"That and /tmp are writable and gone afterwards.  A limit of \"none\" switches it off.\n\n"
		"The exit status is the command's own, 128+N for signal N, 124 on timeout, 125 if\n"
		"the sandbox could not be made, and 126 or 127 if the command could not be run.\n"
		"With --json it is 0 whenever the command was run.",
	.flags = flags,
	.options_size = sizeof(struct options),
	.min_operands = 1,
	.max_operands = ANY_NUMBER,
	.ends_at_operand = true,
	.enters = true,
	.failure_status = NO_SANDBOX,
	.run = sandbox,
};
