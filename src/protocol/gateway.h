/* What passes between the runtime, a container's monitor and its gateway, `sbx-egress`. */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "egress/decision.h"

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

enum { EVENT_HOST_SIZE = 104 };

/* A refusal, or an allowed connection that has ended. */
struct egress_event {
	uint8_t decision;
	uint8_t protocol; /* IPPROTO_*, or 0 for a lookup */
	uint16_t port;
	char host[EVENT_HOST_SIZE]; /* the workload's own words; of a longer name, the end */
	uint64_t sent, received;    /* bytes */
};

/* Tells the runtime that the gateway serves or, if `failure` is not NULL, why it cannot. */
int gateway_send_ready(int fd, const struct error *failure, struct error *err);

/* Reports one event to the monitor. */
int gateway_send_event(int fd, const struct egress_event *event, struct error *err);
