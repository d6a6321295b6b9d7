/*
 * The sandbox of the processes that parse a layer.  Each has its own user, pid, network and IPC
 * namespaces, the system-call allow-list, and only the capabilities that creating files needs.
 *
 * Its root is a mount that is attached nowhere, so no path and no symbolic link leads out of it.
 * That mount is idmapped: the files get the owners that the layer names, while the process runs
 * under ids that own nothing on the host.
 */
#include <fcntl.h>
#include <grp.h>
#include <linux/sched.h>
#include <signal.h>
#include <sys/capability.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "cmd/sbx-image/internal.h"
#include "kernel/creds.h"
#include "kernel/fds.h"
#include "kernel/idmap.h"
#include "kernel/mount.h"
#include "kernel/namespace.h"
#include "kernel/process.h"
#include "kernel/procfs.h"
#include "kernel/unixsock.h"
#include "seccomp/filter.h"

/* The last 65536 ids below 2^31, above those of state/idrange.h. */
#define HOST_IDS "0 2147418112 65536\n"

#ifdef __SANITIZE_ADDRESS__
#define MAX_MEMORY RLIM_INFINITY /* ASan maps terabytes */
#else
#define MAX_MEMORY (2ULL << 30)
#endif

static int clone_root(int root_fd, bool writable, struct error *err)
{
	struct mount_attrs attrs = { MOUNT_INERT | (writable ? 0 : MOUNT_ATTR_RDONLY) };

	AUTO_FD int tree_fd = mount_clone(root_fd, false, err);
	TRY(tree_fd);
	TRY(mount_set_attrs(tree_fd, attrs, false, err));
	return fd_take(&tree_fd);
}

/* Without root, only a process with a mount namespace of its own can clone a mount. */
static int clone_root_unprivileged(int root_fd, bool writable, struct error *err)
{
	if (fchdir(root_fd) < 0)
		return error_sys(err, "enter the layer's directory");
	TRY(namespace_unshare(CLONE_NEWNS, err));
	return clone_root(AT_FDCWD, writable, err);
}

static int lower_limit(int resource, rlim_t value, struct error *err)
{
	struct rlimit limit;

	if (getrlimit(resource, &limit) < 0)
		return error_sys(err, "read a limit");
	limit.rlim_cur = limit.rlim_max = MIN(limit.rlim_max, value);
	return setrlimit(resource, &limit) < 0 ? error_sys(err, "set a limit") : 0;
}

static int drop_privileges(struct error *err)
{
	cap_t kept =
		cap_from_text("cap_chown,cap_dac_override,cap_fowner,cap_fsetid,cap_setfcap=ep");
	int result = cap_set_proc(kept);

	cap_free(kept);
	if (result < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
	    prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0 || prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) < 0)
		return error_sys(err, "give up privilege");
	TRY(lower_limit(RLIMIT_AS, MAX_MEMORY, err));
	TRY(lower_limit(RLIMIT_NPROC, 0, err));
	return filter_load(&filter_builtin[0], err);
}

/* Runs in the child.  tree_fd is -1 if the child must clone root_fd itself. */
static int confine_and_run(const struct stage *stage, int root_fd, int tree_fd, bool writable,
			   struct error *err)
{
	const int kept[] = { stage->input_fd, stage->output_fd, stage->socket_fd };
	char byte;

	if (read(stage->socket_fd, &byte, 1) != 1)
		return error_set(err, EPIPE, "sbx-image has ended");
	if (tree_fd < 0)
		TRY(tree_fd = clone_root_unprivileged(root_fd, writable, err));
	else if (setgroups(0, NULL) < 0)
		return error_sys(err, "give up the groups");
	TRY(creds_become_root(err));
	if (fchdir(tree_fd) < 0 || chroot(".") < 0)
		return error_sys(err, "enter the layer's directory");
	TRY(fds_close_from(0, kept, COUNT_OF(kept), err));
	TRY(drop_privileges(err));
	clearenv(); /* may hold a registry's password */
	umask(022);
	return stage->run(stage, err);
}

static int map_ids(pid_t pid, int tree_fd, struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct idmap map = { HOST_IDS, HOST_IDS };

	if (tree_fd < 0)
		map = (struct idmap){ arena_printf(&arena, "0 %u 1\n", geteuid()),
				      arena_printf(&arena, "0 %u 1\n", getegid()) };
	AUTO_FD int proc_fd = procfs_open(err);
	TRY(proc_fd);
	TRY(idmap_write(proc_fd, pid, &map, err));
	if (tree_fd < 0)
		return 0;

	AUTO_FD int userns_fd = idmap_namespace_of(proc_fd, pid, err);
	TRY(userns_fd);
	if (mount_set_idmap(tree_fd, userns_fd, false, err) < 0)
		return error_add(err,
				 "set " IMAGE_VARIABLE " to a directory on ext4, XFS or Btrfs");
	return 0;
}

int stage_start(struct stage *stage, int root_fd, bool writable, struct error *err)
{
	AUTO_FD int tree_fd = -1, child_fd = -1;

	stage->one_user = geteuid() != 0;
	if (!stage->one_user)
		TRY(tree_fd = clone_root(root_fd, writable, err));
	TRY(unixsock_pair(&stage->socket_fd, &child_fd, err));

	pid_t pid = process_fork(CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC, -1,
				 &stage->pidfd, err);
	if (pid < 0)
		return error_wrap(err, "make a sandbox to unpack in");
	if (pid == 0) {
		close(stage->socket_fd);
		stage->socket_fd = child_fd;
		if (confine_and_run(stage, root_fd, tree_fd, writable, err) == 0)
			_exit(0);
		_exit(write(child_fd, err->text, strlen(err->text)) < 0 ? 2 : 1);
	}

	fd_drop(&stage->input_fd);
	fd_drop(&stage->output_fd);
	TRY(map_ids(pid, tree_fd, err));
	return write(stage->socket_fd, "", 1) < 0 ? error_sys(err, "start to unpack") : 0;
}

int stage_wait(struct stage *stage, struct error *err)
{
	char text[sizeof err->text / 2];
	ssize_t length = read(stage->socket_fd, text, sizeof text);

	int status = process_reap(stage->pidfd, err);
	fd_drop(&stage->pidfd);
	if (status <= 0)
		return status;
	if (length > 0)
		return error_set(err, EINVAL, "%.*s", (int)length, text);
	return error_set(err, EIO, "unpacking ended with status %d", status);
}

void stage_close(struct stage *stage)
{
	struct error ignored;

	if (stage->pidfd >= 0 && process_signal(stage->pidfd, SIGKILL, &ignored) == 0)
		process_reap(stage->pidfd, &ignored);
	fd_drop(&stage->pidfd);
	fd_drop(&stage->socket_fd);
	fd_drop(&stage->input_fd);
	fd_drop(&stage->output_fd);
}
