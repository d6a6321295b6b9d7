#include "cmd/sbx-runtime/input.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "kernel/fds.h"
#include "kernel/mount.h"
#include "kernel/process.h"

enum { MAX_COPIED_BYTES = 16 << 20 };

/* Copies stdin to the pipe, until the file ends or the pipe has no reader left. */
static _Noreturn void feed(int pipe_fd)
{
	char data[16384];
	sigset_t all;

	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0);
	fds_close_from(STDOUT_FILENO, &pipe_fd, 1, &(struct error){ 0 });
	for (ssize_t got; (got = read(STDIN_FILENO, data, sizeof data)) > 0;)
		if (file_write_all(pipe_fd, data, (size_t)got) < 0)
			break;
	_exit(0);
}

static int open_pipe(struct input *input, struct error *err)
{
	AUTO_FD int write_fd = -1;

	TRY(fds_open_pipe(&input->fd, &write_fd, err));
	/* The mode lets the sandbox's user reopen the pipe. */
	if (fchmod(write_fd, 0666) < 0)
		return error_sys(err, "prepare a pipe");

	pid_t pid = process_fork(0, -1 /* cgroup_fd */, &input->feeder_pidfd, err);
	if (pid == 0)
		feed(write_fd);
	return pid < 0 ? pid : 0;
}

/*
 * Returns a copy of stdin with the same offset, which a program can seek in and map.  Returns -1 if
 * the file does not have the size that it claims, like those in /proc and /sys.
 */
static int copy_to_memory(off_t size)
{
	AUTO_FD int fd = memfd_create("stdin", MFD_CLOEXEC | MFD_ALLOW_SEALING);

	if (fd < 0 || sendfile(fd, STDIN_FILENO, &(off_t){ 0 }, (size_t)size + 1) != size ||
	    fcntl(fd, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK) < 0 ||
	    lseek(fd, lseek(STDIN_FILENO, 0, SEEK_CUR), SEEK_SET) < 0)
		return -1;
	return fd_take(&fd);
}

int input_open(const struct runtime *rt, struct input *input, struct error *err)
{
	struct stat st;

	/*
	 * With root, the sandbox's user owns no file on the host, and can do only what anyone can.
	 * Without root, that user is the caller.
	 */
	if (fstat(STDIN_FILENO, &st) < 0)
		return 0;
	if (S_ISFIFO(st.st_mode) && !rt->rootless && !(st.st_mode & S_IROTH) &&
	    mount_magic(STDIN_FILENO) != PIPEFS_MAGIC)
		return open_pipe(input, err);
	if (!S_ISREG(st.st_mode) ||
	    (!rt->rootless && (st.st_mode & (S_IROTH | S_IWOTH)) == S_IROTH))
		return 0;
	if (st.st_size <= MAX_COPIED_BYTES)
		input->fd = copy_to_memory(st.st_size);
	return input->fd < 0 ? open_pipe(input, err) : 0;
}

void input_close(struct input *input)
{
	struct error ignored;

	if (input->feeder_pidfd >= 0) {
		process_signal(input->feeder_pidfd, SIGKILL, &ignored);
		process_reap(input->feeder_pidfd, &ignored);
	} else if (input->fd >= 0) {
		lseek(STDIN_FILENO, lseek(input->fd, 0, SEEK_CUR), SEEK_SET);
	}
	fd_drop(&input->feeder_pidfd);
	fd_drop(&input->fd);
}
