/* Saves what a sandbox has written as a snapshot. */
#include <fcntl.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/path.h"
#include "kernel/inroot.h"
#include "sandbox/internal.h"
#include "sandbox/sandbox.h"

string_list sandbox_left_out(const struct sandbox *sandbox)
{
	struct arena *arena = sandbox->handle.container.rt->arena;
	string_list paths = { 0 };

	LIST_EACH(mount, sandbox->prep.config.mounts) {
		bool in_saved = sandbox->base.image.id;

		ARRAY_EACH(place, sandbox_writable)
			in_saved |= path_within(mount->destination, place->path);
		if (in_saved && oci_mount_is_bind(mount))
			*LIST_PUSH(arena, &paths) = mount->destination;
	}
	return paths;
}

/*
 * Leaves out the mount point of a bound file, which a snapshot would show as that file, but empty.
 * `path` starts with a slash, and is relative to the part.
 */
static void skip_mount_point(struct arena *arena, struct snapshot_part *part, const char *path)
{
	struct stat st;

	AUTO_FD int fd = open_resolved(part->fd, arena_printf(arena, ".%s", path), O_PATH,
				       RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV);
	if (fd >= 0 && fstat(fd, &st) == 0)
		*LIST_PUSH(arena, &part->mount_points) = st.st_ino;
}

static void describe_root(const struct sandbox *sandbox, struct snapshot_source *source)
{
	const struct runtime *rt = sandbox->handle.container.rt;
	const struct snapshot *earlier = &sandbox->base.snapshot;
	const int *fds = sandbox->handle.launch.scratch_fds;
	bool whole = earlier->version && !snapshot_can_be_parent(earlier);
	int fd = fds[whole ? SCRATCH_ROOT : SCRATCH_ROOT_CHANGES];
	string_list left_out = sandbox_left_out(sandbox);

	*LIST_PUSH(rt->arena, &source->parts) = (struct snapshot_part){ SNAPSHOT_ROOT, fd };
	source->parent = earlier->version && !whole ? earlier : NULL;
	source->image = sandbox->base.image.id;
	source->image_fd = sandbox->base.image_fd;
	source->has_image_files = whole || earlier->has_image_files;
	source->first_id = sandbox->prep.first_id;
	LIST_EACH(path, left_out)
		skip_mount_point(rt->arena, source->parts.items, *path);
}

static void describe_directories(const struct sandbox *sandbox, struct snapshot_source *source)
{
	const struct runtime *rt = sandbox->handle.container.rt;
	const int *fds = sandbox->handle.launch.scratch_fds;
	bool only_changes =
		fds[SCRATCH_HOME_CHANGES] >= 0 && snapshot_can_be_parent(&sandbox->base.snapshot);
	string_list left_out = sandbox_left_out(sandbox);

	source->parent = only_changes ? &sandbox->base.snapshot : NULL;
	fds += only_changes ? SCRATCH_HOME_CHANGES : SCRATCH_HOME;
	ARRAY_EACH(place, sandbox_writable) {
		struct snapshot_part *part = LIST_PUSH(rt->arena, &source->parts);

		*part = (struct snapshot_part){ place->path, fds[place - sandbox_writable] };
		LIST_EACH(path, left_out)
			if (path_within(*path, place->path))
				skip_mount_point(rt->arena, part, *path + strlen(place->path));
	}
}

int sandbox_check_save(const struct sandbox *sandbox, struct error *err)
{
	if (sandbox->base.image.id && sandbox->prep.config.root.readonly)
		return error_set(err, EROFS,
				 "--save keeps the changes to an image's root, and the profile "
				 "\"%s\" makes that read-only",
				 sandbox->prep.profile.name);
	return 0;
}

int sandbox_describe_files(const struct sandbox *sandbox, struct snapshot_source *source,
			   struct error *err)
{
	TRY(sandbox_check_save(sandbox, err));
	(sandbox->base.image.id ? describe_root : describe_directories)(sandbox, source);
	return 0;
}

int sandbox_save(const struct sandbox *sandbox, const char *name, struct error *err)
{
	const struct runtime *rt = sandbox->handle.container.rt;
	struct snapshot_source source = { 0 };

	TRY(sandbox_describe_files(sandbox, &source, err));
	return snapshot_save(rt->arena, snapshot_dir(rt->arena, rt->rootless), name, &source, err);
}
