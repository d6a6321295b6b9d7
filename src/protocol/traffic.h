/* A run's network traffic, summed up by destination. */
#pragma once

#include "egress/decision.h"
#include "json/schema.h"

/* Both bounds keep a stored result within REPORTS_SLOT_BYTES.  TRAFFIC_MAX_HOST is in bytes. */
enum { TRAFFIC_DESTINATIONS = 16, TRAFFIC_MAX_HOST = 103 };

/* How long the head of a request, or a TLS hello, may take to arrive. */
enum { TRAFFIC_HEAD_TIMEOUT_S = 30 };

/* The connections, or the refusals, that have one destination and one decision. */
struct tally {
	uint32_t decision; /* enum decision */
	uint32_t protocol; /* IPPROTO_*, or 0 for a DNS lookup */
	uint32_t port;
	const char *host;
	uint64_t count;
	uint64_t sent, received; /* bytes */
	/*
	 * What the first refusal depended on, or NULL: the address that a name resolved to, the
	 * name that a request should have had, or the proxy's status code.
	 */
	const char *detail;
};

typedef LIST(struct tally) tallies;

/* Each list names TRAFFIC_DESTINATIONS at most.  One more element sums up all the others. */
struct traffic {
	tallies refused, allowed;
	bool gateway_died; /* before the run ended, which cut the network off */
};

extern const struct schema tally_schema, traffic_schema;

/* Adds `event` to the tally of its destination.  Its host is copied into the arena. */
void traffic_add(struct arena *arena, struct traffic *traffic, const struct tally *event);

/* Returns "tcp", "udp", "icmp" or "dns". */
const char *tally_protocol_name(const struct tally *tally);

/* Returns the decision as results spell it, such as "not_listed". */
const char *tally_reason(const struct tally *tally);

/* Writes the refusals as elements of a result's array "denied". */
void traffic_put_refused(struct json_writer *out, const struct traffic *traffic);

/* Writes a result's member "connections", if there were any. */
void traffic_put_allowed(struct json_writer *out, const struct traffic *traffic);
