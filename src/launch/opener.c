#include "launch/opener.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/poll.h"
#include "kernel/unixsock.h"

#define SOCKET_NAME "opener"

enum { REPLY_TIMEOUT_MS = 10000 };

/*
 * A request comes with a descriptor of /proc/PID, since the container may have no /proc.  The reply
 * is an errno as an int, or 0 with the opened file.
 */
struct request {
	int flags;
	char name[28];
};

int opener_listen(int dir_fd, struct error *err)
{
	return unixsock_listen(dir_fd, SOCKET_NAME, SOCK_SEQPACKET | SOCK_NONBLOCK, err);
}

static void answer(int client_fd)
{
	struct request request = { 0 };
	struct error ignored;
	AUTO_FD int proc_fd = -1;

	if (unixsock_receive(client_fd, &request, sizeof request, &proc_fd, &ignored) <= 0)
		return;
	request.name[sizeof request.name - 1] = '\0';

	AUTO_FD int fd = openat(proc_fd, request.name, request.flags | O_CLOEXEC, 0);
	int code = fd < 0 ? errno : 0;
	unixsock_send(client_fd, &code, sizeof code, fd, &ignored);
}

void opener_serve(int listen_fd)
{
	for (int fd; (fd = accept4(listen_fd, NULL, NULL, SOCK_CLOEXEC)) >= 0; close(fd))
		answer(fd);
}

int opener_request(int dir_fd, pid_t pid, const char *name, int flags, struct error *err)
{
	struct request request = { .flags = flags };
	char path[32];
	int code = ESRCH; /* stays if init ends without a reply */

	snprintf(request.name, sizeof request.name, "%s", name);
	snprintf(path, sizeof path, "/proc/%d", pid);
	AUTO_FD int proc_fd = open(path, O_PATH | O_CLOEXEC);
	if (proc_fd < 0)
		return error_sys(err, "open %s", path);

	AUTO_FD int socket_fd = unixsock_connect(dir_fd, SOCKET_NAME, SOCK_SEQPACKET, err);
	TRY(socket_fd);
	TRY(unixsock_send(socket_fd, &request, sizeof request, proc_fd, err));
	if (!poll_readable(socket_fd, clock_now_ms() + REPLY_TIMEOUT_MS))
		return error_set(err, ETIMEDOUT,
				 "the container's first process does not answer; resume it if it "
				 "is paused");

	AUTO_FD int fd = -1;
	if (unixsock_receive(socket_fd, &code, sizeof code, &fd, err) < 0)
		return -err->code;
	errno = code ?: EPROTO;
	return fd < 0 ? error_sys(err, "open %s/%s", path, name) : fd_take(&fd);
}
