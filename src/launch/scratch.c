/*
 * Roots whose writable part is a tmpfs that ends with the container.  A scratch root is that tmpfs
 * itself, with bind mounts in it.  An overlay root shows the image, and keeps its changes in the
 * tmpfs.
 */
#include <fcntl.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/text.h"
#include "kernel/copyup.h"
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
		TRY(report_to_monitor(c, MESSAGE_DISK, 0, fd, err));
	return fd_take(&fd);
}

static int bind_read_only(const struct child *c, const char *source, const char *target,
			  struct error *err)
{
	AUTO_FD int source_fd = inroot_open(c->root_fd, source, O_PATH, err);
	AUTO_FD int tree_fd =
		source_fd < 0 ? source_fd : mount_clone(source_fd, false /* recursive */, err);
	TRY(tree_fd);
	TRY(mount_set_attrs(tree_fd, MOUNT_READ_ONLY, false /* recursive */, err));
	AUTO_FD int target_fd = inroot_open(c->root_fd, target, O_PATH | O_NOFOLLOW, err);
	if (target_fd == -EACCES)
		return 0; /* the workload cannot reach the file either */
	if (target_fd == -ENOENT)
		target_fd = inroot_make(c->root_fd, target, S_IFREG | 0644, err);
	return target_fd < 0 ? target_fd : mount_attach(tree_fd, target_fd, err);
}

static int open_new_directory(int dir_fd, const char *name, mode_t mode, struct error *err)
{
	int fd = mkdirat(dir_fd, name, mode) < 0 ? -1 : openat(dir_fd, name, O_PATH | O_CLOEXEC);
	return fd < 0 ? error_sys(err, "make the directory %s", name) : fd;
}

/* Makes an overlay's two directories.  Its root will have the mode and owner of `like`. */
static int prepare_overlay(int place_fd, const struct stat *like, struct error *err)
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

	TRY(prepare_overlay(place_fd, like, err));
	*LIST_PUSH(c->arena, &options) =
		arena_printf(c->arena, "lowerdir=/proc/self/fd/%d", lower_fd);
	*LIST_PUSH(c->arena, &options) =
		arena_printf(c->arena, "upperdir=/proc/self/fd/%d/upper", place_fd);
	*LIST_PUSH(c->arena, &options) =
		arena_printf(c->arena, "workdir=/proc/self/fd/%d/work", place_fd);
	/* Overlayfs uses trusted.* attributes by default, which a user namespace cannot set. */
	if ((c->plan->created | c->plan->joined) & CLONE_NEWUSER)
		*LIST_PUSH(c->arena, &options) = "userxattr";
	else if (c->plan->rootfs.scratch)
		*LIST_PUSH(c->arena, &options) = "redirect_dir=on";
	*LIST_PUSH(c->arena, &options) = label_option(c);
	return mount_new("overlay", "overlay", options.items,
			 MOUNT_ATTR_NODEV | (c->plan->rootfs.scratch ? MOUNT_ATTR_NOSUID : 0), err);
}

/*
 * Mounts a snapshot's layer on the directory place_fd, and returns an overlay of that layer.  The
 * changes are kept in the directory, underneath the layer.
 */
static int layer_over(const struct child *c, int place_fd, int number, struct error *err)
{
	struct stat st;

	if (fstat(place_fd, &st) < 0)
		return error_sys(err, "prepare an overlay");
	AUTO_FD int lower_fd = source_get(c, number, err);
	TRY(lower_fd);
	TRY(mount_attach(lower_fd, place_fd, err));
	if (!source_by_number(&c->plan->rootfs, number)->from_host)
		return new_overlay(c, lower_fd, place_fd, &st, err);

	int overlay_fd = -1;
	TRY(prepare_overlay(place_fd, &st, err));
	TRY(report_to_runtime(c, MESSAGE_NEED_MOUNT, number, place_fd, err));
	TRY(report_wait(c->channel_fd, &overlay_fd, err));
	return overlay_fd;
}

int scratch_overlay_bind(const struct child *c, int tree_fd, int place_fd, struct error *err)
{
	struct stat st;

	if (fstat(tree_fd, &st) < 0)
		return error_sys(err, "prepare an overlay");
	st.st_uid = c->plan->process.creds.uid;
	st.st_gid = c->plan->process.creds.gid;
	AUTO_FD int overlay_fd = new_overlay(c, tree_fd, place_fd, &st, err);
	return overlay_fd < 0 ? error_wrap(err, "the profile's \"root\": \"overlay\"") :
				mount_attach(overlay_fd, tree_fd, err);
}

/*
 * Creates a writable directory.  As a mount of its own, it stays writable when the root becomes
 * read-only, and still shares the root's quota.  A watched overlay is added to *watch_fd.
 */
static int add_directory(const struct child *c, const struct plan_file *file, int index, int layer,
			 int *watch_fd, struct error *err)
{
	const struct creds *user = &c->plan->process.creds;

	/* Skip the leading slash, which makes the path relative to root_fd. */
	AUTO_FD int place_fd = open_new_directory(c->root_fd, file->path + 1, file->mode, err);
	TRY(place_fd);
	if (file->for_user && fchownat(place_fd, "", user->uid, user->gid, AT_EMPTY_PATH) < 0)
		return error_sys(err, "make %s", file->path);

	bool overlay = file->overlay_of && !file->copied;
	if (file->copied)
		TRY(layer_copy(c, place_fd, MOUNT_FIRST_LAYER - layer, err));
	AUTO_FD int tree_fd = overlay ? layer_over(c, place_fd, MOUNT_FIRST_LAYER - layer, err) :
					mount_clone(place_fd, false /* recursive */, err);
	TRY(tree_fd);
	if (overlay && file->watched)
		copyup_watch_add(watch_fd, place_fd);
	TRY(mount_attach(tree_fd, place_fd, err));
	return report_to_runtime(c, MESSAGE_SCRATCH, index, tree_fd, err);
}

static int add_file(const struct child *c, const struct plan_file *file, struct error *err)
{
	const char *name;

	AUTO_FD int dir_fd = inroot_make_parent(c->root_fd, file->path, &name, err);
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
	int directories = 0, layers = 0;
	AUTO_FD int watch_fd = -1;

	LIST_EACH(file, c->plan->rootfs.files) {
		TRY(file->content || file->link ?
			    add_file(c, file, err) :
			    add_directory(c, file, directories++, layers, &watch_fd, err));
		layers += file->overlay_of != NULL;
	}
	return watch_fd < 0 ? 0 : report_to_monitor(c, MESSAGE_DISK, 1, watch_fd, err);
}

int scratch_cover(struct child *c, struct error *err)
{
	LIST_EACH(file, c->plan->rootfs.files)
		if (file->bind_over)
			TRY(bind_read_only(c, file->path, file->bind_over, err));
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
