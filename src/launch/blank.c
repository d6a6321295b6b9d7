/*
 * The blank namespace: a mount namespace that has only an empty, read-only root.  On a host with
 * many mounts, a container's mount namespace starts as a copy of the blank namespace, and not of
 * the host's (see rootfs.c).  No process ever mounts anything in the blank namespace, so it carries
 * nothing from one container to the next.
 *
 * A bind mount of its namespace file, in the runtime's shared directory, keeps it until the next
 * boot.  A launch that cannot get it copies the host's mounts, so no failure here is an error.
 */
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/log.h"
#include "kernel/process.h"
#include "kernel/submounts.h"
#include "kernel/unixsock.h"
#include "launch/internal.h"

#define DIRECTORY "blank"
#define FILE_NAME "mnt"

/* SYS_open_tree_attr, from Linux 6.15, which is also the first to mount on a detached tree. */
enum { OPEN_TREE_WITH_ATTRS = 467 };

static int new_empty_root(struct error *err)
{
	return mount_new("tmpfs", "blank", (const char *[]){ "ro", NULL },
			 MOUNT_INERT | MOUNT_ATTR_RDONLY, err);
}

/* Tests what a detached root needs of the kernel: to mount on it, and to copy from it. */
static int try_detached(struct error *err)
{
	AUTO_FD int lower_fd = new_empty_root(err);
	TRY(lower_fd);
	AUTO_FD int upper_fd = mount_clone(lower_fd, false /* recursive */, err);
	return upper_fd < 0 ? upper_fd : mount_attach(upper_fd, lower_fd, err);
}

/* Runs in a child process: creates the blank namespace on dir_fd, and sends its descriptor. */
static int build(int dir_fd, int socket_fd, struct error *err)
{
	if (fchdir(dir_fd) < 0)
		return error_sys(err, "enter its directory");
	TRY(try_detached(err));
	TRY(namespace_unshare(CLONE_NEWNS, err));

	AUTO_FD int namespace_fd = open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC);
	AUTO_FD int old_fd = open("/", O_PATH | O_CLOEXEC);
	if (namespace_fd < 0 || old_fd < 0)
		return error_sys(err, "open it");
	TRY(mount_set_propagation(old_fd, MS_PRIVATE | MS_REC, err));

	AUTO_FD int root_fd = new_empty_root(err);
	TRY(root_fd);
	TRY(mount_attach(root_fd, AT_FDCWD, err));
	TRY(mount_pivot(root_fd, err));
	return unixsock_send(socket_fd, "", 1, namespace_fd, err);
}

/* Returns the descriptor of a new blank namespace. */
static int create(int dir_fd, struct error *err)
{
	AUTO_FD int near_fd = -1, far_fd = -1, pidfd = -1, namespace_fd = -1;
	char byte;

	TRY(unixsock_pair(&near_fd, &far_fd, err));
	pid_t pid = process_fork(0, -1 /* cgroup_fd */, &pidfd, err);
	TRY(pid);
	if (pid == 0)
		_exit(build(dir_fd, far_fd, err) < 0 ? err->code : 0);

	fd_drop(&far_fd);
	unixsock_receive(near_fd, &byte, 1, &namespace_fd, err);
	int status = process_reap(pidfd, err);
	TRY(status);
	return namespace_fd < 0 ?
		       error_set(err, ECHILD, "its builder ended with status %d", status) :
		       fd_take(&namespace_fd);
}

/*
 * Returns DIRECTORY as a private mount.  The kernel refuses to bind a mount namespace's file where
 * the bind would propagate.
 */
static int open_private_mount(int shared_fd, struct error *err)
{
	mkdirat(shared_fd, DIRECTORY, 0700);
	AUTO_FD int dir_fd = openat(shared_fd, DIRECTORY, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	if (dir_fd < 0)
		return error_sys(err, "open its directory");

	if (mount_id(dir_fd, "") == mount_id(shared_fd, "")) {
		AUTO_FD int covered_fd = fd_take(&dir_fd);
		TRY(dir_fd = mount_clone(covered_fd, false /* recursive */, err));
		TRY(mount_attach(dir_fd, covered_fd, err));
	}
	TRY(mount_set_propagation(dir_fd, MS_PRIVATE, err));
	return fd_take(&dir_fd);
}

/*
 * Returns the blank namespace's descriptor if it is bound in the shared directory, and otherwise
 * -1.
 */
static int open_bound(int shared_fd)
{
	AUTO_FD int fd = openat(shared_fd, DIRECTORY "/" FILE_NAME, O_RDONLY | O_CLOEXEC);
	return fd >= 0 && mount_magic(fd) == NSFS_MAGIC ? fd_take(&fd) : -1;
}

static int create_and_bind(int shared_fd, struct error *err)
{
	AUTO_FD int lock_fd =
		openat(shared_fd, DIRECTORY ".lock", O_RDONLY | O_CREAT | O_CLOEXEC, 0600);
	if (lock_fd < 0 || flock(lock_fd, LOCK_EX | LOCK_NB) < 0)
		return error_sys(err, "lock it");
	AUTO_FD int namespace_fd = open_bound(shared_fd);
	if (namespace_fd >= 0)
		return fd_take(&namespace_fd);

	TRY(namespace_fd = create(shared_fd, err));
	AUTO_FD int dir_fd = open_private_mount(shared_fd, err);
	TRY(dir_fd);
	AUTO_FD int file_fd = openat(dir_fd, FILE_NAME, O_RDONLY | O_CREAT | O_CLOEXEC, 0600);
	if (file_fd < 0)
		return error_sys(err, "make its mount point");
	AUTO_FD int bind_fd = mount_clone(namespace_fd, false /* recursive */, err);
	TRY(bind_fd);
	TRY(mount_attach(bind_fd, file_fd, err));
	return fd_take(&namespace_fd);
}

int blank_open(const char *shared_dir)
{
	struct error err = { 0 };

	/* On other hosts, the gain does not justify leaving mounts behind. */
	if (!submounts_are_many() ||
	    syscall(OPEN_TREE_WITH_ATTRS, -1, "", AT_EMPTY_PATH, NULL, 0) >= 0 || errno != EBADF)
		return -1;

	AUTO_FD int shared_fd = file_open_private_dir(shared_dir, &err);
	int fd = shared_fd < 0 ? shared_fd : open_bound(shared_fd);
	if (shared_fd >= 0 && fd < 0)
		fd = create_and_bind(shared_fd, &err);
	if (fd >= 0)
		return fd;
	log_write(LOG_INFO, "no blank mount namespace: %s", err.text);
	return -1;
}

int blank_enter(const struct child *c, struct error *err)
{
	if (setns(c->launch->blank_fd, CLONE_NEWNS) < 0)
		return error_sys(err, "enter the blank mount namespace");
	return namespace_unshare(CLONE_NEWNS, err);
}
