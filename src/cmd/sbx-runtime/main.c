/* The global options, and finding the command. */
#include <malloc.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/log.h"
#include "base/text.h"
#include "cmd/sbx-runtime/command.h"
#include "kernel/fds.h"
#include "kernel/selfseal.h"
#include "seccomp/bundle.h"

#define NAME "sbx-runtime"

static const struct command *const commands[] = {
	&command_sandbox, &command_workspace, &command_batch,      &command_serve,
	&command_image,   &command_snapshot,  &command_report,     &command_explain,
	&command_doctor,  &command_create,    &command_start,      &command_run,
	&command_exec,    &command_kill,      &command_delete,     &command_pause,
	&command_resume,  &command_update,    &command_state,      &command_list,
	&command_ps,      &command_events,    &command_checkpoint, &command_restore,
	&command_spec,    &command_features,  &command_gc,         NULL,
};

struct globals {
	struct runtime rt;
	struct log_options log;
	const char *log_format, *rootless;
	bool version;
};

/* clang-format off */
static const struct flag global_flags[] = {
	FLAG(globals, rt.profile_name, "profile", 0, "NAME", "strict, build, oci, or one of the policy's"),
	FLAG(globals, rt.policy_path, "policy", 0, "FILE", "default: /etc/sbx-runtime/policy.json"),
	FLAG(globals, rt.root, "root", 0, "DIR", "where state is kept (default: " RUNTIME_SYSTEM_ROOT ")"),
	FLAG(globals, log.path, "log", 0, "FILE", "append messages here"),
	FLAG(globals, log_format, "log-format", 0, "text|json", "the form of those messages"),
	FLAG(globals, log.debug, "debug", 0, NULL, "log more, such as what the profile changed"),
	FLAG(globals, rt.systemd_cgroup, "systemd-cgroup", 0, NULL, "create cgroups as systemd scopes"),
	FLAG(globals, rootless, "rootless", 0, "auto|true|false", "whether to do without root"),
	FLAG(globals, version, "version", 'v', NULL, "print the version"),
	{ 0 },
};
/* clang-format on */

static const struct command top = {
	.flags = global_flags,
	.max_operands = ANY_NUMBER,
	.ends_at_operand = true,
};

/* Returns the last word of a command's name, which is the one that selects it. */
static const char *own_name(const struct command *command)
{
	const char *blank = strchr(command->name, ' ');
	return blank ? blank + 1 : command->name;
}

static void print_commands(const struct command *const *list)
{
	printf("\nCommands:\n");
	for (; *list; list++)
		printf("  %-10s %s\n", own_name(*list), (*list)->summary);
}

static int print_overview(void)
{
	printf("Usage: " NAME " [OPTIONS] COMMAND ...\n\n"
	       "An OCI runtime that hardens every container, for code that nobody has reviewed.\n");
	print_commands(commands);
	options_print(global_flags);
	printf("\nEach command has its own --help.\n");
	return 0;
}

static int print_help(const struct command *command)
{
	printf("Usage: " NAME " %s [OPTIONS] %s\n\n%s.\n", command->name, command->operands,
	       command->summary);
	if (command->details)
		printf("\n%s\n", command->details);
	if (command->subcommands)
		print_commands(command->subcommands);
	options_print(command->flags);
	return 0;
}

/* Docker reads the first line as "NAME version V". */
static int print_version(struct arena *arena)
{
	printf(NAME " version " PACKAGE_VERSION "\nspec: " OCI_VERSION "\nlibseccomp: %s\n",
	       filter_library_version(arena));
	return 0;
}

/* Formats a log line with the keys that engines read from runc's log. */
static const char *format_log_as_json(struct arena *arena, const char *level, const char *message,
				      const char *time)
{
	struct json_writer *out = json_begin(JSON_COMPACT);

	json_open_object(out, NULL);
	json_put_string(out, "level", level);
	json_put_string(out, "msg", message);
	json_put_string(out, "time", time);
	json_close_object(out);
	return json_finish(out, arena);
}

static int apply_globals(struct globals *g, const char *called, struct error *err)
{
	if (g->log_format && !text_has_word("text json", g->log_format))
		return error_set(err, EINVAL, "--log-format: expected text or json");
	g->log.format = text_equal(g->log_format, "json") ? format_log_as_json : NULL;
	TRY(log_configure(&g->log, err));

	if (g->rootless && !text_has_word("auto true false", g->rootless))
		return error_set(err, EINVAL, "--rootless: expected auto, true or false");
	if (!g->rootless || text_equal(g->rootless, "auto"))
		g->rt.rootless = geteuid() != 0 || namespace_in_user();
	else
		g->rt.rootless = text_equal(g->rootless, "true");

	/* The name sbx-runtime-PROFILE selects a profile, for engines that pass no flags. */
	if (!g->rt.profile_name && text_starts(called, NAME "-"))
		g->rt.profile_name = called + strlen(NAME "-");
	runtime_locate(&g->rt);
	return 0;
}

