/*
 * The root filesystem as a whole: finding it, making it a mount, and making it the root.
 *
 * There are two ways to build it.  The general one works in a copy of the host's mount namespace,
 * and ends with pivot_root().  On a host with many mounts, and if the plan allows, init instead
 * stays in the host's mount namespace, builds the root as a *detached* tree, and takes that tree
 * into a copy of the blank namespace (blank.c).  With 2,000 mounts on the host, this saves 9 ms.
 * Each mount that init then copies from the host is a peer of the host's until source_isolate().
 */
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/text.h"
#include "kernel/inroot.h"
#include "launch/internal.h"

enum { MAX_FILE_BYTES = 16 << 20 };

/*
 * Keeps the root as the working directory, and not as a descriptor.  In a new mount namespace, the
 * working directory refers to the new copy of its mount, but a descriptor still refers to the old.
 */
int rootfs_open(struct child *c, struct error *err)
{
	const struct plan_rootfs *rootfs = &c->plan->rootfs;

	AUTO_FD int fd = open_resolved(AT_FDCWD, rootfs->path, O_PATH | O_DIRECTORY,
				       rootfs->checked_paths ? RESOLVE_NO_SYMLINKS : 0);
	if (fd < 0 || fchdir(fd) < 0)
		return error_sys(err, "root.path: open %s", rootfs->path);
	return 0;
}

/* Keeps the container's mounts from propagating to the host.  The host's may still propagate in. */
static int stop_propagation_to_host(const struct plan_rootfs *rootfs, struct error *err)
{
	AUTO_FD int fd = open("/", O_PATH | O_CLOEXEC);
	if (fd < 0)
		return error_sys(err, "open /");
	return mount_set_propagation(
		fd, MS_REC | (rootfs->propagation & MS_PRIVATE ? MS_PRIVATE : MS_SLAVE), err);
}

static int make_root(struct child *c, struct error *err)
{
	const struct plan_rootfs *rootfs = &c->plan->rootfs;

	if (rootfs->scratch)
		return scratch_root(c, err);
	if (rootfs->tree.from_host)
		return source_get(c, MOUNT_ROOT, err);

	AUTO_FD int tree_fd =
		source_isolate(c, mount_clone(AT_FDCWD, true /* recursive */, err), err);
	if (tree_fd >= 0 && rootfs->checked_paths)
		TRY(mount_set_attrs(tree_fd, (struct mount_attrs){ MOUNT_ATTR_NODEV },
				    true /* recursive */, err));
	return fd_take(&tree_fd);
}

int rootfs_mount(struct child *c, struct error *err)
{
	const struct plan_rootfs *rootfs = &c->plan->rootfs;
	bool own_namespace = c->plan->created & CLONE_NEWNS;

	if (rootfs_is_detached(c)) {
		TRY(c->root_fd = make_root(c, err));
		return 0;
	}
	if (own_namespace)
		TRY(stop_propagation_to_host(rootfs, err));
	else
		TRY(rootfs_open(c, err)); /* joining a mount namespace changes directory */

	TRY(c->root_fd = make_root(c, err));
	if (!own_namespace)
		TRY(mount_set_propagation(c->root_fd, MS_PRIVATE | MS_REC, err));
	return mount_attach(c->root_fd, AT_FDCWD, err);
}

/* Sets a hook's umask.  The umask is 0 during set-up, which would make its files world-writable. */
static int set_hook_umask(const void *context, struct error *err)
{
	(void)context, (void)err;
	umask(022);
	return 0;
}

int rootfs_hooks(struct child *c, struct error *err)
{
	const struct plan *plan = c->plan;

	if (plan->prestart.list.count || plan->create_runtime.list.count ||
	    plan->create_container.list.count || plan->net_devices.count || plan->gateway ||
	    plan->late_gateway) {
		TRY(child_send_to_runtime(c, MESSAGE_MOUNTED, 0, c->netlink_fd, err));
		TRY(child_wait_for_proceed(c->channel_fd, NULL /* passed_fd */, err));
	}
	if (fchdir(c->root_fd) < 0)
		return error_sys(err, "root.path: enter %s", plan->rootfs.path);
	return hooks_run_inside(c, &plan->create_container, OCI_CREATING, set_hook_umask, err);
}

