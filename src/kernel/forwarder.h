/* Copies bytes from one descriptor to another, one step at a time, for a caller that polls. */
#pragma once

#include <poll.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { FORWARDER_BUFFER = 65536 };
/* Enough reads to empty a pipe: 4 MiB in all, where a pipe can be grown to 1 MiB. */
enum { FORWARDER_DRAIN_READS = 64 };

/* Set the first four members and zero the rest.  The caller closes the descriptors. */
struct forwarder {
	int from_fd, to_fd; /* from_fd becomes -1 when there is nothing more to read */
	char *data;         /* a buffer of FORWARDER_BUFFER bytes */
	uint64_t limit;     /* the most bytes to copy, or 0 for no limit */

	size_t start, end; /* the part of `data` that has been read and not yet written */
	uint64_t total;    /* the bytes read so far, up to the limit */
	bool overflowed;   /* more than the limit came, and the excess was dropped */
	bool broken;       /* a write to to_fd has failed */
	int failure;       /* the errno with which data was lost; 0 for EPIPE */
};

/* Returns what to poll for before the next step.  The descriptor is -1 once all is copied. */
struct pollfd forwarder_pollfd(const struct forwarder *forwarder);

/* Reads or writes once.  After a failed write, what is read is dropped. */
void forwarder_step(struct forwarder *forwarder);

/*
 * Reads or writes once, and interrupts a write that blocks for 10 ms.  The caller must have a
 * handler for SIGALRM.  After a failed write, nothing more is read.
 */
void forwarder_step_briefly(struct forwarder *forwarder);

/* Returns the bytes that have come so far, with those that still wait unread in from_fd. */
uint64_t forwarder_received(const struct forwarder *forwarder);

/* Returns whether more than the limit has come, even if some of it is still unread. */
bool forwarder_will_overflow(const struct forwarder *forwarder);

/*
 * Copies what is left in from_fd, which must be non-blocking, in at most `reads` reads.  It waits
 * for as long as to_fd needs to take that.
 */
void forwarder_drain(struct forwarder *forwarder, int reads);
