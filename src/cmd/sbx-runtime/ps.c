/* The command `ps`, which lists a container's processes. */
#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "cmd/sbx-runtime/command.h"

struct options {
	const char *format;
};

/* Returns a process's arguments joined by spaces, or "" if it has just ended. */
static const char *command_line(struct arena *arena, pid_t pid)
{
	char line[4096];
	ssize_t length = file_read_small(AT_FDCWD, arena_printf(arena, "/proc/%d/cmdline", pid),
					 line, sizeof line);

	for (ssize_t i = 0; i < length - 1; i++)
		if (!line[i])
			line[i] = ' ';
	return arena_printf(arena, "%s", line);
}

static void print_table(struct arena *arena, const cgroup_pids *pids)
{
	string_list cells = { 0 };

	*LIST_PUSH(arena, &cells) = "PID";
	*LIST_PUSH(arena, &cells) = "CMD";
	LIST_EACH(pid, *pids) {
		*LIST_PUSH(arena, &cells) = arena_printf(arena, "%d", *pid);
		*LIST_PUSH(arena, &cells) = command_line(arena, *pid);
	}
	output_table(arena, &cells, 2);
}

/* Executes the host's ps(1), restricted to the container's processes. */
static int run_ps(struct arena *arena, const string_list *operands, const cgroup_pids *pids,
		  struct error *err)
{
	string_list argv = { 0 }, numbers = { 0 };

	LIST_EACH(pid, *pids)
		*LIST_PUSH(arena, &numbers) = arena_printf(arena, "%d", *pid);
	*LIST_PUSH(arena, &argv) = "ps";
	for (size_t i = 1; i < operands->count; i++)
		*LIST_PUSH(arena, &argv) = operands->items[i];
	*LIST_PUSH(arena, &argv) = "-q";
	*LIST_PUSH(arena, &argv) = text_join(arena, numbers.items, numbers.count, ",");
	execvp("ps", (char *const *)argv.items);
	return error_sys(err, "run ps");
}

static int ps(struct invocation *call, struct error *err)
{
	AUTO_CONTAINER struct container c = CONTAINER_INIT;
	const struct options *options = call->options;
	struct arena *arena = call->rt->arena;
	cgroup_pids pids = { 0 };
	bool json;

	TRY(options_format(options->format, &json, err));
	TRY(container_open(call->rt, call->operands.items[0], CONTAINER_READ, &c, err));
	TRY(cgroup_list(arena, &c.record.cgroup, &pids, err));
	if (!json && call->operands.count > 1 && pids.count)
		return run_ps(arena, &call->operands, &pids, err);
	if (!json) {
		print_table(arena, &pids);
		return 0;
	}

	struct json_writer *out = json_begin(JSON_COMPACT);
	json_open_array(out, NULL);
	LIST_EACH(pid, pids)
		json_put_signed(out, NULL, *pid);
	json_close_array(out);
	output_json(arena, out);
	return 0;
}

static const struct flag flags[] = {
	FLAG(options, format, "format", 'f', "table|json", "how to print them"),
	{ 0 },
};

const struct command command_ps = {
	"ps",
	"ID [PS-OPTION...]",
	"List a container's processes, by their pids on the host",
	.details = "With options after the ID, the host's ps(1) prints the table.",
	.flags = flags,
	.options_size = sizeof(struct options),
	.min_operands = 1,
	.max_operands = ANY_NUMBER,
	.ends_at_operand = true,
	.run = ps,
};
