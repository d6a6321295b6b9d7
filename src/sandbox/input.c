/* A file on stdin can be reopened as /dev/stdin, on the host's own mount and so for writing. */
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "kernel/fds.h"
#include "kernel/process.h"
#include "sandbox/sandbox.h"

/* It ends with the file, or with the pipe's last reader. */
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

int sandbox_shield_input(const struct runtime *rt, struct error *err)
{
	struct stat st;
	int ends[2];

	if (fstat(STDIN_FILENO, &st) < 0 || !S_ISREG(st.st_mode) ||
	    !(rt->rootless || st.st_mode & S_IWOTH))
		return 0;
	if (pipe2(ends, O_CLOEXEC) < 0)
		return error_sys(err, "make a pipe");
	AUTO_FD int read_fd = ends[0];
	AUTO_FD int write_fd = ends[1];

	pid_t pid = process_fork(0, -1, NULL, err);
	TRY(pid);
	if (pid == 0)
		feed(write_fd);
	return dup2(read_fd, STDIN_FILENO) < 0 ? error_sys(err, "pass the input on") : 0;
}
