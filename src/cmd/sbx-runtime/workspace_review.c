/* The commands `workspace diff`, `apply`, `save` and `fork`. */
#include <unistd.h>

#include "base/cleanup.h"
#include "base/text.h"
#include "cmd/sbx-runtime/workspace.h"

struct options {
	string_list exclude;
	bool include_protected, force;
};

/* clang-format off */
#define SELECTION                                                                                   \
	FLAG(options, exclude, "exclude", 0, "PATTERN", "leave out such names, or paths with a /"), \
	FLAG(options, include_protected, "include-protected", 0, NULL, "include .git, hooks and all")

static const struct flag diff_flags[] = { SELECTION, { 0 } };

static const struct flag apply_flags[] = {
	SELECTION,
	FLAG(options, force, "force", 0, NULL, "replace files that the host has changed too"),
	{ 0 },
};

struct remark {
	const char *event, *path, *reason;
};

static const struct schema remark_schema = SCHEMA(remark, NULL,
	FIELD_VALUE(remark, event, "event"),
	FIELD_VALUE(remark, path, "path"),
	FIELD_VALUE(remark, reason, "reason"));
/* clang-format on */

static const char *explain(const char *reason)
{
	static const struct pair texts[] = {
		{ "protected", "version control could run it; see --include-protected" },
		{ "special", "it is no file, directory or symbolic link" },
		{ "too_deep", "its path is too deep or too long" },
		{ "too_sparse", "it is too large, as holes or as further hard links" },
		{ "unreadable", "the owner of the host's directory cannot read it" },
		{ "mount", "the host has a mount there" },
		{ "not_empty", "the host's directory has files that stay" },
		{ "bind", "a snapshot has no binds or overlays" },
	};

	ARRAY_EACH(text, texts)
		if (text_equal(text->key, reason))
			return text->value;
	return reason;
}

static int show_remark(struct answer *answer, struct error *err)
{
	struct remark remark = { 0 };

	TRY(answer_decode(&answer->arena, answer, &remark_schema, &remark, err));
	const char *path = text_printable(&answer->arena, remark.path ?: "");
	if (text_equal(remark.event, "conflict"))
		fprintf(stderr, "conflict: %s: the host has changed it too\n", path);
	else if (text_equal(remark.event, "left_out"))
		fprintf(stderr, "left out: %s: %s\n", path, explain(remark.reason ?: ""));
	return 0;
}

/*
 * Prints a part of a patch for a terminal, with \xNN for each control character but newline and
 * tab.  *lead is the first byte of a C1 character's UTF-8 if the part before ended with that.
 */
static void print_visibly(const struct file_text *part, bool *lead)
{
	for (size_t i = 0; i < part->size; i++) {
		unsigned char byte = (unsigned char)part->data[i];
		bool c1 = *lead && byte >= 0x80 && byte < 0xa0;

		if (*lead)
			fputs(c1 ? "\\xc2" : "\xc2", stdout);
		*lead = byte == 0xc2;
		if (c1 || byte == 0x7f || (byte < ' ' && byte != '\n' && byte != '\t'))
			printf("\\x%02x", byte);
		else if (!*lead)
			putchar(byte);
	}
}

/* Makes the call on the workspace of the first operand, and prints its patch and its remarks. */
static int call_and_show(const struct invocation *call, struct call_args *args, struct error *err)
{
	bool terminal = isatty(STDOUT_FILENO), lead = false;
	AUTO_ANSWER(answer);

	args->workspace = call->operands.items[0];
	AUTO_FD int fd = workspace_call(call->rt, args, err);
	TRY(fd);
	while (answer.type != MESSAGE_REPLY) {
		TRY(workspace_receive(fd, &answer, err));
		if (answer.type == MESSAGE_NOTICE)
			TRY(show_remark(&answer, err));
		else if (answer.type == MESSAGE_DATA && terminal)
			print_visibly(&answer.body, &lead);
		else if (answer.type == MESSAGE_DATA &&
			 file_write_all(STDOUT_FILENO, answer.body.data, answer.body.size) < 0)
			return error_sys(err, "write the patch");
	}
	return 0;
}

static int review(const struct invocation *call, const char *op, struct error *err)
{
	const struct options *options = call->options;
	struct call_args args = { op, .path = call->operands.items[1], .exclude = options->exclude,
				  .include_protected = options->include_protected,
				  .force = options->force };

	return call_and_show(call, &args, err);
}

static int run_diff(struct invocation *call, struct error *err)
{
	return review(call, "diff", err);
}

static int run_apply(struct invocation *call, struct error *err)
{
	return review(call, "apply", err);
}

static int run_save(struct invocation *call, struct error *err)
{
	return call_and_show(
		call, &(struct call_args){ "save", .snapshot = call->operands.items[1] }, err);
}

static int run_fork(struct invocation *call, struct error *err)
{
	string_list names = { call->operands.items + 1, call->operands.count - 1 };

	return call_and_show(call, &(struct call_args){ "fork", .names = names }, err);
}

const struct command workspace_diff_command = {
	.name = "workspace diff",
	.operands = "NAME [DIR]",
	.summary = "Print what has changed in each --overlay, as a patch",
	.details = "The patch is for `git apply`.  DIR picks one overlay, by its path inside.",
	.flags = diff_flags,
	.options_size = sizeof(struct options),
	.min_operands = 1,
	.max_operands = 2,
	.run = run_diff,
};

const struct command workspace_apply_command = {
	.name = "workspace apply",
	.operands = "NAME [DIR]",
	.summary = "Write the changes in each --overlay to the host's directory",
	.details = "Nothing is written if the host has changed one of the same files.",
	.flags = apply_flags,
	.options_size = sizeof(struct options),
	.min_operands = 1,
	.max_operands = 2,
	.run = run_apply,
};

const struct command workspace_save_command = {
	.name = "workspace save",
	.operands = "NAME SNAPSHOT",
	.summary = "Save a workspace's files as a snapshot, for --from",
	.min_operands = 2,
	.max_operands = 2,
	.run = run_save,
};

const struct command workspace_fork_command = {
	.name = "workspace fork",
	.operands = "NAME NEW...",
	.summary = "Start copies with the same files and options, and no processes",
	.min_operands = 2,
	.max_operands = ANY_NUMBER,
	.run = run_fork,
};
