#include "doctor/trial.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "sandbox/sandbox.h"

/* The workload's exit code.  It is not 0, which a backend could give without running anything. */
enum { PROOF = 42 };

#define MODULE_PATH "/doctor/trial.wasm"

/* A WebAssembly module whose _start calls WASI's proc_exit(PROOF).  Each line is one section. */
/* clang-format off */
static const char module[] =
	"\0asm\1\0\0\0"
	"\1\10\2" "\x60\1\x7f\0" "\x60\0\0"                     /* types: (i32) and () */
	"\2\44\1" "\26wasi_snapshot_preview1" "\11proc_exit\0\0" /* imports: function 0 */
	"\3\2\1\1"                                              /* function 1 has type 1 */
	"\5\3\1\0\1"                                            /* one page of memory */
	"\7\23\2" "\6memory\2\0" "\6_start\0\1"                 /* exports */
	"\12\10\1\6\0" "\x41\52" "\x10\0" "\13";                /* i32.const 42, call 0, end */
/* clang-format on */

/* Writes the module to a new file, named after the template `path` as by mkstemp(3). */
static int write_module(char *path, struct error *err)
{
	AUTO_FD int fd = mkostemp(path, O_CLOEXEC);

	if (fd < 0 || fchmod(fd, 0644) < 0 || file_write_all(fd, module, sizeof module - 1) < 0)
		return error_sys(err, "write %s", path);
	return 0;
}

/* Returns the start of a captured stream as one line.  ";" is replaced, as it would begin a fix. */
static const char *complaint_in(struct arena *arena, int fd)
{
	size_t size;
	char *text = arena_printf(arena, "%.800s", result_read_output(arena, fd, &size));

	for (char *at = text; *at; at++)
		if (*at == ';')
			*at = ',';
		else if (*at == '\n')
			*at = (char)(at[1] ? ' ' : '\0');
	return *text ? text : "no message";
}

static int check_result(struct arena *arena, const struct sandbox_options *options,
			const struct result *result, struct error *err)
{
	if (result->verdict == VERDICT_EXITED && result->exit_code == PROOF)
		return 0;

	const char *complaint = complaint_in(arena, options->capture_fds[1]);
	if (result->verdict == VERDICT_TIMEOUT)
		return error_set(err, ETIMEDOUT,
				 "a trial did not end in time (%s); repair or reinstall what runs "
				 "this level, or on a slow host raise doctor's --timeout",
				 complaint);
	return error_set(err, ECHILD,
			 "a trial failed (%s, %d): %s; repair or reinstall what runs this level",
			 result_verdict_name(result->verdict), result->exit_code, complaint);
}

/* Runs the sandbox with an empty stdin, and with its output captured. */
static int run(const struct runtime *rt, struct sandbox_options options, struct error *err)
{
	AUTO_FD int out_fd = memfd_create("stdout", MFD_CLOEXEC);
	AUTO_FD int error_fd = memfd_create("stderr", MFD_CLOEXEC);
	int pipe_fds[2], capture_fds[] = { out_fd, error_fd };

	if (out_fd < 0 || error_fd < 0 || pipe2(pipe_fds, O_CLOEXEC) < 0)
		return error_sys(err, "make the streams of a trial");
	close(pipe_fds[1]);
	AUTO_FD int input_fd = pipe_fds[0];
	options.input_fd = &input_fd;
	options.capture_fds = capture_fds;

	AUTO_SANDBOX struct sandbox sandbox = SANDBOX_INIT;
	struct outcome outcome = { .result = RESULT_INIT };
	TRY(sandbox_create(rt, &options, &sandbox, err));
	TRY(sandbox_start(&sandbox, err));
	TRY(sandbox_wait(&sandbox, &outcome, err));
	TRY(sandbox_destroy(&sandbox, err));
	return check_result(rt->arena, &options, &outcome.result, err);
}

static int run_module(const struct runtime *rt, struct sandbox_options options, struct error *err)
{
	char path[] = "/tmp/sbx-doctor-XXXXXX";

	TRY(write_module(path, err));
	*LIST_PUSH(rt->arena, &options.ro_binds) = arena_printf(rt->arena, "%s:" MODULE_PATH, path);
	*LIST_PUSH(rt->arena, &options.args) = MODULE_PATH;
	int result = run(rt, options, err);
	unlink(path);
	return result;
}

int trial_run(const struct runtime *rt, enum isolation level, const char *const limits[LIMIT_KINDS],
	      struct error *err)
{
	struct sandbox_options options = {
		.isolation = named_value_name(profile_isolation_names, level),
		.no_digest = true,
	};

	memcpy(options.limits, limits, sizeof options.limits);
	if (level == ISOLATION_WASM)
		return run_module(rt, options, err);
	*LIST_PUSH(rt->arena, &options.args) = "sh";
	*LIST_PUSH(rt->arena, &options.args) = "-c";
	*LIST_PUSH(rt->arena, &options.args) = arena_printf(rt->arena, "exit %d", PROOF);
	return run(rt, options, err);
}
