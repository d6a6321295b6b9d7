#include "cmd/sbx-egress/tcp.h"

#include <sys/param.h>
#include <sys/resource.h>

#include "base/cleanup.h"
#include "cmd/sbx-egress/buffers.h"
#include "cmd/sbx-egress/dial.h"
#include "cmd/sbx-egress/dns.h"
#include "cmd/sbx-egress/endpoint.h"
#include "cmd/sbx-egress/gateway.h"
#include "cmd/sbx-egress/handover.h"
#include "cmd/sbx-egress/inspect.h"
#include "cmd/sbx-egress/pump.h"
#include "cmd/sbx-egress/route.h"

enum { STEPS_PER_EVENT = 16 };
/* OTHER_FDS are reserved for pipes, DNS clients and UDP flows. */
enum { FDS_PER_CONNECTION = 2, OTHER_FDS = 1024 };

static TAILQ_HEAD(, connection) connections = TAILQ_HEAD_INITIALIZER(connections);
static size_t connection_count;

/*
 * Reports and frees a connection.  Each side gets a FIN if all the data for it was forwarded, and
 * otherwise a reset.  Inside sockets reset by default: see inside.c.
 */
static void close_connection(struct connection *c)
{
	if (c->phase == PHASE_OPEN)
		route_send_event(&c->route, DECISION_ALLOWED, c->up.forwarded, c->down.forwarded);
	if (c->down.ended)
		setsockopt(c->inside_fd, SOL_SOCKET, SO_LINGER, &(struct linger){ .l_onoff = 0 },
			   sizeof(struct linger));
	if (c->outside && !c->up.ended)
		setsockopt(c->outside_fd, SOL_SOCKET, SO_LINGER, &(struct linger){ .l_onoff = 1 },
			   sizeof(struct linger));
	handover_close(c);
	dial_close(c);
	inspect_end(c);
	event_free(c->inside);
	event_free(c->timer);
	close(c->inside_fd);
	pump_close(&c->up);
	pump_close(&c->down);

	TAILQ_REMOVE(&connections, c, link);
	connection_count--;
	buffers_release(c);
	free(c);
}

static void on_event(int fd, short what, void *context);

/* Advances the outside end, and starts to watch its socket if that is a new one. */
static enum step dial(struct connection *c, bool timed_out)
{
	enum step result = dial_step(c, timed_out);

	if (c->outside_fd >= 0 && !c->outside)
		c->outside = gateway_watch(c->gateway, c->outside_fd, EV_READ | EV_WRITE | EV_ET,
					   on_event, c);
	return result;
}

static enum step step(struct connection *c, bool timed_out)
{
	/*
	 * On ports 80 and 443, check the name in the request before connecting.  On other ports the
	 * server may send first, so connect at once.
	 */
	bool awaits_name_check = c->phase == PHASE_WAITING && !c->up.allowance && inspect_is_web(c);
	if (!awaits_name_check && c->phase != PHASE_OPEN)
		return dial(c, timed_out);
	if (timed_out) {
		route_send_event(&c->route, DECISION_TOO_SLOW, 0, 0);
		return STEP_FAILED;
	}
	if (awaits_name_check)
		return inspect_request(c);
	if (c->route.brokered)
		return handover_step(c, on_event);

	size_t chunk_size = buffers_chunk_size(c);
	enum step down = c->down.allowance || c->down.in_pipe ?
				 pump_step(&c->down, c->outside_fd, c->inside_fd, chunk_size) :
				 inspect_answer(c);
	/* Once the approved bytes are sent, the next ones must be inspected first. */
	enum step up = c->up.allowance || c->up.in_pipe || c->up.ended ?
			       pump_step(&c->up, c->inside_fd, c->outside_fd, chunk_size) :
			       inspect_request(c);
	if (up == STEP_PROGRESS || down == STEP_PROGRESS)
		buffers_promote(c);
	/* A server may answer and close before it has read everything; deliver its answer. */
	if (up == STEP_FAILED && down == STEP_PROGRESS && (c->up.in_pipe || c->up.allowance))
		return STEP_PROGRESS;
	return up == STEP_FAILED || down == STEP_FAILED ? STEP_FAILED : MAX(up, down);
}