int rootfs_attach(struct child *c, struct error *err)
{
	if (!rootfs_is_detached(c))
		return 0;
	TRY(blank_enter(c, err));
	return mount_attach(c->root_fd, AT_FDCWD, err);
}

/* Opens the working directory, or creates it.  In a sandbox, a new one belongs to the user. */
static int make_working_directory(const struct child *c, struct error *err)
{
	const struct plan_process *process = &c->plan->process;

	if (!c->plan->rootfs.scratch)
		return inroot_make(c->root_fd, process->cwd, S_IFDIR | 0755, err);

	int fd = inroot_open(c->root_fd, process->cwd, O_PATH | O_DIRECTORY, err);
	if (fd != -ENOENT)
		return fd;
	AUTO_FD int new_fd = inroot_make(c->root_fd, process->cwd, S_IFDIR | 0755, err);
	TRY(new_fd);
	if (fchownat(new_fd, "", process->creds.uid, process->creds.gid, AT_EMPTY_PATH) < 0)
		return error_sys(err, "make %s", process->cwd);
	return fd_take(&new_fd);
}

int rootfs_finish(struct child *c, struct error *err)
{
	AUTO_FD int cwd_fd = make_working_directory(c, err);
	if (cwd_fd < 0 && cwd_fd != -EACCES) /* the container's user may still have access */
		return error_wrap(err, "process.cwd");

	LIST_EACH(fd, c->late_readonly) {
		TRY(mount_set_attrs(*fd, MOUNT_READ_ONLY, false /* recursive */, err));
		fd_drop(fd);
	}
	if (c->plan->rootfs.readonly &&
	    mount_set_attrs(c->root_fd, MOUNT_READ_ONLY, false /* recursive */, err) < 0)
		return error_wrap(err, "root.readonly");
	return 0;
}

int rootfs_chroot(int root_fd, struct error *err)
{
	if (fchdir(root_fd) < 0 || chroot(".") < 0)
		return error_sys(err, "chroot");
	return 0;
}

int rootfs_switch(struct child *c, struct error *err)
{
	const struct plan_rootfs *rootfs = &c->plan->rootfs;

	if (rootfs_is_detached(
		    c)) { /* it covers the blank namespace's root, and no other is left */
		TRY(rootfs_chroot(c->root_fd, err));
	} else if (rootfs->pivot) {
		TRY(mount_pivot(c->root_fd, err));
	} else {
		AUTO_FD int old_fd = open("/", O_PATH | O_CLOEXEC);
		if (c->plan->created & CLONE_NEWNS)
			TRY(mount_attach(c->root_fd, old_fd, err));
		TRY(rootfs_chroot(c->root_fd, err));
	}

	/*
	 * Private and slave propagation are set already.  Setting them recursively here would undo
	 * the propagation of the other mounts.
	 */
	if (rootfs->propagation & (MS_SHARED | MS_UNBINDABLE))
		TRY(mount_set_propagation(c->root_fd, rootfs->propagation, err));
	return 0;
}

int rootfs_join(struct child *c, struct error *err)
{
	if (c->launch->chroot_fd >= 0)
		TRY(rootfs_chroot(c->launch->chroot_fd, err));
	c->root_fd = open("/", O_PATH | O_CLOEXEC);
	return c->root_fd < 0 ? error_sys(err, "open the container's root") : 0;
}

bool rootfs_is_root(const struct child *c, int fd)
{
	struct statx st;

	return statx(fd, "", AT_EMPTY_PATH, STATX_MNT_ID, &st) == 0 &&
	       st.stx_attributes & STATX_ATTR_MOUNT_ROOT &&
	       st.stx_mnt_id == mount_id(c->root_fd, "");
}

char *rootfs_read(const struct child *c, const char *path)
{
	struct file_text text = { 0 };
	struct stat st;

	AUTO_FD int fd = open_resolved(AT_FDCWD, path, O_RDONLY | O_NONBLOCK | O_NOCTTY,
				       RESOLVE_NO_MAGICLINKS);
	/* The size rules out most files in /proc, which are regular but have size 0. */
	if (fd >= 0 && fstat(fd, &st) == 0 && S_ISREG(st.st_mode) && st.st_size > 0)
		file_read_fd(c->arena, fd, path, MAX_FILE_BYTES, &text, &(struct error){ 0 });
	return text.data;
}
