/*
 * A flow is one end of one stream, such as stdout, that crosses the link between the host
 * and a microVM (link.h).  The sender may be at most FLOW_WINDOW bytes ahead of the reader.  So a
 * stream that nobody reads blocks only its own writer, and takes a bounded amount of memory.
 */
#pragma once

#include "microvm/link.h"

enum { FLOW_WINDOW = 128 << 10 };

enum flow_kind {
	FLOW_SOURCE,      /* reads from its descriptor, and sends the data over the link */
	FLOW_SINK,        /* writes received data to a non-blocking descriptor */
	FLOW_SHARED_SINK, /* a sink whose descriptor is shared, and so may be blocking */
};

/* A position in each of a session's stdout and stderr, counted as flow.total is. */
struct flow_marks {
	uint64_t at[2];
};

struct flow {
	struct link *link;
	struct frame address; /* the session and stream to put in its frames */
	enum flow_kind kind;
	int fd; /* -1 once the flow is closed */

	size_t credit;         /* bytes that the sender may still send */
	size_t unacknowledged; /* bytes written to `fd`, and not yet returned as credit */
	size_t drained;        /* bytes sent by flow_drain() */
	char *buffer;          /* of a sink: `buffered` bytes from `start` wait to be written */
	size_t start, buffered;
	bool ended;     /* nothing more will be received */
	uint64_t total; /* bytes read from `fd` or written to it */

	const struct flow *gate; /* if set, this one waits until that has moved a byte or closed */

	/*
	 * If set, the flows of stdout and stderr, which this one must not overtake.  It moves its
	 * next `batch` bytes only when those have reached `marks`.
	 */
	const struct flow *follows;
	struct flow_marks marks;
	size_t batch;
};

/*
 * Returns a new flow, which owns `fd`.  If `fd` is -1, a source sends nothing and a sink discards
 * everything.
 */
struct flow flow_open(struct link *link, unsigned session, unsigned stream, enum flow_kind kind,
		      int fd);

/*
 * Opens the flows of a session's descriptor 3, and takes ownership of `fd`, which may be -1.  A
 * program uses that descriptor to say that its output is complete, so the output comes first.
 */
void flow_open_extra(struct flow flows[static LINK_STREAMS], bool in_guest, int fd);

/* Returns the end of what the flows of stdout and stderr have to move at this moment. */
struct flow_marks flow_mark(const struct flow output[static 2]);

/* Returns whether each of those flows has reached its mark, or has closed. */
bool flow_reached(const struct flow output[static 2], struct flow_marks marks);

/* Handles a frame for this flow.  Fails with EPROTO if the protocol forbids it at this point. */
int flow_accept(struct flow *flow, const struct frame *frame, const void *payload,
		struct error *err);

/* Adds the flow to `set`, whose next run then calls flow_pump() if the descriptor is ready. */
void flow_watch(struct flow *flow, struct poll_set *set);

/* Reads or writes the descriptor once, and queues the frames that result. */
void flow_pump(struct flow *flow);

/* Marks the end of incoming data.  The flow closes once its buffer has been written. */
void flow_end(struct flow *flow);

/*
 * Sends what is left in a source whose writer has exited, and then closes the flow.  Stops early
 * when credit or room on the link runs out, so call it again until `fd` is -1.
 */
void flow_drain(struct flow *flow);

/* Closes the descriptor and discards buffered data, without sending a frame. */
void flow_close(struct flow *flow);
