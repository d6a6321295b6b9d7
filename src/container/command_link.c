/* The host's side of protocol/command_link.h. */
#include "protocol/command_link.h"

#include <signal.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/poll.h"
#include "container/internal.h"
#include "kernel/unixsock.h"

enum { START_TIMEOUT_MS = 120000, ANSWER_TIMEOUT_MS = 10000 };

int command_link_open(const int *extra_fd, int *near_fd, int *far_fd, struct error *err)
{
	TRY(unixsock_pair(near_fd, far_fd, err));
	return unixsock_send(*near_fd, ".", 1, extra_fd ? *extra_fd : -1, err);
}

pid_t command_link_wait_for_pid(int fd, struct error *err)
{
	union {
		int32_t pid;
		struct error failure;
	} packet = { 0 };

	/* The container's processes can stop the new one before it reports. */
	ssize_t got = poll_readable(fd, clock_now_ms() + START_TIMEOUT_MS) ?
			      recv(fd, &packet, sizeof packet, MSG_DONTWAIT) :
			      0;
	if (got == sizeof packet.pid && packet.pid > 0)
		return packet.pid;
	if (got != sizeof packet.failure)
		return error_set(err, ECHILD,
				 "the backend could not start the command; the workspace may be at "
				 "its limit of processes or memory");
	error_set(err, packet.failure.code == ENOENT ? ENOENT : ECHILD, "%.*s",
		  (int)sizeof packet.failure.text, packet.failure.text);
	if (packet.failure.kind == ERROR_CANNOT_EXECUTE)
		err->kind = ERROR_CANNOT_EXECUTE;
	return -err->code;
}

int command_link_signal(int fd, int signal, bool all, struct error *err)
{
	struct link_signal order = { signal, all };
	int32_t failure;

	/* Discard the answer to an earlier order that timed out, as in a frozen container. */
	recv(fd, &failure, sizeof failure, MSG_DONTWAIT);
	if (send(fd, &order, sizeof order, MSG_DONTWAIT | MSG_NOSIGNAL) < 0)
		return error_sys(err, "send signal %d into the backend", signal);
	if (!poll_readable(fd, clock_now_ms() + ANSWER_TIMEOUT_MS) ||
	    recv(fd, &failure, sizeof failure, MSG_DONTWAIT) != sizeof failure)
		return error_set(err, ETIMEDOUT, "the backend has not confirmed signal %d", signal);
	if (!failure)
		return 0;
	errno = failure == ESRCH || failure == EINVAL || failure == ENOMEM ? failure : EIO;
	return error_sys(err, "send signal %d", signal);
}

void command_link_correct_verdict(int fd, struct result *result)
{
	/* runsc exits with 1 if the host has killed the process, and with 128 if gVisor itself. */
	bool on_host = result->verdict == VERDICT_EXITED && result->limits_hit & HIT_MEMORY &&
		       (result->exit_code == 1 || result->exit_code == 128);
	bool inside = result->verdict == VERDICT_SIGNALED && result->signal == SIGKILL &&
		      command_link_signal(fd, 0, false /* all */, &(struct error){ 0 }) == -ENOMEM;

	if (!on_host && !inside)
		return;
	result->verdict = VERDICT_MEMORY_LIMIT;
	result->exit_code = 128 + SIGKILL;
	result->limits_hit &= ~HIT_MEMORY; /* it lists only limits that have not ended the run */
	result->container_limit = true;
}
