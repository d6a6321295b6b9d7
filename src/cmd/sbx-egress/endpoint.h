/* An endpoint is an IP address of either family and a port. */
#pragma once

#include <stddef.h>
#include <sys/socket.h>

#include "egress/address.h"

enum { MAX_ADDRESSES = 8 };

struct endpoint {
	struct address address;
	uint16_t port; /* in host byte order */
};

union socket_address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

/* The addresses of one server, in the order in which they are tried. */
struct addresses {
	struct address items[MAX_ADDRESSES];
	size_t count;
};

/* The ends of a UDP datagram that the workload sent. */
struct datagram_peer {
	int fd; /* the gateway's inside socket that received the datagram */
	struct endpoint client, destination;
};

/* Converts a struct sockaddr_in or sockaddr_in6 to an endpoint. */
struct endpoint endpoint_from(const void *socket_address);

/* Converts an endpoint to the form that bind(2) and connect(2) take. */
union socket_address endpoint_to(struct endpoint endpoint);

/* Opens a non-blocking socket of `type` and starts to connect it.  Returns the socket, or -1. */
int endpoint_connect(struct endpoint endpoint, int type);

/*
 * Sends a datagram to peer->client, with the address that the client sent to as its source.  A
 * failure is ignored, like a lost packet.
 */
void endpoint_reply(const struct datagram_peer *peer, const void *bytes, size_t size);
