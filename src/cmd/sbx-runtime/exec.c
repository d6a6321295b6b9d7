/* The command `exec`. */
#include <signal.h>

#include "base/log.h"
#include "base/number.h"
#include "base/text.h"
#include "cmd/sbx-runtime/command.h"
#include "container/exec.h"
#include "protocol/advice.h"
#include "sandbox/options.h"
#include "json/document.h"

enum { DEFAULT_JSON_OUTPUT = 10 << 20 }; /* bytes on each stream */

struct options {
	struct exec_request request;
	const char *file, *cwd, *user, *label, *apparmor, *preserve_fds;
	const char *timeout, *cpu_time, *memory, *max_output;
	string_list env, groups, caps;
	bool json, tty, no_new_privs;
};

/* clang-format off */
static const struct flag flags[] = {
	FLAG(options, file, "process", 'p', "FILE", "the process as JSON, in place of COMMAND"),
	FLAG(options, timeout, "timeout", 0, "SECONDS", "kill it and all that it started, after this"),
	FLAG(options, cpu_time, "cpu-time", 0, "SECONDS", "the same, after they use this much CPU time"),
	FLAG(options, memory, "memory", 0, "SIZE", "a memory limit of its own"),
	FLAG(options, max_output, "max-output", 0, "SIZE", "bytes on each stream (--json: 10MiB)"),
	FLAG(options, json, "json", 0, NULL, "print the output and the verdict as JSON"),
	FLAG(options, cwd, "cwd", 0, "DIR", "its working directory"),
	FLAG(options, env, "env", 'e', "NAME=VALUE", "set a variable; may be repeated"),
	FLAG(options, tty, "tty", 't', NULL, "give it a terminal"),
	FLAG(options, user, "user", 'u', "UID[:GID]", "run as this user"),
	FLAG(options, groups, "additional-gids", 'g', "GID", "add a group; may be repeated"),
	FLAG(options, caps, "cap", 'c', "NAME", "add a capability, if the profile allows it"),
	FLAG(options, no_new_privs, "no-new-privs", 0, NULL, "set no_new_privs"),
	FLAG(options, label, "process-label", 0, "LABEL", "its SELinux label"),
	FLAG(options, apparmor, "apparmor", 0, "PROFILE", "its AppArmor profile"),
	FLAG(options, request.attachment.detach, "detach", 'd', NULL, "return once it runs"),
	FLAG(options, request.attachment.console_socket, "console-socket", 0, "PATH",
	     "send the terminal's master to this socket"),
	FLAG(options, request.attachment.pidfd_socket, "pidfd-socket", 0, "PATH",
	     "send a pidfd of the process to this socket"),
	FLAG(options, request.attachment.pid_file, "pid-file", 0, "FILE", "write its pid here"),
	FLAG(options, preserve_fds, "preserve-fds", 0, "N", "pass on N more descriptors, from 3 up"),
	FLAG(options, request.sub_cgroup, "cgroup", 0, "PATH", "run in this cgroup below the container's"),
	FLAG(options, request.ignore_paused, "ignore-paused", 0, NULL, "wait in a paused container"),
	{ 0 },
};
/* clang-format on */

static int parse_id(const char *option, const char *text, uint32_t *id, struct error *err)
{
	uint64_t value = 0;

	if (number_parse(text, OCI_MAX_ID, &value, err) < 0)
		return error_wrap(err, "%s", option);
	*id = (uint32_t)value;
	return 0;
}

static int set_user(struct arena *arena, const struct options *options, struct oci_user *user,
		    struct error *err)
{
	if (options->user) {
		char *gid = arena_printf(arena, "%s", options->user);

		TRY(parse_id("--user", strsep(&gid, ":"), &user->uid, err));
		if (gid)
			TRY(parse_id("--user", gid, &user->gid, err));
	}
	LIST_EACH(group, options->groups)
		TRY(parse_id("--additional-gids", *group, LIST_PUSH(arena, &user->additional_gids),
			     err));
	return 0;
}

