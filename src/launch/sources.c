/* Detached copies of the sources of bind mounts, made by the launched process or by the runtime. */
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "kernel/inroot.h"
#include "launch/internal.h"

int launch_copy_source(const struct plan *plan, const struct plan_mount *mount, struct error *err)
{
	bool checked = plan->rootfs.checked_paths;
	struct stat st;

	AUTO_FD int fd =
		open_resolved(AT_FDCWD, mount->source, O_PATH, checked ? RESOLVE_NO_SYMLINKS : 0);
	if (fd < 0 || fstat(fd, &st) < 0)
		return error_sys(err, "open %s", mount->source);
	AUTO_FD int tree_fd = mount_clone(fd, mount->recursive, err);
	if (tree_fd >= 0 && checked && S_ISDIR(st.st_mode))
		TRY(mount_set_attrs(tree_fd, (struct mount_attrs){ MOUNT_ATTR_NODEV },
				    true /* recursive */, err));
	return fd_take(&tree_fd);
}

const struct plan_mount *source_by_number(const struct plan_rootfs *rootfs, int number)
{
	size_t index = (size_t)(number - rootfs->first_number);

	if (number >= 0 && index >= rootfs->mounts.count)
		return rootfs->jail_rootfs ? source_by_number(rootfs->jail_rootfs, number) : NULL;
	if (number >= 0)
		return &rootfs->mounts.items[index];
	if (number == MOUNT_ROOT)
		return &rootfs->tree;

	size_t layer = (size_t)(MOUNT_FIRST_LAYER - number);
	return layer < rootfs->layer_sources.count ? &rootfs->layer_sources.items[layer] : NULL;
}

int source_isolate(const struct child *c, int tree_fd, struct error *err)
{
	AUTO_FD int fd = tree_fd;

	/* In a mount namespace of the container's own, rootfs_mount() has done this for all. */
	if (fd >= 0 && rootfs_is_detached(c))
		TRY(mount_set_propagation(fd, MS_SLAVE | MS_REC, err));
	return fd_take(&fd);
}

int source_get(const struct child *c, int number, struct error *err)
{
	const struct plan_mount *mount = source_by_number(&c->plan->rootfs, number);
	/*
	 * EACCES: root of a user namespace may not search the host's private directories, so the
	 * runtime makes the copy instead.
	 */
	int tree_fd = -1;
	if (!mount->from_host) {
		tree_fd = source_isolate(c, launch_copy_source(c->plan, mount, err), err);
		if (tree_fd != -EACCES)
			return tree_fd;
	}

	TRY(child_send_to_runtime(c, MESSAGE_NEED_MOUNT, number, -1 /* no fd */, err));
	TRY(child_wait_for_proceed(c->channel_fd, &tree_fd, err));
	return tree_fd;
}
