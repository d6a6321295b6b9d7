/* Opens a sandbox's image and snapshot, and turns them into the layers of its plan. */
#include <fcntl.h>
#include <sys/param.h>

#include "base/cleanup.h"
#include "base/number.h"
#include "base/path.h"
#include "base/text.h"
#include "sandbox/internal.h"

/* Unasked, a snapshot is copied only up to this size, and this share of the memory limit. */
enum { MAX_COPIED_BYTES = 16 << 20, MAX_COPIED_SHARE = 8 };

/* Files up to this share of the disk limit fit unless the disk is nearly full anyway. */
enum { MAX_UNWATCHED_SHARE = 16 };

int sandbox_lock_image(const struct runtime *rt, const struct sandbox_options *options,
		       struct image *image, struct error *err)
{
	const char *dir = image_dir(rt->arena, rt->rootless);

	if (options->image_id)
		return image_lock_id(rt->arena, dir, options->image_id, image, err);

	int fd = image_lock(rt->arena, dir, options->image, image, err);
	if (fd != -ENOENT)
		return fd;
	TRY(image_pull(rt->arena, dir, options->image, options->image, err));
	return image_lock(rt->arena, dir, options->image, image, err);
}

int sandbox_open_base(const struct runtime *rt, const struct sandbox_options *options,
		      struct sandbox_base *base, struct error *err)
{
	const struct snapshot *snapshot = &base->snapshot;

	if (options->copy && !options->from)
		return error_set(err, EINVAL, "--copy needs --from");
	if (options->image && options->rootfs)
		return error_set(err, EINVAL,
				 "--image and --rootfs both choose the root; give one");
	if (options->from)
		TRY(base->snapshot_fd = (options->original ? snapshot_lock_data : snapshot_lock)(
			    rt->arena, snapshot_dir(rt->arena, rt->rootless), options->from,
			    &base->snapshot, err));
	if (snapshot->image && (options->rootfs || options->copy))
		return error_set(err, EINVAL,
				 "the snapshot \"%s\" is of an image's whole root; leave out --%s",
				 options->from, options->copy ? "copy" : "rootfs");

	if (options->image)
		TRY(base->image_fd = sandbox_lock_image(rt, options, &base->image, err));
	else if (snapshot->image)
		TRY(base->image_fd = image_lock_id(rt->arena, image_dir(rt->arena, rt->rootless),
						   snapshot->image, &base->image, err));
	if (options->from && !text_equal(snapshot->image, base->image.id))
		return error_set(
			err, EINVAL,
			"the snapshot \"%s\" was not made from that image; leave out --image",
			options->from);
	return 0;
}

void sandbox_close_base(struct sandbox_base *base)
{
	fd_drop(&base->snapshot_fd);
	fd_drop(&base->image_fd);
}

static struct plan_layers snapshot_layers_of(struct arena *arena, const struct snapshot *snapshot,
					     const char *part)
{
	return (struct plan_layers){ snapshot->store, snapshot_layers(arena, snapshot, part) };
}

int sandbox_stack_image(const struct runtime *rt, const struct sandbox_base *base,
			struct preparation *prep, struct error *err)
{
	struct arena *arena = rt->arena;
	const string_list *ids = &base->image.layers;

	if (base->snapshot.image)
		*LIST_PUSH(arena, &prep->options.image_layers) =
			snapshot_layers_of(arena, &base->snapshot, SNAPSHOT_ROOT);
	if (base->snapshot.has_image_files)
		return 0;
	if (!ids->count)
		return error_set(err, ENOENT, "the image has no layers");

	const char *dir = path_from(arena, image_dir(arena, rt->rootless), "layers");
	AUTO_FREE char *real = realpath(dir, NULL);
	if (!real)
		return error_sys(err, "open %s", dir);
	struct plan_layers *layers = LIST_PUSH(arena, &prep->options.image_layers);
	layers->dir = arena_printf(arena, "%s", real);

	/* Overlayfs refuses a layer twice.  Of two equal layers, the lower one has no effect. */
	for (size_t i = ids->count; i > 0; i--) {
		const char *path = arena_printf(arena, "%s/files", ids->items[i - 1]);

		if (!text_listed(&layers->paths, path))
			*LIST_PUSH(arena, &layers->paths) = path;
	}
	return 0;
}

int sandbox_read_layered(struct arena *arena, const plan_stack *stack, const char *path,
			 const char **content, struct error *err)
{
	*content = "";
	LIST_EACH(layers, *stack) {
		LIST_EACH(layer, layers->paths) {
			AUTO_FD int fd =
				open(path_from(arena, layers->dir, *layer), O_PATH | O_CLOEXEC);
			if (fd < 0)
				return error_sys(err, "open %s/%s", layers->dir, *layer);
			TRY(sandbox_read_public(arena, fd, path, content, err));
			if (**content)
				return 0;
		}
	}
	return 0;
}

/*
 * Without root, an overlay cannot rename the snapshot's directories, so a copy is better as long as
 * it is cheap.  An overlay is watched only if it has large files, because closing an inotify
 * instance takes milliseconds.
 */
int sandbox_overlay_snapshot(const struct runtime *rt, const struct snapshot *snapshot, bool copy,
			     const struct profile *profile, struct plan_file *directory,
			     struct error *err)
{
	uint64_t memory = profile_limit(profile, LIMIT_MEMORY, 0 /* asked */) ?: UINT64_MAX;
	uint64_t disk = profile_limit(profile, LIMIT_DISK, 0 /* asked */) ?: UINT64_MAX;

	if (copy && snapshot->bytes >= memory)
		return error_set(err, ENOMEM,
				 "--copy: the snapshot's %s do not fit in the memory limit; "
				 "raise --memory",
				 number_size_text(rt->arena, snapshot->bytes));

	bool cheap = snapshot->bytes <= MIN(MAX_COPIED_BYTES, memory / MAX_COPIED_SHARE);
	directory->overlay_of = snapshot_layers_of(rt->arena, snapshot, directory->path);
	directory->copied = copy || (rt->rootless && cheap);
	directory->watched = (snapshot->largest ?: snapshot->bytes) > disk / MAX_UNWATCHED_SHARE;
	return 0;
}
