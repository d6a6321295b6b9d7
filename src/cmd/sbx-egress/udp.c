#include "cmd/sbx-egress/udp.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cmd/sbx-egress/dns.h"
#include "cmd/sbx-egress/endpoint.h"
#include "cmd/sbx-egress/gateway.h"
#include "cmd/sbx-egress/route.h"

enum { MAX_FLOWS = 256, IDLE_TIMEOUT_S = 60, MAX_DATAGRAM = 65536 };

struct flow {
	struct event *event; /* watches the outside socket; NULL if the slot is free */
	struct datagram_peer peer;
	struct route route;
	uint64_t sent, received; /* bytes */
	uint64_t last_use; /* a value of use_counter; 0 in a free slot, so that is taken first */
};

/* An inside socket.  There is one for each family and port. */
struct listener {
	struct event *event; /* NULL if the slot is free */
	struct endpoint local;
};

static struct listener listeners[2 * (EGRESS_MAX_UDP_PORTS + 1 /* DNS */)];
static struct flow flows[MAX_FLOWS];
static uint8_t buffer[MAX_DATAGRAM];
static uint64_t use_counter;

static void end_flow(struct flow *flow)
{
	if (!flow->event)
		return;
	int fd = event_get_fd(flow->event);

	route_send_event(&flow->route, DECISION_ALLOWED, flow->sent, flow->received);
	event_free(flow->event);
	close(fd);
	*flow = (struct flow){ 0 };
}

static void on_reply(int fd, short what, void *context)
{
	struct flow *flow = context;

	if (what & EV_TIMEOUT) {
		end_flow(flow);
		return;
	}
	ssize_t got = recv(fd, buffer, sizeof buffer, 0);
	if (got >= 0) {
		flow->received += (size_t)got;
		endpoint_reply(&flow->peer, buffer, (size_t)got);
	}
}

static bool endpoint_equal(const struct endpoint *a, const struct endpoint *b)
{
	return a->port == b->port && memcmp(&a->address, &b->address, sizeof a->address) == 0;
}

/*
 * Returns the flow for a datagram, or NULL if it is refused or cannot connect.  A new flow replaces
 * the least recently used one.
 */
static struct flow *find_flow(struct gateway *g, const struct datagram_peer *peer)
{
	struct flow *oldest = flows;
	struct route route;
	int fd = -1;

	ARRAY_EACH(flow, flows) {
		if (flow->event && endpoint_equal(&flow->peer.client, &peer->client) &&
		    endpoint_equal(&flow->peer.destination, &peer->destination))
			return flow;
		oldest = flow->last_use < oldest->last_use ? flow : oldest;
	}

	enum decision decision = route_find(g, IPPROTO_UDP, peer->destination, &route);
	if (decision) {
		route_send_event(&route, decision, 0, 0);
		return NULL;
	}
	for (size_t i = 0; fd < 0 && i < route.addresses.count; i++)
		fd = endpoint_connect(
			(struct endpoint){ route.addresses.items[i], peer->destination.port },
			SOCK_DGRAM);
	if (fd < 0)
		return NULL;
	end_flow(oldest);
	*oldest = (struct flow){ gateway_watch(g, fd, EV_READ, on_reply, oldest), *peer, route };
	return oldest;
}

/* Receives one datagram from an inside socket, and answers or forwards it. */
static void on_datagram(int fd, short what, void *gateway)
{
	union socket_address from;
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(sizeof(struct sockaddr_in6))];
	} control;
	struct iovec part = { buffer, sizeof buffer };
	struct msghdr message = { .msg_name = &from,
				  .msg_namelen = sizeof from,
				  .msg_iov = &part,
				  .msg_iovlen = 1,
				  .msg_control = &control,
				  .msg_controllen = sizeof control };

	(void)what;
	ssize_t got = recvmsg(fd, &message, 0);
	if (got < 0 || !CMSG_FIRSTHDR(&message))
		return;

	struct datagram_peer peer = { fd, endpoint_from(&from),
				      endpoint_from(CMSG_DATA(&control.header)) };
	if (peer.destination.port == PORT_DNS) {
		dns_serve_datagram(gateway, &peer, buffer, (size_t)got);
		return;
	}
	struct flow *flow = find_flow(gateway, &peer);
	if (!flow)
		return;
	flow->last_use = ++use_counter;
	event_add(flow->event, &(struct timeval){ IDLE_TIMEOUT_S });
	if (send(event_get_fd(flow->event), buffer, (size_t)got, 0) == got)
		flow->sent += (size_t)got;
}

void udp_serve(struct gateway *g, int fd)
{
	union socket_address address = { .v6 = { 0 } };
	struct listener *free_slot = NULL;

	getsockname(fd, &address.any, &(socklen_t){ sizeof address });
	struct endpoint local = endpoint_from(&address);
	ARRAY_EACH(listener, listeners) {
		if (!listener->event) {
			free_slot = listener;
		} else if (endpoint_equal(&listener->local, &local)) {
			close(fd); /* flows answer through the earlier socket */
			return;
		}
	}
	if (!free_slot)
		abort();
	*free_slot = (struct listener){ gateway_watch(g, fd, EV_READ, on_datagram, g), local };
}

static bool is_listed(const struct egress_rules *rules, uint16_t port)
{
	LIST_EACH(listed, rules->udp_ports)
		if (*listed == port)
			return true;
	return port == PORT_DNS;
}

void udp_close_refused(struct gateway *g)
{
	ARRAY_EACH(flow, flows)
		if (flow->event && !route_recheck(g, &flow->route))
			end_flow(flow);
	ARRAY_EACH(listener, listeners) {
		if (!listener->event || is_listed(&g->rules, listener->local.port))
			continue;
		int fd = event_get_fd(listener->event);

		event_free(listener->event);
		listener->event = NULL;
		close(fd);
	}
}

void udp_close_all(void)
{
	ARRAY_EACH(flow, flows)
		end_flow(flow);
}
