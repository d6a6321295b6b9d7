#include "kernel/fds.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "kernel/mount.h"

#include "base/cleanup.h"

int fds_open_closed_streams(struct error *err)
{
	for (int fd = 0; fd < 3; fd++)
		if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd)
			return error_sys(err, "open /dev/null for a closed stream");
	return 0;
}

int fds_open_null(int stream_fd, struct error *err)
{
	AUTO_FD int null_fd = open("/dev/null", O_RDWR | O_CLOEXEC);

	if (null_fd < 0 || dup2(null_fd, stream_fd) < 0)
		return error_sys(err, "open /dev/null");
	return 0;
}

int fds_open_pipe(int *read_fd, int *write_fd, struct error *err)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) < 0)
		return error_sys(err, "make a pipe");
	*read_fd = ends[0];
	*write_fd = ends[1];
	return 0;
}

int fds_check_preserved(int count, struct error *err)
{
	for (int fd = 3; fd - 3 < count; fd++)
		if (fcntl(fd, F_GETFD) < 0)
			return error_set(err, EBADF, "--preserve-fds %d: descriptor %d is not open",
					 count, fd);
	return 0;
}

int fds_prepare_streams(struct error *err)
{
	for (int fd = 0; fd < 3; fd++) {
		struct stat st;

		if (fstat(fd, &st) < 0)
			return error_sys(err, "stat descriptor %d", fd);
		if (S_ISDIR(st.st_mode))
			return error_set(
				err, EISDIR,
				"descriptor %d is a directory, through which the container could "
				"reach the host's files",
				fd);
		/*
		 * Let any user reopen an anonymous pipe through /proc/self/fd, as opening
		 * /dev/stdout does.  This is safe, because only a process that has the pipe, or may
		 * trace one that has, can reach it.  If fchmod() fails, the open descriptor still
		 * works.
		 */
		if (S_ISFIFO(st.st_mode) && mount_magic(fd) == PIPEFS_MAGIC)
			fchmod(fd, 0666);
	}
	return 0;
}

int fds_close_from(int first, const int *keep, size_t count, struct error *err)
{
	for (;;) {
		int next = INT_MAX; /* the lowest descriptor to keep, from `first` up */

		for (size_t i = 0; i < count; i++)
			if (keep[i] >= first && keep[i] < next)
				next = keep[i];
		if (next > first && syscall(SYS_close_range, first, next - 1, 0) < 0)
			return error_sys(err, "close descriptors");
		if (next == INT_MAX)
			return 0;
		first = next + 1;
	}
}

bool fds_stdout_is_stderr(void)
{
	struct stat output, errors;

	return fstat(STDOUT_FILENO, &output) == 0 && fstat(STDERR_FILENO, &errors) == 0 &&
	       output.st_dev == errors.st_dev && output.st_ino == errors.st_ino;
}
