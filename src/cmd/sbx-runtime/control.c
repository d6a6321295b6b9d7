/* The commands `kill`, `delete`, `pause` and `resume`. */
#include <signal.h>

#include "base/number.h"
#include "base/text.h"
#include "cmd/sbx-runtime/command.h"

struct options {
	bool all, force;
};

int signal_parse(const char *text, int *signal, struct error *err)
{
	const char *name = strncasecmp(text, "SIG", 3) == 0 ? text + 3 : text;
	uint64_t number = 0;

	name = strcasecmp(name, "IO") == 0 ? "POLL" : name; /* libc has one name for each signal */
	name = strcasecmp(name, "RTMIN") == 0 ? "RTMIN+0" : name;
	for (*signal = 1; *signal < NSIG; (*signal)++)
		if (sigabbrev_np(*signal) && strcasecmp(name, sigabbrev_np(*signal)) == 0)
			return 0;
	if (strncasecmp(name, "RTMIN+", 6) == 0 &&
	    number_parse(name + 6, (uint64_t)(SIGRTMAX - SIGRTMIN), &number, err) == 0)
		number += (uint64_t)SIGRTMIN;
	else if (number_parse(text, NSIG - 1, &number, err) < 0)
		return error_set(err, EINVAL, "unknown signal \"%.64s\"", text);
	*signal = (int)number;
	return 0;
}

static int kill_container(struct invocation *call, struct error *err)
{
	AUTO_CONTAINER struct container c = CONTAINER_INIT;
	const struct options *options = call->options;
	int signal = SIGTERM;

	if (call->operands.count > 1)
		TRY(signal_parse(call->operands.items[1], &signal, err));

	/*
	 * Take the lock for --all: it freezes the cgroup briefly, which must not race with `pause`.
	 */
	bool freezes = options->all && signal != SIGKILL;
	TRY(container_open(call->rt, call->operands.items[0],
			   freezes ? CONTAINER_CHANGE : CONTAINER_READ, &c, err));
	return container_kill(&c, signal, options->all, err);
}

static int delete_container(struct invocation *call, struct error *err)
{
	const struct options *options = call->options;
	return container_delete(call->rt, call->operands.items[0], options->force, err);
}

static int freeze(const struct invocation *call, bool frozen, struct error *err)
{
	AUTO_CONTAINER struct container c = CONTAINER_INIT;

	TRY(container_open(call->rt, call->operands.items[0], CONTAINER_CHANGE, &c, err));
	return container_freeze(&c, frozen, err);
}

static int pause_container(struct invocation *call, struct error *err)
{
	return freeze(call, true, err);
}

static int resume_container(struct invocation *call, struct error *err)
{
	return freeze(call, false, err);
}

static const struct flag kill_flags[] = {
	FLAG(options, all, "all", 'a', NULL, "signal every process in it"),
	{ 0 },
};

static const struct flag delete_flags[] = {
	FLAG(options, force, "force", 'f', NULL, "kill it first; an unknown ID is no error"),
	{ 0 },
};

const struct command command_kill = {
	"kill",
	"ID [SIGNAL]",
	"Send a signal, by default TERM, to a container's first process",
	.flags = kill_flags,
	.options_size = sizeof(struct options),
	.min_operands = 1,
	.max_operands = 2,
	.run = kill_container,
};

const struct command command_delete = {
	"delete",
	"ID",
	"Remove a container that is not running, and all that was made for it",
	.flags = delete_flags,
	.options_size = sizeof(struct options),
	.min_operands = 1,
	.max_operands = 1,
	.run = delete_container,
};

const struct command command_pause = {
	"pause",
	"ID",
	"Freeze every process in a container",
	.min_operands = 1,
	.max_operands = 1,
	.run = pause_container,
};

const struct command command_resume = {
	"resume",
	"ID",
	"Thaw a paused container",
	.min_operands = 1,
	.max_operands = 1,
	.run = resume_container,
};
