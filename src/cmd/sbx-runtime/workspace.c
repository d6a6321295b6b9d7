/* The command `workspace`, and those of its subcommands that concern a workspace as a whole. */
#include "cmd/sbx-runtime/workspace.h"

#include <signal.h>

#include "base/log.h"
#include "base/text.h"
#include "cmd/sbx-runtime/sandbox_flags.h"
#include "workspace/workspace.h"

struct options {
	struct sandbox_options sandbox;
	string_list publish;
	bool json;
};

static int start(struct invocation *call, struct error *err)
{
	const struct options *options = call->options;
	struct workspace_config config = { call->operands.items[0], options->sandbox,
					   options->publish };
	struct description description = { 0 };

	if (workspace_start(call->rt, &config, err) < 0)
		return sandbox_explain_failure(call, err);
	if (!options->json)
		return 0;
	TRY(description_load(call->rt, config.name, &description, err));

	struct json_writer *out = json_begin(JSON_COMPACT);
	json_open_object(out, NULL);
	description_put(out, &description);
	json_close_object(out);
	output_json(call->rt->arena, out);
	return 0;
}

static void print_table(struct arena *arena, const descriptions *found)
{
	static const char *const titles[] = { "NAME", "STATE", "CREATED", "PUBLISHED" };
	string_list cells = { 0 };

	ARRAY_EACH(title, titles)
		*LIST_PUSH(arena, &cells) = *title;
	LIST_EACH(description, *found) {
		string_list ports = { 0 };

		LIST_EACH(port, description->published)
			*LIST_PUSH(arena, &ports) = arena_printf(
				arena, strchr(port->address, ':') ? "[%s]:%u:%u" : "%s:%u:%u",
				port->address, port->host_port, port->port);
		*LIST_PUSH(arena, &cells) = description->name;
		*LIST_PUSH(arena, &cells) =
			named_value_name(workspace_state_names, description->state);
		*LIST_PUSH(arena, &cells) = description->created;
		*LIST_PUSH(arena, &cells) = text_join(arena, ports.items, ports.count, " ");
	}
	output_table(arena, &cells, COUNT_OF(titles));
}

static int list(struct invocation *call, struct error *err)
{
	const struct options *options = call->options;
	descriptions found = { 0 };

	TRY(description_list(call->rt, &found, err));
	if (!options->json) {
		print_table(call->rt->arena, &found);
		return 0;
	}

	struct json_writer *out = json_begin(JSON_PRETTY);
	description_put_list(out, NULL, &found);
	output_json(call->rt->arena, out);
	return 0;
}

static int status(struct invocation *call, struct error *err)
{
	struct call_args args = workspace_args(call, "status");
	AUTO_ANSWER(reply);

	TRY(workspace_ask(call->rt, &args, &reply, err));
	fputs(reply.body.data, stdout);
	return 0;
}

static int pause_workspace(struct invocation *call, struct error *err)
{
	struct call_args args = workspace_args(call, "pause");
	return workspace_tell(call, &args, err);
}

static int resume_workspace(struct invocation *call, struct error *err)
{
	struct call_args args = workspace_args(call, "resume");
	return workspace_tell(call, &args, err);
}

static int network(struct invocation *call, struct error *err)
{
	const struct options *options = call->options;
	struct call_args args = workspace_args(call, "network");

	args.allow = options->sandbox.allow;
	args.deny = options->sandbox.deny;
	args.allow_read = options->sandbox.allow_read;
	args.secrets = options->sandbox.secrets;
	return workspace_tell(call, &args, err);
}

/* Goes on after a failure, so that one wrong name does not keep the others running. */
static int stop(struct invocation *call, struct error *err)
{
	int status = 0;

	signal(SIGPIPE, SIG_IGN);
	LIST_EACH(name, call->operands) {
		if (workspace_stop(call->rt, *name, err) < 0) {
			log_write(LOG_ERROR, "%s", err->text);
			status = 1;
		}
	}
	return status;
}

