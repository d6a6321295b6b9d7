/* What the launched process tells the monitor.  If that is dead, the program does not start. */
#include <sys/socket.h>

#include "kernel/unixsock.h"
#include "launch/child.h"

int notices_send(const struct child *c, struct notice notice, int passed_fd, struct error *err)
{
	int fd = c->launch->monitor_fd;

	if (fd >= 0 && unixsock_send(fd, &notice, sizeof notice, passed_fd, err) < 0)
		return error_wrap(err, "reach the container's monitor");
	return 0;
}

int notices_start(struct child *c, struct error *err)
{
	return notices_send(c, (struct notice){ NOTICE_STARTED }, -1, err);
}

int launch_command_status(int fd, int status)
{
	struct notice notice;

	while (recv(fd, &notice, sizeof notice, MSG_DONTWAIT) == sizeof notice)
		if (notice.type == NOTICE_STATUS)
			status = notice.status;
	return status;
}
