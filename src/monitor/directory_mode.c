#include "monitor/directory_mode.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/text.h"
#include "kernel/inroot.h"
#include "kernel/process.h"
#include "kernel/procfs.h"
#include "seccomp/notify.h"

enum { TIMEOUT_MS = 5000 };

/* The child's exit status for a call that stays refused.  Any lower status is 0 or an errno. */
enum { REFUSED = 128 };

/* The index of each argument, or -1 if the call lacks it. */
static const struct form {
	const char *name;
	int fd, path, mode, flags;
} forms[] = {
	{ "chmod", -1, 0, 1, -1 },
	{ "fchmod", 0, -1, 1, -1 },
	{ "fchmodat", 0, 1, 2, -1 },
	{ "fchmodat2", 0, 1, 2, 3 },
};

/* The arguments of any of those calls, as fchmodat2() would take them. */
struct request {
	int fd, flags;
	mode_t mode;
	char path[PATH_MAX + 1];
};

static bool read_request(int process_fd, const struct form *form, const struct seccomp_data *call,
			 struct request *out)
{
	static const char own_fds[] = "/proc/self/fd/";

	*out = (struct request){
		.fd = form->fd < 0 ? AT_FDCWD : (int)call->args[form->fd],
		.flags = form->flags < 0 ? 0 : (int)call->args[form->flags],
		.mode = (mode_t)call->args[form->mode] & ALLPERMS,
	};
	if (form->path < 0)
		return out->fd >= 0;

	AUTO_FD int memory_fd = openat(process_fd, "mem", O_RDONLY | O_CLOEXEC);
	ssize_t got = pread(memory_fd, out->path, PATH_MAX, (off_t)call->args[form->path]);
	if (got <= 0 || strlen(out->path) >= (size_t)got)
		return false; /* unreadable, or no NUL within PATH_MAX */
	if (!*out->path)
		return out->flags & AT_EMPTY_PATH;
	if (out->flags || !text_starts(out->path, own_fds))
		return true;

	/* libc implements lchmod() with such a path, in which "self" is the workload. */
	char *end;
	out->fd = (int)strtol(out->path + strlen(own_fds), &end, 10);
	*out->path = '\0';
	return !*end && out->fd >= 0;
}

/* Takes the root directory, the user namespace and the ids of a process, and drops all else. */
static bool become_workload(int process_fd, const struct creds *user)
{
	AUTO_FD int root_fd = openat(process_fd, "root", O_PATH | O_CLOEXEC);
	AUTO_FD int users_fd = openat(process_fd, "ns/user", O_RDONLY | O_CLOEXEC);
	struct error ignored;
	struct stat st;

	/* The owner of /proc/PID is the process's effective user, who must be `user`. */
	return setns(users_fd, CLONE_NEWUSER) == 0 && fchdir(root_fd) == 0 && chroot(".") == 0 &&
	       fstat(process_fd, &st) == 0 && st.st_uid == user->uid && st.st_gid == user->gid &&
	       creds_switch(&(struct creds){ user->uid, user->gid }, 0, &ignored) == 0;
}

/* Runs in the child process, and returns its exit status. */
static int change(int listener_fd, const struct seccomp_notif *call, const struct form *form,
		  const struct creds *user)
{
	struct request request;
	struct stat st;
	char name[32];

	AUTO_FD int proc_fd = procfs_open(&(struct error){ 0 });
	snprintf(name, sizeof name, "%u", call->pid);
	AUTO_FD int process_fd = openat(proc_fd, name, O_PATH | O_CLOEXEC);

	/* While the call is pending, its pid cannot have gone to another process. */
	if (ioctl(listener_fd, SECCOMP_IOCTL_NOTIF_ID_VALID, &call->id) < 0 ||
	    !read_request(process_fd, form, &call->data, &request))
		return REFUSED;
	snprintf(name, sizeof name, "fd/%d", request.fd);
	AUTO_FD int start_fd =
		openat(process_fd, request.fd == AT_FDCWD ? "cwd" : name, O_PATH | O_CLOEXEC);
	if (!become_workload(process_fd, user))
		return REFUSED;

	int flags = O_PATH | (request.flags & AT_SYMLINK_NOFOLLOW ? O_NOFOLLOW : 0);
	AUTO_FD int fd = *request.path ? open_resolved(start_fd, request.path, flags,
						       RESOLVE_NO_MAGICLINKS) :
					 fd_take(&start_fd);
	if (fd < 0)
		return *request.path ? errno : EBADF;
	if (fstat(fd, &st) < 0 || !S_ISDIR(st.st_mode))
		return REFUSED;
	snprintf(name, sizeof name, "self/fd/%d", fd);
	return fchmodat(proc_fd, name, request.mode, 0) < 0 ? errno : 0;
}

int directory_mode_change(int listener_fd, const struct seccomp_notif *call,
			  const struct creds *user)
{
	AUTO_ARENA struct arena arena = { 0 };
	const char *name = filter_call_name(&arena, call->data.arch, call->data.nr);
	struct error ignored;

	ARRAY_EACH(form, forms) {
		if (!text_equal(form->name, name))
			continue;

		AUTO_FD int pidfd = -1;
		pid_t pid = process_fork(0, -1 /* cgroup_fd */, &pidfd, &ignored);
		if (pid == 0)
			_exit(change(listener_fd, call, form, user));
		if (pid < 0)
			return -1;
		/* A filesystem may hang, and the monitor has deadlines to enforce. */
		if (!process_wait_until(pidfd, clock_now_ms() + TIMEOUT_MS)) {
			process_signal(pidfd, SIGKILL, &ignored);
			return EIO;
		}
		int status = process_reap(pidfd, &ignored);
		return status >= 0 && status < REFUSED ? status : -1;
	}
	return -1;
}
