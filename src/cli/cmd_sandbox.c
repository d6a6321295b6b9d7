/* sandbox. */
#include "base/log.h"
#include "cli/command.h"
#include "sandbox/sandbox.h"

enum { TIMED_OUT = 124, NO_SANDBOX = 125, NOT_EXECUTABLE = 126, NOT_FOUND = 127 };

/* clang-format off */
static const struct flag flags[] = {
	FLAG(sandbox, rootfs, "rootfs", 0, "DIR", "an image, in place of the host's system directories"),
	FLAG(sandbox, limits[LIMIT_TIMEOUT], "timeout", 0, "SECONDS", "wall-clock limit (default 300)"),
	FLAG(sandbox, limits[LIMIT_MEMORY], "memory", 0, "SIZE", "memory limit (default 512MiB)"),
	FLAG(sandbox, limits[LIMIT_CPUS], "cpus", 0, "N", "CPU limit, such as 0.5 (default 1)"),
	FLAG(sandbox, limits[LIMIT_PIDS], "pids", 0, "N", "processes and threads (default 512)"),
	FLAG(sandbox, binds, "bind", 0, "SRC:DST", "share a file or folder, writable"),
	FLAG(sandbox, ro_binds, "ro-bind", 0, "SRC:DST", "share a file or folder, read-only"),
	FLAG(sandbox, env, "env", 'e', "NAME[=VALUE]", "set a variable, or pass yours on"),
	{ 0 },
};
/* clang-format on */

static void say_why(struct arena *arena, const struct profile *profile, const char *what,
		    enum limit kind)
{
	log_write(LOG_ERROR, "the command was killed at its %s of %s; raise it with --%s", what,
		  limit_text(arena, kind, profile_limit(profile, kind, 0)), limit_name(kind));
}

static int run(struct invocation *call, struct error *err)
{
	struct sandbox *sandbox = call->options;
	struct outcome outcome = { 0 };
	struct profile profile;

	sandbox->args = call->operands;
	int result = sandbox_run(call->rt, sandbox, &profile, &outcome, err);
	if (outcome.cannot_run)
		call->failure_status = result == -ENOENT ? NOT_FOUND : NOT_EXECUTABLE;
	TRY(result);

	if (outcome.timed_out)
		say_why(call->rt->arena, &profile, "timeout", LIMIT_TIMEOUT);
	if (outcome.out_of_memory)
		say_why(call->rt->arena, &profile, "memory limit", LIMIT_MEMORY);
	return outcome.timed_out ? TIMED_OUT : outcome.status;
}

const struct command command_sandbox = {
	"sandbox",
	"[--] COMMAND...",
	"Run one command in a throw-away sandbox",
	.details =
		"It runs as a non-root user in /sandbox, with no network.  That and /tmp are\n"
		"writable and gone afterwards.  A limit of \"none\" switches it off.\n\n"
		"The exit status is the command's own, 128+N for signal N, 124 on timeout, 125 if\n"
		"the sandbox could not be made, and 126 or 127 if the command could not be run.",
	.flags = flags,
	.options_size = sizeof(struct sandbox),
	.min_operands = 1,
	.max_operands = ANY_NUMBER,
	.ends_at_operand = true,
	.enters = true,
	.failure_status = NO_SANDBOX,
	.run = run,
};
