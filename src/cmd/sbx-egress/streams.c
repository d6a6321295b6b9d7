/*
 * TCP.  A connection to a name passes on only what the reader has seen and found to be for that
 * name, since many sites can share an address.  The bytes wait in the socket until then.
 */
#include <stdio.h>
#include <sys/param.h>
#include <sys/resource.h>

#include "base/cleanup.h"
#include "base/text.h"
#include "cmd/sbx-egress/stream.h"

enum { STEPS_IN_A_TURN = 16, HEAD_TIMEOUT_S = 30 };
/* Two sockets each, and what pipes, DNS and UDP may hold. */
enum { FDS_FOR_EACH = 2, OTHER_FDS = 1024 };

static TAILQ_HEAD(, stream) streams = TAILQ_HEAD_INITIALIZER(streams);
static size_t stream_count;

static void end(struct stream *s)
{
	if (s->phase == STREAM_OPEN)
		route_report(&s->route, DECISION_ALLOWED, s->up.passed, s->down.passed);
	if (s->down.ended)
		setsockopt(s->inside_fd, SOL_SOCKET, SO_LINGER, &(struct linger){ 0 },
			   sizeof(struct linger));
	if (s->outside && !s->up.ended)
		setsockopt(s->outside_fd, SOL_SOCKET, SO_LINGER, &(struct linger){ 1 },
			   sizeof(struct linger));
	dial_hang_up(s);
	event_free(s->inside);
	event_free(s->deadline);
	close(s->inside_fd);
	pump_close(&s->up);
	pump_close(&s->down);

	TAILQ_REMOVE(&streams, s, link);
	stream_count--;
	buffers_release(s);
	free(s);
}

static bool is_web(const struct stream *s)
{
	return s->route.service.port == PORT_HTTP || s->route.service.port == PORT_HTTPS;
}

static enum step refuse(const struct stream *s, const char *host, enum decision decision)
{
	struct route route = s->route;

	snprintf(route.host, sizeof route.host, "%.*s", RULE_MAX_NAME, host);
	route_report(&route, decision, 0, 0);
	return STEP_FAILED;
}

/* Has the reader look at what the workload has sent, and raises the allowance by what may pass. */
static enum step inspect(struct stream *s)
{
	static struct parse_request request;
	struct parse_reply reply;

	ssize_t got = recv(s->inside_fd, request.bytes, sizeof request.bytes, MSG_PEEK);
	if (got < 0)
		return errno == EAGAIN ? STEP_BLOCKED : STEP_FAILED;
	if (got == 0) {
		s->up.allowance = 1; /* to find the end, after which nothing can come */
		return s->phase == STREAM_WAITING ? STEP_FAILED : STEP_MOVED;
	}
	if ((size_t)got == s->unparsed)
		return STEP_BLOCKED;

	request.job = is_web(s) ? PARSE_WEB : PARSE_STREAM;
	request.state = s->parsed;
	reader_ask(s->gateway, &request, (size_t)got, &reply);
	if (reply.outcome == PARSED_TOO_LITTLE && (size_t)got < sizeof request.bytes) {
		if (!s->unparsed) {
			event_add(s->deadline, &(struct timeval){ HEAD_TIMEOUT_S });
			buffers_hold_head(s);
		}
		s->unparsed = (size_t)got;
		return STEP_MOVED; /* the next look has the kernel tell the sender of the room */
	}
	if (reply.outcome != PARSED_PART && reply.outcome != PARSED_ALL)
		return refuse(s, s->route.host, DECISION_UNREADABLE);
	if (*reply.host && !text_equal(reply.host, s->route.host))
		return refuse(s, reply.host, DECISION_MISMATCH);

	event_del(s->deadline);
	s->unparsed = 0;
	s->parsed = reply.state;
	s->up.allowance = reply.outcome == PARSED_ALL ? UINT64_MAX : reply.size;
	return STEP_MOVED;
}

