/* UDP, on the ports that rules name.  Each pair of ends gets a socket of its own outside. */
#include <string.h>
#include <unistd.h>

#include "cmd/sbx-egress/gateway.h"

enum { MAX_FLOWS = 256, IDLE_S = 60, MAX_DATAGRAM = 65536 };

struct flow {
	struct event *event; /* NULL if the place is free */
	struct datagram_peer peer;
	struct route route;
	uint64_t sent, received, last_use;
};

union control {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(sizeof(struct sockaddr_in6))];
};

static struct flow flows[MAX_FLOWS];
static uint8_t buffer[MAX_DATAGRAM];
static uint64_t uses;

/* It must seem to come from the address that the workload sent to. */
void datagrams_reply(const struct datagram_peer *peer, const void *bytes, size_t size)
{
	union socket_address to = endpoint_to(peer->client), from = endpoint_to(peer->wanted);
	struct in_pktinfo v4 = { .ipi_spec_dst = from.v4.sin_addr };
	struct in6_pktinfo v6 = { from.v6.sin6_addr };
	bool is_v4 = to.any.sa_family == AF_INET;
	size_t length = is_v4 ? sizeof v4 : sizeof v6;
	union control control = { .bytes = { 0 } };
	struct iovec part = { (void *)bytes, size };

	control.header.cmsg_len = CMSG_LEN(length);
	control.header.cmsg_level = is_v4 ? IPPROTO_IP : IPPROTO_IPV6;
	control.header.cmsg_type = is_v4 ? IP_PKTINFO : IPV6_PKTINFO;
	memcpy(CMSG_DATA(&control.header), is_v4 ? (void *)&v4 : &v6, length);
	sendmsg(peer->fd,
		&(struct msghdr){ .msg_name = &to,
				  .msg_namelen = sizeof to,
				  .msg_iov = &part,
				  .msg_iovlen = 1,
				  .msg_control = &control,
				  .msg_controllen = CMSG_SPACE(length) },
		0);
}

static void end_flow(struct flow *flow)
{
	if (!flow->event)
		return;
	int fd = event_get_fd(flow->event);

	route_report(&flow->route, DECISION_ALLOWED, flow->sent, flow->received);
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
		datagrams_reply(&flow->peer, buffer, (size_t)got);
	}
}

static bool is_same(const struct endpoint *a, const struct endpoint *b)
{
	return a->port == b->port && memcmp(&a->address, &b->address, sizeof a->address) == 0;
}

/* A new flow takes the place of the one that was used least lately. */
static struct flow *find_flow(struct gateway *g, const struct datagram_peer *peer)
{
	struct flow *oldest = flows;
	struct route route;
	int fd = -1;

	ARRAY_EACH(flow, flows) {
		if (flow->event && is_same(&flow->peer.client, &peer->client) &&
		    is_same(&flow->peer.wanted, &peer->wanted))
			return flow;
		oldest = flow->last_use < oldest->last_use ? flow : oldest;
	}

	enum decision decision = route_find(g, IPPROTO_UDP, peer->wanted, &route);
	if (decision) {
		route_report(&route, decision, 0, 0);
		return NULL;
	}
	for (size_t i = 0; fd < 0 && i < route.addresses.count; i++)
		fd = endpoint_connect(
			(struct endpoint){ route.addresses.items[i], peer->wanted.port },
			SOCK_DGRAM);
	if (fd < 0)
		return NULL;
	end_flow(oldest);
	*oldest = (struct flow){ gateway_watch(g, fd, EV_READ, on_reply, oldest), *peer, route };
	return oldest;
}

void datagrams_read(int fd, short what, void *gateway)
{
	union socket_address from;
	union control control;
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
	if (peer.wanted.port == PORT_DNS) {
		dns_serve_datagram(gateway, &peer, buffer, (size_t)got);
		return;
	}
	struct flow *flow = find_flow(gateway, &peer);
	if (!flow)
		return;
	flow->last_use = ++uses;
	event_add(flow->event, &(struct timeval){ IDLE_S });
	if (send(event_get_fd(flow->event), buffer, (size_t)got, 0) == got)
		flow->sent += (size_t)got;
}

void datagrams_end(void)
{
	ARRAY_EACH(flow, flows)
		end_flow(flow);
}
