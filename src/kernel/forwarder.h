/* Bytes on their way from one descriptor to another, moved when poll() says so. */
#pragma once

#include <poll.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { FORWARDER_BUFFER = 65536 };
enum { FORWARDER_DRAIN_READS = 64 }; /* more than a pipe holds, which can be grown to 1 MiB */

struct forwarder {
	int from_fd, to_fd; /* from_fd is negative once it has ended, and is never closed here */
	char *data;         /* of FORWARDER_BUFFER bytes */
	uint64_t limit;     /* 0: none */
	size_t start, end;
	uint64_t total;
	bool overflowed; /* more than the limit came, and was dropped */
	bool broken;     /* to_fd takes no more */
	int failure;     /* the errno with which data was lost, unless its reader had gone */
};

struct pollfd forwarder_pollfd(const struct forwarder *forwarder);

/* Reads or writes once.  Once it is broken, what is read is dropped. */
void forwarder_step(struct forwarder *forwarder);

/*
 * The same for a caller with deadlines, who must handle SIGALRM: a write gives up after 10 ms.
 * from_fd is closed when the stream breaks, so that its writers get SIGPIPE as they would have.
 */
void forwarder_step_briefly(struct forwarder *forwarder);

/* Counts what waits in from_fd too. */
bool forwarder_will_overflow(const struct forwarder *forwarder);

/* Passes on what is left in from_fd, which must not block, but at most `reads` buffers of it. */
void forwarder_drain(struct forwarder *forwarder, int reads);
