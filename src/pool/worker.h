/*
 * The process that owns one warm sandbox, from its launch through its one request to its removal.
 *
 * It is sent one packet, with a file that holds the request's line.  Whenever the other end of its
 * socket closes, it ends the sandbox.
 */
#pragma once

#include "pool/request.h"

/* What all sandboxes of a pool have in common. */
struct recipe {
	const struct runtime *rt;
	struct sandbox sandbox; /* no command or memory limit; the timeout is for its start */
	string_list preloads;
	struct request_bounds bounds;
};

enum worker_news {
	WORKER_READY,
	WORKER_ANSWERED, /* with a file that holds the line */
	WORKER_FAILED,
};

struct worker_message {
	enum worker_news news;
	enum verdict verdict;
	struct error error;
};

/* Takes over descriptors 0 and LANGUAGE_READY_FD, so server_fd must be above those. */
void worker_run(const struct recipe *recipe, enum language language, int server_fd);

/* Sends a packet with a file that holds `text`. */
int worker_send_text(int fd, const void *packet, size_t packet_size, const char *text, size_t size,
		     struct error *err);
