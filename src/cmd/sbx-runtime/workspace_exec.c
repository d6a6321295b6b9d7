/* The subcommands of `workspace` that start a command, or deal with one that is running. */
#include <inttypes.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "base/number.h"
#include "base/poll.h"
#include "base/text.h"
#include "cmd/sbx-runtime/sandbox_flags.h"
#include "cmd/sbx-runtime/workspace.h"
#include "kernel/process.h"
#include "kernel/relay.h"
#include "workspace/listing.h"

struct options {
	struct typed_limits limits;
	const char *user, *workdir;
	string_list env;
	bool json, background, tty, no_stdin, follow;
};

/* A call whose command has the caller's streams. */
struct session {
	const struct invocation *call;
	int fd;
	struct started_notice started;
	const struct capture *capture; /* or NULL */
	bool sends_input;
	bool controls; /* the caller's signals go to the command */
	int feeder_pidfd, signal_fd;
	bool is_raw;
	struct termios modes; /* of the caller's terminal, to restore */
};

static struct terminal_size *callers_terminal(struct arena *arena)
{
	struct terminal_size *size = ARENA_NEW(arena, struct terminal_size);
	struct winsize window = { 0 };

	for (int fd = 0; fd <= STDERR_FILENO && !window.ws_row; fd++)
		ioctl(fd, TIOCGWINSZ, &window);
	*size = (struct terminal_size){ window.ws_row ?: 24, window.ws_col ?: 80 };
	return size;
}

static bool stdin_is_null(void)
{
	struct stat st;

	return fstat(STDIN_FILENO, &st) == 0 && S_ISCHR(st.st_mode) && st.st_rdev == makedev(1, 3);
}

/* A child sends stdin, so that a command that reads slowly never holds up its own output. */
static int start_feeder(struct session *s, struct error *err)
{
	pid_t pid = process_fork(0, -1 /* cgroup_fd */, &s->feeder_pidfd, err);
	if (pid)
		return pid;

	prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0);
	signal(SIGTTIN, SIG_IGN); /* in the background, reading the terminal then fails */
	if (workspace_send_input(s->fd, STDIN_FILENO, err) < 0 && err->code != ESTALE)
		frame_write(s->fd, MESSAGE_DATA, 0, "", 0, err);
	_exit(0);
}

static int on_started(struct session *s, struct error *err)
{
	sigset_t relayed;

	if (s->controls) {
		sigemptyset(&relayed);
		for (const int *signal = (int[]){ SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1,
						  SIGUSR2, SIGWINCH, 0 };
		     *signal; signal++)
			sigaddset(&relayed, *signal);
		sigprocmask(SIG_BLOCK, &relayed, NULL);
		s->signal_fd = signalfd(-1, &relayed, SFD_CLOEXEC);
	}
	s->is_raw = s->sends_input && s->started.has_terminal && relay_make_raw(&s->modes);
	return s->sends_input ? start_feeder(s, err) : 0;
}

/* The command may have ended already, so a failure means nothing. */
static void relay_signal(const struct session *s)
{
	int signal = relay_read_signal(s->signal_fd, -1 /* console_fd */);
	bool resizes = signal == SIGWINCH && s->started.has_terminal;
	struct call_args args = workspace_args(s->call, resizes ? "resize" : "signal");

	args.process = s->started.process;
	args.signal = (uint32_t)signal;
	args.terminal = resizes ? callers_terminal(s->call->rt->arena) : NULL;
	workspace_tell(s->call, &args, &(struct error){ 0 });
}

static int receive_started(struct session *s, struct answer *answer, struct error *err)
{
	TRY(workspace_receive(s->fd, answer, err));
	return answer_decode(s->call->rt->arena, answer, &started_notice_schema, &s->started, err);
}

/* Relays the streams and signals, and leaves the reply in `answer`. */
static int relay(struct session *s, struct answer *answer, struct error *err)
{
	TRY(receive_started(s, answer, err));
	TRY(on_started(s, err));
	while (answer->type != MESSAGE_REPLY) {
		struct pollfd fds[] = { { s->fd, POLLIN }, { s->signal_fd, POLLIN } };

		poll_until(fds, COUNT_OF(fds), 0 /* no deadline */);
		if (fds[1].revents)
			relay_signal(s);
		if (!fds[0].revents)
			continue;
		TRY(workspace_receive(s->fd, answer, err));
		if (answer->type == MESSAGE_DATA)
			TRY(workspace_write_output(answer, s->capture, err));
		else if (answer->type == MESSAGE_NOTICE)
			log_write(LOG_WARNING,
				  "some output is missing, since only the last 1MiB is kept");
	}
	return 0;
}

