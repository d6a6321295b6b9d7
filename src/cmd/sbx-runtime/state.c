/* The commands `state` and `list`. */
#include <pwd.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/log.h"
#include "cmd/sbx-runtime/command.h"
#include "state/store.h"

struct options {
	const char *format;
	bool quiet;
};

/* Returns a user's name from /etc/passwd alone: a static binary cannot load NSS modules. */
static const char *user_name(struct arena *arena, uid_t uid)
{
	const char *name = arena_printf(arena, "#%u", uid);
	FILE *file = fopen("/etc/passwd", "re");

	for (const struct passwd *user; file && (user = fgetpwent(file));) {
		if (user->pw_uid == uid) {
			name = arena_printf(arena, "%s", user->pw_name);
			break;
		}
	}
	if (file)
		fclose(file);
	return name;
}

static void put_container(struct json_writer *out, const struct container *c)
{
	struct arena *arena = c->rt->arena;
	struct oci_state state = container_state(c);

	json_open_object(out, NULL);
	json_put_string(out, "ociVersion", state.version);
	json_put_string(out, "id", state.id);
	json_put_signed(out, "pid", state.pid);
	json_put_string(out, "status", named_value_name(oci_status_names, state.status));
	output_put_text(arena, out, "bundle", state.bundle);
	output_put_text(arena, out, "rootfs", c->record.config.root.path);
	json_put_string(out, "created", c->record.created);
	if (state.annotations.count) {
		json_open_object(out, "annotations");
		LIST_EACH(pair, state.annotations)
			json_put_string(out, pair->key, pair->value);
		json_close_object(out);
	}
	output_put_text(arena, out, "owner", user_name(arena, c->record.owner));
	json_put_string(out, "profile", c->record.profile.name);
	json_close_object(out);
}

static int state(struct invocation *call, struct error *err)
{
	AUTO_CONTAINER struct container c = CONTAINER_INIT;

	TRY(container_open(call->rt, call->operands.items[0], CONTAINER_READ, &c, err));
	struct json_writer *out = json_begin(JSON_PRETTY);
	put_container(out, &c);
	output_json(call->rt->arena, out);
	return 0;
}

static const char *const headings[] = { "ID", "PID", "STATUS", "BUNDLE", "CREATED", "OWNER" };

static void add_row(string_list *cells, const struct container *c)
{
	struct arena *arena = c->rt->arena;
	struct oci_state now = container_state(c);
	const char *const row[COUNT_OF(headings)] = {
		c->id,
		arena_printf(arena, "%d", now.pid),
		named_value_name(oci_status_names, now.status),
		now.bundle,
		c->record.created,
		user_name(arena, c->record.owner),
	};

	ARRAY_EACH(cell, row)
		*LIST_PUSH(arena, cells) = *cell;
}

static void list_in_full(const struct runtime *rt, const string_list *ids, bool json)
{
	struct json_writer *out = json_begin(JSON_COMPACT);
	string_list cells = { 0 };
	struct error err;

	ARRAY_EACH(heading, headings)
		*LIST_PUSH(rt->arena, &cells) = *heading;
	json_open_array(out, NULL);
	LIST_EACH(id, *ids) {
		AUTO_CONTAINER struct container c = CONTAINER_INIT;
		int result = container_open(rt, *id, CONTAINER_READ, &c, &err);

		if (result < 0 && result != -ENOENT)
			log_write(LOG_WARNING, "%s", err.text);
		if (result == 0 && json)
			put_container(out, &c);
		else if (result == 0)
			add_row(&cells, &c);
	}
	json_close_array(out);

	const char *text = json_finish(out, rt->arena);
	if (json)
		fputs(text, stdout);
	else
		output_table(rt->arena, &cells, COUNT_OF(headings));
}

static int list(struct invocation *call, struct error *err)
{
	const struct options *options = call->options;
	string_list ids = { 0 };
	bool json;

	TRY(options_format(options->format, &json, err));
	AUTO_FD int root_fd = file_open_private_dir(call->rt->root, err);
	TRY(root_fd);
	TRY(store_list(call->rt->arena, root_fd, &ids, err));

	/* --quiet lists damaged containers too, so that they can be given to `delete --force`. */
	if (options->quiet)
		output_table(call->rt->arena, &ids, 1);
	else
		list_in_full(call->rt, &ids, json);
	return 0;
}

static const struct flag list_flags[] = {
	FLAG(options, format, "format", 'f', "table|json", "how to print them"),
	FLAG(options, quiet, "quiet", 'q', NULL, "print only the ids"),
	{ 0 },
};

const struct command command_state = {
	"state",           "ID",         "Print a container's state as JSON", .min_operands = 1,
	.max_operands = 1, .run = state,
};

const struct command command_list = {
	"list",
	"",
	"List the containers under --root",
	.flags = list_flags,
	.options_size = sizeof(struct options),
	.run = list,
};
