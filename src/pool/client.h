/*
 * One source of lines, whose answers go back in the same order.
 *
 * It is not read while a request of its own waits for a sandbox, or while it is owed too much.  So
 * a fast writer or a slow reader holds up itself alone, and clients take turns.
 */
#pragma once

#include "pool/pool.h"

enum { CLIENT_MAX_OWED = 1024, CLIENT_MAX_OWED_BYTES = 64 << 20 };

/* Told of each answer once it has been written. */
struct observer {
	void (*answered)(struct observer *self, enum verdict verdict);
};

struct client {
	int in_fd, out_fd;
	struct observer *observer; /* may be NULL */
	struct job_list jobs;

	char *buffer;
	size_t room, start, scanned, end; /* from `start` to `scanned` there is no newline */
	uint64_t lines;
	bool overlong; /* the start of this line was dropped */
	bool input_ended;
	bool failed;    /* reading or writing has failed, so it is to be dropped */
	size_t written; /* of the first job's answer */
};

struct client *client_new(int in_fd, int out_fd, struct observer *observer);

/* Kills its runs.  Its descriptors are the caller's to close. */
void client_free(struct client *client, struct pool *pool);

/* Submits the next line if there is one, and room for it.  Returns whether it took one. */
bool client_submit(struct client *client, struct pool *pool);

/* For its input and its output.  The second also shows when its reader has left. */
void client_pollfds(const struct client *client, struct pollfd pollfds[static 2]);

int client_read(struct client *client, struct error *err);

/* Writes the answers that are due, until it would block. */
int client_write(struct client *client, struct pool *pool, struct error *err);

/* All its input has been answered. */
bool client_is_done(const struct client *client);