/*
 * Adds the capabilities of --cap.  They are not made inheritable, which would let a file's
 * inheritable set acquire them (CVE-2022-29162).
 */
static void add_caps(struct arena *arena, const string_list *names, struct oci_process *process)
{
	struct oci_capabilities *caps = ARENA_NEW(arena, struct oci_capabilities);

	if (process->capabilities)
		*caps = *process->capabilities;
	process->capabilities = caps;
	LIST_EACH(name, *names) {
		*LIST_PUSH(arena, &caps->bounding) = *name;
		*LIST_PUSH(arena, &caps->permitted) = *name;
		*LIST_PUSH(arena, &caps->effective) = *name;

		/* If the bundle made it inheritable, it can survive execve() for any user. */
		LIST_EACH(inheritable, caps->inheritable)
			if (strcasecmp(*inheritable, *name) == 0)
				*LIST_PUSH(arena, &caps->ambient) = *name;
	}
}

static int process_from_flags(const struct invocation *call, const struct container *c,
			      struct oci_process *process, struct error *err)
{
	const struct options *options = call->options;
	struct arena *arena = call->rt->arena;
	size_t first =
		call->operands.count > 1 && text_equal(call->operands.items[1], "--") ? 2 : 1;

	if (call->operands.count <= first || !c->record.config.process)
		return error_set(err, EINVAL, "expected a COMMAND after the ID, or --process");
	if (options->cwd && options->cwd[0] != '/')
		return error_set(err, EINVAL, "--cwd: expected an absolute path");

	*process = *c->record.config.process;
	process->args = (string_list){ call->operands.items + first, call->operands.count - first };
	process->terminal = options->tty;
	process->console_size = (struct oci_box){ 0 };
	process->cwd = options->cwd ?: process->cwd;
	process->selinux_label = options->label;
	process->apparmor_profile = options->apparmor;
	process->no_new_privileges = options->no_new_privs;
	LIST_EACH(variable, options->env) {
		if (oci_check_variable(variable))
			return error_set(err, EINVAL, "--env \"%.64s\": expected NAME=value",
					 *variable);
		*LIST_PUSH(arena, &process->env) = *variable;
	}
	add_caps(arena, &options->caps, process);
	return set_user(arena, options, &process->user, err);
}

static int read_limits(const struct options *options, struct run_limits *limits, struct error *err)
{
	const struct {
		const char *name, *text;
		enum limit kind;
		uint64_t *value;
	} rows[] = {
		{ "--timeout", options->timeout, LIMIT_EXEC_TIMEOUT, &limits->timeout_ms },
		{ "--cpu-time", options->cpu_time, LIMIT_EXEC_CPU_TIME, &limits->cpu_time_ms },
		{ "--memory", options->memory, LIMIT_EXEC_MEMORY, &limits->memory },
		{ "--max-output", options->max_output, LIMIT_EXEC_OUTPUT, &limits->output },
	};

	ARRAY_EACH(row, rows)
		if (row->text && limit_parse(row->kind, row->text, row->value, err) < 0)
			return error_wrap(err, "%s", row->name);
	return 0;
}

/* Completes the request from the options, and opens the container. */
static int prepare(const struct invocation *call, struct container *c, struct error *err)
{
	struct options *options = call->options;
	struct exec_request *request = &options->request;

	if (options->json && request->attachment.detach)
		return error_set(err, EINVAL, "--json waits for the result; leave --detach out");
	TRY(options_preserved_fds(options->preserve_fds, &request->preserved_fds, err));
	TRY(read_limits(options, &request->limits, err));
	if (options->file) {
		TRY(document_load(call->rt->arena, options->file, &oci_process_schema,
				  &request->process, err));
		request->process.terminal |= options->tty;
	}
	if (text_equal(request->sub_cgroup, "/") || text_equal(request->sub_cgroup, ""))
		request->sub_cgroup = NULL;
	else if (request->sub_cgroup)
		request->sub_cgroup += strspn(request->sub_cgroup, "/");
	request->attachment.relay_signals = !request->attachment.detach;
	request->wants_result = options->json;

	TRY(container_open(call->rt, call->operands.items[0], CONTAINER_CHANGE, c, err));
	/* Captured output is held in memory, so it gets a limit unless the profile has one. */
	if (options->json && !options->max_output &&
	    !c->record.profile.limits.of[LIMIT_EXEC_OUTPUT])
		request->limits.output = DEFAULT_JSON_OUTPUT;
	return options->file ? 0 : process_from_flags(call, c, &request->process, err);
}

