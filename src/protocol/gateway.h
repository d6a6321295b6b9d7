/*
 * How the runtime starts a container's gateway, `sbx-egress`, which makes the connections that the
 * network allow-list permits.  Also the events that the gateway sends to the container's monitor,
 * the process that records them.
 */
#pragma once

#include "protocol/message.h"
#include "protocol/traffic.h"

/* The descriptors that the gateway starts with. */
enum {
	GATEWAY_RULES_FD = 0, /* a struct egress, as JSON */
	GATEWAY_READY_FD = 3, /* a socket, for gateway_send_ready() and then new rules */
	GATEWAY_NETWORK_FD,   /* the sealed network namespace */
	GATEWAY_INIT_FD,      /* a pidfd of the container's init */
	GATEWAY_MONITOR_FD,   /* a socket, for gateway_send_event() */
	GATEWAY_LISTEN_FD,    /* listens on GATEWAY_SOCKET, or is /dev/null if none may join */
	GATEWAY_BROKER_FD,    /* a socket to the container's broker, or /dev/null if it has none */
	GATEWAY_FDS_END,
};

/*
 * With this argument, sbx-egress only adapts the sealed network to new rules, and exits.  In place
 * of a socket to the monitor it then has the runtime's socket to the gateway that is running.
 */
#define GATEWAY_UPDATE_OPTION "--update"
enum { GATEWAY_RUNNING_FD = GATEWAY_MONITOR_FD };

/*
 * The socket on which more containers join a gateway.  Each container that uses the gateway has a
 * hard link to it in its state directory, so it can be found until the last of them is deleted.
 */
#define GATEWAY_SOCKET "gateway.sock"

/* How long the gateway goes on sending what the workload wrote last, after init has ended. */
enum { GATEWAY_GRACE_MS = 500 };

/* How long a gateway has to start, or to accept one more container. */
enum { GATEWAY_START_TIMEOUT_S = 20 };

/* A refusal, or an allowed connection that has ended. */
struct egress_event {
	uint8_t decision;
	uint8_t protocol; /* IPPROTO_*, or 0 for a DNS lookup */
	uint16_t port;
	char host[TRAFFIC_MAX_HOST + 1];   /* as the workload gave it; the end, if it is longer */
	char detail[TRAFFIC_MAX_HOST + 1]; /* as in struct tally */
	uint64_t sent, received;           /* bytes */
};

/* Tells the runtime that the gateway serves or, if `failure` is not NULL, why it cannot. */
int gateway_send_ready(int fd, const struct error *failure, struct error *err);

/* Reports one event to the monitor. */
int gateway_send_event(int fd, const struct egress_event *event, struct error *err);

/*
 * Reports to a monitor that the gateway begins to serve its container, or has finished in an
 * orderly way.  A gateway that closes the socket between the two has died.
 */
void gateway_send_serving(int fd, bool serving);

/*
 * Receives one message, in the monitor.  Returns 1 for an event, or 0 after updating *serving.  The
 * workload chose event->host, so each character that no name or address has becomes "?".  Fails
 * with EPIPE once the gateway has ended.
 */
int gateway_receive_event(struct arena *arena, int fd, struct tally *event, bool *serving,
			  struct error *err);

/* Asks the gateway behind `fd` to serve one more container, and waits until it does. */
int gateway_request_join(int fd, int init_pidfd, int monitor_fd, struct error *err);

/* Returns the next of the two descriptors of gateway_request_join(), which the caller then owns. */
int gateway_receive_join(int fd, struct error *err);

/* Reports, on GATEWAY_READY_FD, that the first container has ended and others are still served. */
void gateway_send_continuing(int fd);

/* Returns whether the next message is from gateway_send_continuing(). */
bool gateway_receive_continuing(int fd);