/*
 * Runs steps until the connection blocks.  Events are edge-triggered, so if the step limit comes
 * first, the events are added anew, which makes them fire again.
 */
static void on_event(int fd, short what, void *context)
{
	struct connection *c = context;
	enum step result = step(c, what & EV_TIMEOUT);

	(void)fd;
	for (int i = 1; result == STEP_PROGRESS && i < STEPS_PER_EVENT; i++)
		result = step(c, false /* timed_out */);
	if (result == STEP_FAILED || (c->up.ended && c->down.ended)) {
		close_connection(c);
	} else if (result == STEP_PROGRESS) {
		event_del(c->inside);
		event_add(c->inside, NULL);
		if (c->outside) {
			event_del(c->outside);
			event_add(c->outside, NULL);
		}
	}
}

/* Returns how many connections RLIMIT_NOFILE has room for.  At most half of it is reserved. */
static size_t max_connections(void)
{
	struct rlimit files = { 0 };

	getrlimit(RLIMIT_NOFILE, &files);
	return MIN(MAX_CONNECTIONS,
		   (files.rlim_cur - MIN(OTHER_FDS, files.rlim_cur / 2)) / FDS_PER_CONNECTION);
}

static void open_connection(struct gateway *g, int fd, const struct route *route)
{
	struct connection *c = gateway_allocate(sizeof *c);

	*c = (struct connection){
		.gateway = g,
		.route = *route,
		.inside_fd = fd,
		.outside_fd = -1,
		.inside = gateway_watch(g, fd, EV_READ | EV_WRITE | EV_ET, on_event, c),
		.timer = evtimer_new(g->events, on_event, c),
		/* Only a connection to a name is inspected.  Any other starts with no limit. */
		.up = { { -1, -1 }, .allowance = route->named ? 0 : UINT64_MAX },
		.down = { { -1, -1 }, .allowance = UINT64_MAX },
	};
	if (!c->timer)
		abort();
	TAILQ_INSERT_TAIL(&connections, c, link);
	connection_count++;
	buffers_apply_tier(c, fd);
	on_event(fd, EV_READ, c);
}

void tcp_accept(int listen_fd, short what, void *gateway)
{
	union socket_address local;
	socklen_t size = sizeof local;
	struct route route;

	(void)what;
	AUTO_FD int fd = accept4(listen_fd, NULL, NULL, SOCK_NONBLOCK);
	if (fd < 0 || getsockname(fd, &local.any, &size) < 0)
		return;

	struct endpoint destination = endpoint_from(&local);
	if (destination.port == PORT_DNS) {
		dns_serve_connection(gateway, fd_take(&fd));
		return;
	}
	enum decision decision = route_find(gateway, IPPROTO_TCP, destination, &route);
	if (decision || connection_count >= max_connections())
		route_send_event(&route, decision ?: DECISION_LIMIT, 0, 0);
	else
		open_connection(gateway, fd_take(&fd), &route);
}

size_t tcp_close_finished(bool all)
{
	for (struct connection *c = TAILQ_FIRST(&connections), *next; c; c = next) {
		next = TAILQ_NEXT(c, link);
		if (all || c->up.ended) {
			close_connection(c);
		} else if (c->phase == PHASE_OPEN) {
			buffers_before_exit(c);
			on_event(c->inside_fd, EV_READ, c);
		}
	}
	return connection_count;
}

void tcp_close_refused(void)
{
	for (struct connection *c = TAILQ_FIRST(&connections), *next; c; c = next) {
		next = TAILQ_NEXT(c, link);
		if (!route_recheck(c->gateway, &c->route))
			close_connection(c);
	}
}
