/* What passes between the runtime, a container's monitor and its gateway, `sbx-egress`. */
#pragma once

#include <stdint.h>

/* The descriptors that the gateway starts with. */
enum {
	GATEWAY_RULES_FD = 0, /* a struct egress, as JSON */
	GATEWAY_READY_FD = 3, /* for one struct error, whose code is 0 once it serves */
	GATEWAY_NETWORK_FD,   /* the sealed namespace */
	GATEWAY_INIT_FD,      /* a pidfd */
	GATEWAY_MONITOR_FD,   /* for events */
	GATEWAY_FDS_END,
};

/* How long it may go on sending what the workload wrote last. */
enum { GATEWAY_GRACE_MS = 500 };

enum decision {
	DECISION_ALLOWED,
	DECISION_UNLISTED,
	DECISION_DENIED,
	DECISION_PORT,       /* the host is listed, but not with this port and protocol */
	DECISION_PRIVATE,    /* the name is listed, and resolves inward */
	DECISION_MISMATCH,   /* the TLS hello or HTTP request is for another host than was looked up
			      */
	DECISION_UNREADABLE, /* it is neither of the two, on a port that is for them */
	DECISION_LIMIT,
	DECISIONS,
};

enum { EVENT_HOST_SIZE = 104 };

/* A refusal, or an allowed connection that has ended. */
struct egress_event {
	uint8_t decision;
	uint8_t protocol; /* IPPROTO_*, or 0 for a lookup */
	uint16_t port;
	char host[EVENT_HOST_SIZE]; /* the workload's own words; of a longer name, the end */
	uint64_t sent, received;    /* bytes */
};
