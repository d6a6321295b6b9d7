#include "microvm/server.h"

#include <fcntl.h>
#include <sys/param.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "kernel/inroot.h"
#include "kernel/unixsock.h"

enum { REPLY_TIMEOUT_MS = 30000 };

int microvm_limit_memory(int root_fd, uint64_t bytes, struct error *err)
{
	struct limit_request request = { .pages = (uint32_t)MIN(bytes / LINK_PAGE_BYTES,
								UINT32_MAX) };
	struct frame_exit reply;

	AUTO_FD int dir_fd = inroot_open(root_fd, SERVER_SOCKET_DIR, O_PATH, err);
	TRY(dir_fd);
	AUTO_FD int fd = unixsock_connect(dir_fd, SERVER_SOCKET, SOCK_SEQPACKET, err);
	if (fd < 0)
		return error_add(err, "the VM is not running; start the container first");
	TRY(unixsock_send(fd, &request, sizeof request, -1 /* no fd */, err));
	if (!poll_readable(fd, clock_now_ms() + REPLY_TIMEOUT_MS) ||
	    recv(fd, &reply, sizeof reply, MSG_DONTWAIT) != sizeof reply)
		return error_set(err, ETIMEDOUT,
				 "the VM does not answer; resume it if it is paused");
	return *reply.text ? error_set(err, ENOTSUP, "%.*s", LINK_MAX_TEXT, reply.text) : 0;
}
