/*
 * Roots whose writable part is a disk that ends with the container, and is usually a tmpfs.  A
 * scratch root is that disk itself, or a directory on it, with bind mounts in it.  An overlay root
 * shows a bundle's root, and keeps its changes on the disk.
 */
#include <fcntl.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/text.h"
#include "kernel/inroot.h"
#include "launch/internal.h"

static const char *label_option(const struct child *c)
{
	const char *label = c->plan->process.labels.selinux_mount;
	return label ? arena_printf(c->arena, "context=%s", label) : NULL;
}

int scratch_disk(const struct child *c, struct error *err)
{
	string_list options = { c->plan->rootfs.disk_options.items,
				c->plan->rootfs.disk_options.count };

	*LIST_PUSH(c->arena, &options) = label_option(c);
	AUTO_FD int fd = mount_new("tmpfs", "scratch", options.items,
				   MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV, err);
	if (fd >= 0)
		TRY(child_send_to_monitor(c, MESSAGE_DISK, 0, fd, err));
	return fd_take(&fd);
}

/* Returns the directory that has a file of the plan.  One to bind stays out of an image's root. */
static int home_of(const struct child *c, const struct plan_file *file)
{
	return file->bind_over && c->plan->rootfs.image.count ? c->disk_fd : c->root_fd;
}

static int bind_read_only(const struct child *c, const struct plan_file *file, struct error *err)
{
	const char *target = file->bind_over;

	AUTO_FD int source_fd = inroot_open(home_of(c, file), file->path, O_PATH, err);
	AUTO_FD int tree_fd =
		source_fd < 0 ? source_fd : mount_clone(source_fd, false /* recursive */, err);
	TRY(tree_fd);
	TRY(mount_set_attrs(tree_fd, MOUNT_READ_ONLY, false /* recursive */, err));
	AUTO_FD int target_fd = inroot_open(c->root_fd, target, O_PATH | O_NOFOLLOW, err);
	if (target_fd == -EACCES)
		return 0; /* the workload cannot reach the file either */
	if (target_fd == -ENOENT)
		target_fd = inroot_make(c->root_fd, target, S_IFREG | 0644, err);
	TRY(target_fd);

	int result = mount_attach(tree_fd, target_fd, err);
	return result == -EACCES && file->optional ? 0 : result;
}

int scratch_new_place(struct child *c, mode_t mode, struct error *err)
{
	const char *name = arena_printf(c->arena, "%d", c->places++);
	int fd = mkdirat(c->disk_fd, name, mode) < 0 ? -1 :
						       openat(c->disk_fd, name, O_PATH | O_CLOEXEC);

	return fd < 0 ? error_sys(err, "make a directory on the sandbox's disk") : fd;
}

static int open_host_disk(const struct child *c, struct error *err)
{
	const struct plan_disk *disk = c->plan->rootfs.host_disk;

	if (disk->mount_fd < 0)
		return launch_copy_source(c->plan, &(struct plan_mount){ .source = disk->path },
					  err);
	if (!disk->path)
		TRY(child_send_to_monitor(c, MESSAGE_DISK, 0, disk->mount_fd, err));
	return disk->mount_fd;
}

static int root_on_hidden_disk(struct child *c, struct error *err)
{
	TRY(c->disk_fd = c->plan->rootfs.host_disk ? open_host_disk(c, err) : scratch_disk(c, err));
	TRY(mount_attach(c->disk_fd, AT_FDCWD, err));

	AUTO_FD int dir_fd = scratch_new_place(c, 0755, err);
	TRY(dir_fd);
	return mount_clone(dir_fd, false /* recursive */, err);
}

int scratch_root(struct child *c, struct error *err)
{
	const struct plan_rootfs *rootfs = &c->plan->rootfs;
	const struct creds *user = &c->plan->process.creds;

	AUTO_FD int fd = rootfs->hidden_disk ? root_on_hidden_disk(c, err) : scratch_disk(c, err);
	TRY(fd);
	if (!rootfs->readonly && !rootfs->image.count &&
	    fchownat(fd, "", user->uid, user->gid, AT_EMPTY_PATH) < 0)
		return error_sys(err, "give the root to the sandbox's user");
	return fd_take(&fd);
}

int scratch_prepare_overlay(int place_fd, const struct stat *like, struct error *err)
{
	if (mkdirat(place_fd, "work", 0700) < 0 ||
	    mkdirat(place_fd, "upper", like->st_mode & ALLPERMS) < 0 ||
	    fchownat(place_fd, "upper", like->st_uid, like->st_gid, 0) < 0)
		return error_sys(err, "prepare an overlay");
	return 0;
}

/*
 * Returns an overlay of lower_fd that keeps its changes in place_fd.  Its root has the mode and
 * owner of `like`.  Overlayfs takes paths, so both mounts must be attached.
 */
static int new_overlay(const struct child *c, int lower_fd, int place_fd, const struct stat *like,
		       struct error *err)
{
	string_list options = { 0 };

	TRY(scratch_prepare_overlay(place_fd, like, err));
	*LIST_PUSH(c->arena, &options) =
		arena_printf(c->arena, "lowerdir=/proc/self/fd/%d", lower_fd);
	*LIST_PUSH(c->arena, &options) =
		arena_printf(c->arena, "upperdir=/proc/self/fd/%d/upper", place_fd);
	*LIST_PUSH(c->arena, &options) =
		arena_printf(c->arena, "workdir=/proc/self/fd/%d/work", place_fd);
	/* Overlayfs uses trusted.* attributes by default, which a user namespace cannot set. */
	if ((c->plan->created | c->plan->joined) & CLONE_NEWUSER)
		*LIST_PUSH(c->arena, &options) = "userxattr";
	*LIST_PUSH(c->arena, &options) = label_option(c);
	return mount_new("overlay", "overlay", options.items, MOUNT_ATTR_NODEV, err);
}

static int add_file(const struct child *c, const struct plan_file *file, struct error *err)
{
	const char *name;

	AUTO_FD int dir_fd = inroot_make_parent(home_of(c, file), file->path, &name, err);
	TRY(dir_fd);
	if (file->link)
		return symlinkat(file->link, dir_fd, name) < 0 ?
			       error_sys(err, "make %s", file->path) :
			       0;

	AUTO_FD int fd = openat(dir_fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
	if (fd < 0 || file_write_all(fd, file->content, strlen(file->content)) < 0)
		return error_sys(err, "make %s", file->path);
	return 0;
}

int scratch_fill(struct child *c, struct error *err)
{
	LIST_EACH(file, c->plan->rootfs.files)
		if (file->content || file->link)
			TRY(add_file(c, file, err));
	return 0;
}

int scratch_cover(struct child *c, struct error *err)
{
	LIST_EACH(file, c->plan->rootfs.files)
		if (file->bind_over)
			TRY(bind_read_only(c, file, err));
	return 0;
}

/* The tmpfs is mounted on top of the image, and the overlay on top of the tmpfs. */
int scratch_overlay(struct child *c, struct error *err)
{
	struct stat st;

	if (!c->plan->rootfs.overlay)
		return 0;
	AUTO_FD int lower_fd = fd_take(&c->root_fd);
	if (fstat(lower_fd, &st) < 0)
		return error_sys(err, "prepare an overlay");
	AUTO_FD int disk_fd = scratch_disk(c, err);
	TRY(disk_fd);
	TRY(mount_attach(disk_fd, lower_fd, err));

	c->root_fd = new_overlay(c, lower_fd, disk_fd, &st, err);
	return c->root_fd < 0 ? error_wrap(err, "the profile's \"root\"") :
				mount_attach(c->root_fd, disk_fd, err);
}