static void session_close(struct session *s)
{
	struct error ignored;

	if (s->feeder_pidfd >= 0 && process_signal(s->feeder_pidfd, SIGKILL, &ignored) == 0)
		process_reap(s->feeder_pidfd, &ignored);
	if (s->is_raw)
		tcsetattr(STDIN_FILENO, TCSADRAIN, &s->modes);
	s->is_raw = false;
	fd_drop(&s->feeder_pidfd);
	fd_drop(&s->signal_fd);
	fd_drop(&s->fd);
}

#define AUTO_SESSION(name, invocation)                                                      \
	__attribute__((cleanup(session_close))) struct session name = { invocation, -1,     \
									.feeder_pidfd = -1, \
									.signal_fd = -1 }

static int describe_command(const struct invocation *call, struct call_args *args,
			    struct error *err)
{
	const struct options *options = call->options;
	struct arena *arena = call->rt->arena;
	string_list env = { 0 };
	bool on_terminal = isatty(STDIN_FILENO) && isatty(STDOUT_FILENO) && isatty(STDERR_FILENO);

	*args = workspace_args(call, "exec");
	args->args = (string_list){ call->operands.items + 1, call->operands.count - 1 };
	args->user = options->user;
	args->workdir = options->workdir;
	args->background = options->background;
	args->keeps_stdin = !options->no_stdin && (options->background || !stdin_is_null());
	if (options->tty ||
	    (on_terminal && !options->json && !options->background && !options->no_stdin)) {
		args->terminal = callers_terminal(arena);
		*LIST_PUSH(arena, &env) = "TERM";
	}
	LIST_EACH(variable, options->env)
		*LIST_PUSH(arena, &env) = *variable;
	args->env = workspace_variables(arena, &env);
	return workspace_read_limits(&options->limits, args, err);
}

static int run_command(struct invocation *call, struct session *s, struct answer *answer,
		       struct error *err)
{
	const struct options *options = call->options;
	struct call_args args;

	TRY(describe_command(call, &args, err));
	TRY(s->fd = workspace_call(call->rt, &args, err));
	s->controls = true;
	s->sends_input = args.keeps_stdin;
	int result = options->background ? receive_started(s, answer, err) : relay(s, answer, err);
	session_close(s);
	return result < 0 ? sandbox_explain_failure(call, err) : 0;
}

static int exec(struct invocation *call, struct error *err)
{
	const struct options *options = call->options;
	struct arena *arena = call->rt->arena;
	AUTO_SESSION(s, call);
	AUTO_CAPTURE(capture);
	AUTO_ANSWER(answer);

	if (options->json)
		TRY(capture_open(&capture, err));
	s.capture = options->json ? &capture : NULL;
	int result = run_command(call, &s, &answer, err);
	if (!options->json) {
		TRY(result);
		if (!options->background)
			return workspace_exit_status(arena, &answer, "the command was killed", err);
		return printf("%" PRIu64 "\n", s.started.process) < 0;
	}

	if (result < 0)
		return workspace_print_failure(call, &capture, err);
	if (options->background)
		return fputs(answer.body.data, stdout) < 0;

	struct json_writer *out = json_begin(JSON_COMPACT);
	json_open_object(out, NULL);
	result_put_output(out, capture.fds);
	workspace_print_merged(arena, out, &answer);
	return 0;
}

/* Returns the arguments of a call about the process that the second operand names. */
static int about_process(const struct invocation *call, const char *op, struct call_args *args,
			 struct error *err)
{
	*args = workspace_args(call, op);
	if (number_parse(call->operands.items[1], INT64_MAX, &args->process, err) < 0 ||
	    !args->process)
		return error_set(err, EINVAL,
				 "expected a process's ID, as `workspace ps` shows it");
	return 0;
}

static int watch(struct invocation *call, bool controls, struct error *err)
{
	const struct options *options = call->options;
	struct call_args args;
	AUTO_SESSION(s, call);
	AUTO_ANSWER(answer);

	TRY(about_process(call, "attach", &args, err));
	args.follow = controls || options->follow;
	TRY(s.fd = workspace_call(call->rt, &args, err));
	s.controls = controls;
	s.sends_input = controls && !stdin_is_null();
	TRY(relay(&s, &answer, err));
	session_close(&s);
	return controls ? workspace_exit_status(call->rt->arena, &answer, "the command was killed",
						err) :
			  0;
}

static int logs(struct invocation *call, struct error *err)
{
	return watch(call, false /* controls */, err);
}

static int attach(struct invocation *call, struct error *err)
{
	return watch(call, true /* controls */, err);
}

static int kill_process(struct invocation *call, struct error *err)
{
	struct call_args args;
	int signal = SIGKILL;

	TRY(about_process(call, "signal", &args, err));
	if (call->operands.count > 2)
		TRY(signal_parse(call->operands.items[2], &signal, err));
	args.signal = (uint32_t)signal;
	args.all = true;
	return workspace_tell(call, &args, err);
}

