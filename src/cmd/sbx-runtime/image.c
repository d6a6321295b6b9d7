/* The command `image`, which pulls, lists and removes images. */
#include "storage/image.h"
#include "base/text.h"
#include "cmd/sbx-runtime/command.h"

struct options {
	const char *name;
	bool json;
};

static void print_json(struct arena *arena, const image_names *found)
{
	struct json_writer *out = json_begin(JSON_PRETTY);

	json_open_array(out, NULL);
	LIST_EACH(image, *found) {
		json_open_object(out, NULL);
		json_put_string(out, "name", image->name);
		json_put_string(out, "digest", arena_printf(arena, "sha256:%s", image->id));
		json_put_unsigned(out, "bytes", image->bytes);
		json_put_string(out, "pulled", image->pulled);
		json_close_object(out);
	}
	json_close_array(out);
	output_json(arena, out);
}

static void print_table(struct arena *arena, const image_names *found)
{
	static const char *const headings[] = { "NAME", "DIGEST", "SIZE", "PULLED" };
	string_list cells = { 0 };

	ARRAY_EACH(heading, headings)
		*LIST_PUSH(arena, &cells) = *heading;
	LIST_EACH(image, *found) {
		*LIST_PUSH(arena, &cells) = image->name;
		*LIST_PUSH(arena, &cells) = arena_printf(arena, "%.12s", image->id);
		*LIST_PUSH(arena, &cells) =
			arena_printf(arena, "%.1fMiB", (double)image->bytes / (1 << 20));
		*LIST_PUSH(arena, &cells) = image->pulled;
	}
	output_table(arena, &cells, COUNT_OF(headings));
}

static int remove_names(struct arena *arena, const char *dir, const char *const *names,
			struct error *err)
{
	int result = 0;

	while (*names && result == 0)
		result = image_remove(arena, dir, *names++, err);
	image_tidy(arena, dir);
	return result;
}

static int image(struct invocation *call, struct error *err)
{
	const struct options *options = call->options;
	const char *const *words = call->operands.items;
	size_t count = call->operands.count;
	struct arena *arena = call->rt->arena;
	const char *dir = image_dir(arena, call->rt->rootless);
	image_names found = { 0 };

	if (text_equal(words[0], "pull") && count == 2 && !options->json)
		return image_pull(arena, dir, words[1], options->name ?: words[1], err);
	if (text_equal(words[0], "remove") && count > 1 && !options->json && !options->name)
		return remove_names(arena, dir, words + 1, err);
	if (!text_equal(words[0], "list") || count > 1 || options->name)
		return error_set(err, EINVAL,
				 "image: expected `pull SOURCE [--name NAME]`, `list [--json]`, or "
				 "`remove NAME...`");

	TRY(image_list(arena, dir, &found, err));
	(options->json ? print_json : print_table)(arena, &found);
	return 0;
}

static const struct flag flags[] = {
	FLAG(options, name, "name", 0, "NAME", "store the pulled image under this name"),
	FLAG(options, json, "json", 0, NULL, "list the images as JSON"),
	{ 0 },
};

const struct command command_image = {
	"image",
	"pull SOURCE | list | remove NAME...",
	"Pull, list or remove the images for `sandbox --image`",
	.details =
		"A SOURCE is a registry's reference, such as python:3.12-slim, or one of oci:DIR:TAG,\n"
		"oci-archive:FILE, docker-archive:FILE, docker-daemon:NAME and containers-storage:NAME.\n"
		"skopeo fetches it, with its own configuration and logins.\n\n"
		"Images are in $SBX_IMAGE_DIR, by default /var/lib/sbx-runtime/images, or without root\n"
		"~/.local/share/sbx-runtime/images.  Removing one does not disturb what uses it.",
	.flags = flags,
	.options_size = sizeof(struct options),
	.min_operands = 1,
	.max_operands = ANY_NUMBER,
	.run = image,
};
