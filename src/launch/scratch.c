/* Roots whose writable part is a tmpfs, and goes with the container: scratch roots and overlays. */
#include <fcntl.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/text.h"
#include "kernel/inroot.h"
#include "launch/child.h"

static const char *label_option(const struct child *c)
{
	const char *label = c->plan->process.labels.selinux_mount;
	return label ? arena_printf(c->arena, "context=%s", label) : NULL;
}

int scratch_disk(const struct child *c, struct error *err)
{
	plan_strings options = { c->plan->rootfs.disk_options.items,
				 c->plan->rootfs.disk_options.count };

	*LIST_PUSH(c->arena, &options) = label_option(c);
	AUTO_FD int fd = mount_new("tmpfs", "scratch", options.items,
				   MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV, err);
	if (fd >= 0)
		TRY(notices_send(c, (struct notice){ NOTICE_DISK }, fd, err));
	return fd_take(&fd);
}

static int bind_within(const struct child *c, const char *source, const char *target,
		       struct mount_attrs attrs, struct error *err)
{
	AUTO_FD int source_fd = inroot_open(c->root_fd, source, O_PATH, err);
	AUTO_FD int tree_fd = source_fd < 0 ? source_fd : mount_clone(source_fd, false, err);
	TRY(tree_fd);
	TRY(mount_set_attrs(tree_fd, attrs, false, err));
	AUTO_FD int target_fd = inroot_open(c->root_fd, target, O_PATH, err);
	return target_fd < 0 ? target_fd : mount_attach(tree_fd, target_fd, err);
}

/* Bound on itself, it stays writable when the root is sealed, and shares the root's quota. */
static int add_directory(const struct child *c, const struct plan_file *file, int dir_fd,
			 const char *name, struct error *err)
{
	const struct creds *user = &c->plan->process.creds;

	if (mkdirat(dir_fd, name, file->mode) < 0 ||
	    (file->for_user && fchownat(dir_fd, name, user->uid, user->gid, 0) < 0))
		return error_sys(err, "make %s", file->path);
	return bind_within(c, file->path, file->path, (struct mount_attrs){ 0 }, err);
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
	if (!file->content)
		return add_directory(c, file, dir_fd, name, err);

	AUTO_FD int fd = openat(dir_fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
	if (fd < 0 || file_write_all(fd, file->content, strlen(file->content)) < 0)
		return error_sys(err, "make %s", file->path);
	return 0;
}

int scratch_fill(struct child *c, struct error *err)
{
	LIST_EACH(file, c->plan->rootfs.files)
		TRY(add_file(c, file, err));
	return 0;
}

int scratch_cover(struct child *c, struct error *err)
{
	LIST_EACH(file, c->plan->rootfs.files)
		if (file->covers)
			TRY(bind_within(c, file->path, file->covers, MOUNT_READ_ONLY, err));
	return 0;
}

/* Overlayfs takes paths, and its layers must be attached.  So all three stack on the image. */
int scratch_overlay(struct child *c, struct error *err)
{
	struct stat st;

	if (!c->plan->rootfs.overlay)
		return 0;
	AUTO_FD int lower_fd = fd_take(&c->root_fd);
	AUTO_FD int disk_fd = scratch_disk(c, err);
	TRY(disk_fd);
	TRY(mount_attach(disk_fd, lower_fd, err));
	if (fstat(lower_fd, &st) < 0 || mkdirat(disk_fd, "work", 0700) < 0 ||
	    mkdirat(disk_fd, "upper", st.st_mode & ALLPERMS) < 0 ||
	    fchownat(disk_fd, "upper", st.st_uid, st.st_gid, 0) < 0)
		return error_sys(err, "prepare the overlay");

	plan_strings options = { 0 };
	*LIST_PUSH(c->arena, &options) =
		arena_printf(c->arena, "lowerdir=/proc/self/fd/%d", lower_fd);
	*LIST_PUSH(c->arena, &options) =
		arena_printf(c->arena, "upperdir=/proc/self/fd/%d/upper", disk_fd);
	*LIST_PUSH(c->arena, &options) =
		arena_printf(c->arena, "workdir=/proc/self/fd/%d/work", disk_fd);
	if ((c->plan->created | c->plan->joined) & CLONE_NEWUSER)
		*LIST_PUSH(c->arena, &options) = "userxattr";
	*LIST_PUSH(c->arena, &options) = label_option(c);

	c->root_fd = mount_new("overlay", "overlay", options.items, MOUNT_ATTR_NODEV, err);
	return c->root_fd < 0 ? error_wrap(err, "the profile's \"root\"") :
				mount_attach(c->root_fd, disk_fd, err);
}
