#include "kernel/unixsock.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/cleanup.h"

union control {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(sizeof(int))];
};

int unixsock_pair(int *near_fd, int *far_fd, struct error *err)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return error_sys(err, "make a socket pair");
	*near_fd = ends[0];
	*far_fd = ends[1];
	return 0;
}

int unixsock_listen(int dir_fd, const char *name, int type, struct error *err)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/%s", dir_fd, name);

	AUTO_FD int fd = socket(AF_UNIX, type | SOCK_CLOEXEC, 0);
	if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof address) < 0 ||
	    listen(fd, SOMAXCONN) < 0)
		return error_sys(err, "listen on %s", name);
	return fd_take(&fd);
}

int unixsock_connect(int dir_fd, const char *path, int type, struct error *err)
{
	AUTO_FD int node_fd = openat(dir_fd, path, O_PATH | O_CLOEXEC);
	if (node_fd < 0)
		return error_sys(err, "connect to %s", path);

	struct sockaddr_un address = { .sun_family = AF_UNIX };
	snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d", node_fd);

	AUTO_FD int fd = socket(AF_UNIX, type | SOCK_CLOEXEC, 0);
	if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof address) < 0)
		return error_sys(err, "connect to %s", path);
	return fd_take(&fd);
}

int unixsock_send(int fd, const void *data, size_t size, int passed_fd, struct error *err)
{
	union control control = { .bytes = { 0 } };
	struct iovec part = { .iov_base = (void *)data, .iov_len = size };
	struct msghdr message = { .msg_iov = &part, .msg_iovlen = 1 };

	if (passed_fd >= 0) {
		control.header.cmsg_level = SOL_SOCKET;
		control.header.cmsg_type = SCM_RIGHTS;
		control.header.cmsg_len = CMSG_LEN(sizeof passed_fd);
		memcpy(CMSG_DATA(&control.header), &passed_fd, sizeof passed_fd);
		message.msg_control = &control;
		message.msg_controllen = sizeof control;
	}
	while (part.iov_len) {
		ssize_t sent = sendmsg(fd, &message, MSG_NOSIGNAL);
		if (sent < 0)
			return error_sys(err, "send a message");
		part.iov_base = (char *)part.iov_base + sent;
		part.iov_len -= (size_t)sent;
		message.msg_controllen = 0; /* the descriptor goes with the first part only */
	}
	return 0;
}

ssize_t unixsock_receive(int fd, void *data, size_t size, int *passed_fd, struct error *err)
{
	union control control = { .bytes = { 0 } };
	struct iovec part = { .iov_base = data, .iov_len = size };
	struct msghdr message = {
		.msg_iov = &part,
		.msg_iovlen = 1,
		.msg_control = &control,
		.msg_controllen = CMSG_LEN(sizeof *passed_fd), /* room for exactly one */
	};

	*passed_fd = -1;
	ssize_t got = TEMP_FAILURE_RETRY(recvmsg(fd, &message, MSG_CMSG_CLOEXEC));
	/* If the peer closed with data unread, ECONNRESET comes before its last message: retry. */
	if (got < 0 && errno == ECONNRESET) {
		got = recvmsg(fd, &message, MSG_CMSG_CLOEXEC);
		if (got == 0)
			return error_set(err, ECONNRESET,
					 "the other side ended with a message unread");
	}
	if (got < 0)
		return error_sys(err, "receive a message");

	if (CMSG_FIRSTHDR(&message) && control.header.cmsg_type == SCM_RIGHTS)
		memcpy(passed_fd, CMSG_DATA(&control.header), sizeof *passed_fd);
	if (message.msg_flags & (MSG_TRUNC | MSG_CTRUNC)) {
		fd_drop(passed_fd);
		return error_set(err, EMSGSIZE, "receive a message: it was cut short");
	}
	return got;
}

int unixsock_deliver(const char *path, const char *text, int passed_fd, struct error *err)
{
	AUTO_FD int fd = unixsock_connect(AT_FDCWD, path, SOCK_STREAM, err);
	return fd < 0 ? fd : unixsock_send(fd, text, strlen(text), passed_fd, err);
}
