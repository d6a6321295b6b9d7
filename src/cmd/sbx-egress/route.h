/* Decides where a connection or datagram of the workload may go, and reports the outcome. */
#pragma once

#include "cmd/sbx-egress/gateway.h"

struct route {
	struct service service;
	bool named;                   /* the workload used a name's fake address */
	char host[RULE_MAX_NAME + 1]; /* the name, or the address as text */
	struct addresses addresses;   /* the allowed ones; none if the proxy resolves the name */
	bool proxied;                 /* connect through the profile's HTTP proxy */
};

/*
 * Applies the rules to the destination that the workload used, and returns the decision.  `route`
 * is filled in for a refusal too, so that route_send_event() can name the destination.
 */
enum decision route_find(struct gateway *g, int protocol, struct endpoint destination,
			 struct route *route);

/*
 * Sends an event to the container's monitor, which records it: a refusal, or the byte counts of
 * allowed traffic that has ended.
 */
void route_send_event(const struct route *route, enum decision decision, uint64_t sent,
		      uint64_t received);
