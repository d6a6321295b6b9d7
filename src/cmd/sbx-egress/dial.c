#include "cmd/sbx-egress/dial.h"

#include <netinet/tcp.h>
#include <poll.h>

#include "base/cleanup.h"
#include "cmd/sbx-egress/buffers.h"
#include "cmd/sbx-egress/endpoint.h"
#include "cmd/sbx-egress/gateway.h"
#include "cmd/sbx-egress/proxy.h"
#include "cmd/sbx-egress/sockopt.h"

/* An address gets the short timeout if there is another to try, and otherwise the final one. */
enum { ADDRESS_TIMEOUT_S = 3, FINAL_TIMEOUT_S = 30 };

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
		return c->route.proxied ? proxy_fail(c, 0 /* status */) : STEP_FAILED;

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

static enum step begin_tunnel(struct connection *c)
{
	event_add(c->timer, &(struct timeval){ FINAL_TIMEOUT_S });
	c->phase = PHASE_TUNNELING;
	return proxy_send_request(c);
}

enum step dial_step(struct connection *c, bool timed_out)
{
	struct pollfd state = { c->outside_fd, POLLOUT };

	if (c->phase == PHASE_TUNNELING) {
		enum step step = timed_out ? proxy_fail(c, 0 /* status */) : proxy_read_reply(c);

		return step == STEP_PROGRESS ? mark_open(c) : step;
	}
	if (c->phase == PHASE_WAITING || timed_out)
		return connect_next_address(c);
	if (poll(&state, 1, 0) <= 0)
		return STEP_BLOCKED;
	if (state.revents & POLLERR)
		return connect_next_address(c);
	return c->route.proxied ? begin_tunnel(c) : mark_open(c);
}
