/* A sandbox's writable parts: its directories, the root made of an image, and overlays of binds. */
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <sys/statfs.h>

#include "base/cleanup.h"
#include "kernel/copytree.h"
#include "kernel/copyup.h"
#include "kernel/inroot.h"
#include "launch/internal.h"

static int set_quota(const struct child *c, uint64_t bytes, uint64_t inodes, struct error *err)
{
	const char *options[] = { arena_printf(c->arena, "size=%" PRIu64, bytes),
				  arena_printf(c->arena, "nr_inodes=%" PRIu64, inodes), NULL };

	return mount_reconfigure(c->root_fd, options, err);
}

/* Copies a snapshot's directory into to_fd.  A tmpfs grows by the size of the copy. */
static int copy_snapshot(const struct child *c, int from_fd, int to_fd, struct error *err)
{
	bool grows = !c->plan->rootfs.host_disk;
	struct statfs before, after;

	if (fstatfs(to_fd, &before) < 0)
		return error_sys(err, "measure the disk");
	if (grows)
		TRY(set_quota(c, UINT64_C(1) << 60, UINT64_C(1) << 40, err));
	if (copytree(from_fd, to_fd, err) < 0)
		return error_wrap(err, "start from the snapshot");
	if (!grows)
		return 0;
	if (fstatfs(to_fd, &after) < 0)
		return error_sys(err, "measure the disk");

	/* As much stays free as was before the copy. */
	return set_quota(
		c, (after.f_blocks - after.f_bfree + before.f_bfree) * (uint64_t)after.f_bsize,
		after.f_files - after.f_ffree + before.f_ffree, err);
}

/* Creates the directory, or accepts the one that an image has. */
static int make_directory(const struct child *c, const struct plan_file *file, struct error *err)
{
	const struct creds *user = &c->plan->process.creds;

	AUTO_FD int fd = inroot_make(c->root_fd, file->path, S_IFDIR | file->mode, err);
	TRY(fd);
	if (file->for_user && fchownat(fd, "", user->uid, user->gid, AT_EMPTY_PATH) < 0)
		return error_sys(err, "make %s", file->path);
	return fd_take(&fd);
}

/* Returns an overlay of a snapshot's directory, to mount on dir_fd. */
static int overlay_snapshot(struct child *c, struct stack *stack, int source, int dir_fd,
			    struct error *err)
{
	struct stat st;

	if (fstat(dir_fd, &st) < 0)
		return error_sys(err, "prepare an overlay");
	TRY(stack_begin(c, stack, err));
	TRY(stack_add_source(c, stack, source, err));
	return stack_mount(c, stack, &st, c->plan->rootfs.layer_sources.items[source].from_host,
			   err);
}

/* Returns a mount of a new, empty directory that is like dir_fd, which is in a read-only image. */
static int replace_directory(struct child *c, int dir_fd, struct error *err)
{
	struct stat st;

	if (fstat(dir_fd, &st) < 0)
		return error_sys(err, "make a writable directory");
	AUTO_FD int fd = scratch_new_place(c, st.st_mode & ALLPERMS, err);
	TRY(fd);
	if (fchownat(fd, "", st.st_uid, st.st_gid, AT_EMPTY_PATH) < 0)
		return error_sys(err, "make a writable directory");
	return mount_clone(fd, false /* recursive */, err);
}

/*
 * Creates a writable directory.  As a mount of its own, it stays writable when the root becomes
 * read-only, and still shares the root's quota.  `source` is the index of its snapshot's mount, if
 * it has one.  A watched overlay is added to *watch_fd.
 */
