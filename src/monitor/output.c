#include "monitor/output.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "kernel/fds.h"
#include "kernel/mount.h"

static int open_pipe(int *read_fd, int *write_fd, struct error *err)
{
	TRY(fds_open_pipe(read_fd, write_fd, err));
	/* The mode lets any user in the container reopen the pipe as /dev/stdout. */
	if (fcntl(*read_fd, F_SETFL, O_NONBLOCK) < 0 || fchmod(*write_fd, 0666) < 0)
		return error_sys(err, "prepare a pipe");
	return 0;
}

int output_open(struct output_pipes *pipes, const int *capture_fds, bool terminal,
		int write_fds[static 2], struct error *err)
{
	if (terminal)
		return error_set(
			err, ENOTSUP,
			"an output limit cannot hold on a terminal; run without one of the two");

	for (int i = 0; i < 2; i++)
		pipes->to_fds[i] = capture_fds ? capture_fds[i] : STDOUT_FILENO + i;
	TRY(open_pipe(&pipes->read_fds[0], &write_fds[0], err));
	if (capture_fds || !fds_stdout_is_stderr())
		return open_pipe(&pipes->read_fds[1], &write_fds[1], err);

	/* After 2>&1 both streams share one pipe, which keeps their writes in order. */
	write_fds[1] = fcntl(write_fds[0], F_DUPFD_CLOEXEC, 0);
	return write_fds[1] < 0 ? error_sys(err, "prepare a pipe") : 0;
}

bool output_is_file(int fd)
{
	struct stat st;

	return fstat(fd, &st) == 0 &&
	       (S_ISREG(st.st_mode) || (S_ISFIFO(st.st_mode) && mount_magic(fd) != PIPEFS_MAGIC));
}

int output_open_for_files(struct output_pipes *pipes, int write_fds[static 2], struct error *err)
{
	bool files[] = { output_is_file(STDOUT_FILENO), output_is_file(STDERR_FILENO) };

	if (files[0] == files[1])
		return files[0] ? output_open(pipes, NULL, false, write_fds, err) : 0;

	/* The monitor takes the pipes in order, so a single one has index 0. */
	pipes->to_fds[0] = files[0] ? STDOUT_FILENO : STDERR_FILENO;
	return open_pipe(&pipes->read_fds[0], &write_fds[files[1]], err);
}

void output_close(struct output_pipes *pipes)
{
	fd_drop(&pipes->read_fds[0]);
	fd_drop(&pipes->read_fds[1]);
}
