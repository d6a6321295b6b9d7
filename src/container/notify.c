#include "container/notify.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/poll.h"
#include "base/text.h"
#include "kernel/unixsock.h"
#include "plan/plan.h"

#define SOCKET_PATH NOTIFY_DIR "/" PLAN_NOTIFY_NAME

/* systemd's limit on a message, and how long systemd-notify waits at a barrier. */
enum { MAX_MESSAGE = 4096, BARRIER_TIMEOUT_MS = 5000 };

int notify_make_dir(int dir_fd, struct error *err)
{
	if (mkdirat(dir_fd, NOTIFY_DIR, 0700) < 0 || fchmodat(dir_fd, NOTIFY_DIR, 0755, 0) < 0)
		return error_sys(err, "make the directory for NOTIFY_SOCKET");
	return 0;
}

static int connect_manager(const char *text, struct error *err)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	size_t length = strlen(text);

	if ((*text != '/' && *text != '@') || length >= sizeof address.sun_path)
		return error_set(
			err, EINVAL,
			"NOTIFY_SOCKET: \"%.200s\" is not a Unix socket's address; unset it", text);
	memcpy(address.sun_path, text, length);
	if (*text == '@')
		address.sun_path[0] = '\0'; /* an abstract address */

	AUTO_FD int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	if (fd < 0 || connect(fd, (struct sockaddr *)&address,
			      (socklen_t)(offsetof(struct sockaddr_un, sun_path) + length)) < 0)
		return error_sys(err, "NOTIFY_SOCKET: connect to %s", text);
	return fd_take(&fd);
}

int notify_open(struct notify_relay *relay, int dir_fd, const char *address, struct error *err)
{
	struct sockaddr_un own = { .sun_family = AF_UNIX };

	if (!address)
		return 0;
	if (faccessat(dir_fd, NOTIFY_DIR, F_OK, 0) < 0)
		return errno == ENOENT ? 0 : error_sys(err, "find the directory for NOTIFY_SOCKET");
	TRY(relay->manager_fd = connect_manager(address, err));

	/* A `start` that was killed may have left its socket.  Any user inside may write to it. */
	unlinkat(dir_fd, SOCKET_PATH, 0);
	snprintf(own.sun_path, sizeof own.sun_path, "/proc/self/fd/%d/" SOCKET_PATH, dir_fd);
	relay->container_fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (relay->container_fd < 0 ||
	    bind(relay->container_fd, (struct sockaddr *)&own, sizeof own) < 0 ||
	    fchmodat(dir_fd, SOCKET_PATH, 0666, AT_SYMLINK_NOFOLLOW) < 0)
		return error_sys(err, "make the container's NOTIFY_SOCKET");
	return 0;
}

/*
 * Reads one datagram, and returns whether it has the line "READY=1".  The kernel closes any
 * descriptors in it, since recv() takes none.
 */
static bool receive_ready(int fd)
{
	char text[MAX_MESSAGE + 1] = "";
	ssize_t size = recv(fd, text, MAX_MESSAGE, MSG_TRUNC);

	if (size <= 0 || size > MAX_MESSAGE)
		return false;
	for (char *line, *rest = text; (line = strsep(&rest, "\n"));)
		if (text_equal(line, "READY=1"))
			return true;
	return false;
}

/* A failure is only a warning, since the workload is running. */
static void send_to_manager(const struct notify_relay *relay, const char *text, int passed_fd)
{
	struct error err;

	if (unixsock_send(relay->manager_fd, text, strlen(text), passed_fd, &err) < 0)
		log_write(LOG_WARNING, "NOTIFY_SOCKET: %s", err.text);
}

static void forward(struct notify_relay *relay, pid_t main_pid)
{
	char text[32];

	if (!receive_ready(relay->container_fd) || relay->ready)
		return;
	relay->ready = true;
	snprintf(text, sizeof text, "MAINPID=%d\n", main_pid);
	send_to_manager(relay, "READY=1\n", -1);
	send_to_manager(relay, text, -1);
}

void notify_on_readable(void *relay)
{
	forward(relay, getpid());
}

/*
 * Waits until the manager has read the earlier messages, which it shows by closing the pipe.  It
 * finds the service by the sender's pid, and so would drop them if the sender had exited.
 */
static void wait_at_barrier(const struct notify_relay *relay)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) < 0)
		return;
	send_to_manager(relay, "BARRIER=1", ends[1]);
	close(ends[1]);
	poll_readable(ends[0], clock_now_ms() + BARRIER_TIMEOUT_MS);
	close(ends[0]);
}

void notify_wait(struct notify_relay *relay, pid_t init_pid, int init_pidfd)
{
	struct pollfd fds[] = { { relay->container_fd, POLLIN }, { init_pidfd, POLLIN } };

	/* fds[1] becomes ready when init ends. */
	while (relay->container_fd >= 0 && !relay->ready && !fds[1].revents &&
	       poll_until(fds, COUNT_OF(fds), 0 /* no deadline */) > 0)
		forward(relay, init_pid);
	if (relay->ready)
		wait_at_barrier(relay);
}

void notify_close(struct notify_relay *relay)
{
	fd_drop(&relay->container_fd);
	fd_drop(&relay->manager_fd);
}
