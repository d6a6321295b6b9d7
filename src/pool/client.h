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
	bool failed;    /* a read or write has failed, so the client is to be dropped */
	size_t written; /* bytes of the first job's answer */
};

/* Returns a new client, to be freed with client_free(). */
struct client *client_new(int in_fd, int out_fd, struct observer *observer);

/* Frees a client and kills its runs.  The caller closes its descriptors. */
void client_free(struct client *client, struct pool *pool);

/* Submits the next line, if it is complete and the client has room.  Returns whether it did. */
bool client_submit(struct client *client, struct pool *pool);

/* Fills in the pollfds for input and output.  The second also shows when the reader has gone. */
void client_pollfds(const struct client *client, struct pollfd pollfds[static 2]);

/* Reads once from in_fd into the buffer.  EAGAIN is not an error. */
int client_read(struct client *client, struct error *err);

/* Writes the answers that are due, until it would block. */
int client_write(struct client *client, struct pool *pool, struct error *err);

/* Returns whether the input has ended and all of it has been answered. */
bool client_is_done(const struct client *client);
