#include "cmd/sbx-egress/dial.h"

#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>

#include "base/cleanup.h"
#include "base/text.h"
#include "cmd/sbx-egress/buffers.h"
#include "cmd/sbx-egress/endpoint.h"
#include "cmd/sbx-egress/gateway.h"
#include "cmd/sbx-egress/sockopt.h"

/* An address gets the short timeout if there is another to try, and otherwise the final one. */
enum { ADDRESS_TIMEOUT_S = 3, FINAL_TIMEOUT_S = 30, MAX_PROXY_REPLY = 4096 };

void dial_close(struct connection *c)
{
	if (c->outside)
		event_free(c->outside);
	c->outside = NULL;
	fd_drop(&c->outside_fd);
}

static enum step connect_next_address(struct connection *c)
{
	const struct gateway *g = c->gateway;
	const struct addresses *addresses = c->route.proxied ? &g->proxy : &c->route.addresses;
	uint16_t port = c->route.proxied ? g->rules.proxy_port : c->route.service.port;

	dial_close(c);
	while (c->outside_fd < 0 && c->attempts < addresses->count)
		c->outside_fd = endpoint_connect(
			(struct endpoint){ addresses->items[c->attempts++], port }, SOCK_STREAM);
	if (c->outside_fd < 0)
		return STEP_FAILED;

	socket_set(c->outside_fd, IPPROTO_TCP, TCP_NODELAY, 1);
	socket_set(c->outside_fd, SOL_SOCKET, SO_KEEPALIVE, 1);
	buffers_apply_tier(c, c->outside_fd);
	event_add(c->timer, &(struct timeval){ c->attempts < addresses->count ? ADDRESS_TIMEOUT_S :
										FINAL_TIMEOUT_S });
	c->phase = PHASE_CONNECTING;
	return STEP_PROGRESS;
}

static enum step mark_open(struct connection *c)
{
	event_del(c->timer);
	c->phase = PHASE_OPEN;
	return STEP_PROGRESS;
}

static enum step send_proxy_request(struct connection *c)
{
	char address[ADDRESS_TEXT_SIZE], target[RULE_MAX_NAME + 16]; /* with "[]:PORT" */
	char request[2 * sizeof target + 64];
	const char *host = c->route.addresses.count ?
				   address_text(c->route.addresses.items, address) :
				   c->route.host;
	bool v6 = strchr(host, ':');

	snprintf(target, sizeof target, "%s%s%s:%u", v6 ? "[" : "", host, v6 ? "]" : "",
		 c->route.service.port);
	int size = snprintf(request, sizeof request, "CONNECT %s HTTP/1.1\r\nHost: %s\r\n\r\n",
			    target, target);
	event_add(c->timer, &(struct timeval){ FINAL_TIMEOUT_S });
	c->phase = PHASE_TUNNELING;
	return send(c->outside_fd, request, (size_t)size, 0) == size ? STEP_PROGRESS : STEP_FAILED;
}

/* Reads the head of the proxy's reply.  Bytes after it are the server's, and stay in the socket. */
static enum step read_proxy_reply(struct connection *c)
{
	char reply[MAX_PROXY_REPLY + 1] = "";
	ssize_t got = recv(c->outside_fd, reply, MAX_PROXY_REPLY, MSG_PEEK);
	const char *end = strstr(reply, "\r\n\r\n");

	if (!end) {
		bool more_may_come = got < 0 ? errno == EAGAIN : got > 0 && got < MAX_PROXY_REPLY;
		return more_may_come ? STEP_BLOCKED : STEP_FAILED;
	}
	/* Any 2xx status means that the tunnel is open. */
	if ((!text_starts(reply, "HTTP/1.1 2") && !text_starts(reply, "HTTP/1.0 2")) ||
	    recv(c->outside_fd, reply, (size_t)(end + 4 - reply), 0) < 0)
		return STEP_FAILED;
	return mark_open(c);
}

enum step dial_step(struct connection *c, bool timed_out)
{
	struct pollfd state = { c->outside_fd, POLLOUT };

	if (c->phase == PHASE_TUNNELING)
		return timed_out ? STEP_FAILED : read_proxy_reply(c);
	if (c->phase == PHASE_WAITING || timed_out)
		return connect_next_address(c);
	if (poll(&state, 1, 0) <= 0)
		return STEP_BLOCKED;
	if (state.revents & POLLERR)
		return connect_next_address(c);
	return c->route.proxied ? send_proxy_request(c) : mark_open(c);
}