static int add_directory(struct child *c, const struct plan_file *file, int index, int source,
			 int *watch_fd, struct error *err)
{
	const struct plan_rootfs *rootfs = &c->plan->rootfs;
	AUTO_STACK(stack);
	AUTO_FD int tree_fd = -1;

	AUTO_FD int dir_fd = make_directory(c, file, err);
	TRY(dir_fd);
	if (rootfs->image.count && !rootfs->readonly) /* it is a plain part of the root */
		return index ? 0 :
			       child_send_to_runtime(c, MESSAGE_SCRATCH, SCRATCH_HOME, dir_fd, err);

	if (file->overlay_of.dir)
		TRY(tree_fd = overlay_snapshot(c, &stack, source, dir_fd, err));
	if (file->copied) {
		TRY(copy_snapshot(c, tree_fd, dir_fd, err));
		fd_drop(&tree_fd);
	}
	if (tree_fd >= 0) {
		TRY(stack_send_upper(c, &stack, SCRATCH_HOME_CHANGES + index, err));
		if (file->watched)
			copyup_watch_add(watch_fd, stack.place_fd);
	} else {
		TRY(tree_fd = rootfs->image.count ?
				      replace_directory(c, dir_fd, err) :
				      mount_clone(dir_fd, false /* recursive */, err));
	}
	TRY(mount_attach(tree_fd, dir_fd, err));
	return child_send_to_runtime(c, MESSAGE_SCRATCH, SCRATCH_HOME + index, tree_fd, err);
}

int writable_directories(struct child *c, struct error *err)
{
	int index = 0, source = (int)c->plan->rootfs.image.count;
	AUTO_FD int watch_fd = -1;

	LIST_EACH(file, c->plan->rootfs.files) {
		if (file->content || file->link)
			continue;
		TRY(add_directory(c, file, index++, source, &watch_fd, err));
		source += file->overlay_of.dir != NULL;
	}
	return watch_fd < 0 ? 0 : child_send_to_monitor(c, MESSAGE_DISK, 1, watch_fd, err);
}

/*
 * The scratch root so far, with the generated files, becomes the topmost layer.  The launched
 * process mounts this overlay itself: the unprivileged process that unpacks a layer can write only
 * the user.* attributes that overlayfs reads in a user namespace.
 */
int writable_image(struct child *c, struct error *err)
{
	const struct plan_rootfs *rootfs = &c->plan->rootfs;
	AUTO_STACK(stack);
	struct stat st;

	if (!rootfs->image.count)
		return 0;
	AUTO_FD int files_fd = fd_take(&c->root_fd);
	if (fstat(files_fd, &st) < 0)
		return error_sys(err, "prepare an overlay");
	TRY(stack_begin(c, &stack, err));
	TRY(stack_add_path(c, &stack, arena_printf(c->arena, "/proc/self/fd/%d", files_fd), err));
	for (size_t i = 0; i < rootfs->image.count; i++)
		TRY(stack_add_source(c, &stack, (int)i, err));

	c->root_fd = stack_mount(c, &stack, &st, false /* by_runtime */, err);
	if (c->root_fd < 0)
		return error_wrap(err, "mount the image");
	TRY(mount_attach(c->root_fd, files_fd, err));
	TRY(stack_send_upper(c, &stack, SCRATCH_ROOT_CHANGES, err));
	return child_send_to_runtime(c, MESSAGE_SCRATCH, SCRATCH_ROOT, c->root_fd, err);
}

int writable_bind(struct child *c, const struct plan_mount *mount, int tree_fd, struct error *err)
{
	AUTO_STACK(stack);
	struct stat st;

	if (fstat(tree_fd, &st) < 0)
		return error_sys(err, "prepare an overlay");
	st.st_uid = c->plan->process.creds.uid;
	st.st_gid = c->plan->process.creds.gid;
	TRY(stack_begin(c, &stack, err));
	TRY(stack_add_mount(c, &stack, tree_fd, (string_list){ 0 }, err));
	stack.seeded = mount->seed ? mount : NULL;

	AUTO_FD int fd = stack_mount(c, &stack, &st, mount->from_host, err);
	if (fd >= 0 && c->plan->idle) {
		TRY(stack_send_upper(c, &stack, SCRATCH_OVERLAY, err));
		TRY(child_send_to_runtime(c, MESSAGE_SCRATCH, SCRATCH_OVERLAY, fd, err));
	}
	return fd_take(&fd);
}
