/* What the monitor sees a container being refused: disk space, system calls and connections. */
#include <inttypes.h>
#include <linux/seccomp.h>
#include <sys/ioctl.h>
#include <sys/statfs.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/log.h"
#include "monitor/internal.h"
#include "protocol/gateway.h"
#include "seccomp/notify.h"

/* The log has a bound because an engine may keep it on a tmpfs. */
enum { MAX_LOGGED_EVENTS = 10000 };

/* More than the gateway's socket holds.  The bound keeps a flood from holding the monitor up. */
enum { MAX_QUEUED_EVENTS = 1024 };

/* Returns the client's exec if its program is running, or else NULL. */
static struct run *running_exec(const struct client *client)
{
	struct run *run = client->exec ? &client->exec->run : NULL;

	return run && run->started_us && run->status < 0 && client->fd >= 0 ? run : NULL;
}

/* Returns whether blocks or inodes have run out.  A total of 0 means that there is no limit. */
static bool is_full(int disk_fd)
{
	struct statfs fs;

	return fstatfs(disk_fd, &fs) == 0 &&
	       ((fs.f_blocks && !fs.f_bavail) || (fs.f_files && !fs.f_ffree));
}

/* The kernel does not count ENOSPC errors, so a full filesystem is taken as the sign of one. */
void observe_disks(struct monitor *m)
{
	LIST_EACH(fd, m->disks) {
		if (!is_full(*fd))
			continue;
		m->run.result.limits_hit |= HIT_DISK;
		CLIENTS_EACH(client, m)
			if (running_exec(client))
				client->exec->run.result.limits_hit |= HIT_DISK;
	}
}

/*
 * The seccomp filter has already refused the call, and the monitor only supplies the filter's
 * errno.  No answer lets a call through.  If the monitor is dead, the kernel fails the call with
 * ENOSYS.
 */
void observe_denial(struct monitor *m, struct client *client)
{
	struct seccomp_notif call = { 0 };
	struct run *runs[] = { &m->run, running_exec(client) };

	if (ioctl(client->listener_fd, SECCOMP_IOCTL_NOTIF_RECV, &call) < 0)
		return; /* a signal has interrupted the call */

	int code = (int)(filter_run(m->config->filter, &call.data) & SECCOMP_RET_DATA);
	struct seccomp_notif_resp answer = { .id = call.id, .error = -(code ?: EPERM) };
	ARRAY_EACH(run, runs)
		if (*run)
			result_count_denial((*run)->arena, &(*run)->result, call.data.arch,
					    call.data.nr);
	ioctl(client->listener_fd, SECCOMP_IOCTL_NOTIF_SEND, &answer);
}

static void log_event(struct monitor *m, const struct tally *event)
{
	const char *protocol = tally_protocol_name(event);

	/* The monitor has no standard error to fall back on. */
	if (!log_has_file() || ++m->events > MAX_LOGGED_EVENTS)
		return;
	if (event->decision)
		log_write(LOG_INFO, "egress: refused %s to %s port %u: %s", protocol, event->host,
			  event->port, tally_reason(event));
	else
		log_write(LOG_INFO,
			  "egress: allowed %s to %s port %u: sent %" PRIu64 ", received %" PRIu64,
			  protocol, event->host, event->port, event->sent, event->received);
	if (m->events == MAX_LOGGED_EVENTS)
		log_write(LOG_INFO, "egress: the rest is counted in the report, and not logged");
}

/* The gateway cannot tell which process made a connection, so each running exec counts it. */
void observe_event(struct monitor *m)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct tally event;

	if (gateway_receive_event(&arena, m->gateway_fd, &event, &(struct error){ 0 }) < 0) {
		fd_drop(&m->gateway_fd);
		return;
	}
	traffic_add(m->run.arena, &m->run.result.traffic, &event);
	CLIENTS_EACH(client, m) {
		struct run *run = running_exec(client);

		if (run)
			traffic_add(run->arena, &run->result.traffic, &event);
	}
	log_event(m, &event);
}

void observe_events_until(struct monitor *m, int64_t deadline_ms)
{
	int late = 0; /* events taken after the deadline */

	while (late < MAX_QUEUED_EVENTS) {
		if (m->gateway_fd < 0 || !poll_readable(m->gateway_fd, deadline_ms))
			return;
		observe_event(m);
		if (clock_timeout(deadline_ms) == 0)
			late++;
	}
}