static int ps(struct invocation *call, struct error *err)
{
	static const char *const titles[] = { "ID", "PID", "STATE", "COMMAND" };
	const struct options *options = call->options;
	struct call_args args = workspace_args(call, "processes");
	struct arena *arena = call->rt->arena;
	struct listings found = { 0 };
	string_list cells = { 0 };
	AUTO_ANSWER(reply);

	TRY(workspace_ask(call->rt, &args, &reply, err));
	TRY(answer_decode(arena, &reply, &listings_schema, &found, err));
	if (options->json) {
		struct json_writer *out = json_begin(JSON_PRETTY);

		json_open_array(out, NULL);
		LIST_EACH(listing, found.processes)
			schema_encode(out, NULL, &listing_schema, listing);
		json_close_array(out);

		const char *text = json_finish(out, arena);
		return fputs(text_valid(arena, text, &(size_t){ strlen(text) }), stdout) < 0;
	}

	ARRAY_EACH(title, titles)
		*LIST_PUSH(arena, &cells) = *title;
	LIST_EACH(listing, found.processes) {
		*LIST_PUSH(arena, &cells) = arena_printf(arena, "%" PRIu64, listing->process);
		*LIST_PUSH(arena, &cells) = arena_printf(arena, "%d", listing->pid);
		*LIST_PUSH(arena, &cells) =
			listing->running ?
				"running" :
				arena_printf(arena, "exited %" PRId64, listing->exit_code.value);
		*LIST_PUSH(arena, &cells) =
			text_join(arena, listing->args.items, listing->args.count, " ");
	}
	output_table(arena, &cells, COUNT_OF(titles));
	return 0;
}

/* clang-format off */
static const struct flag exec_flags[] = {
	FLAG(options, json, "json", 0, NULL, "print the output and the verdict as JSON"),
	FLAG(options, background, "background", 'd', NULL, "print the command's ID, and let it run on"),
	FLAG(options, user, "user", 'u', "USER[:GROUP]", "who runs the command"),
	FLAG(options, workdir, "workdir", 'w', "DIR", "the working directory"),
	FLAG(options, env, "env", 'e', "NAME[=VALUE]", "set a variable, or pass yours on"),
	FLAG(options, tty, "tty", 't', NULL, "give it a terminal, even if you have none"),
	FLAG(options, no_stdin, "no-stdin", 'n', NULL, "give it an empty stdin, and leave yours unread"),
	FLAG(options, limits.timeout, "timeout", 0, "SECONDS", "kill it and all that it started, after this"),
	FLAG(options, limits.cpu_time, "cpu-time", 0, "SECONDS", "the same, after they use this much CPU time"),
	FLAG(options, limits.memory, "memory", 0, "SIZE", "a memory limit of its own"),
	FLAG(options, limits.max_output, "max-output", 0, "SIZE", "bytes on each stream (default 10MiB)"),
	{ 0 },
};
/* clang-format on */

const struct command workspace_exec_command = {
	"workspace exec",
	"NAME [--] COMMAND...",
	"Run a command in a workspace",
	.details = "It returns when the command exits, and what that has left running lives on.\n"
		   "The streams, the exit status and the JSON are as for `sandbox`.",
	.flags = exec_flags,
	.options_size = sizeof(struct options),
	.min_operands = 2,
	.max_operands = ANY_NUMBER,
	.ends_at_operand = true,
	.names_first = true,
	.failure_status = NO_SANDBOX,
	.run = exec,
};

const struct command workspace_ps_command = {
	"workspace ps",
	"NAME",
	"List a workspace's commands",
	.flags = (const struct flag[]){ FLAG(options, json, "json", 0, NULL, "list them as JSON"),
					{ 0 } },
	.options_size = sizeof(struct options),
	.min_operands = 1,
	.max_operands = 1,
	.run = ps,
};

const struct command workspace_logs_command = {
	"workspace logs",
	"NAME ID",
	"Print the last 1MiB of a command's stdout and stderr",
	.flags =
		(const struct flag[]){
			FLAG(options, follow, "follow", 'f', NULL, "go on until it exits"), { 0 } },
	.options_size = sizeof(struct options),
	.min_operands = 2,
	.max_operands = 2,
	.run = logs,
};

const struct command workspace_attach_command = {
	"workspace attach",
	"NAME ID",
	"Connect your streams and signals to a command, and wait for its exit",
	.options_size = sizeof(struct options),
	.min_operands = 2,
	.max_operands = 2,
	.failure_status = NO_SANDBOX,
	.run = attach,
};

const struct command workspace_kill_command = {
	"workspace kill",
	"NAME ID [SIGNAL]",
	"Send SIGKILL, or another signal, to a command and all that it started",
	.min_operands = 2,
	.max_operands = 3,
	.run = kill_process,
};
