/* The gateway's events, summed up for a result. */
#pragma once

#include "protocol/gateway.h"
#include "json/write.h"

/* So many keep a report within its size. */
enum { TRAFFIC_DESTINATIONS = 16 };

struct tally {
	struct egress_event total;
	uint64_t count;
};

/* The last of each list takes all that found no room before it. */
struct traffic {
	struct tally refused[TRAFFIC_DESTINATIONS + 1], allowed[TRAFFIC_DESTINATIONS + 1];
	uint64_t events;
};

/* Counts and logs one event from the gateway's socket.  False means that there will be no more. */
bool traffic_hear(struct traffic *traffic, int fd);

/* Once init has ended: hears the rest. */
void traffic_finish(struct traffic *traffic, int fd);

/* Writes elements of the array "denied". */
void traffic_put_refused(struct json_writer *out, const struct traffic *traffic);

/* Writes the member "connections", if there were any. */
void traffic_put_allowed(struct json_writer *out, const struct traffic *traffic);
