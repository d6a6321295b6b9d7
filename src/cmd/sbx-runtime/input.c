/*
 * Protecting a file on stdin.  The sandbox could reopen it as /dev/stdin, which goes through the
 * host's own mount, and so could write to it.  A pipe takes the file's place where that matters.
 */
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "cmd/sbx-runtime/input.h"
#include "kernel/fds.h"
#include "kernel/process.h"

/* Copies stdin to the pipe, until the file ends or the pipe has no reader left. */
static _Noreturn void feed(int pipe_fd)
{
	char data[16384];
	sigset_t all;

	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	fds_close_from(STDOUT_FILENO, &pipe_fd, 1, &(struct error){ 0 });
	for (ssize_t got; (got = read(STDIN_FILENO, data, sizeof data)) > 0;)
		if (file_write_all(pipe_fd, data, (size_t)got) < 0)
			break;
	_exit(0);
}

int input_protect(const struct runtime *rt, int *input_fd, struct error *err)
{
	struct stat st;
	int ends[2];

	/*
	 * With root, the sandbox's user owns no file on the host, and can write only what anyone
	 * can. Without root, that user is the caller.
	 */
	if (fstat(STDIN_FILENO, &st) < 0 || !S_ISREG(st.st_mode) ||
	    !(rt->rootless || st.st_mode & S_IWOTH))
		return 0;
	if (pipe2(ends, O_CLOEXEC) < 0)
		return error_sys(err, "make a pipe");
	*input_fd = ends[0];

	/* The mode lets the sandbox's user reopen the pipe. */
	AUTO_FD int write_fd = ends[1];
	if (fchmod(write_fd, 0666) < 0)
		return error_sys(err, "prepare a pipe");

	pid_t pid = process_fork(0, -1 /* cgroup_fd */, NULL /* pidfd */, err);
	if (pid == 0)
		feed(write_fd);
	return pid < 0 ? pid : 0;
}
