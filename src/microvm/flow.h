/*
 * One end of one stream across the link.  The sender may be at most FLOW_WINDOW bytes ahead of the
 * reader, so a stream that is stuck holds up only its own writer, and never fills our memory.
 */
#pragma once

#include <poll.h>

#include "microvm/link.h"

enum { FLOW_WINDOW = 128 << 10 };

enum flow_kind {
	FLOW_SOURCE,      /* reads its descriptor, and sends */
	FLOW_SINK,        /* writes what it receives to a descriptor that does not block */
	FLOW_SHARED_SINK, /* the same for one that others use too, and that so may block */
};

struct flow {
	struct link *link;
	struct frame address; /* its session and stream */
	enum flow_kind kind;
	int fd; /* -1 once it has finished */

	size_t credit; /* what the sender may still send */
	size_t owed;   /* written, and not yet given back as credit */
	size_t drained;
	char *buffer;
	size_t start, held;
	bool ended; /* nothing more will be received */
};

/* Takes `fd`.  If that is -1, a source sends nothing and a sink drops everything. */
struct flow flow_open(struct link *link, unsigned session, unsigned stream, enum flow_kind kind,
		      int fd);

/* Takes a frame about this stream, unless the other end had no right to send it. */
int flow_accept(struct flow *flow, const struct frame *frame, const void *payload,
		struct error *err);

/* What to wait for before flow_pump().  Its descriptor is negative if there is nothing. */
struct pollfd flow_poll(const struct flow *flow);
void flow_pump(struct flow *flow);

/* A sink closes as soon as it has written what it holds. */
void flow_end(struct flow *flow);

/* For a source whose writer has ended: sends on what it left, and closes once that is done. */
void flow_drain(struct flow *flow);

void flow_close(struct flow *flow);
