/* The commands `create`, `start` and `run`. */
#include <stdlib.h>
#include <sys/param.h>

#include "base/log.h"
#include "base/number.h"
#include "cmd/sbx-runtime/command.h"
#include "kernel/fds.h"
#include "protocol/advice.h"

struct options {
	const char *bundle, *preserve_fds;
	struct attachment attachment;
	bool keep, no_pivot, no_new_keyring, no_subreaper;
};

/* clang-format off */
static const struct flag flags[] = {
	FLAG(options, attachment.detach, "detach", 'd', NULL, "return once it runs"),
	FLAG(options, keep, "keep", 0, NULL, "do not delete it when it ends"),
	FLAG(options, no_subreaper, "no-subreaper", 0, NULL, "ignored; accepted for compatibility with runc"),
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

enum { RUN_ONLY_FLAGS = 3 }; /* the first entries of `flags`, which `create` skips */

/* Returns the address of the service manager that waits for readiness, or NULL. */
static const char *notify_socket(void)
{
	const char *address = getenv("NOTIFY_SOCKET");
	return address && *address ? address : NULL;
}

/* Takes the descriptors of socket activation, if they are meant for this process. */
static int read_listen_fds(struct plan_options *options, struct error *err)
{
	uint64_t pid = 0, count = 0;

	if (number_parse(getenv("LISTEN_PID") ?: "", INT_MAX, &pid, &(struct error){ 0 }) < 0 ||
	    pid != (uint64_t)getpid())
		return 0;
	if (number_parse(getenv("LISTEN_FDS") ?: "0", INT_MAX / 4, &count, err) < 0)
		return error_wrap(err, "LISTEN_FDS");
	options->listen_fds = (int)count;
	options->listen_names = getenv("LISTEN_FDNAMES");
	if (fds_check_preserved(options->listen_fds + options->preserved_fds, err) == 0)
		return 0;
	return error_set(err, EBADF, "LISTEN_FDS is %d, but descriptors 3 to %d are not all open",
			 options->listen_fds, 2 + options->listen_fds + options->preserved_fds);
}

static int read_bundle(const struct invocation *call, struct preparation *prep, struct error *err)
{
	const struct options *options = call->options;

	prep->options.no_pivot = options->no_pivot;
	prep->options.no_new_keyring = options->no_new_keyring;
	TRY(options_preserved_fds(options->preserve_fds, &prep->options.preserved_fds, err));
	TRY(read_listen_fds(&prep->options, err));
	return prepare_read(call->rt, options->bundle, prep, err);
}

static int create(struct invocation *call, struct error *err)
{
	AUTO_PREPARATION struct preparation prep = { .options.separate_start = true };
	AUTO_HANDLE struct container_handle h = HANDLE_INIT;
	const struct options *options = call->options;

	TRY(read_bundle(call, &prep, err));
	h.prep = &prep;
	h.notify_socket = notify_socket();
	h.attachment = options->attachment;
	h.attachment.detach = true;
	TRY(handle_create(&h, call->rt, call->operands.items[0], err));
	return handle_detach(&h, err);
}

static int start(struct invocation *call, struct error *err)
{
	AUTO_CONTAINER struct container c = CONTAINER_INIT;

	TRY(container_open(call->rt, call->operands.items[0], CONTAINER_CHANGE, &c, err));
	return container_start(&c, notify_socket(), err);
}

int run_to_end(struct container_handle *h, struct error *err)
{
	struct outcome outcome = { .result = RESULT_INIT };

	if (h->attachment.detach)
		return 0;
	TRY(handle_wait(h, &outcome, err));
	TRY(handle_destroy(h, err));
	advice_log(&outcome.result.traffic);

	const struct ending *ending = output_ending(&outcome.result);
	if (ending)
		log_write(LOG_WARNING, "%s was killed at its %s", h->container.id,
			  output_ending_text(h->container.rt->arena, ending,
					     container_limit(&h->container, ending->kind)));
	return outcome.status;
}

static int run(struct invocation *call, struct error *err)
{
	AUTO_PREPARATION struct preparation prep = { 0 };
	AUTO_HANDLE struct container_handle h = HANDLE_INIT;
	const struct options *options = call->options;

	TRY(read_bundle(call, &prep, err));
	h.prep = &prep;
	h.notify_socket = notify_socket();
	h.attachment = options->attachment;
	h.attachment.relay_signals = !h.attachment.detach;
	h.keep = options->keep;
	TRY(handle_create(&h, call->rt, call->operands.items[0], err));
	TRY(handle_start(&h, err));
	return run_to_end(&h, err);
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
