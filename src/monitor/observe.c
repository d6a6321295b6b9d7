/* What the monitor sees a container being refused: system calls and connections. */
#include <inttypes.h>
#include <linux/seccomp.h>
#include <sys/ioctl.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/log.h"
#include "monitor/directory_mode.h"
#include "monitor/internal.h"
#include "protocol/advice.h"
#include "protocol/gateway.h"
#include "seccomp/notify.h"

/* The log has a bound because an engine may keep it on a tmpfs. */
enum { MAX_LOGGED_EVENTS = 10000 };

/* More than the gateway's socket holds.  The bound keeps a flood from holding the monitor up. */
enum { MAX_QUEUED_EVENTS = 1024 };

/*
 * Returns the errno with which the bundle's filter refuses a call, or 0.  A joined filter sends a
 * call that is to be checked to the monitor before it reaches the bundle's rules.
 */
static int refusal_by_bundle(const struct monitor *m, const struct seccomp_notif *call)
{
	const struct filter *bundle = m->config->bundle_filter;
	uint32_t result = bundle->length ? filter_run(bundle, &call->data) : SECCOMP_RET_ALLOW;
	uint32_t action = result & SECCOMP_RET_ACTION_FULL;

	if (action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG)
		return 0;
	return action == SECCOMP_RET_ERRNO ? (int)(result & SECCOMP_RET_DATA) ?: EPERM : ENOSYS;
}

/* Returns the errno with which to fail a call, or 0 to let it through. */
static int decide_call(struct monitor *m, const struct seccomp_notif *call)
{
	uint32_t action = filter_run(m->config->filter, &call->data);

	if (action != FILTER_CHECK_AIO && action != FILTER_CHECK_DISK)
		return (int)(action & SECCOMP_RET_DATA) ?: EPERM;

	int code = refusal_by_bundle(m, call);
	if (code)
		return code;
	if (action == FILTER_CHECK_AIO)
		return aio_grant(m, call) ? 0 : EAGAIN;
	disks_note_fallocate(m, call);
	return 0;
}

/*
 * For a call that the filter refuses, the monitor only supplies the filter's errno, and no answer
 * lets it through.  If the monitor is dead, the kernel fails the call with ENOSYS.
 */
void observe_answer(struct monitor *m, struct run *exec_run, int listener_fd,
		    const struct seccomp_notif *call)
{
	struct run *runs[] = { &m->run, exec_run };
	const struct creds *user = m->config->chmod_user;
	int done = user ? directory_mode_change(listener_fd, call, user) : -1;
	if (done >= 0) {
		ioctl(listener_fd, SECCOMP_IOCTL_NOTIF_SEND,
		      &(struct seccomp_notif_resp){ .id = call->id, .error = -done });
		return;
	}

	int code = decide_call(m, call);
	struct seccomp_notif_resp answer = {
		.id = call->id,
		.error = -code,
		.flags = code ? 0 : SECCOMP_USER_NOTIF_FLAG_CONTINUE,
	};
	ARRAY_EACH(run, runs)
		if (*run && code)
			result_count_denial((*run)->arena, &(*run)->result, call->data.arch,
					    call->data.nr);
	ioctl(listener_fd, SECCOMP_IOCTL_NOTIF_SEND, &answer);
}

void observe_call(struct monitor *m, struct client *client)
{
	struct seccomp_notif call = { 0 };

	if (ioctl(client->listener_fd, SECCOMP_IOCTL_NOTIF_RECV, &call) < 0)
		return; /* a signal has interrupted the call */
	if (!m->config->has_nested || !nest_route_call(m, client->listener_fd, &call))
		observe_answer(m, client_running_exec(client), client->listener_fd, &call);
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

/* Closes the gateway's socket.  If the gateway has died, marks each run that has no result yet. */
static void end_events(struct monitor *m)
{
	fd_drop(&m->gateway_fd);
	if (!m->gateway_serves)
		return;
	m->run.result.traffic.gateway_died = true;
	CLIENTS_EACH(client, m)
		if (client->exec)
			client->exec->run.result.traffic.gateway_died = true;
	if (log_has_file())
		log_write(LOG_WARNING, ADVICE_GATEWAY_DIED);
}

/* The gateway cannot tell which process made a connection, so each running exec counts it. */
void observe_event(struct monitor *m)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct tally event;

	int received = gateway_receive_event(&arena, m->gateway_fd, &event, &m->gateway_serves,
					     &(struct error){ 0 });
	if (received < 0)
		end_events(m);
	if (received <= 0)
		return;
	traffic_add(m->run.arena, &m->run.result.traffic, &event);
	CLIENTS_EACH(client, m) {
		struct run *run = client_running_exec(client);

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
