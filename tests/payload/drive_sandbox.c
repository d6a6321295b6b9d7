/*
 * drive-sandbox ROOT STEP...: takes one sandbox's handle through the steps, as a supervisor would.
 * Each result is printed as a line of JSON, and so is each failure, after which it goes on.
 *
 *     create=SCRIPT   start   wait   destroy   save=NAME
 *     exec=SCRIPT     starts a program, with the timeout of the latest timeout=MILLISECONDS
 *     reap            waits for the latest exec that has not been waited for
 *     allow=RULE      makes that the only network rule; needs "changeable" before create
 *     read=RULE       adds a read-only rule to those for the next create or apply
 *     secret=NAME@HOST, supply=NAME@HOST, header=NAME@HOST
 *                     add a secret likewise; the last two have the value of $SUPPLIED
 *     apply           makes the rules that have been added the only ones
 *     die             ends this process without a word
 */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/text.h"
#include "sandbox/sandbox.h"

enum { MAX_EXECS = 8 };

struct driver {
	struct runtime rt;
	struct sandbox sandbox;
	int capture_fds[2];
	struct run_limits limits;
	struct {
		struct exec_handle handle;
		int capture_fds[2];
	} execs[MAX_EXECS];
	size_t exec_count;
	bool changeable;
	struct sandbox_network rules;
};

static string_list shell(struct arena *arena, const char *script)
{
	string_list args = { 0 };

	*LIST_PUSH(arena, &args) = "sh";
	*LIST_PUSH(arena, &args) = "-c";
	*LIST_PUSH(arena, &args) = script;
	return args;
}

static const int *capture(int *fds)
{
	fds[0] = memfd_create("stdout", MFD_CLOEXEC);
	fds[1] = memfd_create("stderr", MFD_CLOEXEC);
	return fds;
}

static int print(struct arena *arena, const int *fds, const struct result *result,
		 const char *error)
{
	struct json_writer *out = json_begin(JSON_COMPACT);

	json_open_object(out, NULL);
	if (fds)
		result_put_output(out, fds);
	result_put(out, result);
	if (error)
		json_put_string(out, "error", error);
	json_close_object(out);
	fputs(json_finish(out, arena), stdout);
	return fflush(stdout);
}

static int start_exec(struct driver *d, const char *script, struct error *err)
{
	__auto_type exec = &d->execs[d->exec_count % MAX_EXECS];
	struct sandbox_exec program = { shell(d->rt.arena, script), d->limits,
					.capture_fds = capture(exec->capture_fds) };

	exec->handle = (struct exec_handle)EXEC_INIT;
	TRY(sandbox_exec(&d->sandbox, &program, &exec->handle, err));
	d->exec_count++;
	return 0;
}

static int supply(struct driver *d, const char *text, bool header)
{
	struct arena *arena = d->rt.arena;
	char *host = arena_printf(arena, "%s", text);
	const char *name = strsep(&host, "@");

	*LIST_PUSH(arena, &d->rules.supplied_secrets) =
		(struct sandbox_secret){ header ? NULL : name, header ? name : NULL, host,
					 arena_printf(arena, "%s", getenv("SUPPLIED") ?: "") };
	return 0;
}

static struct sandbox_network take_rules(struct driver *d)
{
	struct sandbox_network rules = d->rules;

	d->rules = (struct sandbox_network){ 0 };
	return rules;
}

static int create(struct driver *d, const char *script, struct error *err)
{
	struct sandbox_network rules = take_rules(d);
	struct sandbox_options options = {
		shell(d->rt.arena, script),       .allow_read = rules.allow_read,
		.secrets = rules.secrets,         .supplied_secrets = rules.supplied_secrets,
		.changes_network = d->changeable, .capture_fds = capture(d->capture_fds)
	};

	return sandbox_create(&d->rt, &options, &d->sandbox, err);
}

static int take_step(struct driver *d, const char *step, struct error *err)
{
	const char *value = strchrnul(step, '=') + !!strchr(step, '=');
	struct outcome outcome = { .result = RESULT_INIT };
	struct arena *arena = d->rt.arena;

	if (text_starts(step, "create="))
		return create(d, value, err);
	if (text_starts(step, "read=") || text_starts(step, "secret=")) {
		string_list *list = *step == 'r' ? &d->rules.allow_read : &d->rules.secrets;

		*LIST_PUSH(arena, list) = value;
		return 0;
	}
	if (text_starts(step, "supply=") || text_starts(step, "header="))
		return supply(d, value, *step == 'h');
	if (text_equal(step, "apply")) {
		struct sandbox_network rules = take_rules(d);

		return sandbox_set_network(&d->sandbox, &rules, err);
	}
	if (text_equal(step, "start"))
		return sandbox_start(&d->sandbox, err);
	if (text_starts(step, "exec="))
		return start_exec(d, value, err);
	if (text_starts(step, "save="))
		return sandbox_save(&d->sandbox, value, err);
	if (text_equal(step, "destroy"))
		return sandbox_destroy(&d->sandbox, err);
	if (text_starts(step, "allow="))
		return sandbox_set_network(&d->sandbox, &(struct sandbox_network){ { &value, 1 } },
					   err);
	if (text_equal(step, "changeable")) {
		d->changeable = true;
		return 0;
	}
	if (text_equal(step, "die"))
		_exit(0);
	if (text_starts(step, "timeout=")) {
		d->limits.timeout_ms = strtoull(value, NULL, 10);
		return 0;
	}
	if (text_equal(step, "wait")) {
		TRY(sandbox_wait(&d->sandbox, &outcome, err));
		TRY(sandbox_destroy(&d->sandbox, err));
		return print(arena, d->capture_fds, &outcome.result, NULL);
	}
	if (!text_equal(step, "reap") || !d->exec_count)
		return error_set(err, EINVAL, "cannot take the step \"%s\"", step);

	__auto_type exec = &d->execs[--d->exec_count % MAX_EXECS];
	TRY(exec_wait(&exec->handle, &outcome, err));
	exec_close(&exec->handle);
	return print(arena, exec->capture_fds, &outcome.result, NULL);
}

int main(int argc, char **argv)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct driver d = { { &arena, argv[1] }, SANDBOX_INIT };
	struct error err;

	runtime_locate(&d.rt);
	for (int i = 2; i < argc; i++)
		if (take_step(&d, argv[i], &err) < 0)
			print(&arena, NULL, &(struct result)RESULT_INIT, err.text);
	sandbox_close(&d.sandbox);
	return 0;
}