/* clang-format off */
static const struct flag start_flags[] = {
	FLAG(options, json, "json", 0, NULL, "print its description as JSON"),
	FLAG(options, publish, "publish", 'p', "[ADDRESS:]HOSTPORT:PORT",
	     "lead a port of the host inside (default address: 127.0.0.1)"),
	LIMIT(LIMIT_IDLE_TIMEOUT, "idle-timeout", "SECONDS", "end it after this with no client (default 1h)"),
	SANDBOX_FLAGS,
	LIMIT(LIMIT_TIMEOUT, "timeout", "SECONDS", "wall-clock time (default: none)"),
	LIMIT(LIMIT_OUTPUT, "max-output", "SIZE", "bytes on each stream of each command"),
	LIMIT(LIMIT_DISK, "disk", "SIZE", "space for files (default 4GiB)"),
	{ 0 },
};

static const struct flag network_flags[] = {
	FLAG(options, sandbox.allow, "allow", 0, "DESTINATION", "a host, *.domain or range to reach"),
	FLAG(options, sandbox.allow_read, "allow-read", 0, "DESTINATION", "the same, for GET and HEAD only"),
	FLAG(options, sandbox.secrets, "secret", 0, "NAME@HOST", "a secret that the workspace keeps"),
	FLAG(options, sandbox.deny, "deny", 0, "DESTINATION", "an exception to --allow"),
	{ 0 },
};
/* clang-format on */

static const struct flag list_flags[] = {
	FLAG(options, json, "json", 0, NULL, "list them as JSON"),
	{ 0 },
};

static const struct flag status_flags[] = {
	FLAG(options, json, "json", 0, NULL, "accepted, since the status is always JSON"),
	{ 0 },
};

#define ONE_NAME .options_size = sizeof(struct options), .min_operands = 1, .max_operands = 1

static const struct command start_command = {
	"workspace start",
	"NAME",
	"Start a workspace, and return when it is ready",
	.details = "It is a sandbox as `sandbox` makes one, and lasts until `workspace stop`.",
	.flags = start_flags,
	ONE_NAME,
	.enters = true,
	.failure_status = NO_SANDBOX,
	.run = start,
};

static const struct command list_command = {
	"workspace list",
	"",
	"List the workspaces",
	.flags = list_flags,
	.options_size = sizeof(struct options),
	.run = list,
};

static const struct command status_command = {
	"workspace status",
	"NAME",
	"Print what a workspace uses and has been refused, as JSON",
	.flags = status_flags,
	ONE_NAME,
	.run = status,
};

static const struct command pause_command = {
	"workspace pause",      "NAME", "Freeze all of a workspace's processes", ONE_NAME,
	.run = pause_workspace,
};

static const struct command resume_command = {
	"workspace resume",      "NAME", "Let a paused workspace go on", ONE_NAME,
	.run = resume_workspace,
};

static const struct command network_command = {
	"workspace network",
	"NAME",
	"Replace a workspace's network rules",
	.details = "The profile's rules stay, and all others go unless they are given again.\n"
		   "Open connections that the new rules refuse are reset.",
	.flags = network_flags,
	ONE_NAME,
	.run = network,
};

static const struct command stop_command = {
	"workspace stop",
	"NAME...",
	"Kill a workspace's processes, and throw its files away",
	.min_operands = 1,
	.max_operands = ANY_NUMBER,
	.run = stop,
};

/* clang-format off */
static const struct command *const subcommands[] = {
	&start_command,
	&workspace_exec_command,
	&workspace_cell_command,
	&workspace_cp_command,
	&workspace_ps_command,
	&workspace_logs_command,
	&workspace_attach_command,
	&workspace_kill_command,
	&workspace_diff_command,
	&workspace_apply_command,
	&workspace_save_command,
	&workspace_fork_command,
	&list_command,
	&status_command,
	&pause_command,
	&resume_command,
	&network_command,
	&stop_command,
	NULL,
};
/* clang-format on */

const struct command command_workspace = {
	"workspace",
	"COMMAND ...",
	"Work in a sandbox that lasts from one command to the next",
	.max_operands = ANY_NUMBER,
	.ends_at_operand = true,
	.subcommands = subcommands,
};
