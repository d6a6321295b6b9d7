/* The outside end of a stream: to each vetted address in turn, or through the proxy. */
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>

#include "base/cleanup.h"
#include "base/text.h"
#include "cmd/sbx-egress/stream.h"

enum { NEXT_ADDRESS_S = 3, GIVE_UP_S = 30, MAX_PROXY_REPLY = 4096 };

void dial_hang_up(struct stream *s)
{
	if (s->outside)
		event_free(s->outside);
	s->outside = NULL;
	fd_drop(&s->outside_fd);
}

static enum step try_next(struct stream *s)
{
	const struct gateway *g = s->gateway;
	const struct addresses *addresses = s->route.proxied ? &g->proxy : &s->route.addresses;
	uint16_t port = s->route.proxied ? g->rules.proxy_port : s->route.service.port;

	dial_hang_up(s);
	while (s->outside_fd < 0 && s->attempts < addresses->count)
		s->outside_fd = endpoint_connect(
			(struct endpoint){ addresses->items[s->attempts++], port }, SOCK_STREAM);
	if (s->outside_fd < 0)
		return STEP_FAILED;

	socket_set(s->outside_fd, IPPROTO_TCP, TCP_NODELAY, 1);
	socket_set(s->outside_fd, SOL_SOCKET, SO_KEEPALIVE, 1);
	buffers_size(s, s->outside_fd);
	s->outside = gateway_watch(s->gateway, s->outside_fd, EV_READ | EV_WRITE | EV_ET,
				   stream_on_event, s);
	event_add(s->deadline,
		  &(struct timeval){ s->attempts < addresses->count ? NEXT_ADDRESS_S : GIVE_UP_S });
	s->phase = STREAM_CONNECTING;
	return STEP_MOVED;
}

static enum step open_up(struct stream *s)
{
	event_del(s->deadline);
	s->phase = STREAM_OPEN;
	return STEP_MOVED;
}

static enum step ask_proxy(struct stream *s)
{
	char address[ADDRESS_TEXT_SIZE], target[RULE_MAX_NAME + 16],
		request[2 * sizeof target + 64];
	const char *host = s->route.addresses.count ?
				   address_text(s->route.addresses.items, address) :
				   s->route.host;
	bool v6 = strchr(host, ':');

	snprintf(target, sizeof target, "%s%s%s:%u", v6 ? "[" : "", host, v6 ? "]" : "",
		 s->route.service.port);
	int size = snprintf(request, sizeof request, "CONNECT %s HTTP/1.1\r\nHost: %s\r\n\r\n",
			    target, target);
	event_add(s->deadline, &(struct timeval){ GIVE_UP_S });
	s->phase = STREAM_TUNNELING;
	return send(s->outside_fd, request, (size_t)size, 0) == size ? STEP_MOVED : STEP_FAILED;
}

/* What follows the reply's head is the server's, and stays in the socket. */
static enum step hear_proxy(struct stream *s)
{
	char reply[MAX_PROXY_REPLY + 1] = "";
	ssize_t got = recv(s->outside_fd, reply, MAX_PROXY_REPLY, MSG_PEEK);
	const char *end = strstr(reply, "\r\n\r\n");

	if (!end)
		return (got < 0 && errno == EAGAIN) || (got > 0 && got < MAX_PROXY_REPLY) ?
			       STEP_BLOCKED :
			       STEP_FAILED;
	if ((!text_starts(reply, "HTTP/1.1 2") && !text_starts(reply, "HTTP/1.0 2")) ||
	    recv(s->outside_fd, reply, (size_t)(end + 4 - reply), 0) < 0)
		return STEP_FAILED;
	return open_up(s);
}

enum step dial_step(struct stream *s, bool timed_out)
{
	struct pollfd state = { s->outside_fd, POLLOUT };

	if (s->phase == STREAM_TUNNELING)
		return timed_out ? STEP_FAILED : hear_proxy(s);
	if (s->phase == STREAM_WAITING || timed_out)
		return try_next(s);
	if (poll(&state, 1, 0) <= 0)
		return STEP_BLOCKED;
	if (state.revents & POLLERR)
		return try_next(s);
	return s->route.proxied ? ask_proxy(s) : open_up(s);
}
