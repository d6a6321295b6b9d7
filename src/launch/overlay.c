#include "launch/overlay.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/statvfs.h>

#include "base/cleanup.h"
#include "base/text.h"
#include "kernel/inroot.h"
#include "kernel/mount.h"

enum { STATVFS_NOSYMFOLLOW = 0x2000 }; /* ST_NOSYMFOLLOW, which glibc 2.36 lacks */

struct layers {
	struct arena *arena;
	LIST(int) fds;
	uint64_t attrs; /* the MOUNT_ATTR_* that the overlay is to have */
};

static void close_layers(struct layers *layers)
{
	LIST_EACH(fd, layers->fds)
		fd_drop(fd);
}

/* Opens the directory `path`, and returns its descriptor, which `layers` owns. */
static int open_layer(struct layers *layers, const char *path, struct error *err)
{
	struct statvfs fs;

	AUTO_FD int fd = open_resolved(AT_FDCWD, path, O_PATH | O_DIRECTORY, RESOLVE_NO_SYMLINKS);
	if (fd < 0 || fstatvfs(fd, &fs) < 0)
		return error_sys(err, "open the layer %s", path);
	layers->attrs |= (fs.f_flag & ST_NOSUID ? MOUNT_ATTR_NOSUID : 0) |
			 (fs.f_flag & ST_NOEXEC ? MOUNT_ATTR_NOEXEC : 0) |
			 (fs.f_flag & STATVFS_NOSYMFOLLOW ? MOUNT_ATTR_NOSYMFOLLOW : 0);
	return *LIST_PUSH(layers->arena, &layers->fds) = fd_take(&fd);
}

/* Replaces each path in an option by the name of a descriptor, since overlayfs follows links. */
static int pin_layers(struct layers *layers, const char **option, struct error *err)
{
	char *rest = arena_printf(layers->arena, "%s", *option);
	const char *key = strsep(&rest, "=");
	string_list pinned = { 0 };

	if (!text_has_word("lowerdir lowerdir+ upperdir workdir", key))
		return 0;
	for (const char *path; (path = strsep(&rest, ":"));) {
		int fd = open_layer(layers, path, err);
		TRY(fd);
		*LIST_PUSH(layers->arena, &pinned) =
			arena_printf(layers->arena, "/proc/self/fd/%d", fd);
	}
	*option = arena_printf(layers->arena, "%s=%s", key,
			       text_join(layers->arena, pinned.items, pinned.count, ":"));
	return 0;
}

int overlay_new_checked(struct arena *arena, const char *const *options, uint64_t attrs,
			struct error *err)
{
	__attribute__((cleanup(close_layers))) struct layers layers = {
		.arena = arena,
		.attrs = attrs | MOUNT_ATTR_NODEV,
	};
	string_list pinned = { 0 };

	for (; options && *options; options++) {
		const char *option = *options;

		TRY(pin_layers(&layers, &option, err));
		*LIST_PUSH(arena, &pinned) = option;
	}
	return mount_new("overlay", "overlay", pinned.items, layers.attrs, err);
}
