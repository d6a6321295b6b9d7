/* The subcommand `workspace cell`, which runs code in an interpreter that keeps its state. */
#include <fcntl.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "base/text.h"
#include "cmd/sbx-runtime/sandbox_flags.h"
#include "cmd/sbx-runtime/workspace.h"
#include "workspace/listing.h"

enum { MAX_CODE_BYTES = 8 << 20 };

struct options {
	struct typed_limits limits;
	const char *language;
	string_list env;
	bool json;
};

/* What a cell has given so far, for --json. */
struct collected {
	struct capture capture;
	LIST(pair_list) results;
	struct cell_event exception;
};

/* Reads the code as an editor may have saved it: a byte order mark and CR before LF are dropped. */
static int read_code(struct arena *arena, const char *path, const char **code, struct error *err)
{
	struct file_text text;

	if (text_equal(path, "-"))
		TRY(file_read_fd(arena, STDIN_FILENO, "standard input", MAX_CODE_BYTES, &text,
				 err));
	else
		TRY(file_read(arena, AT_FDCWD, path, MAX_CODE_BYTES, &text, err));

	size_t size = text.size;
	if (strlen(text.data) != text.size ||
	    !text_equal(text_valid(arena, text.data, &size), text.data))
		return error_set(err, EINVAL, "the code is not UTF-8 text; save it as UTF-8");
	char *end = text.data;
	for (const char *at = text.data + text_mark_length(text.data, text.size); *at; at++)
		if (at[0] != '\r' || at[1] != '\n')
			*end++ = *at;
	*end = '\0';
	*code = text.data;
	return 0;
}

static void print_event(const struct cell_event *event)
{
	const char *shown = NULL;

	if (text_equal(event->event, "exception")) {
		const char *text = event->traceback ?: event->name ?: "";

		fprintf(stderr, "%s%s", text, *text && text[strlen(text) - 1] == '\n' ? "" : "\n");
	}
	LIST_EACH(form, event->data)
		shown = text_equal(form->key, "text/plain") ? form->value : shown;
	if (shown)
		printf("%s\n", shown);
	else if (event->data.count)
		log_write(LOG_WARNING, "the cell has displayed %s; pass --json to get it",
			  event->data.items[0].key);
	fflush(stdout);
}

/* Runs the cell, and leaves its reply in `answer`.  `collected` is NULL without --json. */
static int run_cell(const struct invocation *call, struct collected *collected,
		    struct answer *answer, struct error *err)
{
	const struct options *options = call->options;
	struct arena *arena = call->rt->arena;
	struct call_args args = workspace_args(call, "cell");

	args.language = options->language;
	args.env = workspace_variables(arena, &options->env);
	TRY(workspace_read_limits(&options->limits, &args, err));
	TRY(read_code(arena, call->operands.count > 1 ? call->operands.items[1] : "-", &args.code,
		      err));

	AUTO_FD int fd = workspace_call(call->rt, &args, err);
	TRY(fd);
	while (answer->type != MESSAGE_REPLY) {
		struct cell_event event = { 0 };

		TRY(workspace_receive(fd, answer, err));
		if (answer->type == MESSAGE_DATA)
			TRY(workspace_write_output(answer, collected ? &collected->capture : NULL,
						   err));
		if (answer->type != MESSAGE_NOTICE)
			continue;
		TRY(answer_decode(arena, answer, &cell_event_schema, &event, err));
		if (!collected)
			print_event(&event);
		else if (text_equal(event.event, "exception"))
			collected->exception = event;
		else if (event.data.count)
			*LIST_PUSH(arena, &collected->results) = event.data;
	}
	return 0;
}

static void put_collected(struct json_writer *out, const struct collected *collected)
{
	const struct cell_event *exception = &collected->exception;

	result_put_output(out, collected->capture.fds);
	json_open_array(out, "results");
	LIST_EACH(forms, collected->results) {
		json_open_object(out, NULL);
		LIST_EACH(form, *forms)
			json_put_string(out, form->key, form->value);
		json_close_object(out);
	}
	json_close_array(out);
	if (!exception->event)
		return;
	json_open_object(out, "exception");
	json_put_string(out, "name", exception->name ?: "");
	json_put_string(out, "value", exception->value ?: "");
	json_put_string(out, "traceback", exception->traceback ?: "");
	json_close_object(out);
}

static int cell(struct invocation *call, struct error *err)
{
	const struct options *options = call->options;
	struct arena *arena = call->rt->arena;
	struct collected collected = { { { -1, -1 } } };
	AUTO_ANSWER(answer);

	if (options->json)
		TRY(capture_open(&collected.capture, err));
	if (run_cell(call, options->json ? &collected : NULL, &answer, err) < 0) {
		int result = sandbox_explain_failure(call, err);
		return options->json ? workspace_print_failure(call, &collected.capture, err) :
				       result;
	}
	if (!options->json)
		return workspace_exit_status(arena, &answer, "the cell was stopped", err);

	struct json_writer *out = json_begin(JSON_COMPACT);
	json_open_object(out, NULL);
	put_collected(out, &collected);
	workspace_print_merged(arena, out, &answer);
	return 0;
}

/* clang-format off */
static const struct flag flags[] = {
	FLAG(options, json, "json", 0, NULL, "print the output, the results and the verdict as JSON"),
	FLAG(options, language, "language", 'l', "python|node|bash", "the interpreter (default python)"),
	FLAG(options, env, "env", 'e', "NAME[=VALUE]", "set a variable for this cell"),
	FLAG(options, limits.timeout, "timeout", 0, "SECONDS", "interrupt the cell after this"),
	FLAG(options, limits.max_output, "max-output", 0, "SIZE", "bytes on each stream (default 10MiB)"),
	{ 0 },
};
/* clang-format on */

const struct command workspace_cell_command = {
	"workspace cell",
	"NAME [FILE]",
	"Run code from a file or stdin in an interpreter that keeps its state",
	.details =
		"The exit status is 1 after an exception, and 124 on timeout.  Both keep the state.\n"
		"With --json it is 0 whenever the cell was run.",
	.flags = flags,
	.options_size = sizeof(struct options),
	.min_operands = 1,
	.max_operands = 2,
	.failure_status = NO_SANDBOX,
	.run = cell,
};
