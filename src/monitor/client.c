#include "monitor/client.h"

#include <sys/socket.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/poll.h"
#include "cgroup/stats.h"
#include "kernel/unixsock.h"
#include "protocol/unframed.h"

enum { REPORT_TIMEOUT_MS = 2000 };

int monitor_connect(int dir_fd, struct error *err)
{
	return unixsock_connect(dir_fd, MONITOR_SOCKET, SOCK_SEQPACKET | SOCK_NONBLOCK, err);
}

int monitor_announce_exec(struct channel channel, const struct exec_announcement *exec,
			  const struct output_pipes *pipes, struct error *err)
{
	if (channel.unframed)
		return unframed_announce_exec(channel.fd, exec, err);

	TRY(message_send_object(channel, MESSAGE_EXEC, &exec_announcement_schema, exec, err));
	for (int i = 0; i < 2 && pipes->read_fds[i] >= 0; i++) {
		TRY(message_send(channel, MESSAGE_OUTPUT_FILE, i, pipes->to_fds[i], err));
		TRY(message_send(channel, MESSAGE_OUTPUT_PIPE, i, pipes->read_fds[i], err));
	}
	return 0;
}

/* Returns `result`, but with a plainer error if the cause is that the monitor has ended. */
static int explain_hangup(int result, struct error *err)
{
	if (result != -EPIPE && result != -ECONNRESET)
		return result;
	return error_set(err, ECHILD, "the monitor was killed, and so the container was too");
}

int monitor_send_status(int fd, int status, struct error *err)
{
	return explain_hangup(
		message_send(CHANNEL(fd), MESSAGE_EXITED, status, -1 /* no fd */, err), err);
}

int monitor_receive_result(struct arena *arena, int fd, struct result *result, struct error *err)
{
	AUTO_MESSAGE(message);
	struct result received = { 0 };

	poll_readable(fd, 0 /* no deadline */);
	TRY(explain_hangup(message_expect(CHANNEL(fd), MESSAGE_RESULT, &message, err), err));
	TRY(message_object(arena, &message, &result_schema, &received, err));
	*result = received;
	return 0;
}

int monitor_measure(struct arena *arena, int fd, int status, struct result *result,
		    struct error *err)
{
	TRY(explain_hangup(message_send(CHANNEL(fd), MESSAGE_MEASURE, status, -1 /* no fd */, err),
			   err));
	return monitor_receive_result(arena, fd, result, err);
}

int monitor_hold_run(int control_fd, struct error *err)
{
	AUTO_MESSAGE(message);

	TRY(explain_hangup(message_send(CHANNEL(control_fd), MESSAGE_HOLD, 0, -1 /* no fd */, err),
			   err));
	return explain_hangup(message_expect(CHANNEL(control_fd), MESSAGE_PROCEED, &message, err),
			      err);
}

int monitor_begin_run(int control_fd, const struct cgroup *cgroup, const struct run_limits *limits,
		      struct error *err)
{
	struct run_beginning beginning = { limits->timeout_ms, limits->cpu_time_ms };

	beginning.cpu_used_us = cgroup_stat(cgroup, CGROUP_CPU_TOTAL_US);
	beginning.now_us = clock_now_us();
	return explain_hangup(message_send_object(CHANNEL(control_fd), MESSAGE_BEGIN,
						  &run_beginning_schema, &beginning, err),
			      err);
}

/* The monitor closes its connections when it has stored the report. */
void monitor_wait_for_report(int dir_fd)
{
	AUTO_FD int fd = monitor_connect(dir_fd, &(struct error){ 0 });

	if (fd >= 0)
		poll_readable(fd, clock_now_ms() + REPORT_TIMEOUT_MS);
}

void monitor_mark_kill(int dir_fd, const struct cgroup *cgroup)
{
	if (cgroup_stat(cgroup, CGROUP_OOM_KILLS))
		mknodat(dir_fd, MONITOR_KILL_MARK, S_IFREG | 0600, 0);
}
