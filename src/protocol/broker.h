/*
 * How the runtime and the gateway talk to a container's broker, `sbx-broker`, which holds the
 * container's secrets and serves the connections that have a secret or a read-only rule.
 *
 * The runtime sends MESSAGE_BROKER_RULES, and a MESSAGE_SECRET for each secret in them.  The broker
 * answers with MESSAGE_READY, and the first time sends each MESSAGE_TRUST_FILE before that.
 *
 * The gateway hands each connection over with a socket of its own, the link.  Closing the link ends
 * the connection, from either side.
 */
#pragma once

#include "protocol/message.h"
#include "protocol/traffic.h"

/* The sockets that the broker starts with.  It exits when the gateway's is closed. */
enum { BROKER_RUNTIME_FD = 3, BROKER_GATEWAY_FD, BROKER_FDS_END };

/* A connection that the gateway has checked and made, and of which it has consumed no byte. */
struct broker_connection {
	const char *host; /* a name, or an address as text */
	uint16_t port;
	int inside_fd, outside_fd; /* to the workload, and to the server */
};

/* Hands a connection to the broker behind `fd`.  Returns the link, which the caller then owns. */
int broker_send_connection(int fd, const struct broker_connection *connection, struct error *err);

/* Reads a connection from its link.  The caller owns its descriptors if the call succeeds. */
int broker_receive_connection(struct arena *arena, int link_fd,
			      struct broker_connection *connection, struct error *err);

/*
 * Sends the gateway a connection's byte counts so far, with a refusal or DECISION_ALLOWED.  The
 * gateway reads it with gateway_receive_event().  A failure is ignored: the link has been closed.
 */
void broker_send_report(int link_fd, const struct tally *report);