/*
 * Returns the command that **words names, or NULL.  If the next word names one of its subcommands,
 * returns that instead, and advances *words to it.
 */
static const struct command *find_command(const struct command *const *list, const char ***words)
{
	for (; *list; list++) {
		if (!text_equal(own_name(*list), **words))
			continue;
		const char **rest = *words + 1;
		const struct command *inner =
			(*list)->subcommands ? find_command((*list)->subcommands, &rest) : NULL;
		if (inner)
			*words = rest;
		return inner ?: *list;
	}
	return NULL;
}

/* Returns whether an error is about an unknown option of that name, with or without a value. */
static bool names_option(struct arena *arena, const char *text, const char *name)
{
	const char *wording = arena_printf(arena, "unknown option --%s", name);
	const char *found = strstr(text, wording);

	return found && (found[strlen(wording)] == '=' || found[strlen(wording)] == '\0');
}

static int run_command(const struct command *command, char **argv, char **words,
		       struct invocation *call, struct error *err)
{
	call->options = arena_alloc(call->rt->arena, 1, command->options_size);
	int parsed =
		options_parse(call->rt->arena, command, words, call->options, &call->operands, err);
	if (parsed == OPTIONS_HELP)
		return print_help(command);
	if (parsed < 0) {
		error_wrap(err, "%s", command->name);
		for (const struct flag *flag = global_flags; flag->name; flag++)
			if (names_option(call->rt->arena, err->text, flag->name))
				return error_add(err, "--%s goes before the command", flag->name);
		return error_add(err, "see " NAME " %s --help", command->name);
	}

	if (command->subcommands && !call->operands.count)
		return print_help(command);
	if (command->subcommands)
		return error_set(err, EINVAL,
				 "unknown command \"%s %.64s\"; see " NAME " %s --help",
				 command->name, call->operands.items[0], command->name);

	TRY(userns_obtain(call->rt, command, argv, err));
	if (command->enters) {
		TRY(selfseal(argv, err));
		prctl(PR_SET_NAME, NAME, 0, 0, 0); /* selfseal() has left a descriptor's name */
	}
	return command->run(call, err);
}

static int dispatch(char **argv, struct globals *g, struct invocation *call, struct error *err)
{
	string_list words = { 0 };

	TRY(fds_open_closed_streams(err));
	int parsed = options_parse(g->rt.arena, &top, argv, g, &words, err);
	if (parsed < 0)
		return error_add(err, "see " NAME " --help");
	if (g->version)
		return print_version(g->rt.arena);
	if (parsed == OPTIONS_HELP || !words.count)
		return print_overview();

	bool helping = text_equal(words.items[0], "help");
	const char **own_words = words.items + helping;
	const struct command *command = find_command(commands, &own_words);
	if (helping)
		return command ? print_help(command) : print_overview();
	if (command && command->failure_status)
		call->failure_status = command->failure_status;
	TRY(apply_globals(g, basename(argv[0]), err));
	if (!command)
		return error_set(err, EINVAL, "unknown command \"%.64s\"; see " NAME " --help",
				 words.items[0]);
	return run_command(command, argv, (char **)own_words, call, err);
}

int main(int argc, char **argv)
{
	static struct arena arena; /* never freed: that would fault in a page of each block */
	struct globals g = { .rt.arena = &arena };
	struct invocation call = { .rt = &g.rt, .failure_status = 1 };
	struct error err = { 0 };

	if (argc < 1)
		return 1;
	/* With the default, the heap shrinks and grows many times in a launch. */
	mallopt(M_TRIM_THRESHOLD, 4 << 20);
	signal(SIGCHLD, SIG_DFL); /* if ignored, children could not be waited for */

	int status = dispatch(argv, &g, &call, &err);
	if (status >= 0 && (fflush(stdout) != 0 || ferror(stdout)))
		status = error_sys(&err, "write to standard output");
	if (status >= 0)
		return status;
	if (err.kind == ERROR_NO_DELEGATION)
		error_add(&err,
			  "to run without limits, set memory, cpus and pids to \"none\" in the "
			  "profile's \"limits\"");
	log_write(LOG_ERROR, "%s", err.text);
	return call.failure_status;
}
