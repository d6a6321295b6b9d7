/*
 * A client of a pool of sandboxes (pool.h): one source of request lines, whose answers go back in
 * the same order.
 *
 * A client is not read while one of its requests waits for a sandbox, or while too many of its
 * answers are pending.  So a fast writer or a slow reader delays only itself, and clients take
 * turns.
 */
#pragma once

#include "pool/pool.h"

enum { CLIENT_MAX_PENDING = 1024, CLIENT_MAX_PENDING_BYTES = 64 << 20 };

/* A callback for each answer, called once the answer has been written. */
struct observer {
	void (*answered)(struct observer *self, enum verdict verdict);
};

struct client {
	int in_fd, out_fd;
	struct observer *observer; /* may be NULL */
	struct job_list jobs;

	char *buffer;
	size_t room, start, scanned, end; /* offsets in `buffer`; no newline in [start, scanned) */
	uint64_t lines;
	bool overlong; /* the current line is too long, and its start was dropped */
	bool input_ended;
	bool failed;        /* a read or write has failed, so the client is to be dropped */
	bool is_long;       /* its current line counts in the pool's long_requests */
	size_t written;     /* bytes of the first job's text */
	int64_t stalled_ms; /* since when the server has waited for it, while it holds memory; or 0
			     */
};

/* Returns a new client, to be freed with client_free(). */
struct client *client_new(int in_fd, int out_fd, struct observer *observer);

/* Frees a client and kills its runs.  The caller closes its descriptors. */
void client_free(struct client *client, struct pool *pool);

/* Submits the next line, if it is complete and the client has room.  Returns whether it did. */
bool client_submit(struct client *client, struct pool *pool);

/* What to poll for a client.  A descriptor is negative if there is nothing to wait for. */
struct client_polls {
	struct pollfd input;
	struct pollfd output; /* also shows when the reader has gone */
	struct pollfd answer; /* the pipe of a long answer */
};

/* Returns what to poll for, and updates stalled_ms. */
struct client_polls client_polls(struct client *client, const struct pool *pool);

/* Reads once from in_fd into the buffer.  EAGAIN is not an error. */
int client_read(struct client *client, struct error *err);

/* Writes the answers that are due, until it would block. */
int client_write(struct client *client, struct pool *pool, struct error *err);

/* Returns whether the input has ended and all of it has been answered. */
bool client_is_done(const struct client *client);
