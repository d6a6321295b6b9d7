/* The command `sandbox`, which runs one command in a new sandbox. */

#include "sandbox/sandbox.h"
#include "base/cleanup.h"
#include "base/log.h"
#include "cmd/sbx-runtime/input.h"
#include "cmd/sbx-runtime/sandbox_flags.h"
#include "protocol/advice.h"
#include "storage/snapshot.h"

struct options {
	struct sandbox_options sandbox;
	const char *save;
	bool json;
};

/* clang-format off */
static const struct flag flags[] = {
	FLAG(options, json, "json", 0, NULL, "print the output and the verdict as JSON"),
	SANDBOX_FLAGS,
	FLAG(options, save, "save", 0, "NAME", "save a snapshot, if the command exits"),
	LIMIT(LIMIT_TIMEOUT, "timeout", "SECONDS", "wall-clock time (default 300)"),
	LIMIT(LIMIT_OUTPUT, "max-output", "SIZE", "bytes on each stream (default 10MiB)"),
	LIMIT(LIMIT_DISK, "disk", "SIZE", "space for files (default 256MiB; image: 4GiB)"),
	{ 0 },
};
/* clang-format on */

/* One run of the command, and what became of it. */
struct attempt {
	struct sandbox sandbox;
	struct outcome outcome;
	bool ended; /* the outcome is known, whatever fails afterwards */
	bool saved;
	string_list left_out; /* of the snapshot */
};

static int run_steps(const struct invocation *call, const int *capture_fds, struct attempt *attempt,
		     struct error *err)
{
	const struct options *options = call->options;
	const struct runtime *rt = call->rt;
	struct sandbox_options asked = options->sandbox;
	struct sandbox *sandbox = &attempt->sandbox;
	AUTO_INPUT struct input input = INPUT_INIT;

	if (options->save)
		TRY(snapshot_check(snapshot_dir(rt->arena, rt->rootless), options->save, err));
	TRY(input_open(rt, &input, err));
	asked.args = call->operands;
	asked.input_fd = input.fd < 0 ? NULL : &input.fd;
	asked.capture_fds = capture_fds;
	asked.relay_signals = true;
	asked.room_for_builds = true;

	TRY(sandbox_create(rt, &asked, sandbox, err));
	if (options->save)
		TRY(sandbox_check_save(sandbox, err));
	TRY(sandbox_start(sandbox, err));
	TRY(sandbox_wait(sandbox, &attempt->outcome, err));
	attempt->ended = true;
	TRY(sandbox_destroy(sandbox, err));

	/* A command that was killed may have left its files half written. */
	if (!options->save || attempt->outcome.result.verdict != VERDICT_EXITED)
		return 0;
	TRY(sandbox_save(sandbox, options->save, err));
	attempt->saved = true;
	attempt->left_out = sandbox_left_out(sandbox);
	LIST_EACH(path, attempt->left_out)
		log_write(LOG_WARNING,
			  "the snapshot \"%s\" leaves out %s, which is a bind; to save its files, "
			  "bind it elsewhere and copy them",
			  options->save, *path);
	return 0;
}

int sandbox_explain_failure(struct invocation *call, struct error *err)
{
	if (err->kind == ERROR_CANNOT_EXECUTE)
		call->failure_status = err->code == ENOENT ? NOT_FOUND : NOT_EXECUTABLE;
	if (err->kind != ERROR_NO_DELEGATION)
		return -err->code;
	err->kind = ERROR_OTHER;
	return error_add(err,
			 "to run without limits, pass `--memory none --cpus none --pids none`");
}

static int run(struct invocation *call, const int *capture_fds, struct attempt *attempt,
	       struct error *err)
{
	return run_steps(call, capture_fds, attempt, err) < 0 ? sandbox_explain_failure(call, err) :
								0;
}

/* `failure` is what kept the snapshot from being saved, or NULL. */
static void put_save(struct arena *arena, struct json_writer *out, const struct attempt *attempt,
		     const struct error *failure)
{
	json_put_bool(out, "saved", attempt->saved);
	if (failure)
		output_put_text(arena, out, "save_error", failure->text);
	if (!attempt->left_out.count)
		return;
	json_open_array(out, "not_saved");
	LIST_EACH(path, attempt->left_out)
		output_put_text(arena, out, NULL, *path);
	json_close_array(out);
}

static int run_for_json(struct invocation *call, struct attempt *attempt, struct error *err)
{
	const struct options *options = call->options;
	struct arena *arena = call->rt->arena;
	AUTO_CAPTURE(capture);
	bool failed = capture_open(&capture, err) < 0 || run(call, capture.fds, attempt, err) < 0;

	if (failed && attempt->ended)
		log_write(LOG_ERROR, "%s", err->text);
	struct json_writer *out = output_begin_result(arena, &capture, &attempt->outcome.result,
						      attempt->ended ? NULL : err);
	if (options->save)
		put_save(arena, out, attempt, failed && attempt->ended ? err : NULL);
	if (attempt->sandbox.digest)
		json_put_string(out, "config_digest", attempt->sandbox.digest);
	json_close_object(out);
	output_json(arena, out);
	return attempt->ended ? 0 : call->failure_status;
}

static int run_plainly(struct invocation *call, struct attempt *attempt, struct error *err)
{
	const struct options *options = call->options;
	const struct result *result = &attempt->outcome.result;

	TRY(run(call, NULL, attempt, err));
	advice_log(&result->traffic);
	if (options->save && !attempt->saved)
		log_write(LOG_WARNING,
			  "the snapshot \"%s\" was not saved, since the command was killed",
			  options->save);

	const struct ending *ending = output_ending(result);
	if (!ending)
		return attempt->outcome.status;
	uint64_t limit = profile_limit(&attempt->sandbox.prep.profile, ending->kind, 0 /* asked */);
	log_write(LOG_ERROR, "the command was killed at its %s; raise it with --%s",
		  output_ending_text(call->rt->arena, ending, limit),
		  sandbox_option_name(ending->kind));
	return result->exit_code;
}

static int sandbox(struct invocation *call, struct error *err)
{
	const struct options *options = call->options;
	struct attempt attempt = { SANDBOX_INIT, { .result = RESULT_INIT } };
	int status = (options->json ? run_for_json : run_plainly)(call, &attempt, err);

	sandbox_close(&attempt.sandbox);
	return status;
}

const struct command command_sandbox = {
	"sandbox",
	"[--] COMMAND...",
	"Run one command in a throw-away sandbox",
	.details =
		"It runs as a non-root user in /sandbox, with no network but what --allow lists.\n"
		"/sandbox and /tmp are writable and gone afterwards.  With --image, the whole root is,\n"
		"and the image gives the user, directory and default command.  \"none\" switches a\n"
		"limit off.\n\n"
		"The exit status is the command's own, 128+N for signal N, 124 on timeout, 125 if\n"
		"the sandbox could not be made, and 126 or 127 if the command could not be run.\n"
		"With --json it is 0 whenever the command was run.",
	.flags = flags,
	.options_size = sizeof(struct options),
	.max_operands = ANY_NUMBER,
	.ends_at_operand = true,
	.enters = true,
	.failure_status = NO_SANDBOX,
	.run = sandbox,
};