static int run(const struct invocation *call, struct container *c, struct outcome *outcome,
	       struct error *err)
{
	AUTO_EXEC struct exec_handle exec = EXEC_INIT;
	struct exec_request *request = &((struct options *)call->options)->request;

	TRY(prepare(call, c, err));
	TRY(exec_start(c, request, &exec, err));
	return request->attachment.detach ? 0 : exec_wait(&exec, outcome, err);
}

static int run_for_json(const struct invocation *call, struct container *c, struct error *err)
{
	struct options *options = call->options;
	struct outcome outcome = { .result = RESULT_INIT };
	AUTO_CAPTURE(capture);

	options->request.attachment.capture_fds = capture.fds;
	bool failed = capture_open(&capture, err) < 0 || run(call, c, &outcome, err) < 0;
	options->request.attachment.capture_fds = NULL;

	struct json_writer *out = output_begin_result(call->rt->arena, &capture, &outcome.result,
						      failed ? err : NULL);
	json_close_object(out);
	output_json(call->rt->arena, out);
	return failed ? call->failure_status : 0;
}

/* Logs which limit has ended the exec. */
static void explain_ending(const struct container *c, const struct run_limits *limits,
			   const struct result *result, const struct ending *ending)
{
	struct arena *arena = c->rt->arena;
	const uint64_t own[VERDICTS] = {
		[VERDICT_TIMEOUT] = limits->timeout_ms,
		[VERDICT_CPU_LIMIT] = limits->cpu_time_ms,
		[VERDICT_MEMORY_LIMIT] = limits->memory,
		[VERDICT_OUTPUT_LIMIT] = limits->output,
	};

	if (result->container_limit)
		log_write(LOG_WARNING, "the command was killed at the container's %s",
			  output_ending_text(arena, ending, container_limit(c, ending->kind)));
	else
		log_write(LOG_WARNING, "the command was killed at its %s; raise it with --%s",
			  output_ending_text(arena, ending, own[ending->verdict]),
			  sandbox_option_name(ending->kind));
}

static int exec(struct invocation *call, struct error *err)
{
	AUTO_CONTAINER struct container c = CONTAINER_INIT;
	const struct options *options = call->options;
	struct outcome outcome = { .result = RESULT_INIT };

	if (options->json)
		return run_for_json(call, &c, err);
	TRY(run(call, &c, &outcome, err));
	advice_log(&outcome.result.traffic);

	const struct ending *ending = output_ending(&outcome.result);
	if (!ending)
		return outcome.status;
	explain_ending(&c, &options->request.limits, &outcome.result, ending);
	/* A program may exit with 0 before the monitor has seen that its output was too long. */
	return 128 + SIGKILL;
}

const struct command command_exec = {
	"exec",
	"ID [COMMAND...]",
	"Run another program in a container, under the same profile",
	.details =
		"The exit status is the program's, 128+N for signal N, or 255 if it did not start.\n"
		"With --json it is 0 whenever the program was run.",
	.flags = flags,
	.options_size = sizeof(struct options),
	.min_operands = 1,
	.max_operands = ANY_NUMBER,
	.ends_at_operand = true,
	.enters = true,
	.failure_status = 255,
	.run = exec,
};
