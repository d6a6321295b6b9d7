/* create, start and run. */
#include "base/log.h"

#include "cmd/sbx-runtime/command.h"
#include <sys/param.h>

struct options {
	const char *bundle, *preserve_fds;
	struct attachment attachment;
	bool no_pivot, no_new_keyring, no_subreaper;
};

/* clang-format off */
static const struct flag flags[] = {
	FLAG(options, attachment.detach, "detach", 'd', NULL, "return once it runs"),
	FLAG(options, attachment.keep, "keep", 0, NULL, "do not delete it when it ends"),
	FLAG(options, no_subreaper, "no-subreaper", 0, NULL, "accepted as by runc; there is none"),
	/* `create` takes the rest. */
	FLAG(options, bundle, "bundle", 'b', "DIR", "where config.json is (default: here)"),
	FLAG(options, attachment.console_socket, "console-socket", 0, "PATH",
	     "send the terminal's master to this socket"),
	FLAG(options, attachment.pidfd_socket, "pidfd-socket", 0, "PATH",
	     "send a pidfd of the process to this socket"),
	FLAG(options, attachment.pid_file, "pid-file", 0, "FILE", "write the process's pid here"),
	FLAG(options, no_pivot, "no-pivot", 0, NULL, "use chroot, on a host that runs from a ramdisk"),
	FLAG(options, no_new_keyring, "no-new-keyring", 0, NULL, "keep the caller's session keyring"),
	FLAG(options, preserve_fds, "preserve-fds", 0, "N", "pass on N more descriptors, from 3 up"),
	{ 0 },
};
/* clang-format on */

enum { RUN_ONLY_FLAGS = 3 };

static int read_bundle(const struct invocation *call, struct preparation *prep, struct error *err)
{
	const struct options *options = call->options;

	prep->options.no_pivot = options->no_pivot;
	prep->options.no_new_keyring = options->no_new_keyring;
	TRY(options_preserved_fds(options->preserve_fds, &prep->options.preserved_fds, err));
	return prepare_read(call->rt, options->bundle, prep, err);
}

static int create(struct invocation *call, struct error *err)
{
	AUTO_PREPARATION struct preparation prep = { 0 };
	struct options *options = call->options;

	options->attachment.detach = true;
	TRY(read_bundle(call, &prep, err));
	return container_create(call->rt, call->operands.items[0], &prep, &options->attachment,
				err);
}

static int start(struct invocation *call, struct error *err)
{
	AUTO_CONTAINER struct container c = CONTAINER_INIT;

	TRY(container_open(call->rt, call->operands.items[0], CONTAINER_CHANGE, &c, err));
	return container_start(&c, err);
}

static int run(struct invocation *call, struct error *err)
{
	AUTO_PREPARATION struct preparation prep = { 0 };
	const struct options *options = call->options;
	const char *id = call->operands.items[0];
	struct outcome outcome = { 0 };

	TRY(read_bundle(call, &prep, err));
	TRY(container_run(call->rt, id, &prep, &options->attachment, &outcome, err));
	/* The bundle's own memory limit comes before the profile's. */
	prep.profile.limits.of[LIMIT_MEMORY] =
		(uint64_t)MAX(prep.config.os.resources.memory.limit.value, 0);
	const char *ending =
		output_ending(call->rt->arena, &outcome.result, &prep.profile, &(enum limit){ 0 });
	if (ending)
		log_write(LOG_WARNING, "%s was killed at its %s", id, ending);
	return outcome.status;
}

const struct command command_create = {
	"create",
	"ID",
	"Make a container from a bundle, and leave it waiting for start",
	.flags = flags + RUN_ONLY_FLAGS,
	.options_size = sizeof(struct options),
	.min_operands = 1,
	.max_operands = 1,
	.enters = true,
	.run = create,
};

const struct command command_start = {
	"start",
	"ID",
	"Run the program of a created container",
	.min_operands = 1,
	.max_operands = 1,
	.run = start,
};

const struct command command_run = {
	"run",
	"ID",
	"Create and start a container, wait for it, and delete it",
	.details = "The exit status is the program's, or 128+N for signal N.",
	.flags = flags,
	.options_size = sizeof(struct options),
	.min_operands = 1,
	.max_operands = 1,
	.enters = true,
	.run = run,
};
