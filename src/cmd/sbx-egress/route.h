/* Decides where a connection or datagram of the workload may go, and reports the outcome. */
#pragma once

#include "cmd/sbx-egress/gateway.h"

struct route {
	struct service service;
	bool named;                   /* the workload used a name's fake address */
	char host[RULE_MAX_NAME + 1]; /* the name, or the address as text */
	struct addresses addresses;   /* the allowed ones; none if the proxy resolves the name */
	bool proxied;                 /* connect through the profile's HTTP proxy */
	char detail[TRAFFIC_MAX_HOST + 1]; /* of a refusal: see struct tally */
	bool brokered;                     /* the connection goes to the broker: see handover.h */
};

/*
 * Applies the rules to the destination that the workload used, and returns the decision.  `route`
 * is filled in for a refusal too, so that route_send_event() can name the destination.
 */
enum decision route_find(struct gateway *g, int protocol, struct endpoint destination,
			 struct route *route);

/*
 * Applies new rules to an allowed route.  Returns false if it must end: because it is refused,
 * which is reported, or because it has begun or ceased to be one for the broker.
 */
bool route_recheck(struct gateway *g, const struct route *route);

/*
 * Sends an event to the container's monitor, which records it: a refusal, or the byte counts of
 * allowed traffic that has ended.
 */
void route_send_event(const struct route *route, enum decision decision, uint64_t sent,
		      uint64_t received);
