/* linux.readonlyPaths and linux.maskedPaths.  A path that does not exist needs neither. */
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include "base/cleanup.h"
#include "base/path.h"
#include "base/text.h"
#include "kernel/inroot.h"
#include "launch/internal.h"

enum { MOUNTED_READ_ONLY = 1 }; /* ST_RDONLY */

static bool is_missing(int result)
{
	return result == -ENOENT || result == -ENOTDIR;
}

static int make_read_only(const struct child *c, const char *path, struct error *err)
{
	struct statfs fs;

	AUTO_FD int fd = inroot_open(c->root_fd, path, O_PATH, err);
	if (fd < 0)
		return is_missing(fd) ? 0 : fd;
	if (fstatfs(fd, &fs) < 0)
		return error_sys(err, "stat it");
	/* A path in a read-only /proc needs no mount of its own. */
	if (fs.f_type == PROC_SUPER_MAGIC && fs.f_flags & MOUNTED_READ_ONLY)
		return 0;
	if (rootfs_is_root(c, fd))
		return mount_set_attrs(fd, MOUNT_READ_ONLY, true /* recursive */, err);

	AUTO_FD int tree_fd = mount_clone(fd, true /* recursive */, err);
	if (tree_fd < 0)
		return tree_fd;
	TRY(mount_set_attrs(tree_fd, MOUNT_READ_ONLY, true /* recursive */, err));
	return mount_attach(tree_fd, fd, err);
}

/*
 * Returns a read-only mount of the host's /dev/null.  The image's could be a symbolic link to
 * anything (CVE-2025-31133).
 */
static int null_device(const struct child *c, struct error *err)
{
	struct stat st;

	AUTO_FD int fd = open("/dev/null", O_PATH | O_CLOEXEC);
	if (fd < 0 || fstat(fd, &st) < 0)
		return error_sys(err, "open the host's /dev/null");
	if (!S_ISCHR(st.st_mode) || st.st_rdev != makedev(1, 3))
		return error_set(err, ENODEV, "the host's /dev/null is not the null device");
	AUTO_FD int tree_fd = source_isolate(c, mount_clone(fd, false /* recursive */, err), err);
	if (tree_fd >= 0)
		TRY(mount_set_attrs(tree_fd, MOUNT_READ_ONLY, false /* recursive */, err));
	return fd_take(&tree_fd);
}

static int empty_directory(const struct child *c, struct error *err)
{
	const char *label = c->plan->process.labels.selinux_mount;
	const char *options[] = { "mode=555",
				  label ? arena_printf(c->arena, "context=%s", label) : NULL,
				  NULL };

	return mount_new("tmpfs", "tmpfs", options, MOUNT_INERT | MOUNT_ATTR_RDONLY, err);
}

/*
 * Masks `path`.  *file_fd and *directory_fd hold the last mask of each kind, since cloning a mount
 * is cheaper than creating one.
 */
static int mask(const struct child *c, const char *path, int *file_fd, int *directory_fd,
		struct error *err)
{
	struct stat st;

	AUTO_FD int fd = inroot_open(c->root_fd, path, O_PATH, err);
	if (fd < 0)
		return is_missing(fd) ? 0 : fd;
	if (fstat(fd, &st) < 0)
		return error_sys(err, "stat it");
	if (S_ISDIR(st.st_mode) && rootfs_is_root(c, fd))
		return error_set(err, EINVAL, "the root cannot be masked");

	int *cover_fd = S_ISDIR(st.st_mode) ? directory_fd : file_fd;
	AUTO_FD int previous_fd = fd_take(cover_fd);
	if (previous_fd >= 0)
		TRY(*cover_fd = mount_clone(previous_fd, false /* recursive */, err));
	else
		TRY(*cover_fd =
			    S_ISDIR(st.st_mode) ? empty_directory(c, err) : null_device(c, err));
	return mount_attach(*cover_fd, fd, err);
}

/* Returns whether /proc is a read-only proc filesystem, with nothing mounted in it. */
static bool is_all_proc_read_only(const struct plan_rootfs *rootfs)
{
	bool read_only = false;

	/* mounts.c refuses a mount in a proc filesystem under any name but /proc/... */
	LIST_EACH(mount, rootfs->mounts) {
		if (!path_within(mount->destination, "/proc"))
			continue;
		if (read_only || mount->kind != PLAN_FILESYSTEM ||
		    !text_equal(mount->type, "proc") || !text_equal(mount->destination, "/proc") ||
		    !(mount->attrs.set & MOUNT_ATTR_RDONLY))
			return false;
		read_only = true;
	}
	return read_only;
}

int mask_paths(struct child *c, struct error *err)
{
	AUTO_FD int file_fd = -1, directory_fd = -1;
	/* Looking the usual paths up in a new proc filesystem takes 0.1 ms. */
	bool skip_proc = c->plan->rootfs.checked_paths && is_all_proc_read_only(&c->plan->rootfs);

	LIST_EACH(path, c->plan->rootfs.readonly_paths) {
		if (skip_proc && path_within(*path, "/proc") && !path_has_dotdot(*path))
			continue;
		if (make_read_only(c, *path, err) < 0)
			return error_wrap(err, "linux.readonlyPaths: %.200s", *path);
	}
	LIST_EACH(path, c->plan->rootfs.masked_paths)
		if (mask(c, *path, &file_fd, &directory_fd, err) < 0)
			return error_wrap(err, "linux.maskedPaths: %.200s", *path);
	return 0;
}
