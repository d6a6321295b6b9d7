/* The command `snapshot`, which lists and removes snapshots. */
#include "storage/snapshot.h"

#include <unistd.h>

#include "base/text.h"
#include "cmd/sbx-runtime/command.h"
#include "storage/image.h"

struct options {
	bool json;
};

static void print_json(struct arena *arena, const snapshots *found)
{
	struct json_writer *out = json_begin(JSON_PRETTY);

	json_open_array(out, NULL);
	LIST_EACH(snapshot, *found) {
		json_open_object(out, NULL);
		output_put_text(arena, out, "name", snapshot->name);
		json_put_unsigned(out, "bytes", snapshot->bytes);
		json_put_string(out, "created", snapshot->created);
		json_close_object(out);
	}
	json_close_array(out);
	output_json(arena, out);
}

static void print_table(struct arena *arena, const snapshots *found)
{
	string_list cells = { 0 };

	*LIST_PUSH(arena, &cells) = "NAME";
	*LIST_PUSH(arena, &cells) = "SIZE";
	*LIST_PUSH(arena, &cells) = "CREATED";
	LIST_EACH(snapshot, *found) {
		*LIST_PUSH(arena, &cells) = snapshot->name;
		*LIST_PUSH(arena, &cells) =
			arena_printf(arena, "%.1fMiB", (double)snapshot->bytes / (1 << 20));
		*LIST_PUSH(arena, &cells) = snapshot->created;
	}
	output_table(arena, &cells, 3);
}

static int snapshot(struct invocation *call, struct error *err)
{
	const struct options *options = call->options;
	const string_list *words = &call->operands;
	struct arena *arena = call->rt->arena;
	const char *dir = snapshot_dir(arena, call->rt->rootless);
	snapshots found = { 0 };

	if (text_equal(words->items[0], "remove") && words->count > 1) {
		for (size_t i = 1; i < words->count; i++)
			TRY(snapshot_remove(arena, dir, words->items[i], err));
		const char *images = image_dir(arena, call->rt->rootless);
		if (access(images, F_OK) == 0) /* a snapshot may have kept an image there */
			image_tidy(arena, images);
		return 0;
	}
	if (!text_equal(words->items[0], "list") || words->count > 1)
		return error_set(err, EINVAL, "snapshot: expected `list`, or `remove NAME...`");

	TRY(snapshot_list(arena, dir, &found, err));
	(options->json ? print_json : print_table)(arena, &found);
	return 0;
}

static const struct flag flags[] = {
	FLAG(options, json, "json", 0, NULL, "list them as JSON"),
	{ 0 },
};

const struct command command_snapshot = {
	"snapshot",
	"list | remove NAME...",
	"List or remove what `sandbox --save` has kept",
	.details =
		"They are in $SBX_SNAPSHOT_DIR, by default /var/lib/sbx-runtime/snapshots, or without\n"
		"root ~/.local/share/sbx-runtime/snapshots.  Runs that use one are not disturbed.",
	.flags = flags,
	.options_size = sizeof(struct options),
	.min_operands = 1,
	.max_operands = ANY_NUMBER,
	.run = snapshot,
};