static enum step step(struct stream *s, bool timed_out)
{
	/* On other ports the server may speak first, so we connect before the client has. */
	bool held_back = s->phase == STREAM_WAITING && !s->up.allowance && is_web(s);
	if (!held_back && s->phase != STREAM_OPEN)
		return dial_step(s, timed_out);
	if (timed_out)
		return refuse(s, s->route.host, DECISION_UNREADABLE);
	if (held_back)
		return inspect(s);

	size_t portion = buffers_portion(s);
	enum step down = pump_step(&s->down, s->outside_fd, s->inside_fd, portion);
	enum step up = s->up.allowance || s->up.held || s->up.ended ?
			       pump_step(&s->up, s->inside_fd, s->outside_fd, portion) :
			       inspect(s);
	if (up == STEP_MOVED || down == STEP_MOVED)
		buffers_review(s);
	/* A server may answer and hang up before it has taken all that was sent. */
	if (up == STEP_FAILED && down == STEP_MOVED && (s->up.held || s->up.allowance))
		return STEP_MOVED;
	return up == STEP_FAILED || down == STEP_FAILED ? STEP_FAILED : MAX(up, down);
}

/* Events tell only of changes, so it goes on until it is blocked, or else asks to be run again. */
void stream_on_event(int fd, short what, void *stream)
{
	struct stream *s = stream;
	enum step result = step(s, what & EV_TIMEOUT);

	(void)fd;
	for (int i = 1; result == STEP_MOVED && i < STEPS_IN_A_TURN; i++)
		result = step(s, false);
	if (result == STEP_FAILED || (s->up.ended && s->down.ended)) {
		end(s);
	} else if (result == STEP_MOVED) {
		event_del(s->inside);
		event_add(s->inside, NULL);
		if (s->outside) {
			event_del(s->outside);
			event_add(s->outside, NULL);
		}
	}
}

static size_t most_streams(void)
{
	struct rlimit files = { 0 };

	getrlimit(RLIMIT_NOFILE, &files);
	return MIN(MAX_STREAMS,
		   (files.rlim_cur - MIN(OTHER_FDS, files.rlim_cur / 2)) / FDS_FOR_EACH);
}

static void begin(struct gateway *g, int fd, const struct route *route)
{
	struct stream *s = gateway_allocate(sizeof *s);

	*s = (struct stream){
		.gateway = g,
		.route = *route,
		.inside_fd = fd,
		.outside_fd = -1,
		.inside = gateway_watch(g, fd, EV_READ | EV_WRITE | EV_ET, stream_on_event, s),
		.deadline = evtimer_new(g->events, stream_on_event, s),
		.up = { { -1, -1 }, .allowance = route->named ? 0 : UINT64_MAX },
		.down = { { -1, -1 }, .allowance = UINT64_MAX },
	};
	if (!s->deadline)
		abort();
	TAILQ_INSERT_TAIL(&streams, s, link);
	stream_count++;
	buffers_size(s, fd);
	stream_on_event(fd, EV_READ, s);
}

void streams_accept(int listen_fd, short what, void *gateway)
{
	union socket_address local;
	socklen_t size = sizeof local;
	struct route route;

	(void)what;
	AUTO_FD int fd = accept4(listen_fd, NULL, NULL, SOCK_NONBLOCK);
	if (fd < 0 || getsockname(fd, &local.any, &size) < 0)
		return;

	struct endpoint wanted = endpoint_from(&local);
	if (wanted.port == PORT_DNS) {
		dns_serve_stream(gateway, fd_take(&fd));
		return;
	}
	enum decision decision = route_find(gateway, IPPROTO_TCP, wanted, &route);
	if (decision || stream_count >= most_streams())
		route_report(&route, decision ?: DECISION_LIMIT, 0, 0);
	else
		begin(gateway, fd_take(&fd), &route);
}

size_t streams_end(bool all)
{
	for (struct stream *s = TAILQ_FIRST(&streams), *next; s; s = next) {
		next = TAILQ_NEXT(s, link);
		if (all || s->up.ended) {
			end(s);
		} else if (s->phase == STREAM_OPEN) {
			buffers_take_rest(s);
			stream_on_event(s->inside_fd, EV_READ, s);
		}
	}
	return stream_count;
}
